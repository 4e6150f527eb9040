"""Array types, and helpers for ragged data kept as values plus offsets."""

from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Hashes = NDArray[np.uint64]
Ints = NDArray[np.int64]
Ints32 = NDArray[np.int32]
Nodes = NDArray[np.int32]

_Array = TypeVar("_Array")
Out = Annotated[_Array, "written"]
"""Marks the arrays that a kernel writes; it takes all others read-only."""

NO_NODE = -1


def offsets_of(sizes: NDArray[np.integer[Any]] | Flags) -> Ints:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def owners_of(offsets: Ints) -> Ints:
    """For each value, the group that it belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def take_groups(offsets: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """The offsets of the chosen groups laid end to end, and where each of their values stands now."""
    sizes = offsets[groups + 1] - offsets[groups]
    taken = offsets_of(sizes)
    return taken, np.arange(taken[-1]) + np.repeat(offsets[groups] - taken[:-1], sizes)


def stable_order(keys: Ints32) -> Ints:
    """A stable argsort. A plain sort of keys and rows together is vectorised, and several times quicker."""
    packed = keys.astype(np.int64) << 32 | np.arange(len(keys))
    packed.sort()
    return packed & 0xFFFFFFFF


def take_optional(column: NDArray[Any] | None, rows: Ints) -> NDArray[Any] | None:
    return None if column is None else column.take(rows)
