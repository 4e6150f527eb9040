"""An index with a method and its settings."""

import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cladecast.api.calls import Call, CallTable, each_call
from cladecast.api.checks import checked
from cladecast.api.hits import AnyHits, batch_of_messages, batches_of
from cladecast.core.assigner import Assigner, Resolution
from cladecast.core.hits import HitBatch
from cladecast.core.methods.recluster import fit
from cladecast.core.taxa.index import Index
from cladecast.errors import InputError
from cladecast.formats.index_file import open_index
from cladecast.messages.models import Hits, Taxon
from cladecast.messages.taxa import describe_taxa
from cladecast.settings import Method, MethodSettings
from cladecast.stages.files.calls import require_filtered_figures


class Classifier:
    """Gives the answers of `cladecast assign`. It holds no state, so threads may share one."""

    def __init__(self, index: Index | str | PathLike[str], method: Method = "lca", **settings: Any) -> None:
        """`settings` are the method's options, with underscores: `q=0.5`, `min_score=50`, `ignore=["Homo sapiens"]`."""
        if not isinstance(index, Index | str | PathLike):
            raise InputError(f"expected an index or its path, and got {type(index).__name__}")
        if (ignore := settings.get("ignore")) is not None:
            taxa = ignore if isinstance(ignore, Iterable) and not isinstance(ignore, str) else [ignore]
            settings["ignore"] = [str(taxon) for taxon in taxa]
        self.index = index if isinstance(index, Index) else open_index(Path(index))
        self._assigner = Assigner(self.index, checked(MethodSettings, {"method": method, **settings}))

    def assign(
        self,
        refs: Iterable[str] | None = None,
        scores: Iterable[float | None] | None = None,
        *,
        taxids: Iterable[int] | None = None,
        evalues: Iterable[float | None] | None = None,
        identities: Iterable[float | None] | None = None,
        coverages: Iterable[float | None] | None = None,
        read: str = "read",
    ) -> Call:
        """One read, from lists with an entry for each hit. The read's name settles a tie in `tango`."""
        figures = {"scores": scores, "evalues": evalues, "identities": identities, "coverages": coverages}
        batch = batch_of_messages([checked(Hits, {"read": read, "refs": refs, "taxids": taxids, **figures})])
        calls, _ = self._alone().assign(self._filterable(batch))
        return next(each_call([read], calls, self.index.taxonomy))

    def assign_batch(self, hits: AnyHits) -> CallTable:
        """Many reads, each judged alone. This is far quicker per read than `assign`."""
        assigner = self._alone()
        parts = [(batch.reads, *assigner.assign(self._filterable(batch))) for batch in batches_of(hits)]
        _warn_if_unknown(resolution for *_, resolution in parts)
        return CallTable([(reads, calls) for reads, calls, _ in parts], self.index.taxonomy)

    def refine(self, hits: AnyHits, method: Literal["mtr", "posterior"] | None = None) -> CallTable:
        """All reads of one sample, judged together. Default: `posterior`, unless this classifier's method is `mtr`."""
        settings = self._assigner.settings
        method = method or ("mtr" if settings.method == "mtr" else "posterior")
        if method not in ("mtr", "posterior"):
            raise InputError(f"the method is {method!r}; a sample is refined by 'mtr' or 'posterior'")
        assigner = Assigner(self.index, settings.model_copy(update={"method": method}))
        parts = [(batch.reads, *assigner.hit_sets(self._filterable(batch))) for batch in batches_of(hits)]
        _warn_if_unknown(resolution for *_, resolution in parts)
        model = fit(method, self.index, lambda: [sets for _, sets, _ in parts])
        return CallTable([(reads, model.calls(sets)) for reads, sets, _ in parts], self.index.taxonomy)

    def lineage(self, taxon: int | str) -> list[Taxon]:
        """From the root down to the taxon of this taxid or name."""
        taxonomy = self.index.taxonomy
        return describe_taxa(np.array(taxonomy.tree.lineage(taxonomy.find(taxon)), np.int32), taxonomy)

    def _alone(self) -> Assigner:
        if (method := self._assigner.settings.method) in ("mtr", "posterior"):
            raise InputError(f"{method} judges a whole sample together; give all its reads to refine()")
        return self._assigner

    def _filterable(self, batch: HitBatch) -> HitBatch:
        require_filtered_figures(batch, self._assigner.settings, "the input")
        return batch


def _warn_if_unknown(resolutions: Iterable[Resolution]) -> None:
    if (resolution := sum(resolutions, Resolution())).mostly_unknown:
        warnings.warn(f"{resolution}; was it built with the right map?", stacklevel=3)
