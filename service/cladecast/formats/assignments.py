"""The table of one row per read."""

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Bytes, Floats
from cladecast.core.base.numbers import format_numbers
from cladecast.core.base.strings import Strings, join
from cladecast.core.calls import DECIMALS, Calls, Reason
from cladecast.core.taxa.taxonomy import Taxonomy

_COLUMNS = ("sample", "read", "taxid", "rank", "name", "lca", "hits", "reason")
_METHOD_COLUMNS = {"tango": ("penalty", "optima"), "posterior": ("confidence",)}
_REASON_CELLS = Strings.of(f"\t{reason.label}" for reason in Reason)


def table_header(method: str) -> bytes:
    return "\t".join(_COLUMNS + _METHOD_COLUMNS.get(method, ())).encode() + b"\n"


def table_rows(sample: str, reads: Strings, calls: Calls, taxonomy: Taxonomy) -> Bytes:
    """A host's reads are left out."""
    pieces: list[Strings | bytes] = [f"{sample}\t".encode(), reads]
    for cells in (
        format_numbers(taxonomy.taxids_of(calls.nodes)),
        taxonomy.ranks_of(calls.nodes),
        taxonomy.names_of(calls.nodes),
        format_numbers(taxonomy.taxids_of(calls.lcas)),
        format_numbers(calls.hit_counts),
    ):
        pieces += b"\t", cells
    pieces.append(_REASON_CELLS.take(calls.reasons.astype(np.int64)))
    if calls.penalties is not None:
        pieces += b"\t", _figure_cells(calls.penalties, calls), b"\t", calls.optima_lists(taxonomy)
    if calls.confidences is not None:
        pieces += b"\t", _figure_cells(calls.confidences, calls)
    rows = join([*pieces, b"\n"], len(calls))
    hosts = calls.reasons == Reason.HOST
    return (rows.take(~hosts).packed() if hosts.any() else rows).data


def _figure_cells(figures: Floats, calls: Calls) -> Strings:
    cells = format_numbers(figures.round(DECIMALS))
    return cells._replace(ends=np.where(calls.nodes == NO_NODE, cells.starts, cells.ends))
