"""From an aligner's rows to reads: what every format has in common."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from cladecast.core.base.arrays import Flags, Ints, offsets_of
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.formats.streams import Chunk, after_last_line
from cladecast.formats.table import Table

FIGURES = frozenset({"evalues", "identities", "coverages", "lengths"})
"""What a reader may skip when nobody wants it."""

_SLASH, _ONE, _TWO = b"/12"


class Dialect:
    """How one file spells its hits."""

    read_column = 0
    scattered = False
    """Whether the file itself says that a read's rows lie apart."""

    def parse(self, table: Table, wanted: Collection[str]) -> HitBatch:
        """One entry for each run of rows that share a read."""
        raise NotImplementedError

    def tidy(self, chunk: Chunk) -> Chunk:
        return chunk

    def cut(self, data: bytearray, separator: bytes) -> int:
        """Where the rows of the last read begin, since more of them may follow. A pair's mates stay together."""

        def line_at(position: int) -> tuple[int, bytes]:
            """The start and the read of the line that holds the position, or of the last one above that has a read."""
            while True:
                start = data.rfind(b"\n", 0, position) + 1
                cells = bytes(data[start : data.find(b"\n", start)]).split(separator, self.read_column + 1)
                read = b"".join(cells[self.read_column : self.read_column + 1]).strip(b' "')
                if read or start == 0:
                    return start, read[:-2] if read.endswith((b"/1", b"/2")) else read
                position = start - 1

        if not (end := after_last_line(data)):
            return 0
        (inside, read), stride = line_at(end - 1), 1024
        if read.startswith((b"@", b"#")):
            return inside
        outside = -1
        while inside > outside + 1:
            position = (outside + inside) // 2 if outside >= 0 else max(inside - stride, 0)
            start, found = line_at(position)
            inside, outside = (start, outside) if found == read else (inside, position)
            stride *= 2
        return inside


def batch_of_rows(
    table: Table,
    names: Strings,
    hit_rows: Ints | None,
    refs: Strings,
    *,
    row_lengths: Ints | None = None,
    raw_rows: Flags | None = None,
    **hit_columns: Any,
) -> HitBatch:
    """`names` has an entry per row. `hit_rows` gives each hit's row, in order; None says that each row is one hit."""
    runs = names.run_offsets()
    firsts = runs[:-1]
    reads = names.take(firsts).packed()
    _check_names(table, reads, firsts)
    return HitBatch(
        reads,
        runs if hit_rows is None else np.searchsorted(hit_rows, runs),
        refs,
        lengths=None if row_lengths is None else np.maximum.reduceat(row_lengths, firsts),
        raw_scores=None if raw_rows is None else np.logical_or.reduceat(raw_rows, firsts),
        **hit_columns,
    )


def _check_names(table: Table, reads: Strings, rows: Ints) -> None:
    if not reads.sizes.all():
        table.fail(rows[np.argmin(reads.sizes)], "the read has no name")
    try:
        reads.data.tobytes().decode()
    except UnicodeDecodeError as error:
        row = rows[np.searchsorted(reads.ends, error.start, side="right")]
        table.fail(row, "the read's name is not UTF-8; save the file as UTF-8 text")


def merged(batch: HitBatch, combine_lengths: np.ufunc = np.maximum) -> HitBatch:
    """Make one read of the entries that share a name, at the place of the first."""
    firsts = batch.reads.first_rows()
    is_first = firsts == np.arange(len(batch))
    if is_first.all():
        return batch
    batch = batch.take(np.argsort(firsts, kind="stable"))
    bounds = offsets_of(np.bincount(firsts)[np.flatnonzero(is_first)])
    return replace(
        batch,
        reads=batch.reads.take(bounds[:-1]),
        offsets=batch.offsets[bounds],
        lengths=None if batch.lengths is None else combine_lengths.reduceat(batch.lengths, bounds[:-1]),
        raw_scores=None if batch.raw_scores is None else np.logical_or.reduceat(batch.raw_scores, bounds[:-1]),
    )


def without_mate_numbers(names: Strings) -> Strings:
    long_enough = np.flatnonzero(names.sizes > 2)
    slash, number = (names.data[names.ends[long_enough] - back] for back in (2, 1))
    ends = names.ends.copy()
    ends[long_enough[(slash == _SLASH) & ((number == _ONE) | (number == _TWO))]] -= 2
    return names._replace(ends=ends)


def on_positive_scale(batch: HitBatch) -> HitBatch:
    """Where 0 is a read's best possible score, add what a perfect match earns in local mode: 2 for each base."""
    if batch.scores is None or batch.lengths is None or batch.raw_scores is None or not (batch.scores <= 0).any():
        return batch
    has_positive = np.diff(offsets_of(batch.scores > 0)[batch.offsets]) > 0
    bonus = np.where(batch.raw_scores & ~has_positive, 2 * batch.lengths, 0)
    return replace(batch, scores=batch.scores + np.repeat(bonus, np.diff(batch.offsets)))
