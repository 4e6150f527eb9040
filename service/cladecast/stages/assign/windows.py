"""Tumbling event-time windows that take a read however late it comes, in bounded memory.

A window's counts may be spread over several parts, which subscribers add up. A part that has been forgotten is never
written again: a later read for its window opens a new one. So the counts need no saving, and survive any restart.
"""

from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Ints, offsets_of
from cladecast.core.calls import Calls
from cladecast.messages.models import Sample
from cladecast.messages.reads import Reads
from cladecast.messages.windows import FIRST_NODE, WindowCounts

MOST_OPEN = 1000
MOST_OUTCOMES = 100_000
"""Over all open parts."""
FULL_PART = 2000
"""The outcomes at which a part is closed. Each change publishes the whole part, so this bounds that work."""


@dataclass(frozen=True, slots=True)
class _Part:
    name: str
    counts: Ints
    """Two rows: the outcomes, and their reads."""


class Windows:
    def __init__(self, length_ms: int) -> None:
        self._length = length_ms
        self._open: OrderedDict[tuple[Sample, int], _Part] = OrderedDict()
        self._outcomes = 0

    def add(self, reads: Reads, calls: Calls, part: str) -> WindowCounts:
        """The whole counts of each part that the reads fall in. Those that they open are named `part`."""
        starts, start_of = np.unique(reads.times - reads.times % self._length, return_inverse=True)
        pairs, window_of = np.unique(start_of << 32 | reads.sample_of, return_inverse=True)
        samples, starts = [reads.samples[i] for i in (pairs & 0xFFFFFFFF).tolist()], starts[pairs >> 32]
        windows = list(zip(samples, starts.tolist(), strict=True))
        fresh = _Part(part, np.empty((2, 0), np.int64))
        parts = [self._open.pop(window, fresh) for window in windows]

        old_outcomes, old_reads = np.concatenate([fresh.counts, *(part.counts for part in parts)], axis=1)
        old_windows = np.repeat(np.arange(len(parts)), np.array([part.counts.shape[1] for part in parts], np.int64))
        outcomes = np.where(calls.nodes == NO_NODE, calls.reasons, calls.nodes + np.int64(FIRST_NODE))
        cells = np.concatenate([old_windows << 32 | old_outcomes, window_of << 32 | outcomes])
        cells, cell_of = np.unique(cells, return_inverse=True)
        totals = np.bincount(cell_of, np.concatenate([old_reads, np.ones(len(reads))])).astype(np.int64)
        offsets = offsets_of(np.bincount(cells >> 32))
        counts, names = np.stack([cells & 0xFFFFFFFF, totals]), [part.name for part in parts]

        self._outcomes -= len(old_reads)
        for i in np.flatnonzero(np.diff(offsets) < FULL_PART)[-MOST_OPEN:].tolist():
            self._open[windows[i]] = _Part(names[i], counts[:, offsets[i] : offsets[i + 1]].copy())
            self._outcomes += int(offsets[i + 1] - offsets[i])
        while len(self._open) > MOST_OPEN or self._outcomes > MOST_OUTCOMES:
            self._outcomes -= self._open.popitem(last=False)[1].counts.shape[1]
        return WindowCounts(samples, starts, names, self._length, offsets, *counts)
