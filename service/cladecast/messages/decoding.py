"""From the records of the hits topic to reads, and to rejects for the lines that cannot be used."""

import base64
import codecs
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from cladecast.core.base.arrays import Flags, Ints, Out, offsets_of, owners_of
from cladecast.core.base.jit import kernel
from cladecast.core.base.machine import BLOCK, count_bits, match_block
from cladecast.core.base.strings import Strings
from cladecast.messages.columns import reads_of
from cladecast.messages.models import MAX_RECORD_BYTES, MAX_RECORD_LINES, Hits, Reject, RejectKind, describe_faults
from cladecast.messages.reads import Polled, Reads

KEPT_BYTES = 500_000
"""The most of a line that its reject holds."""
_PIECE_BYTES = 10_000_000
_LINE_BYTES = 200
"""What a line counts for beyond its bytes, so that a piece of tiny lines is no heavier than others."""
_NEWLINE = ord("\n")


class _Refusal(NamedTuple):
    kind: RejectKind
    cause: str


@dataclass(frozen=True)
class _Lines:
    polled: Polled
    texts: Strings
    records: Ints
    numbers: Ints


@dataclass(frozen=True)
class Decoded:
    """Some whole records: each of their lines is a read, or blank, or refused."""

    reads: Reads
    first_offset: int
    next_offset: int
    _lines: _Lines
    _line_of: Ints
    _refusals: dict[int, _Refusal]

    @property
    def sent(self) -> Ints:
        """The timestamp of each read's record."""
        return self._lines.polled.timestamps[self._lines.records[self._line_of]]

    def without(self, refused: Flags, kind: RejectKind, cause: str) -> "Decoded":
        """Turn some of the reads into rejects."""
        if not refused.any():
            return self
        refusals = self._refusals | dict.fromkeys(self._line_of[refused].tolist(), _Refusal(kind, cause))
        kept = np.flatnonzero(~refused)
        return replace(self, reads=self.reads.take(kept), _line_of=self._line_of[kept], _refusals=refusals)

    def rejects(self, topic: str) -> list[Reject]:
        lines, rows = self._lines, np.array(sorted(self._refusals), np.int64)
        texts, records, polled = lines.texts.take(rows), lines.records[rows], lines.polled
        kept = texts._replace(ends=np.minimum(texts.ends, texts.starts + KEPT_BYTES)).to_bytes()
        columns = rows, polled.offsets[records], lines.numbers[rows], texts.sizes, polled.timestamps[records]
        rejects = []
        for data, row, offset, line, size, time in zip(kept, *(column.tolist() for column in columns), strict=True):
            place = {"topic": topic, "partition": polled.partition, "offset": offset, "line": line, "time": time}
            rejects.append(Reject.model_validate(place | self._refusals[row]._asdict() | _shown(data) | {"size": size}))
        return rejects


def decode_hits(polled: Polled) -> Iterator[Decoded]:
    """In pieces of about ten megabytes, so that memory is bounded whatever the records hold."""
    sizes, line_counts = polled.values.sizes, np.empty(polled.values.size, np.int64)
    _count_lines(polled.values, line_counts)
    too_large = (sizes > MAX_RECORD_BYTES) | (line_counts > MAX_RECORD_LINES)
    weights = offsets_of(np.where(too_large, KEPT_BYTES, sizes + _LINE_BYTES * line_counts))[:-1]
    cuts = np.flatnonzero(np.diff(weights // _PIECE_BYTES, prepend=-1)).tolist()
    for first, stop in pairwise([*cuts, len(sizes)]):
        records = np.arange(first, stop)
        lines = _split(polled, records, too_large[records], line_counts[records])
        following = int(polled.offsets[stop]) if stop < len(sizes) else polled.next_offset
        refusals = {
            row: _Refusal("size", _describe_size(sizes[lines.records[row]], line_counts[lines.records[row]]))
            for row in np.flatnonzero(too_large[lines.records]).tolist()
        }
        for offset in polled.unopened.keys() & (polled.offsets[records].tolist() if polled.unopened else ()):
            row = int(np.searchsorted(polled.offsets[lines.records], offset))
            refusals[row] = _Refusal("size", polled.unopened[offset])
        reads, line_of = _decode(lines, refusals)
        yield Decoded(reads, int(polled.offsets[first]), following, lines, line_of, refusals)


def _describe_size(size: int, lines: int) -> str:
    if size > MAX_RECORD_BYTES:
        return f"the record has {size:,} bytes; the limit is {MAX_RECORD_BYTES:,}"
    return f"the record has {lines:,} lines; the limit is {MAX_RECORD_LINES:,}"


def _split(polled: Polled, records: Ints, too_large: Flags, line_counts: Ints) -> _Lines:
    """A record stays whole if it is too large, or if it is one read laid out over several lines."""
    values = polled.values.take(records)
    whole = too_large | _is_indented(values)
    offsets = offsets_of(np.where(whole, 1, line_counts))
    starts, ends = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.int64)
    _find_lines(values, offsets, starts, ends)
    owners = owners_of(offsets)
    return _Lines(
        polled, Strings(values.data, starts, ends), records[owners], np.arange(len(owners)) - offsets[owners] + 1
    )


def _is_indented(values: Strings) -> Flags:
    """Whether the first line is a lone brace, and the next is indented."""
    found = np.zeros(values.size, np.bool_)
    for opening in "{\n ", "{\n\t", "{\r\n ", "{\r\n\t":
        found |= values._replace(ends=np.minimum(values.ends, values.starts + len(opening))).equals(opening)
    return found


def _decode(lines: _Lines, refusals: dict[int, _Refusal]) -> tuple[Reads, Ints]:
    """The model has the last word on a line that `reads_of` holds back: it gives the cause, or spells it plainly."""
    texts, sent = lines.texts, lines.polled.timestamps[lines.records]
    wanted = (texts.sizes > 0) | (lines.polled.values.sizes[lines.records] == 0)
    wanted[list(refusals)] = False
    rows = np.flatnonzero(wanted)
    reads, sound = reads_of(texts.take(rows), sent[rows])
    held, respelled = rows[~sound], {}
    for row, text in zip(held.tolist(), texts.take(held).to_bytes(), strict=True):
        if not text.isspace():
            try:
                respelled[row] = Hits.model_validate_json(text.removeprefix(codecs.BOM_UTF8)).model_dump_json()
            except ValidationError as error:
                refusals[row] = _refusal(error, text)
    if not respelled:
        return reads, rows[sound]
    texts = Strings.concatenate([texts.take(rows[sound]), Strings.of(respelled.values())])
    rows = np.concatenate([rows[sound], list(respelled)])
    order = np.argsort(rows)
    reads, sound = reads_of(texts.take(order), sent[rows[order]])
    refusals |= dict.fromkeys(rows[order][~sound].tolist(), _Refusal("field", "time: is more than a day ahead"))
    return reads, rows[order][sound]


def _refusal(error: ValidationError, text: bytes) -> _Refusal:
    faults = error.errors(include_url=False, include_context=False, include_input=False)
    if faults[0]["type"] == "json_invalid":
        return _Refusal("json", faults[0]["msg"] if _shown(text)["encoding"] == "utf-8" else "the line is not UTF-8")
    return _Refusal("size" if faults[0]["type"].endswith("too_long") else "field", describe_faults(error))


def _shown(data: bytes) -> dict[str, str]:
    try:
        return {"data": data.decode(), "encoding": "utf-8"}
    except UnicodeError:
        return {"data": base64.b64encode(data).decode(), "encoding": "base64"}


@kernel
def _count_lines(values: Strings, counts: Out[Ints]) -> None:
    """A newline at the very end starts no line."""
    for row in range(len(counts)):
        at, end, count = values.starts[row], values.ends[row] - 1, 1
        while at + BLOCK <= end:
            count += count_bits(match_block(values.data, at, _NEWLINE))
            at += BLOCK
        for place in range(at, end):
            count += values.data[np.uint64(place)] == _NEWLINE
        counts[row] = count


@kernel
def _find_lines(values: Strings, offsets: Ints, starts: Out[Ints], ends: Out[Ints]) -> None:
    for row in range(len(offsets) - 1):
        at, end, last = values.starts[row], values.ends[row], offsets[row + 1] - 1
        for line in range(offsets[row], last):
            starts[line] = at
            while at + BLOCK <= end and not match_block(values.data, at, _NEWLINE):
                at += BLOCK
            while values.data[np.uint64(at)] != _NEWLINE:
                at += 1
            ends[line] = at
            at += 1
        starts[last], ends[last] = at, end - (end > at and values.data[end - 1] == _NEWLINE)
