"""Calls for every read of a hits file, by any method, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, TypeVar

import numpy as np

from cladecast.core.assigner import Assigner, Resolution
from cladecast.core.base.arrays import Bytes, Ints
from cladecast.core.base.strings import Strings
from cladecast.core.base.threads import map_in_order
from cladecast.core.calls import Calls, Reason
from cladecast.core.hits import HitBatch
from cladecast.core.hitsets import HitSets
from cladecast.core.methods.recluster import fit
from cladecast.core.profile import Profile
from cladecast.errors import InputError
from cladecast.formats.assignments import table_rows
from cladecast.formats.hits import HitsFile, ScatteredRowsError
from cladecast.formats.spool import Spool
from cladecast.settings import MethodSettings

_Result = TypeVar("_Result")
_FILTERED_FIGURES = {
    "min_score": "scores",
    "max_evalue": "evalues",
    "min_identity": "identities",
    "min_coverage": "coverages",
}
_MOST_PROFILE_PARTS = 256
_NO_READS = Profile.total([])


@dataclass(frozen=True)
class Called:
    reads: Strings
    calls: Calls
    lengths: Ints | None
    resolution: Resolution


@dataclass
class Totals:
    """What became of a sample's reads."""

    reasons: Ints = field(default_factory=lambda: np.zeros(len(Reason), np.int64))
    resolution: Resolution = field(default_factory=Resolution)
    profile: Profile = _NO_READS


def assign_file(hits: HitsFile, assigner: Assigner, sample: str, table: BinaryIO, *, profiled: bool = True) -> Totals:
    """Append the file's rows to a seekable table. Unless `profiled`, the profile is left empty."""

    def summarise(called: Called) -> tuple[Bytes, Totals]:
        rows = table_rows(sample, called.reads, called.calls, assigner.index.taxonomy)
        profile = Profile.of(called.calls.nodes, called.lengths) if profiled else _NO_READS
        return rows, Totals(called.calls.reason_counts(), called.resolution, profile)

    def write() -> Totals:
        totals, parts = Totals(), []
        for rows, part in map_calls(hits, assigner, summarise):
            table.write(rows.data)
            totals.reasons += part.reasons
            totals.resolution += part.resolution
            parts.append(part.profile)
            if len(parts) > _MOST_PROFILE_PARTS:
                parts = [Profile.total(parts)]
        totals.profile = Profile.total(parts)
        return totals

    start = table.tell()
    try:
        return write()
    except ScatteredRowsError:
        if hits.size is None:
            raise
    table.seek(start)
    table.truncate()
    return write()


def map_calls(hits: HitsFile, assigner: Assigner, work: Callable[[Called], _Result]) -> Iterator[_Result]:
    """Work on the calls of each batch, on several threads. See `HitsFile.map` for scattered rows."""
    settings = assigner.settings
    wanted = {figure for option, figure in _FILTERED_FIGURES.items() if getattr(settings, option) is not None}
    wanted |= {"lengths", "identities", "coverages"} if settings.method == "posterior" else {"lengths"}

    def call_reads(batch: HitBatch) -> _Result:
        require_filtered_figures(batch, settings, hits.source)
        calls, resolution = assigner.assign(batch)
        return work(Called(batch.reads, calls, batch.lengths, resolution))

    def collapse(batch: HitBatch) -> tuple[Strings, HitSets, Resolution]:
        require_filtered_figures(batch, settings, hits.source)
        return batch.reads.packed(), *assigner.hit_sets(batch)

    if settings.method == "lca" or settings.method == "tango":
        yield from hits.map(call_reads, wanted)
        return
    with Spool[HitSets]() as sample, Spool[tuple[Strings, Resolution]]() as names:
        for reads, sets, resolution in hits.map(collapse, wanted):
            sample.add(sets)
            names.add((reads, resolution))
        model = fit(settings.method, assigner.index, sample.items)

        def call_sets(pair: tuple[HitSets, tuple[Strings, Resolution]]) -> _Result:
            sets, (reads, resolution) = pair
            return work(Called(reads, model.calls(sets), sets.lengths, resolution))

        yield from map_in_order(call_sets, zip(sample.items(), names.items(), strict=True))


def require_filtered_figures(batch: HitBatch, settings: MethodSettings, source: str) -> None:
    """A filter that nothing could fail would mislead."""
    for option, figure in _FILTERED_FIGURES.items():
        if getattr(settings, option) is not None and getattr(batch, figure) is None and batch.refs.size:
            raise InputError(
                f"--{option.replace('_', '-')} cannot be applied, since {source} gives no {figure}; "
                "leave it out, or have the aligner write them"
            )
