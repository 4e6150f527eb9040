"""Tab-separated text as columns of spans. Every tabular reader starts here."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NoReturn, TypeVar

import numpy as np

from cladecast.core.base.arrays import Bytes, Flags, Floats, Ints, Ints32, Out
from cladecast.core.base.jit import kernel
from cladecast.core.base.machine import BLOCK, count_bits, lowest_bit, match_block
from cladecast.core.base.numbers import parse_numbers, parse_whole_numbers
from cladecast.core.base.strings import Strings
from cladecast.core.base.threads import map_in_order
from cladecast.errors import InputError
from cladecast.formats.streams import Chunk

_Result = TypeVar("_Result")
_TAB, _NEWLINE, _SPACE, _QUOTE, _COMMENT = b'\t\n "#'
_UNROLLED = 16


class RowError(Exception):
    """Raised by `Table.fail`. `map_tables` adds the file and turns the line into one of the whole file."""

    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


@dataclass(frozen=True)
class Table:
    """The rows of a chunk, without its blank lines and `#` comments."""

    chunk: Chunk
    data: Bytes
    marks: Ints32
    """Where each cell ends, after a leading -1."""
    firsts: Ints32
    """For each row, the mark before its first cell."""
    widths: Ints32
    lines: int

    @classmethod
    def of(cls, chunk: Chunk) -> "Table":
        data = np.frombuffer(chunk.data, np.uint8)
        padded_end = np.zeros(BLOCK, np.uint8)
        padded_end[: len(data) % BLOCK] = data[len(data) - len(data) % BLOCK :]
        # Room for the worst case costs nothing: pages that are never written are never mapped.
        marks, firsts, widths = np.empty((3, len(data) + BLOCK + 1), np.int32)
        lines = _mark_cells(data, padded_end, marks, firsts)
        rows = _list_rows(data, marks, lines, firsts, widths)
        return cls(chunk, data, marks, firsts[:rows], widths[:rows], lines)

    def __len__(self) -> int:
        return len(self.firsts)

    def take(self, rows: Ints | Flags | slice) -> "Table":
        return replace(self, firsts=self.firsts[rows], widths=self.widths[rows])

    def column(self, position: int, *, trim: bool = True) -> Strings:
        """Empty where a row is too short. Trimming takes off padding and enclosing quotes."""
        starts, ends = np.empty((2, len(self)), np.int64)
        _cut_column(self.data, self.marks, self.firsts, self.widths, position, trim, starts, ends)
        return Strings(self.data, starts, ends)

    def cells(self, row: int) -> list[str]:
        first = self.firsts[row]
        line = self.chunk.data[self.marks[first] + 1 : self.marks[first + self.widths[row]]]
        return [cell.strip(' "') for cell in line.decode(errors="replace").split("\t")]

    def numbers(self, position: int, name: str, decimal_mark: str = ".") -> Floats:
        texts = self.column(position)
        values = parse_numbers(texts, decimal_mark)
        self.refuse(np.isnan(values), lambda row: f"the {name} is {excerpt(texts.text(row))}, which is not a number")
        return values

    def whole_numbers(self, position: int, name: str) -> Ints:
        texts = self.column(position)
        values = parse_whole_numbers(texts)
        self.refuse(values < 0, lambda row: f"the {name} is {excerpt(texts.text(row))}, which is not a whole number")
        return values

    def require_width(self, least: int, kind: str) -> None:
        self.refuse(
            self.widths < least,
            lambda row: f"the row has {self.widths[row]} columns where {kind} has {least}; is the file truncated?",
        )

    def refuse(self, faulty: Flags, cause: Callable[[int], str]) -> None:
        if faulty.any():
            self.fail(row := int(np.argmax(faulty)), cause(row))

    def fail(self, row: int, cause: str) -> NoReturn:
        raise RowError(self.chunk.data.count(b"\n", 0, self.marks[self.firsts[row]] + 1) + 1, cause)


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def map_tables(
    work: Callable[[Table], _Result], chunks: Iterator[Chunk], tidy: Callable[[Chunk], Chunk] | None = None
) -> Iterator[_Result]:
    """Scan the chunks of one file and work on them, on several threads. `tidy` must keep the lines where they are."""

    def scan_and_work(chunk: Chunk) -> tuple[str, int, _Result | RowError]:
        try:
            table = Table.of(tidy(chunk) if tidy else chunk)
            return chunk.source, table.lines, work(table)
        except RowError as error:
            return chunk.source, 0, error

    lines_before = 0
    for source, lines, result in map_in_order(scan_and_work, chunks, lambda chunk: chunk.stalled):
        if isinstance(result, RowError):
            raise InputError(f"{source}, line {lines_before + result.line}: {result.cause}")
        lines_before += lines
        yield result


def with_tabs(chunk: Chunk, separator: str) -> Chunk:
    """A table with another separator, as a tab-separated one. A space stands for any run of spaces."""
    if separator == "\t":
        return chunk
    # Latin-1 maps bytes to characters one to one, so the text comes through unchanged.
    reader = csv.reader(io.StringIO(chunk.data.decode("latin-1")), delimiter=separator, skipinitialspace=True)
    try:
        lines = ["\t".join(cells).replace("\n", " ") + "\n" for cells in reader]
    except csv.Error as error:
        raise RowError(reader.line_num, str(error)) from error
    return replace(chunk, data="".join(lines).encode("latin-1"))


def find_separator(head: bytes) -> str:
    """A tab if most lines have one; otherwise whichever of `;`, `,`, `|` and a space most lines have."""
    lines = [line for line in head.split(b"\n", 200)[:200] if line.strip() and not line.startswith(b"#")]
    found = {separator: sum(separator.encode() in line.strip(b" ") for line in lines) for separator in "\t;, |"}
    return next(separator for separator, count in found.items() if 2 * count >= max(found.values()))


@kernel
def _mark_cells(data: Bytes, padded_end: Bytes, marks: Out[Ints32], line_marks: Out[Ints32]) -> int:
    """Note where every cell ends, and which of those ends are lines'. Returns the number of lines."""
    marks[0], count, lines = -1, 1, 0
    for start in range(0, len(data), BLOCK):
        block, at = (data, start) if start + BLOCK <= len(data) else (padded_end, 0)
        newlines = match_block(block, at, _NEWLINE)
        ends = newlines | match_block(block, at, _TAB)
        while newlines:
            line_marks[np.uint64(lines)] = count + count_bits(ends & (newlines - np.uint64(1)) & ~newlines)
            lines += 1
            newlines &= newlines - np.uint64(1)
        # Writing a fixed number, some of them rubbish to be overwritten, beats a branch per cell.
        to, count = count, count + count_bits(ends)
        while ends:
            for i in range(_UNROLLED):
                marks[np.uint64(to + i)] = start + lowest_bit(ends)
                ends &= ends - np.uint64(1)
            to += _UNROLLED
    return lines


@kernel
def _list_rows(data: Bytes, marks: Ints32, lines: int, firsts: Out[Ints32], widths: Out[Ints32]) -> int:
    """Turn `firsts` from the lines' last marks into the rows' first ones. Returns the number of rows."""
    rows = first = 0
    for line in range(lines):
        last = firsts[line]
        at = marks[first] + 1
        while data[at] in (_TAB, _SPACE):
            at += 1
        firsts[rows], widths[rows] = first, last - first
        rows += data[at] != _NEWLINE and data[at] != _COMMENT
        first = last
    return rows


@kernel
def _cut_column(
    data: Bytes,
    marks: Ints32,
    firsts: Ints32,
    widths: Ints32,
    position: int,
    trim: bool,
    starts: Out[Ints],
    ends: Out[Ints],
) -> None:
    for row in range(len(firsts)):
        start = end = 0
        if position < widths[row]:
            mark = np.uint64(firsts[row] + position)
            start, end = marks[mark] + 1, marks[mark + np.uint64(1)]
        if trim and start < end and min(data[np.uint64(start)], data[np.uint64(end - 1)]) <= _QUOTE:
            if end - start > 1 and data[start] == _QUOTE and data[end - 1] == _QUOTE:
                start, end = start + 1, end - 1
            while start < end and data[start] == _SPACE:
                start += 1
            while start < end and data[end - 1] == _SPACE:
                end -= 1
        starts[row], ends[row] = start, end
