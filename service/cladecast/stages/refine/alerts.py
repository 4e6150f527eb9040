"""Alerts: the difference between what the stored evidence says now and what subscribers were last told."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import orjson

from cladecast.messages.models import Sample, now_ms
from cladecast.messages.reads import key_of
from cladecast.messages.refinement import Alert
from cladecast.stages.refine.store import PUBLISHED, Part, Store, StoredSample
from cladecast.stages.refine.watchlist import Evidence, Watchlist

_SUMMARY = f"{PUBLISHED}summary"
_ALERT = f"{PUBLISHED}alert/"
_INCIDENTAL = {"previous", "revision", "time"}


class Summary(NamedTuple):
    """Written when all of a sample's results are out."""

    question: str
    """The methods and the watchlist."""
    reads: int
    control: bool
    evidence: dict[int, Evidence]
    """By taxid, for the listed taxa that have any."""

    def describes(self, stored: StoredSample, question: str) -> bool:
        return (self.question, self.reads, self.control) == (question, stored.reads, stored.control)

    def part(self, sample: int) -> Part:
        rows = [[taxid, *evidence] for taxid, evidence in self.evidence.items()]
        return Part(sample, _SUMMARY, 0, self.reads, orjson.dumps([self.question, self.control, rows]))


def summaries(store: Store) -> dict[int, Summary]:
    found = {}
    for sample, part in store.first_parts(_SUMMARY).items():
        question, control, rows = orjson.loads(part.data)
        found[sample] = Summary(question, part.stop, control, {taxid: Evidence(*counts) for taxid, *counts in rows})
    return found


def standing(store: Store) -> dict[tuple[Sample, int], Alert]:
    """They outlast a deleted sample, so that they can be cleared if it returns."""
    alerts = map(Alert.model_validate_json, store.notes(_ALERT).values())
    return {(Sample(alert.run, alert.sample), alert.taxid): alert for alert in alerts}


def alert_key(alert: Alert) -> bytes:
    return key_of(alert.run, alert.sample, alert.taxid)


def note(alert: Alert) -> Part:
    return Part.note(_ALERT + alert_key(alert).decode(), alert.model_dump_json().encode())


def changes(
    store: Store, watchlist: Watchlist, question: str, owns: Callable[[Sample], bool], revision: Callable[[], int]
) -> Iterator[Alert | Part]:
    """Each alert that differs from the standing one, followed by the note that records it."""
    known, told = summaries(store), defaultdict[Sample, dict[int, Alert]](dict)
    for (sample, taxid), alert in standing(store).items():
        told[sample][taxid] = alert
    samples = [(stored, known[stored.id]) for stored in store.samples() if stored.id in known]
    in_controls = Counter[tuple[str, int]]()
    for stored, summary in samples:
        for taxid, evidence in summary.evidence.items() if summary.control else ():
            in_controls[stored.sample.run, taxid] += evidence.reads
    for stored, summary in samples:
        if summary.question != question or not owns(stored.sample):
            continue
        for taxid in sorted((summary.evidence.keys() | told[stored.sample].keys()) & watchlist.names.keys()):
            evidence, before = summary.evidence.get(taxid, Evidence()), told[stored.sample].get(taxid)
            if evidence.level == "cleared" and (before is None or before.level == "cleared"):
                continue
            control_reads = 0 if summary.control else in_controls[stored.sample.run, taxid]
            alert = Alert(
                run=stored.sample.run,
                sample=stored.sample.name,
                taxid=taxid,
                name=watchlist.names[taxid],
                level=evidence.level,
                previous=before and before.level,
                reads=evidence.reads,
                ambiguous_reads=evidence.ambiguous,
                control=summary.control,
                control_reads=control_reads,
                note=evidence.note + _control_note(evidence.reads, control_reads),
                time=now_ms(),
            )
            if before is None or alert.model_dump(exclude=_INCIDENTAL) != before.model_dump(exclude=_INCIDENTAL):
                yield (alert := alert.model_copy(update={"revision": revision()}))
                yield note(alert)


def _control_note(reads: int, control_reads: int) -> str:
    counts = f"{control_reads:,} reads there, {reads:,} here"
    return f" It is also in this run's negative controls: {counts}." if control_reads else ""
