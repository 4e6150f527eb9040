"""Per-read results on request, from the store. A host's reads are in none of them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from cladecast.core.base.arrays import Bytes
from cladecast.core.calls import Reason
from cladecast.core.methods.lca import lca_calls
from cladecast.core.methods.recluster import fit
from cladecast.core.taxa.index import Index
from cladecast.errors import InputError
from cladecast.formats.assignments import table_rows
from cladecast.messages.models import Assignment, Sample
from cladecast.settings import Method
from cladecast.stages.refine.batches import Batches, SampleMethod
from cladecast.stages.refine.store import Store
from cladecast.stages.refine.updates import Changes


def table(store: Store, index: Index, sample: Sample, method: SampleMethod) -> Iterator[Bytes]:
    """The rows that `assign` would write for every stored read, published or not, in the order of their arrival."""
    batches = _batches(store, sample)
    model = fit(method, index, lambda: batches.all_sets(method))
    for span in batches.spans:
        yield table_rows(sample.name, batches.names(span)[0], model.calls(batches.sets(method, span)), index.taxonomy)


def reads_of(
    store: Store, index: Index, sample: Sample, method: Method, taxids: Collection[int], limit: int
) -> list[Assignment]:
    """The first reads whose published answer, or whose LCA, is one of the taxids; 0 stands for the unassigned."""
    if method == "tango":
        raise InputError("the store keeps no answers by tango")
    batches, found = _batches(store, sample), list[Assignment]()
    wanted = index.taxonomy.nodes_of(np.fromiter(taxids, np.int64))
    for span in batches.spans:
        if method == "lca":
            calls = lca_calls(batches.sets("posterior", span), index.tree)  # Both have the same window.
        else:
            nodes, reasons, confidences = batches.answers(method, span)
            if not np.isin(nodes, wanted).any():
                continue
            calls = replace(lca_calls(batches.sets(method, span), index.tree), nodes=nodes, reasons=reasons)
            calls = replace(calls, confidences=confidences) if method == "posterior" else calls
        rows = np.flatnonzero(np.isin(calls.nodes, wanted) & (calls.reasons != Reason.HOST))[: limit - len(found)]
        names, times = batches.names(span)
        records = Changes(sample, method, 0, names.take(rows), times[rows], calls.take(rows)).records(index)
        found += map(Assignment.model_validate_json, records.values.to_bytes())
        if len(found) >= limit:
            break
    return found


def _batches(store: Store, sample: Sample) -> Batches:
    """A sample that is not stored has no reads."""
    return Batches(store, next((stored.id for stored in store.samples() if stored.sample == sample), -1))
