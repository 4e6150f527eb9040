"""SAM, with or without its header. Every alignment is a hit: primary, secondary, supplementary and those in XA."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cladecast.core.base.arrays import Floats, Ints, Out, owners_of
from cladecast.core.base.jit import kernel
from cladecast.core.base.numbers import parse_numbers
from cladecast.core.base.strings import Strings, join
from cladecast.core.hits import HitBatch
from cladecast.formats.hits.rows import Dialect, batch_of_rows, without_mate_numbers
from cladecast.formats.hits.tags import Tags, first_given, if_any
from cladecast.formats.table import Table, excerpt

TAGS = ("AS", "NM", "nn", "XA", "ZE", "ZI")
_FLAG, _REFERENCE, _CIGAR, _SEQUENCE, _WIDTH = 1, 2, 5, 9, 11
_UNMAPPED, _FIRST_MATE, _LAST_MATE = 0x4, 0x40, 0x80
_AT, _SEMICOLON, _COMMA, _ZERO, _STAR, _M, _EQUAL, _X, _I, _D, _S, _H, _N, _P = b"@;,0*M=XIDSHNP"
_MATE_NUMBERS = Strings.of(["", "/1", "/2", ""])
_EDIT_COST = 5
"""In BWA, a mismatch costs 4 and loses the 1 of a match."""


class _Cigars(NamedTuple):
    """Lengths in bases. `clipped` is -1 where the text is no CIGAR."""

    aligned: Ints
    deleted: Ints
    clipped: Ints


class _Hits(NamedTuple):
    rows: Ints
    cigars: _Cigars
    scores: Floats
    edits: Floats


class Sam(Dialect):
    def __init__(self, *, scattered: bool) -> None:
        self.scattered = scattered

    def parse(self, table: Table, wanted: Collection[str]) -> HitBatch:
        table = table.take(table.data[table.marks[table.firsts] + 1] != _AT)
        table.require_width(_WIDTH, "SAM")
        flags = table.whole_numbers(_FLAG, "FLAG")
        rows = np.flatnonzero(flags & _UNMAPPED == 0)
        mapped = table.take(rows)
        tags = Tags(mapped, _WIDTH, TAGS)
        hits = _Hits(np.arange(len(rows)), _measured(mapped), tags.numbers("AS"), tags.numbers("NM"))
        # DIAMOND and MALT score in bits, and their CIGAR leaves out the rest of the read.
        in_bits = tags.texts["ZE"].ends > 0
        sequences = table.column(_SEQUENCE, trim=False)
        lengths, raw_rows = np.where(sequences.equals("*"), 0, sequences.sizes), np.zeros(len(table), np.bool_)
        lengths[rows] = np.where(in_bits, 0, np.maximum(lengths[rows], hits.cigars.aligned + hits.cigars.clipped))
        raw_rows[rows] = ~in_bits
        refs = mapped.column(_REFERENCE)
        if tags.texts["XA"].ends.any():
            refs, hits = _with_alternatives(mapped, refs, hits, tags.texts["XA"])
        figures = {"scores": hits.scores}
        aligned = np.where((hits.cigars.aligned > 0) & ~in_bits[hits.rows], hits.cigars.aligned, np.nan)
        if "evalues" in wanted:
            figures["evalues"] = tags.numbers("ZE")[hits.rows]
        if "identities" in wanted:
            # minimap2 counts ambiguous bases as edits; its PAF leaves them out, and the two should agree.
            columns, ambiguous = aligned + hits.cigars.deleted, np.nan_to_num(tags.numbers("nn"))[hits.rows]
            counted = (columns - hits.edits) / np.maximum(columns - ambiguous, 1)
            figures["identities"] = first_given(counted, tags.numbers("ZI")[hits.rows] / 100).clip(0, 1)
        if "coverages" in wanted:
            figures["coverages"] = aligned / (aligned + hits.cigars.clipped)
        return batch_of_rows(
            table,
            _with_mate_numbers(table.column(0), flags),
            rows[hits.rows],
            refs,
            row_lengths=lengths if lengths.any() else None,
            raw_rows=raw_rows,
            **{name: if_any(values) for name, values in figures.items()},
        )


def _with_mate_numbers(names: Strings, flags: Ints) -> Strings:
    mates = (flags & (_FIRST_MATE | _LAST_MATE)) // _FIRST_MATE
    if not mates.any():
        return names
    bare = names._replace(ends=np.where(mates > 0, without_mate_numbers(names).ends, names.ends))
    return join([bare, _MATE_NUMBERS.take(mates)], names.size)


def _measured(table: Table) -> _Cigars:
    texts = table.column(_CIGAR)
    cigars = _cigars_of(texts)
    table.refuse(cigars.clipped < 0, lambda row: f"{excerpt(texts.text(row))} is not a CIGAR")
    return cigars


def _cigars_of(texts: Strings) -> _Cigars:
    cigars = _Cigars(*np.zeros((3, texts.size), np.int64))
    _measure(texts, cigars)
    return cigars


def _with_alternatives(table: Table, refs: Strings, hits: _Hits, lists: Strings) -> tuple[Strings, _Hits]:
    """BWA's other hits come without scores, so each gets its row's, less the cost of its extra edits and clips."""
    entries, offsets = lists.split(_SEMICOLON)
    rows = owners_of(offsets)[entries.sizes > 0]
    fields, offsets = entries.take(entries.sizes > 0).split(_COMMA)
    if (faulty := np.diff(offsets) != 4).any():
        table.fail(rows[np.argmax(faulty)], "the tag XA is not a list of name,position,CIGAR,NM")
    cigars, edits = _cigars_of(fields.take(offsets[:-1] + 2)), parse_numbers(fields.take(offsets[:-1] + 3))
    extra_edits = np.nan_to_num(edits - hits.edits[rows])
    scores = hits.scores[rows] - _EDIT_COST * extra_edits - (hits.cigars.aligned[rows] - cigars.aligned)
    order = np.argsort(np.concatenate([hits.rows, rows]), kind="stable")

    def both(own: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([own, others])[order]

    cigars = _Cigars(*map(both, hits.cigars, cigars))
    hits = _Hits(both(hits.rows, rows), cigars, both(hits.scores, scores), both(hits.edits, edits))
    return Strings.concatenate([refs, fields.take(offsets[:-1])]).take(order), hits


@kernel
def _measure(texts: Strings, cigars: Out[_Cigars]) -> None:
    for row in range(len(texts.starts)):
        aligned = deleted = clipped = number = 0
        valid = True
        for at in range(texts.starts[row], texts.ends[row]):
            letter = texts.data[np.uint64(at)]
            if _ZERO <= letter <= _ZERO + 9:
                number = min(number, 2**32) * 10 + (np.int64(letter) - _ZERO)  # type: ignore[assignment]
                continue
            aligns, clips = letter in (_M, _I, _EQUAL, _X), letter in (_S, _H)
            aligned, clipped = aligned + number * aligns, clipped + number * clips
            deleted += number * (letter == _D)
            valid &= aligns or clips or letter in (_D, _N, _P, _STAR)
            number = 0
        cigars.aligned[row], cigars.deleted[row] = aligned, deleted
        cigars.clipped[row] = clipped if valid and number == 0 else -1
