"""From a reference's name, as an aligner writes it, to its node."""

from dataclasses import dataclass

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Bytes, Ints, Ints32, Nodes, Out
from cladecast.core.base.jit import kernel
from cladecast.core.base.strings import Strings, fill_slots, find_in_slots, new_slots
from cladecast.core.taxa.tree import Tree
from cladecast.errors import InputError

MAX_REFERENCES = 2**31 - 1
_DOT, _UNDERSCORE, _BAR, _ZERO = b"._|0"
_LONGEST_VERSION = 255
_MOST_WRAPPED_PARTS = 8


@dataclass(frozen=True)
class References:
    """Two hash tables over the same keys: whole, and without their versions.

    Where keys that read the same name different taxa, they stand for the LCA of those.
    """

    keys: Strings
    slots: Ints32
    nodes: Nodes
    version_sizes: Bytes
    stem_slots: Ints32
    stem_nodes: Nodes

    @classmethod
    def build(cls, keys: Strings, nodes: Nodes, tree: Tree) -> "References":
        """`keys` must be packed. A key with NO_NODE is kept, so that it cannot match another version of itself."""
        if keys.size > MAX_REFERENCES:
            raise InputError(f"the maps have {keys.size:,} references; the limit is {MAX_REFERENCES:,}")
        version_sizes = _numbered_suffix_sizes(keys, _DOT)
        whole = _table(keys, nodes, tree)
        return cls(keys, *whole, version_sizes, *_table(_cut(keys, version_sizes), nodes, tree))

    def resolve(self, names: Strings) -> Nodes:
        """Try each name whole, then unwrapped (`ref|ACC|`), then as a gene (`ACC_17`); each with any version."""
        nodes, missed = self._find(names)
        if len(missed):
            for spellings in _unwrapped, _without_gene_number:
                for rows, spelled in spellings(names.take(missed)):
                    open_rows = nodes[missed[rows]] == NO_NODE
                    nodes[missed[rows[open_rows]]] = self._find(spelled.take(open_rows))[0]
        return nodes

    def _find(self, names: Strings) -> tuple[Nodes, Ints]:
        """The nodes, and the rows whose name matches no key."""
        if self.keys.size == 0:
            return np.full(names.size, NO_NODE, np.int32), np.empty(0, np.int64)
        rows = find_in_slots(self.keys, self.slots, names)
        nodes, missed = self.nodes.take(rows), np.flatnonzero(rows < 0)
        if len(missed):
            names = names.take(missed)
            stems = _cut(names, _numbered_suffix_sizes(names, _DOT))
            rows = find_in_slots(self.keys, self.stem_slots, stems, self.version_sizes)
            nodes[missed] = np.where(rows < 0, NO_NODE, self.stem_nodes[rows])
            missed = missed[rows < 0]
        return nodes, missed


def _table(keys: Strings, nodes: Nodes, tree: Tree) -> tuple[Ints32, Nodes]:
    slots, firsts = new_slots(keys.size), np.empty(keys.size, np.int32)
    fill_slots(keys, keys.hashes(), slots, firsts)
    disputed = np.flatnonzero((nodes != nodes[firsts]) & (nodes != NO_NODE))
    if len(disputed) == 0:
        return slots, nodes
    owners = firsts[disputed]
    settled = nodes.copy()
    np.maximum.at(settled, owners, nodes[disputed])
    lowest = np.where(nodes == NO_NODE, settled, nodes)
    np.minimum.at(lowest, owners, nodes[disputed])
    settled[owners] = tree.lca(lowest[owners], settled[owners])
    return slots, settled


def _cut(names: Strings, sizes: Bytes) -> Strings:
    return Strings(names.data, names.starts, names.ends - sizes)


def _without_gene_number(names: Strings) -> list[tuple[Ints, Strings]]:
    sizes = _numbered_suffix_sizes(names, _UNDERSCORE)
    return [(np.flatnonzero(sizes), _cut(names, sizes).take(sizes > 0))]


def _unwrapped(names: Strings) -> list[tuple[Ints, Strings]]:
    """The parts between bars, first to last. Bare numbers are left out: they are GI numbers or taxids."""
    parts, offsets = names.split(_BAR)
    counts = np.diff(offsets)
    spellings = []
    for position in range(min(counts.max(), _MOST_WRAPPED_PARTS)):
        rows = np.flatnonzero(counts > max(position, 1))
        part = parts.take(offsets[rows] + position)
        named = ~part.all_digits()
        spellings.append((rows[named], part.take(named)))
    return spellings


def _numbered_suffix_sizes(names: Strings, mark: int) -> Bytes:
    sizes = np.zeros(names.size, np.uint8)
    _measure_suffixes(names, mark, sizes)
    return sizes


@kernel
def _measure_suffixes(names: Strings, mark: int, sizes: Out[Bytes]) -> None:
    for row in range(len(sizes)):
        end = names.ends[row]
        first, at = max(names.starts[row] + 1, end - _LONGEST_VERSION), end - 1
        while at >= first and _ZERO <= names.data[at] <= _ZERO + 9:
            at -= 1
        if first <= at < end - 1 and names.data[at] == mark:
            sizes[row] = end - at
