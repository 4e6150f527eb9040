"""Count equal rows of a ragged table, a batch at a time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import Ints, Ints32, offsets_of
from cladecast.core.base.strings import Strings


class Tally(NamedTuple):
    """Row i is values[offsets[i]:offsets[i + 1]], and stands for weights[i] reads."""

    offsets: Ints
    values: Ints32
    weights: Ints


def distinct_rows(batches: Iterable[tuple[Ints, Ints32]]) -> Tally:
    """Each batch is offsets and values. Memory follows the distinct rows, whose order is arbitrary."""
    parts: list[tuple[Strings, Ints]] = []
    for offsets, values in batches:
        rows = Strings.from_offsets(np.ascontiguousarray(values).view(np.uint8), offsets * values.itemsize)
        parts.append(_counted(rows, np.ones(rows.size, np.int64)))
        # Merging only when the pile has trebled keeps the total work linear.
        if sum(len(weights) for _, weights in parts[1:]) > max(2 * len(parts[0][1]), 1 << 20):
            parts = [_merged(parts)]
    rows, weights = _merged(parts)
    return Tally(offsets_of(rows.sizes // 4), rows.data.view(np.int32), weights)


def _merged(parts: list[tuple[Strings, Ints]]) -> tuple[Strings, Ints]:
    rows = Strings.concatenate([rows for rows, _ in parts])
    weights = np.concatenate([np.empty(0, np.int64), *(weights for _, weights in parts)])
    parts.clear()
    return _counted(rows, weights)


def _counted(rows: Strings, weights: Ints) -> tuple[Strings, Ints]:
    totals = np.bincount(rows.first_rows(), weights).astype(np.int64)
    firsts = np.flatnonzero(totals)
    return rows.take(firsts).packed(), totals[firsts]
