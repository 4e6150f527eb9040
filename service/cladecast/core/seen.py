"""Which read names have come before, in 11 to 21 bytes a read."""

import numpy as np

from cladecast.core.arrays import Flags, Hashes, Out
from cladecast.core.jit import kernel


class SeenHashes:
    def __init__(self) -> None:
        self._slots = np.zeros(1 << 16, np.uint64)
        self._count = 0

    def add(self, hashes: Hashes) -> Flags:
        """Whether each had been added before, earlier in this call included."""
        self._count += len(hashes)
        if 4 * self._count > 3 * len(self._slots):
            old, self._slots = self._slots, np.zeros(1 << (4 * self._count // 3).bit_length(), np.uint64)
            _insert(self._slots, old, np.empty(len(old), np.bool_))
        repeated = np.empty(len(hashes), np.bool_)
        _insert(self._slots, np.maximum(hashes, np.uint64(1)), repeated)  # 0 marks an empty slot.
        return repeated


@kernel
def _insert(slots: Out[Hashes], hashes: Hashes, repeated: Out[Flags]) -> None:
    mask = np.uint64(len(slots) - 1)
    for row in range(len(hashes)):
        if hashes[row]:
            slot = hashes[row] & mask
            while slots[slot] and slots[slot] != hashes[row]:
                slot = (slot + np.uint64(1)) & mask
            repeated[row] = slots[slot] != 0
            slots[slot] = hashes[row]
