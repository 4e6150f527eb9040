"""The data of each view of the page, as values that orjson can write. A sample is worked out only when it changes."""

import re
from typing import Any, NamedTuple

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Ints
from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import MAJOR_RANKS
from cladecast.messages.models import Sample, now_ms
from cladecast.stages.board.enough_data import EnoughData, Lineages, recent_movement
from cladecast.stages.board.state import METHODS, Board, Counts

View = dict[str, Any]

COMPARED_TAXA = 40
_LEADING_TAXA = 3
_MAX_BARS = 72
_BAR_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)
_ALERT_ORDER = ("detected", "possible", "cleared")
_NO_COUNTS = Counts.of({})


class _Summary(NamedTuple):
    revision: tuple[int, int]
    view: View
    enough: EnoughData


class BoardViews:
    def __init__(self, board: Board) -> None:
        self.board = board
        self._lineages: Lineages | None = None
        self._summaries: dict[Sample, _Summary] = {}

    @property
    def lineages(self) -> Lineages:
        taxonomy = self.board.taxa.taxonomy()
        if self._lineages is None or self._lineages.taxonomy is not taxonomy:
            self._lineages = Lineages(taxonomy)
        return self._lineages

    def samples(self) -> list[Sample]:
        """In the order that people expect: barcode2 before barcode10."""
        return sorted(self.board.entries, key=lambda sample: (_natural(sample.run), _natural(sample.name), sample))

    def status(self) -> View:
        board = self.board
        return {
            "state": board.state,
            "trouble": board.trouble,
            "revision": [board.revision, board.taxa.version],
            "now": now_ms(),
            "last_reads": max((entry.last_reads or 0 for entry in board.entries.values()), default=0) or None,
        }

    def contents(self) -> View:
        """What every view shows: the samples to choose from, and the alerts with the gravest first."""
        entries = self.board.entries
        alerts = [alert for sample in self.samples() for alert in entries[sample].alerts.values()]
        alerts.sort(key=lambda alert: (_ALERT_ORDER.index(alert.level), -alert.reads))
        return {
            "samples": [sample._asdict() | {"control": entries[sample].control} for sample in self.samples()],
            "alerts": [alert.model_dump() for alert in alerts],
        }

    def taxa(self) -> View:
        """In preorder. A parent is a position in these lists."""
        taxonomy = self.lineages.taxonomy
        return {
            "version": self.board.taxa.version,
            "taxids": taxonomy.taxids,
            "parents": taxonomy.tree.parents,
            "ranks": taxonomy.ranks,
            "rank_names": taxonomy.rank_names,
            "names": self.lineages.names,
        }

    def overview(self) -> View:
        self._summaries = {sample: self._summary(sample) for sample in self.samples()}
        return {"samples": [summary.view for summary in self._summaries.values()]}

    def sample(self, sample: Sample) -> View:
        summary = self._summary(sample)
        return summary.view | {
            "taxa_version": self.board.taxa.version,
            "counts": {method: counts._asdict() for method, counts in self.board.counts(sample).items()},
            "reasons": self.board.reasons(sample, summary.view["method"]),
            "timeline": self._timeline(sample),
            "enough": summary.enough.describe(),
        }

    def comparison(self, method: str, rank: str, search: str = "") -> View:
        """The taxa of a rank that reach the greatest share of any sample's assigned reads. `method` may be `best`."""
        lineages, chosen = self.lineages, self._chosen(method)
        samples, columns = [], []
        peaks = np.zeros(lineages.taxonomy.tree.size)
        for sample, (used, counts) in chosen.items():
            reads = lineages.gather(counts, rank, keep_higher=False)
            assigned = int(counts.reads[counts.taxids != 0].sum())
            np.maximum(peaks, reads / max(assigned, 1), out=peaks)
            control = self.board.entries[sample].control
            samples.append(sample._asdict() | {"method": used, "assigned": assigned, "control": control})
            columns.append(reads)
        wanted, names, taxids = search.strip().casefold(), lineages.names, lineages.taxonomy.taxids
        ranked = np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks)].tolist()
        found = [node for node in ranked if wanted in names[node].casefold() or wanted == str(taxids[node])]
        rows = [
            {"taxid": taxids[node], "name": names[node], "reads": [column[node] for column in columns]}
            for node in found[:COMPARED_TAXA]
        ]
        return {"samples": samples, "taxa": rows, "found": len(found), "methods": self.methods()}

    def methods(self) -> list[str]:
        used = {windows.method for windows in self.board.windows.samples.values()}
        return sorted(used.union(*(entry.profiles for entry in self.board.entries.values())), key=METHODS.index)

    def profiles(self, method: str) -> dict[Sample, Profile]:
        """As the report writers take them, with `lineages.taxonomy`."""
        profiles = {}
        for sample, (_, counts) in self._chosen(method).items():
            nodes = self.lineages.taxonomy.nodes_of(counts.taxids)
            order = np.argsort(nodes)
            profiles[sample] = Profile(nodes[order], counts.reads[order], np.zeros(len(nodes), np.int64))
        return profiles

    def clade(self, taxid: int) -> frozenset[int]:
        """A taxid and those known below it."""
        taxonomy = self.lineages.taxonomy
        node = taxonomy.nodes_of(np.array([taxid]))[0]
        return frozenset([taxid] if node == NO_NODE else taxonomy.taxids[node : taxonomy.tree.ends[node]].tolist())

    def _chosen(self, method: str) -> dict[Sample, tuple[str, Counts]]:
        chosen = {}
        for sample in self.samples():
            counts = self.board.counts(sample)
            if (used := next(iter(counts), "") if method == "best" else method) in counts:
                chosen[sample] = used, counts[used]
        return chosen

    def _summary(self, sample: Sample) -> _Summary:
        entry, lineages = self.board.entries[sample], self.lineages
        revision = entry.revision, self.board.taxa.version
        if (summary := self._summaries.get(sample)) and summary.revision == revision:
            return summary
        all_counts, windows = self.board.counts(sample), self.board.windows.samples.get(sample)
        method, counts = next(iter(all_counts.items()), ("", _NO_COUNTS))
        reads = lineages.gather(counts)
        tips, assigned, judged = lineages.tips(reads), int(reads.sum()), int(counts.reads.sum())
        enough = EnoughData(reads[tips], assigned, recent_movement(windows, lineages) if windows else None)
        species = int(reads[lineages.levels == MAJOR_RANKS.index("species")].sum())
        host = self.board.reasons(sample, method).get("host", 0)
        fates = {"species": species, "higher": assigned - species, "unassigned": judged - assigned - host, "host": host}
        view = sample._asdict() | {
            "control": entry.control,
            "last_reads": entry.last_reads,
            "reads": max((int(counts.reads.sum()) for counts in all_counts.values()), default=0),
            "method": method,
            "judged": judged,
            "fates": fates,
            "richness": len(tips),
            "leading": self._leading(reads),
            "verdict": enough.verdict(),
        }
        summary = self._summaries[sample] = _Summary(revision, view, enough)
        return summary

    def _leading(self, reads: Ints) -> list[View]:
        lineages, nodes = self.lineages, np.flatnonzero(reads)
        return [
            {"taxid": lineages.taxonomy.taxids[node], "name": lineages.names[node], "reads": reads[node]}
            for node in nodes[np.argsort(-reads[nodes], kind="stable")[:_LEADING_TAXA]]
        ]

    def _timeline(self, sample: Sample) -> View | None:
        """Reads by the lowest major rank that they reach, with windows merged into a few dozen bars."""
        if (windows := self.board.windows.samples.get(sample)) is None or not windows.taxa:
            return None
        starts, taxids, reads = windows.history()
        step = _bar_length(int(np.ptp(starts)), max(windows.length, 1))
        bars = starts // step - starts.min() // step
        labels = ("unassigned", "above", *MAJOR_RANKS)
        nodes = self.lineages.taxonomy.nodes_of(taxids)
        rows = np.where(nodes == NO_NODE, 0, self.lineages.levels[nodes] + 2)
        width = int(bars.max()) + 1
        table = np.bincount(rows * width + bars, reads, len(labels) * width).astype(np.int64).reshape(-1, width)
        ranks = dict(zip(labels, table, strict=True))
        return {"method": windows.method, "start": starts.min() // step * step, "step": step, "ranks": ranks}


def _bar_length(span: int, window: int) -> int:
    """A round time that is a whole number of windows."""
    least = max(window, span // _MAX_BARS)
    lengths = (window, *(60_000 * minutes for minutes in _BAR_MINUTES))
    return next((n for n in lengths if n >= least and n % window == 0), -(-least // window) * window)


def _natural(name: str) -> list[str | int]:
    return [int(part) if place % 2 else part.casefold() for place, part in enumerate(re.split("([0-9]+)", name))]
