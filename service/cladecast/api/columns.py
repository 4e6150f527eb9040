"""A caller's columns, one row per hit, as a batch. Anything that numpy can read will do."""

from typing import Any

import numpy as np

from cladecast.core.base.arrays import Floats, Ints, offsets_of
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.core.taxa.taxonomy import MAX_TAXID
from cladecast.errors import InputError

COLUMNS = {
    "read": "reads",
    "ref": "refs",
    "taxid": "taxids",
    "score": "scores",
    "evalue": "evalues",
    "identity": "identities",
    "coverage": "coverages",
    "read_length": "lengths",
}
_BLAST_COLUMNS = {
    "qseqid": "read",
    "qaccver": "read",
    "sseqid": "ref",
    "saccver": "ref",
    "staxid": "taxid",
    "bitscore": "score",
    "pident": "identity",
    "qlen": "read_length",
}
_UNUSED_BLAST_COLUMNS = {"length", "mismatch", "gapopen", "qstart", "qend", "sstart", "send"}
_LARGEST = float(np.finfo(float).max)
_RANGES = {"score": (-_LARGEST, _LARGEST), "evalue": (0, _LARGEST), "identity": (0, 1), "coverage": (0, 1)}


def batch_of_columns(table: Any, raw_scores: bool) -> HitBatch:
    """Rows may come in any order. A row with neither a reference nor a taxid stands for a read without hits."""
    columns = _read_columns(table)
    reads = columns.pop("reads")
    if (reads.sizes == 0).any():
        raise InputError(f"row {np.argmin(reads.sizes)} has no read; if a name is `NA`, load the column as text")
    refs = columns.pop("refs", reads._replace(ends=reads.starts))
    firsts, owners = np.unique(reads.first_rows(), return_inverse=True)
    hits = np.flatnonzero((refs.sizes > 0) | (columns.get("taxids", 0) > 0))
    hits = hits[np.argsort(owners[hits], kind="stable")]
    return HitBatch(
        reads.take(firsts),
        offsets_of(np.bincount(owners[hits], minlength=len(firsts))),
        refs.take(hits),
        raw_scores=np.full(len(firsts), raw_scores),
        **{name: column[firsts if name == "lengths" else hits] for name, column in columns.items()},
    )


def _read_columns(table: Any) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for given in table.columns if hasattr(table, "columns") else table:
        if given in _UNUSED_BLAST_COLUMNS:
            continue
        if (name := _BLAST_COLUMNS.get(given, given)) not in COLUMNS or COLUMNS[name] in columns:
            raise InputError(f"the column {given!r} is unknown or repeated; expected some of {', '.join(COLUMNS)}")
        try:
            columns[COLUMNS[name]] = _read_column(table[given], name, 100 if given == "pident" else 1)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"column {given!r}: {error}") from None
    if "reads" not in columns or not columns.keys() & {"refs", "taxids"}:
        raise InputError("the hits need the column `read`, and `ref` or `taxid`")
    if len({column.size for column in columns.values()}) > 1:
        sizes = ", ".join(f"{column.size} {name}" for name, column in columns.items())
        raise InputError(f"the columns need one row per hit, but there are {sizes}")
    return columns


def _read_column(column: Any, name: str, scale: int) -> Strings | Floats | Ints:
    values: Any = np.asarray(column, object if name in ("read", "ref") else float)
    if values.ndim != 1:
        raise ValueError("expected a flat list or array, with one value per hit")
    if values.dtype == object:
        return Strings.of([value if type(value) is str else _text(value) for value in values.tolist()])
    least, most = _RANGES.get(name, (0, MAX_TAXID))
    if (outside := (values < least * scale) | (values > most * scale)).any():
        raise ValueError(f"{values[outside][0]:g} is not from {least * scale:g} to {most * scale:g}")
    if name in _RANGES:
        return np.asarray(values / scale)
    if (np.nan_to_num(values) % 1).any():
        raise ValueError("expected whole numbers")
    return np.asarray(np.nan_to_num(values), np.int64)


def _text(value: object) -> str:
    """A data frame reads names that are all digits as numbers, and has several ways to say "missing"."""
    if value is None or str(value) in ("nan", "<NA>"):
        return ""
    if isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer() and value < 2**53):
        return str(int(value))
    if isinstance(value, str | bytes):
        return value.decode() if isinstance(value, bytes) else value
    raise TypeError(f"expected text, and found {type(value).__name__}")
