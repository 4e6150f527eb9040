"""The methods that learn from a whole sample before they call any of its reads."""

from collections.abc import Callable, Iterable
from typing import Literal, Protocol

from cladecast.core.calls import Calls
from cladecast.core.hitsets import HitSets
from cladecast.core.methods.mtr import fit_mtr
from cladecast.core.methods.posterior.model import fit_posterior
from cladecast.core.taxa.index import Index


class SampleModel(Protocol):
    def calls(self, sets: HitSets) -> Calls:
        """For reads of the fitted sample. A call depends on that read's hit set alone; threads may share a model."""


def fit(method: Literal["mtr", "posterior"], index: Index, batches: Callable[[], Iterable[HitSets]]) -> SampleModel:
    """`batches` replays one sample's hit sets. Neither their order nor their batching changes the model."""
    return fit_mtr(index, batches) if method == "mtr" else fit_posterior(index, batches)
