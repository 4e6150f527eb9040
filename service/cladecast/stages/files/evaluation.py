"""Calls against the truth, as tables. A read that the truth lists and the calls lack counts as unassigned."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cladecast.core.assigner import Assigner, Resolution
from cladecast.core.base.arrays import NO_NODE, Ints, Nodes
from cladecast.core.base.strings import Strings
from cladecast.core.hitsets import HitSets
from cladecast.core.measures import expected_distance, leaf_measures, rank_measures
from cladecast.core.methods.sweep import LEVELS, rank_histogram, sweep_q
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import MAJOR_RANKS
from cladecast.errors import InputError
from cladecast.formats.hits import HitsFile
from cladecast.formats.read_tables import ReadRows

Row = dict[str, Any]


@dataclass(frozen=True)
class Scorer:
    """Scores calls for one list of reads."""

    index: Index
    sources: Nodes
    rows: Ints
    """Where each read of the truth stands among the calls, or -1."""

    @classmethod
    def of(cls, reads: Strings, source: str, truth: ReadRows, index: Index) -> "Scorer":
        if truth.reads.size == 0:
            raise InputError("the truth table lists no reads")
        rows = reads.find(truth.reads)
        if reads.size and (rows < 0).all():
            raise InputError(
                f"{source} and the truth have no read in common: "
                f"the first names are {reads.text(0)!r} and {truth.reads.text(0)!r}"
            )
        return cls(index, truth.nodes, rows)

    @property
    def matched(self) -> int:
        return int(np.count_nonzero(self.rows >= 0))

    def by_rank(self, calls: Nodes) -> list[Row]:
        return [asdict(rank_measures(rank, self._aligned(calls), self.sources, self.index)) for rank in MAJOR_RANKS]

    def by_leaves(self, calls: Nodes, lcas: Nodes | None) -> Row:
        lcas = np.full_like(calls, NO_NODE) if lcas is None else lcas
        return asdict(leaf_measures(self._aligned(calls), self._aligned(lcas), self.sources, self.index))

    def _aligned(self, nodes: Nodes) -> Nodes:
        return np.append(nodes, np.int32(NO_NODE))[self.rows]


def read_hit_sets(hits: HitsFile, assigner: Assigner) -> tuple[Strings, HitSets]:
    """A whole file's reads, in memory."""
    names, parts, resolution = [], [], Resolution()
    for batch in hits.batches():
        sets, resolved = assigner.hit_sets(batch)
        names.append(batch.reads.packed())
        parts.append(sets)
        resolution += resolved
    if resolution.mostly_unknown:
        raise InputError(f"{resolution}; was it built with the map of these references?")
    if not resolution.hits:
        raise InputError("the file has no hits, so there is nothing to sweep")
    return Strings.concatenate(names), HitSets.concatenate(parts)


def sweep(reads: Strings, sets: HitSets, assigner: Assigner, scorer: Scorer | None) -> list[Row]:
    """For each q: TANGO's measures, and the reads at each level."""
    index = assigner.index
    return [
        {"q": q}
        | (scorer.by_leaves(calls.nodes, calls.lcas) if scorer else {})
        | {"expected_distance": expected_distance(calls.nodes, sets, index)}
        | dict(zip(LEVELS, rank_histogram(calls.nodes, index.taxonomy).tolist(), strict=True))
        for q, calls in sweep_q(sets, reads.hashes(), index, assigner.settings.ties)
    ]


def expected_distance_of(table: ReadRows, reads: Strings, sets: HitSets, index: Index) -> float:
    return expected_distance(np.append(table.nodes, np.int32(NO_NODE))[table.reads.find(reads)], sets, index)
