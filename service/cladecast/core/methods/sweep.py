"""TANGO's calls at each q, and how deep they reach (the paper's Figure 5)."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Hashes, Ints, Nodes
from cladecast.core.calls import Calls
from cladecast.core.hitsets import HitSets
from cladecast.core.methods.tango import AUTO_STEPS, tango_calls
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import MAJOR_RANKS, Taxonomy

LEVELS = ("root", *MAJOR_RANKS)


def sweep_q(
    sets: HitSets, name_hashes: Hashes, index: Index, ties: Literal["best", "lca"] = "best"
) -> Iterator[tuple[str, Calls]]:
    """q = 0, 0.1 ... 1, and then auto."""
    for q in (Decimal(tenths) / AUTO_STEPS for tenths in range(AUTO_STEPS + 1)):
        yield f"{q:.1f}", tango_calls(sets, name_hashes, index, q, ties)
    yield "auto", tango_calls(sets, name_hashes, index, "auto", ties)


def rank_histogram(nodes: Nodes, taxonomy: Taxonomy) -> Ints:
    """The assigned reads at each of LEVELS. A call between two counts for the one above."""
    return np.bincount(taxonomy.major_ranks_of(nodes[nodes != NO_NODE]) + 1, minlength=len(LEVELS))
