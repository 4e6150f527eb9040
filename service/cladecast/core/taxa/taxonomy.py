"""A tree with its taxids, ranks and names."""

from dataclasses import dataclass

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Bytes, Flags, Ints, Ints32, Nodes, Out
from cladecast.core.base.jit import kernel
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.taxids import TaxidTable
from cladecast.core.taxa.tree import ROOT, Tree, preorder
from cladecast.errors import InputError

MAJOR_RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")
UNASSIGNED = "unassigned"
"""The rank and the name of taxid 0."""

MAX_TAXID = 2**53 - 1
MAX_RANKS = 256
MAX_DEPTH = 1000
_DOMAIN_RANKS = ("domain", "superkingdom", "acellular root")


@dataclass(frozen=True)
class TaxonRows:
    """A taxonomy as its file lists it, in any order. A top row is its own parent, or has parent 0."""

    taxids: Ints
    parent_taxids: Ints
    ranks: Strings
    names: Strings
    retired: Ints
    """Merged taxids, each with its successor in `successors`."""
    successors: Ints


@dataclass(frozen=True)
class Taxonomy:
    """Arrays are indexed by node unless they say otherwise."""

    tree: Tree
    taxids: Ints
    ranks: Bytes
    """Positions in `rank_names`."""
    rank_names: tuple[str, ...]
    names: Strings
    by_taxid: TaxidTable
    """The retired ones included."""

    @classmethod
    def from_rows(cls, rows: TaxonRows) -> "Taxonomy":
        by_taxid = np.argsort(rows.taxids, kind="stable")
        taxids = rows.taxids[by_taxid]
        parents, root = _parent_rows(taxids, rows.parent_taxids[by_taxid])
        order = preorder(parents, root)
        nodes = np.full(len(taxids), NO_NODE, np.int32)
        nodes[order] = np.arange(len(order))
        if len(order) < len(taxids):
            raise InputError(_describe_cycle(taxids, parents, int(np.argmin(nodes))))
        tree = Tree.from_preorder(nodes[parents[order]])
        _check_depth(tree)
        rank_names, ranks = _code_ranks(rows.ranks)
        source_rows = by_taxid[order]
        known = _with_retired(taxids, nodes, rows.retired, rows.successors)
        return cls(tree, taxids[order], ranks[source_rows], rank_names, rows.names.take(source_rows).packed(), known)

    def nodes_of(self, taxids: Ints) -> Nodes:
        """NO_NODE for an unknown taxid. A merged one gives its successor."""
        return self.by_taxid.find(taxids)

    def taxids_of(self, nodes: Nodes) -> Ints:
        """0 for NO_NODE."""
        return np.where(nodes == NO_NODE, 0, self.taxids[nodes])

    def name(self, node: int) -> str:
        return UNASSIGNED if node == NO_NODE else self.names.text(node)

    def rank(self, node: int) -> str:
        return UNASSIGNED if node == NO_NODE else self.rank_names[self.ranks[node]]

    def names_of(self, nodes: Nodes) -> Strings:
        assigned = nodes != NO_NODE
        found = Strings.concatenate([Strings.of([UNASSIGNED]), self.names.take(nodes[assigned])])
        return found.take(np.cumsum(assigned) * assigned)

    def ranks_of(self, nodes: Nodes) -> Strings:
        codes = np.where(nodes == NO_NODE, len(self.rank_names), self.ranks[nodes].astype(np.int64))
        return Strings.of([*self.rank_names, UNASSIGNED]).take(codes)

    def ancestors_at(self, rank: str, nodes: Nodes) -> Nodes:
        """Each node's ancestor of this rank (maybe itself), or NO_NODE. Of several, the highest.

        `domain` takes in `superkingdom` and `acellular root`; the highest wins since SILVA nests the two.
        """
        has_rank = np.isin(self.rank_names, _DOMAIN_RANKS if rank == "domain" else (rank,))
        found = np.empty(len(nodes), np.int32)
        _find_ancestors(self.tree, self.ranks, has_rank, np.ascontiguousarray(nodes, np.int32), found)
        return found

    def major_ranks_of(self, nodes: Nodes) -> Ints:
        """The position in MAJOR_RANKS of the lowest one at or above each node; -1 where there is none."""
        distinct, positions = np.unique(nodes, return_inverse=True)
        levels = np.full(len(distinct), -1)
        for level, rank in enumerate(MAJOR_RANKS):
            levels[self.ancestors_at(rank, distinct) != NO_NODE] = level
        return levels[positions]

    def find(self, taxon: str | int) -> int:
        """The node of a taxid, or of a name in any letter case."""
        text = " ".join(str(taxon).split())
        if text.isdecimal() and len(text) < 17 and (node := self.nodes_of(np.array([int(text)]))[0]) != NO_NODE:
            return int(node)
        wanted = np.frombuffer(text.encode(errors="replace").lower(), np.uint8)
        candidates = np.flatnonzero(self.names.sizes == len(wanted))
        for position, letter in enumerate(wanted.tolist()):
            found = self.names.data[self.names.starts[candidates] + position]
            candidates = candidates[(found == letter) | (found == bytes([letter]).upper()[0])]
        if len(candidates) == 1:
            return int(candidates[0])
        if len(candidates) == 0:
            raise InputError(f"the index has no taxon {text!r}; give a taxid or a whole scientific name")
        listed = "".join(
            f"\n  {self.taxids[node]}: {self.rank(node)} in {self.name(self.tree.parents[node])}"
            for node in candidates[:20]
        )
        raise InputError(f"{len(candidates)} taxa are named {text!r}; give the taxid of the one you mean:{listed}")


def _parent_rows(taxids: Ints, parent_taxids: Ints) -> tuple[Ints32, int]:
    if len(taxids) == 0:
        raise InputError("the taxonomy has no taxa")
    if taxids[0] < 1:
        raise InputError(f"the taxonomy has the taxid {taxids[0]}; taxids start at 1, since 0 means unassigned")
    if len(repeated := taxids[1:][taxids[1:] == taxids[:-1]]):
        raise InputError(f"the taxonomy lists taxid {repeated[0]} more than once")
    parent_taxids = np.where(parent_taxids == 0, taxids, parent_taxids)
    parents = TaxidTable.of(taxids, np.arange(len(taxids), dtype=np.int32)).find(parent_taxids)
    if len(orphans := np.flatnonzero(parents == NO_NODE)):
        raise InputError(
            f"taxid {taxids[orphans[0]]} is an orphan: its parent {parent_taxids[orphans[0]]} is not in the taxonomy "
            f"({len(orphans):,} such taxa); is the file complete?"
        )
    tops = np.flatnonzero(parent_taxids == taxids)
    if len(tops) == 0:
        raise InputError(_describe_cycle(taxids, parents, 0))
    if len(tops) > 1:
        raise InputError(
            f"taxids {taxids[tops[0]]} and {taxids[tops[1]]} are both their own parent; only the root may be"
        )
    return parents, int(tops[0])


def _describe_cycle(taxids: Ints, parents: Ints32, row: int) -> str:
    visited: dict[int, int] = {}
    while row not in visited:
        visited[row], row = len(visited), int(parents[row])
    cycle = [*list(visited)[visited[row] :][:10], row]
    return f"the taxonomy has a cycle, so these taxids never reach the root: {' -> '.join(map(str, taxids[cycle]))}"


def _check_depth(tree: Tree) -> None:
    closed = np.cumsum(np.bincount(tree.ends))[: tree.size]
    if (depth := (np.arange(tree.size) - closed).max()) > MAX_DEPTH:
        raise InputError(f"the taxonomy is {depth:,} levels deep; the limit is {MAX_DEPTH:,}")


def _code_ranks(ranks: Strings) -> tuple[tuple[str, ...], Bytes]:
    firsts = ranks.first_rows()
    distinct = np.flatnonzero(firsts == np.arange(ranks.size))
    if len(distinct) > MAX_RANKS:
        raise InputError(
            f"the taxonomy has {len(distinct):,} ranks; the limit is {MAX_RANKS}. Are its columns in order?"
        )
    spelled = [ranks.text(row).strip().lower() or "no rank" for row in distinct.tolist()]
    names = sorted(set(spelled))
    codes = np.zeros(ranks.size, np.uint8)
    codes[distinct] = [names.index(name) for name in spelled]
    return tuple(names), codes[firsts]


def _with_retired(taxids: Ints, nodes: Nodes, retired: Ints, successors: Ints) -> TaxidTable:
    """Add the merged taxids, round by round, since a successor may have been merged in its turn."""
    while True:
        known = TaxidTable.of(taxids, nodes)
        pending = (retired > 0) & (known.find(retired) == NO_NODE)
        retired, successors = retired[pending], successors[pending]
        heirs = known.find(successors)
        if not (settled := heirs != NO_NODE).any():
            return known
        taxids, rows = np.unique(np.concatenate([taxids, retired[settled]]), return_index=True)
        nodes = np.concatenate([nodes, heirs[settled]])[rows]


@kernel
def _find_ancestors(tree: Tree, ranks: Bytes, has_rank: Flags, nodes: Nodes, found: Out[Nodes]) -> None:
    highest = NO_NODE
    for row in range(len(nodes)):
        node = nodes[row]
        if highest == NO_NODE or not highest <= node < tree.ends[highest]:  # Or else the last answer holds.
            highest = NO_NODE
            while node != NO_NODE:
                highest = node if has_rank[ranks[node]] else highest
                node = NO_NODE if node == ROOT else tree.parents[node]
        found[row] = highest
