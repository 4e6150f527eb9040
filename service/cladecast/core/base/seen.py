"""Which read names have come before, in 11 to 21 bytes a read."""

import numpy as np

from cladecast.core.base.arrays import Flags, Hashes, Ints, Out
from cladecast.core.base.jit import kernel
from cladecast.core.base.machine import prefetch

_AHEAD = 16


class SeenHashes:
    def __init__(self) -> None:
        self._slots = np.zeros(1 << 16, np.uint64)
        self.count = 0

    def add(self, hashes: Hashes) -> Flags:
        """Whether each had been added before, earlier in this call included."""
        return self._place(hashes)[1]

    def _place(self, hashes: Hashes) -> tuple[Ints, Flags]:
        if (needed := 4 * (self.count + len(hashes)) // 3) > len(self._slots):
            self._grow(1 << needed.bit_length())
        places, repeated = _inserted(self._slots, np.maximum(hashes, np.uint64(1)))  # 0 marks an empty slot.
        self.count += len(hashes) - int(np.count_nonzero(repeated))
        return places, repeated

    def _grow(self, size: int) -> Ints:
        held, self._slots = self._slots[self._slots != 0], np.zeros(size, np.uint64)
        return _inserted(self._slots, held)[0]


class NumberedHashes(SeenHashes):
    """Numbers the hashes from 0, in the order in which they first come."""

    def __init__(self) -> None:
        super().__init__()
        self._numbers = np.zeros(len(self._slots), np.uint32)

    def numbers(self, hashes: Hashes) -> Ints:
        first = self.count
        places, repeated = self._place(hashes)
        self._numbers[places[~repeated]] = np.arange(first, self.count)
        return self._numbers[places].astype(np.int64)

    def _grow(self, size: int) -> Ints:
        held, self._numbers = self._numbers[self._slots != 0], np.zeros(size, np.uint32)
        places = super()._grow(size)
        self._numbers[places] = held
        return places


def _inserted(slots: Hashes, hashes: Hashes) -> tuple[Ints, Flags]:
    places, repeated = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.bool_)
    _insert(slots, hashes, places, repeated)
    return places, repeated


@kernel
def _insert(slots: Out[Hashes], hashes: Hashes, places: Out[Ints], repeated: Out[Flags]) -> None:
    mask = np.uint64(len(slots) - 1)
    for row in range(len(hashes)):
        prefetch(slots, 8 * np.int64(hashes[min(row + _AHEAD, len(hashes) - 1)] & mask))
        slot = hashes[row] & mask
        while slots[slot] and slots[slot] != hashes[row]:
            slot = (slot + np.uint64(1)) & mask
        places[row], repeated[row] = slot, slots[slot] != 0
        slots[slot] = hashes[row]
