"""The lowest common ancestor of each hit set: a method itself, and the start of every other."""

import numpy as np

from cladecast.core.calls import Calls
from cladecast.core.hitsets import HitSets
from cladecast.core.taxa.tree import Tree


def lca_calls(sets: HitSets, tree: Tree) -> Calls:
    lcas = tree.lca_of_groups(sets.nodes, sets.offsets)
    return Calls(nodes=lcas, lcas=lcas, hit_counts=np.diff(sets.offsets), reasons=sets.reasons)
