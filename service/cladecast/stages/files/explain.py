"""What became of each of a read's hits. The real filters decide: they are run here one at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from cladecast.core.assigner import Assigner
from cladecast.core.base.arrays import NO_NODE, Nodes
from cladecast.core.base.strings import Strings
from cladecast.core.calls import Calls, Reason
from cladecast.core.hits import HitBatch
from cladecast.core.hitsets import HitSets, hit_sets
from cladecast.core.methods.recluster import SampleModel, fit
from cladecast.core.taxa.tree import Tree
from cladecast.errors import InputError
from cladecast.formats.hits import HitsFile
from cladecast.formats.spool import Spool
from cladecast.formats.table import excerpt
from cladecast.settings import MethodSettings
from cladecast.stages.files.calls import require_filtered_figures

KEPT = "kept"
_HIT_FILTERS = {"min_score": "below", "max_evalue": "above", "min_identity": "below", "min_coverage": "below"}


@dataclass(frozen=True)
class Case:
    """One read. Its hits come best first."""

    batch: HitBatch
    nodes: Nodes
    fates: list[str]
    """For each hit: KEPT, or why it is not in the hit set."""
    sets: HitSets
    calls: Calls
    model: SampleModel | None

    def relevant_nodes(self, tree: Tree) -> list[int]:
        """The taxa of the hit set and their pairwise LCAs. The first holds all."""
        taxa = self.sets.nodes
        return sorted({*taxa.tolist(), *tree.lca(taxa[:-1], taxa[1:]).tolist()})


def find_cases(hits: HitsFile, reads: Collection[str], assigner: Assigner) -> Iterator[Case]:
    """A pair's name finds both mates."""
    method = assigner.settings.method
    wanted = Strings.of(f"{read}{mate}".encode(errors="surrogateescape") for read in reads for mate in ("", "/1", "/2"))
    found, seen, example, model = [], np.zeros(wanted.size, np.bool_), "", None
    with Spool[HitSets]() as sample:
        for batch in hits.batches():
            require_filtered_figures(batch, assigner.settings, hits.source)
            rows, example = batch.reads.find(wanted), example or batch.reads.text(0)
            seen |= rows >= 0
            found += [batch.take(np.array([row])).packed() for row in np.unique(rows[rows >= 0])]
            if method == "mtr" or method == "posterior":
                sample.add(assigner.hit_sets(batch)[0])
        for read, is_seen in zip(reads, seen[0::3] | seen[1::3] | seen[2::3], strict=True):
            if not is_seen:
                hint = f"Its reads have names like {excerpt(example)}" if example else "It has no reads"
                raise InputError(
                    f"{hits.source} has no read {excerpt(read)}. {hint}; some aligners omit unaligned ones"
                )
        if method == "mtr" or method == "posterior":
            model = fit(method, assigner.index, sample.items)
    for batch in map(_best_first, found):
        nodes, (sets, _) = assigner.index.resolve(batch), assigner.hit_sets(batch)
        calls = assigner.assign(batch)[0] if model is None else model.calls(sets)
        yield Case(batch, nodes, _fates(batch, nodes, assigner), sets, calls, model)


def _hits_as_reads(batch: HitBatch) -> HitBatch:
    names, offsets = batch.refs, np.arange(batch.refs.size + 1)
    return replace(batch, reads=names, offsets=offsets, lengths=None, raw_scores=None, times=None, hosts=None)


def _best_first(batch: HitBatch) -> HitBatch:
    figures = [-figure for figure in (batch.coverages, batch.identities, batch.scores) if figure is not None]
    hits = _hits_as_reads(batch).take(np.lexsort([np.arange(batch.refs.size), *figures]))
    return replace(hits, reads=batch.reads, offsets=batch.offsets, lengths=batch.lengths, raw_scores=batch.raw_scores)


def _fates(batch: HitBatch, nodes: Nodes, assigner: Assigner) -> list[str]:
    settings, tree = assigner.settings, assigner.index.tree
    fates = np.where(nodes == NO_NODE, "not in the index", KEPT).astype(object)
    for option, side in _HIT_FILTERS.items():
        if (limit := getattr(settings, option)) is not None:
            alone = hit_sets(_hits_as_reads(batch), nodes, tree, MethodSettings(**{option: limit}), [])
            fates[(fates == KEPT) & (alone.reasons == Reason.FILTERED)] = (
                f"{side} --{option.replace('_', '-')} {limit:g}"
            )
    for fate, applied, ignored in (
        (f"outside --top-percent {settings.window:g}", settings.model_copy(update={"max_hits": None}), []),
        (f"beyond --max-hits {settings.max_hits}", settings, []),
        ("set aside by --ignore", settings, assigner.ignored),
    ):
        fates[(fates == KEPT) & ~np.isin(nodes, hit_sets(batch, nodes, tree, applied, ignored).nodes)] = fate
    kept = np.flatnonzero(fates == KEPT)
    fates[np.delete(kept, np.unique(nodes[kept], return_index=True)[1])] = (
        "the taxon has another that is as good or better"
    )
    return fates.tolist()  # type: ignore[no-any-return]
