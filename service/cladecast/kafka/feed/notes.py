"""What `feed` remembers of each read: 16 bytes, enough to know it again and to see that its hits have changed."""

import numpy as np
from numpy.typing import NDArray

from cladecast.core.base.arrays import Flags, Hashes, Ints
from cladecast.core.hits import HitBatch

NOTE = np.dtype([("id", "<u8"), ("hits", "<u4"), ("digest", "<u4")])
Notes = NDArray[np.void]

_LONG_RUN = 2**21
"""Longer runs are left alone, since a merge briefly takes three times their memory."""
_ODD = np.uint64(0x9E3779B97F4A7C15)


def notes_of(ids: Hashes, batch: HitBatch) -> Notes:
    notes = np.empty(len(ids), NOTE)
    notes["id"], notes["hits"] = ids, np.diff(batch.offsets)
    notes["digest"] = digests(batch, np.diff(batch.offsets))
    return notes


def digests(batch: HitBatch, counts: Ints) -> NDArray[np.uint32]:
    """Of the references, taxids and scores of each read's first `counts` hits, in whatever order they stand."""
    mixed = batch.refs.hashes()
    for column in batch.taxids, batch.scores:
        if column is not None:
            mixed += np.nan_to_num(column.astype(np.float64)).view(np.uint64)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD
    sums = np.zeros(len(mixed) + 1, np.uint32)
    np.cumsum((mixed >> np.uint64(32)).astype(np.uint32), out=sums[1:])
    starts = batch.offsets[:-1]
    summed: NDArray[np.uint32] = sums[np.minimum(starts + counts, batch.offsets[1:])] - sums[starts]
    return summed


class NoteTable:
    """Notes by id, in a few sorted runs."""

    def __init__(self) -> None:
        self._runs: list[Notes] = []

    def add(self, notes: Notes) -> None:
        while self._runs and len(self._runs[-1]) < min(2 * len(notes), _LONG_RUN):
            notes = np.concatenate([self._runs.pop(), notes])
        if len(notes):
            self._runs.append(notes[np.argsort(notes["id"])])

    def find(self, ids: Hashes) -> tuple[Flags, Notes]:
        """Which ids have a note, and for those, the note."""
        known, notes = np.zeros(len(ids), np.bool_), np.zeros(len(ids), NOTE)
        order = np.argsort(ids)  # A search in order stays in the cache.
        wanted = ids[order]
        for run in self._runs:
            rows = np.minimum(np.searchsorted(run["id"], wanted), len(run) - 1)
            found = run["id"][rows] == wanted
            known[order[found]], notes[order[found]] = True, run[rows[found]]
        return known, notes
