"""Adding up the windows topic, where each key's latest value replaces the one before."""

from collections import Counter
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, TypeVar

import numpy as np
import orjson

from cladecast.core.base.arrays import Ints
from cladecast.messages.models import Sample, Window
from cladecast.settings import Method

_Label = TypeVar("_Label", int, str)
_PAIR_BYTES = 16


class _Part(NamedTuple):
    """One key's value. It is packed, since a long run has hundreds of thousands."""

    start: int
    assigned: int
    taxa: bytes
    """Pairs of a taxid and its reads."""
    labels: bytes
    """The ranks and the reasons, as JSON."""

    @classmethod
    def of(cls, window: Window) -> "_Part":
        pairs = np.array([list(window.taxa), list(window.taxa.values())], np.int64).T
        # orjson's own bytes hold on to a much larger buffer.
        labels = bytes(memoryview(orjson.dumps([window.ranks, window.unassigned])))
        return cls(window.start, sum(window.taxa.values()) - window.taxa.get(0, 0), pairs.tobytes(), labels)

    def unpack(self) -> tuple[dict[int, int], dict[str, int], dict[str, int]]:
        ranks, unassigned = orjson.loads(self.labels)
        pairs = memoryview(self.taxa).cast("q")
        return dict(zip(pairs[::2], pairs[1::2], strict=True)), ranks, unassigned


class History(NamedTuple):
    """A row for each taxon of each part of each window, in no order."""

    starts: Ints
    taxids: Ints
    reads: Ints


@dataclass
class SampleWindows:
    """A sample's counts over all its windows."""

    method: Method
    length: int
    """Of a window, in milliseconds."""
    taxa: Counter[int] = field(default_factory=Counter)
    ranks: Counter[str] = field(default_factory=Counter)
    unassigned: Counter[str] = field(default_factory=Counter)
    parts: dict[bytes, _Part] = field(default_factory=dict, repr=False)

    @property
    def reads(self) -> int:
        return self.taxa.total()

    def history(self, since: int = 0) -> History:
        parts = [part for part in self.parts.values() if part.start >= since]
        taxids, reads = np.frombuffer(b"".join([part.taxa for part in parts]), np.int64).reshape(-1, 2).T
        sizes = [len(part.taxa) // _PAIR_BYTES for part in parts]
        return History(np.repeat([part.start for part in parts], sizes), taxids, reads)

    def start_of_last(self, assigned: int) -> int:
        """The latest start of a window from which on there are that many assigned reads."""
        for part in sorted(self.parts.values(), key=attrgetter("start"), reverse=True):
            if (assigned := assigned - part.assigned) <= 0:
                break
        return part.start

    def count(self, sign: int, taxa: dict[int, int], ranks: dict[str, int], unassigned: dict[str, int]) -> None:
        _shift(self.taxa, taxa, sign)
        _shift(self.ranks, ranks, sign)
        _shift(self.unassigned, unassigned, sign)


class WindowTotals:
    def __init__(self) -> None:
        self.samples: dict[Sample, SampleWindows] = {}

    def add(self, key: bytes, window: Window) -> None:
        sample = Sample(window.run, window.sample)
        if (totals := self.samples.get(sample)) is None:
            totals = self.samples[sample] = SampleWindows(window.method, window.end - window.start)
        if replaced := totals.parts.get(key):
            totals.count(-1, *replaced.unpack())
        totals.count(1, window.taxa, window.ranks, window.unassigned)
        totals.parts[key] = _Part.of(window)

    def remove(self, key: bytes) -> None:
        """For a tombstone. Its key starts with the run and the sample."""
        sample = Sample(*orjson.loads(key)[:2])
        if (totals := self.samples.get(sample)) and (removed := totals.parts.pop(key, None)):
            totals.count(-1, *removed.unpack())
            if not totals.parts:
                del self.samples[sample]


def _shift(totals: Counter[_Label], counts: dict[_Label, int], sign: int) -> None:
    for label, reads in counts.items():
        if total := totals.get(label, 0) + sign * reads:
            totals[label] = total
        else:
            totals.pop(label, None)
