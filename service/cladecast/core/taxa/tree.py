"""The taxonomy's shape. Nodes are numbered in preorder, so a subtree is a range and the root is node 0."""

from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Flags, Ints, Ints32, Nodes, Out, offsets_of, stable_order
from cladecast.core.base.jit import kernel, step
from cladecast.core.base.machine import highest_bit, prefetch

ROOT = 0
_BLOCK = 16
_AHEAD = 8


class Tree(NamedTuple):
    parents: Nodes
    """The root is its own parent."""
    ends: Nodes
    """Node j's subtree is the nodes from j up to, and not including, ends[j]."""
    minima: Nodes
    """A sparse table of the least parent in each run of 2^k blocks of nodes, one k after the other."""

    @classmethod
    def from_preorder(cls, parents: Nodes) -> "Tree":
        ends = np.arange(1, len(parents) + 1, dtype=np.int32)
        _extend_ends(parents, ends)
        levels = [np.minimum.reduceat(parents, np.arange(0, len(parents), _BLOCK))]
        while (span := 1 << (len(levels) - 1)) < len(levels[0]):
            levels.append(np.minimum(levels[-1], np.roll(levels[-1], -span)))
        return cls(parents, ends, np.concatenate(levels))

    @property
    def size(self) -> int:
        return len(self.parents)

    def lca(self, left: Nodes, right: Nodes) -> Nodes:
        """Pair by pair, each in constant time."""
        lcas = np.empty(len(left), np.int32)
        _lca_of_pairs(self, left, right, lcas)
        return lcas

    def lca_of_groups(self, nodes: Nodes, offsets: Ints) -> Nodes:
        """Each group must be sorted. An empty one gives NO_NODE."""
        filled = np.flatnonzero(offsets[1:] > offsets[:-1])
        lcas = np.full(len(offsets) - 1, NO_NODE, np.int32)
        lcas[filled] = self.lca(nodes[offsets[filled]], nodes[offsets[filled + 1] - 1])
        return lcas

    def holds(self, ancestors: Nodes | int, nodes: Nodes) -> Flags:
        """Whether each node is at or under its ancestor. NO_NODE holds nothing and lies under nothing."""
        within: Flags = (ancestors <= nodes) & (nodes < self.ends[ancestors])
        return within & np.not_equal(ancestors, NO_NODE)

    def lineage(self, node: int) -> list[int]:
        """From the root down to the node."""
        path = [node]
        while path[-1] != ROOT:
            path.append(int(self.parents[path[-1]]))
        return path[::-1]

    def with_ancestors(self, nodes: Nodes) -> Nodes:
        """The nodes and everything above them, sorted."""
        marked = np.zeros(self.size, np.bool_)
        while len(nodes):
            marked[nodes] = True
            nodes = np.unique(self.parents[nodes])
            nodes = nodes[~marked[nodes]]
        return np.flatnonzero(marked).astype(np.int32)


def preorder(parents: Ints32, root: int) -> Ints32:
    """The rows that descend from `root`, depth first, siblings in row order. Rows on a cycle are not among them."""
    children = stable_order(parents).astype(np.int32)
    order, stack = np.empty((2, len(parents)), np.int32)
    return order[: _walk(children, offsets_of(np.bincount(parents, minlength=len(parents))), root, stack, order)]


@kernel
def _walk(children: Ints32, offsets: Ints, root: int, stack: Out[Ints32], order: Out[Ints32]) -> int:
    stack[0], height, visited = root, 1, 0
    while height:
        height -= 1
        row = order[visited] = stack[height]
        visited += 1
        for position in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            if children[position] != root:
                stack[height] = children[position]
                height += 1
    return visited


@kernel
def _extend_ends(parents: Nodes, ends: Out[Nodes]) -> None:
    for node in range(len(parents) - 1, 0, -1):
        ends[parents[node]] = max(ends[parents[node]], ends[node])


@step
def _least_parent(tree: Tree, first: int, stop: int, least: int) -> int:
    for node in range(first, stop):
        least = min(least, tree.parents[np.uint64(node)])
    return least


@kernel
def _lca_of_pairs(tree: Tree, left: Nodes, right: Nodes, lcas: Out[Nodes]) -> None:
    # In preorder, the LCA of u < v is the least parent of the nodes u + 1 ... v.
    blocks = (len(tree.parents) + _BLOCK - 1) // _BLOCK
    for pair in range(len(lcas)):
        later = min(pair + _AHEAD, len(lcas) - 1)
        prefetch(tree.parents, 4 * left[later])
        prefetch(tree.parents, 4 * right[later])
        least, stop = min(left[pair], right[pair]), max(left[pair], right[pair]) + 1
        first = least + 1
        first_block, stop_block = (first + _BLOCK - 1) // _BLOCK, stop // _BLOCK
        if first_block < stop_block:
            level = highest_bit(stop_block - first_block)
            row = level * blocks
            least = min(least, tree.minima[row + first_block], tree.minima[row + stop_block - (1 << level)])
            least = _least_parent(tree, stop_block * _BLOCK, stop, least)
            stop = first_block * _BLOCK
        lcas[pair] = _least_parent(tree, first, stop, least)
