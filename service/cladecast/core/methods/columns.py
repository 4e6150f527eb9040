"""Consecutive numbers for the few taxa that one sample hits, so that a model's tables need no row for the rest."""

from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import Hashes, Ints, Ints32, Nodes, Out, offsets_of
from cladecast.core.base.jit import kernel
from cladecast.core.base.machine import count_bits


class Columns(NamedTuple):
    """Column i is nodes[i]. One more column, the last, stands for every other node."""

    nodes: Nodes
    bits: Hashes
    """A bit for each node of the tree: unlike a table of columns, this stays in the processor's cache."""
    bits_before: Ints

    @classmethod
    def of(cls, nodes: Nodes, tree_size: int) -> "Columns":
        marked = np.zeros(tree_size + -tree_size % 64, np.bool_)
        marked[nodes] = True
        bits = np.packbits(marked, bitorder="little").view(np.uint64)
        return cls(np.flatnonzero(marked).astype(np.int32), bits, offsets_of(np.bitwise_count(bits)))

    def find(self, nodes: Nodes) -> Ints32:
        columns = np.empty(len(nodes), np.int32)
        _find(self, nodes, columns)
        return columns


@kernel
def _find(known: Columns, nodes: Nodes, columns: Out[Ints32]) -> None:
    for i in range(len(nodes)):
        word = np.uint64(nodes[i] >> 6)
        bits, bit = known.bits[word], np.uint64(1) << np.uint64(nodes[i] & 63)
        before = known.bits_before[word] + count_bits(bits & (bit - np.uint64(1)))
        columns[i] = before if bits & bit else len(known.nodes)
