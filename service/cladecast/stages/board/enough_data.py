"""Can the run be stopped? The measures of `core.saturation` for one sample, and a verdict in plain words."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cladecast.core import saturation
from cladecast.core.base.arrays import NO_NODE, Ints, Nodes
from cladecast.core.taxa.taxonomy import MAJOR_RANKS, Taxonomy
from cladecast.stages.board.state import Counts
from cladecast.stages.board.window_totals import SampleWindows

MIN_READS = 300
"""With fewer, a taxon at 1% has more than a 5% chance of being missed."""
MAX_UNSEEN = 0.01
MAX_MOVEMENT = 0.01
_CURVE_POINTS = 40


class Lineages:
    """A taxonomy, with look-ups for all its nodes that are worked out once."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self._nodes = np.arange(taxonomy.tree.size, dtype=np.int32)
        self._ancestors: dict[str, Nodes] = {}

    def ancestors_at(self, rank: str) -> Nodes:
        if rank not in self._ancestors:
            self._ancestors[rank] = self.taxonomy.ancestors_at(rank, self._nodes)
        return self._ancestors[rank]

    @cached_property
    def levels(self) -> Ints:
        """Positions in MAJOR_RANKS; -1 above them all."""
        levels = np.full(len(self._nodes), -1)
        for level, rank in enumerate(MAJOR_RANKS):
            levels[self.ancestors_at(rank) != NO_NODE] = level
        return levels

    @cached_property
    def names(self) -> list[str]:
        return self.taxonomy.names.to_list()

    def gather(self, counts: Counts, rank: str = "species", keep_higher: bool = True) -> Ints:
        """The assigned reads of each node, with those below `rank` counted at that rank."""
        order = np.argsort(counts.taxids)  # Sorted taxids are found several times as fast.
        nodes = self.taxonomy.nodes_of(counts.taxids[order])
        nodes, reads = nodes[nodes != NO_NODE], counts.reads[order][nodes != NO_NODE]
        lifted = self.ancestors_at(rank)[nodes]
        higher = lifted == NO_NODE
        weights = reads if keep_higher else reads * ~higher
        return np.bincount(np.where(higher, nodes, lifted), weights, len(self._nodes)).astype(np.int64)

    def tips(self, reads: Ints) -> Ints:
        """The nodes with reads and with none below them: the taxa that are surely distinct."""
        nodes = np.flatnonzero(reads)
        return nodes[self.taxonomy.tree.ends[nodes] <= np.append(nodes[1:], len(reads))]


class Movement(NamedTuple):
    share: float
    since: int
    """The assigned reads of the earlier profile."""


def recent_movement(windows: SampleWindows, lineages: Lineages) -> Movement | None:
    """Over the last windows that hold a fifth of the assigned reads; None if there is no earlier one."""
    after = lineages.gather(Counts.of(windows.taxa))
    _, taxids, reads = windows.history(since=windows.start_of_last(math.ceil(after.sum() / 5)))
    before = after - lineages.gather(Counts(taxids, reads))
    return Movement(saturation.movement(before, after), int(before.sum())) if before.any() else None


class EnoughData(NamedTuple):
    counts: Ints
    """The reads of each distinct taxon."""
    assigned: int
    movement: Movement | None

    @property
    def unseen(self) -> float:
        return saturation.unseen_share(self.counts, self.assigned)

    def verdict(self) -> dict[str, str]:
        if self.assigned < MIN_READS:
            level, text = "early", f"Assigned reads so far: {self.assigned:,}. It takes {MIN_READS} to judge."
        elif self.unseen >= MAX_UNSEEN:
            level, text = "more", f"New taxa are still turning up, about one in every {1 / self.unseen:.0f} reads."
        elif self.movement and self.movement.share >= MAX_MOVEMENT:
            level, text = "more", f"Few new taxa are turning up, but the shares moved by {self.movement.share:.1%}."
        elif self.movement:
            level, text = "enough", "New taxa have become rare, and the shares have settled."
        else:
            level, text = "enough", "New taxa have become rare. The reads span too little time to show any drift."
        return {"level": level, "text": text}

    def describe(self) -> dict[str, Any]:
        depths = np.unique(np.rint(np.linspace(0, 1, _CURVE_POINTS) ** 2 * self.assigned).astype(np.int64))
        diversity = saturation.diversity(self.counts)
        return {
            "assigned": self.assigned,
            "unseen": self.unseen,
            "movement": self.movement and self.movement._asdict(),
            "detection_limit": saturation.detection_limit(self.assigned),
            "diversity": diversity and diversity._asdict(),
            "curve": {"reads": depths, "taxa": saturation.accumulation(self.counts, self.assigned, depths).round(2)},
        }
