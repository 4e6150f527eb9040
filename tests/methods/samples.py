"""Small taxonomies and samples, written as plain Python."""

import numpy as np

from cladecast.core.assigner import Assigner
from cladecast.core.base.arrays import offsets_of
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.core.methods.recluster import fit
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import Taxonomy, TaxonRows
from cladecast.settings import MethodSettings


def index_of(taxa):
    """`taxa` maps each taxid to its parent and rank."""
    parents, ranks = zip(*taxa.values(), strict=True)
    none = np.empty(0, np.int64)
    rows = TaxonRows(np.array(list(taxa)), np.array(parents), Strings.of(ranks), Strings.of(map(str, taxa)), none, none)
    return Index.build(Taxonomy.from_rows(rows), Strings.of([]), np.empty(0, np.int32))


def batch_of(reads, **per_read):
    """A read is a list of hits, and a hit is a taxid with, optionally, a score, an identity and a coverage."""
    hits = [(*hit, np.nan, np.nan, np.nan)[:4] for read in reads for hit in read]
    taxids, scores, identities, coverages = np.array(hits, np.float64).reshape(-1, 4).T.copy()
    return HitBatch(
        Strings.of(f"r{i}" for i in range(len(reads))),
        offsets_of(np.array([len(read) for read in reads], np.int64)),
        Strings.of([""] * len(hits)),
        taxids.astype(np.int64),
        scores=scores,
        identities=identities,
        coverages=coverages,
        **{name: np.full(len(reads), value) for name, value in per_read.items()},
    )


def hit_sets_of(method, index, batch, **settings):
    return Assigner(index, MethodSettings(method=method, **settings)).hit_sets(batch)[0]


def calls_of(method, index, batch, **settings):
    sets = hit_sets_of(method, index, batch, **settings)
    return fit(method, index, lambda: [sets]).calls(sets)
