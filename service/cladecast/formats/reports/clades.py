"""What the reports share: a profile's amounts, their sums up the tree, and names fit for a line of text."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Ints, Nodes, offsets_of
from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import UNASSIGNED, Taxonomy
from cladecast.core.taxa.tree import ROOT, Tree
from cladecast.errors import InputError

Measure = Literal["reads", "bases"]


def amounts_of(profile: Profile, by: Measure) -> Ints:
    if by == "reads":
        return profile.reads
    if (profile.bases < profile.reads)[profile.nodes != NO_NODE].any():
        raise InputError(
            "cannot count bases, since the hits do not give the length of every read. "
            "Count by reads, or use SAM, BAM, PAF or a table with a qlen column"
        )
    return profile.bases


def clade_amounts(profile: Profile, by: Measure, tree: Tree) -> tuple[Nodes, Ints, Ints]:
    """The taxa at or above any read, in preorder; the amount at or under each; and the amount at each itself."""
    nodes = tree.with_ancestors(profile.nodes[profile.nodes != NO_NODE])
    sums = offsets_of(amounts_of(profile, by))
    before, after, past = (sums[np.searchsorted(profile.nodes, edge)] for edge in (nodes, nodes + 1, tree.ends[nodes]))
    return nodes, past - before, after - before


def nodes_in(profiles: Iterable[Profile]) -> Nodes:
    """Sorted, and so led by NO_NODE, which is always there."""
    return np.unique(np.concatenate([np.array([NO_NODE], np.int32), *(profile.nodes for profile in profiles)]))


def labels_of(nodes: Nodes, taxonomy: Taxonomy) -> list[str]:
    """The names, without a character that would end a cell or a line."""
    return [" ".join(name.decode(errors="replace").split()) for name in taxonomy.names_of(nodes).to_bytes()]


def lineages_of(nodes: Nodes, taxonomy: Taxonomy) -> list[tuple[str, ...]]:
    """The names from below the root down to each node."""
    shown = taxonomy.tree.with_ancestors(nodes[nodes != NO_NODE])[1:]
    parents = taxonomy.tree.parents[shown].tolist()
    lineages: dict[int, tuple[str, ...]] = {NO_NODE: (UNASSIGNED,), ROOT: ()}
    for node, parent, label in zip(shown.tolist(), parents, labels_of(shown, taxonomy), strict=True):
        lineages[node] = (*lineages[parent], label)
    return [lineages[node] for node in nodes.tolist()]
