"""Calls by posterior mass, with each taxon's share of the sample as its prior."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from cladecast.core.arrays import Floats, offsets_of, owners_of
from cladecast.core.calls import Calls
from cladecast.core.columns import Columns
from cladecast.core.hitsets import HitSets
from cladecast.core.index import Index
from cladecast.core.lca import lca_calls
from cladecast.core.tree import Tree

_ROUNDS = 8
_UNIT = 2**20


@dataclass(frozen=True)
class PosteriorModel:
    tree: Tree
    columns: Columns
    shares: Floats

    def masses(self, sets: HitSets) -> Floats:
        owners, masses = owners_of(sets.offsets), self.shares[self.columns.find(sets.nodes)]
        if sets.scores is not None:
            best = np.full(len(sets), -np.inf)
            np.fmax.at(best, owners, sets.scores)
            raw = np.zeros(len(sets), np.bool_) if sets.raw_scores is None else sets.raw_scores
            masses *= np.exp(np.where(raw, 0.1, 0.69)[owners] * np.nan_to_num(sets.scores - best[owners]))
        return masses / np.bincount(owners, masses)[owners]

    def calls(self, sets: HitSets) -> Calls:
        masses = self.masses(sets)
        kept = masses >= 0.1 / np.diff(sets.offsets)[owners_of(sets.offsets)]
        return replace(
            lca_calls(sets, self.tree),
            nodes=self.tree.lca_of_groups(sets.nodes[kept], offsets_of(kept)[sets.offsets]),
            confidences=np.bincount(owners_of(sets.offsets), masses * kept, len(sets)).astype(np.float64),
        )


def fit_posterior(index: Index, batches: Callable[[], Iterable[HitSets]]) -> PosteriorModel:
    hit = np.concatenate([np.empty(0, np.int32), *(np.unique(sets.nodes) for sets in batches())])
    columns = Columns.of(hit, index.tree.size)
    model = PosteriorModel(index.tree, columns, np.ones(len(columns.nodes) + 1))
    for _ in range(_ROUNDS):
        shares = np.ones_like(model.shares)
        for sets in batches():
            shares += np.bincount(columns.find(sets.nodes), np.rint(model.masses(sets) * _UNIT), len(shares))
        model = replace(model, shares=shares)
    return model
