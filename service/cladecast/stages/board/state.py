"""The latest results of every sample: what the page shows, whether they came from Kafka or from this process."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import orjson

from cladecast.core.base.arrays import Ints
from cladecast.messages.models import Assignment, Message, Sample, Taxon, Window, now_ms
from cladecast.messages.reads import Records
from cladecast.messages.refinement import Alert, Profile
from cladecast.settings import Method
from cladecast.stages.board.known_taxa import KnownTaxa
from cladecast.stages.board.window_totals import WindowTotals

KINDS: dict[str, type[Message]] = {"taxa": Taxon, "windows": Window, "profiles": Profile, "alerts": Alert}
METHODS: tuple[Method, ...] = ("posterior", "mtr", "tango", "lca")
"""The most trusted first."""


class Counts(NamedTuple):
    """Direct counts; taxid 0 is the unassigned."""

    taxids: Ints
    reads: Ints

    @classmethod
    def of(cls, taxa: Mapping[int, int]) -> "Counts":
        taxids, reads = np.fromiter(taxa, np.int64, len(taxa)), np.fromiter(taxa.values(), np.int64, len(taxa))
        return cls(taxids[reads > 0], reads[reads > 0])


class ReadQuery(NamedTuple):
    sample: Sample
    method: Method
    taxids: frozenset[int]
    """A taxon and its known descendants, or 0 for the unassigned reads."""
    limit: int


class FoundReads(NamedTuple):
    reads: list[Assignment]
    complete: bool = True
    """False if the search gave up with reads left to look at."""


class _HeldProfile(NamedTuple):
    revision: int
    counts: Counts
    unassigned: dict[str, int]


@dataclass
class Entry:
    """What is known of a sample besides its windows."""

    revision: int = 0
    """The board's revision when the sample last changed."""
    last_reads: int | None = None
    """When its counts last grew, in milliseconds since 1970."""
    control: bool = False
    profiles: dict[str, _HeldProfile] = field(default_factory=dict)
    alerts: dict[int, Alert] = field(default_factory=dict)


class Board:
    def __init__(self) -> None:
        self.state: Literal["loading", "following", "ended"] = "following"
        self.trouble = ""
        self.viewed = 0.0
        """When a visitor last asked for anything, by `time.monotonic`."""
        self.revision = 0
        self.taxa = KnownTaxa()
        self.windows = WindowTotals()
        self.entries: dict[Sample, Entry] = {}

    def add(self, message: Message, key: bytes = b"", time: int | None = None) -> None:
        """`key` tells the parts of a window apart. `time` is when the message was published, if not just now."""
        match message:
            case Taxon():
                self.taxa.add(message)
            case Window():
                self.windows.add(key or str(message.start).encode(), message)
                self.taxa.mention(message.taxa)
                entry = self._change(Sample(message.run, message.sample))
                entry.last_reads = max(entry.last_reads or 0, time or now_ms())
            case Profile():
                entry = self._change(Sample(message.run, message.sample))
                if (held := entry.profiles.get(message.method)) is None or held.revision <= message.revision:
                    counts = Counts.of(message.taxa)
                    entry.profiles[message.method] = _HeldProfile(message.revision, counts, message.unassigned)
                    entry.control = message.control
                    self.taxa.mention(message.taxa)
            case Alert():
                alerts = self._change(Sample(message.run, message.sample)).alerts
                if alerts.get(message.taxid, message).revision <= message.revision:
                    alerts[message.taxid] = message
                self.taxa.mention([message.taxid])

    def add_records(self, kind: str, records: Records) -> None:
        for key, value in zip(records.keys.to_bytes(), records.values.to_bytes(), strict=True):
            if value:
                self.add(KINDS[kind].model_validate_json(value), key)
            else:
                self.remove(kind, key)

    def remove(self, kind: str, key: bytes) -> None:
        """For a tombstone. A sample goes when nothing of it is left."""
        try:
            parts = orjson.loads(key)
        except orjson.JSONDecodeError:
            return
        match kind, parts:
            case "windows", [str(run), str(name), *_]:
                self._change(Sample(run, name))
                self.windows.remove(key)
            case "profiles", [str(method), str(run), str(name)]:
                self._change(Sample(run, name)).profiles.pop(method, None)
            case "alerts", [str(run), str(name), int(taxid)]:
                self._change(Sample(run, name)).alerts.pop(taxid, None)
            case _:
                return
        entry = self.entries[sample := Sample(run, name)]
        if not (entry.profiles or entry.alerts or sample in self.windows.samples):
            del self.entries[sample]

    def counts(self, sample: Sample) -> dict[str, Counts]:
        """By each method that has answered, the most trusted first."""
        found = {method: held.counts for method, held in self.entries[sample].profiles.items()}
        if (windows := self.windows.samples.get(sample)) and windows.method not in found:
            found[windows.method] = Counts.of(windows.taxa)
        return {method: found[method] for method in METHODS if method in found}

    def reasons(self, sample: Sample, method: str) -> Mapping[str, int]:
        """Why reads are unassigned, as of the same moment as that method's counts."""
        held, windows = self.entries[sample].profiles.get(method), self.windows.samples.get(sample)
        return held.unassigned if held else windows.unassigned if windows else {}

    def _change(self, sample: Sample) -> Entry:
        if (entry := self.entries.get(sample)) is None:
            entry = self.entries[sample] = Entry()
        self.revision = entry.revision = self.revision + 1
        return entry
