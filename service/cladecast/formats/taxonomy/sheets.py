"""Tables as people keep them: with any separator, and maybe a title and a header above the data."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, dropwhile
from typing import NamedTuple, TypeVar

from cladecast.core.base.strings import Strings, join
from cladecast.formats.streams import Chunk, TextStream
from cladecast.formats.table import RowError, Table, map_tables

Tidy = Callable[[Chunk], Chunk]
"""Turns a chunk into tab-separated text, line for line."""

_Result = TypeVar("_Result")
_HEAD_LINES = 500
_SILVA_ID_COLUMNS = ["primaryaccession", "start", "stop"]


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Without the empty ones at the end."""
    is_comment: bool

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    @property
    def labels(self) -> list[str]:
        """The cells as column names: `#Tax_ID` is `taxid`."""
        return [label_of(cell) for cell in self.cells]


NO_HEADER = Row(-1, [], is_comment=True)


def label_of(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def names_a_taxid(label: str) -> bool:
    return label.endswith(("taxid", "taxonid", "taxonomyid"))


@dataclass(frozen=True)
class Sheet:
    """A file under one guess at its separator. `rows` are its first ones, for recognising the layout."""

    text: TextStream
    tidy: Tidy
    rows: list[Row]
    header: Row = NO_HEADER
    first_line: int = 0

    @classmethod
    def of(cls, text: TextStream, tidy: Tidy) -> "Sheet":
        head = b"\n".join(text.head().split(b"\n", _HEAD_LINES)[:_HEAD_LINES])
        try:
            lines = tidy(Chunk(head + b"\n", text.source)).data.decode(errors="replace").split("\n")
        except RowError:
            lines = []
        rows = [Row(number, _cells(line), line.lstrip().startswith("#")) for number, line in enumerate(lines)]
        return cls(text, tidy, [row for row in rows if row.cells])

    @property
    def data_rows(self) -> list[Row]:
        return [row for row in self.rows if row.line >= self.first_line and not row.is_comment]

    def mostly(self, holds: Callable[[Row], object]) -> bool:
        """Of the rows under any title. A header may be the other half."""
        rows = list(dropwhile(lambda row: len(row.cells) < 2, self.data_rows))
        return bool(rows) and 2 * sum(bool(holds(row)) for row in rows) >= len(rows)

    def under_header(self, is_header: Callable[[list[str]], object]) -> "Sheet | None":
        header = next((row for row in self.rows if is_header(row.labels)), None)
        return header and replace(self, header=header, first_line=header.line + 1)

    def from_first(self, is_data: Callable[[Row], object]) -> "Sheet | None":
        """What stands above the first row of data is a title or the header, unless its name is of the same kind."""
        if (first := next(filter(is_data, self.data_rows), None)) is None:
            return None
        first = next((row for row in self.data_rows if row.line < first.line and _is_named_like(row, first)), first)
        above = [row for row in self.rows if row.line < first.line and len(row.cells) > 1]
        return replace(self, header=above[-1] if above else NO_HEADER, first_line=first.line)

    def read(self, work: Callable[[Table], _Result]) -> Iterator[_Result]:
        chunks = self.text.chunks()
        if (first := next(chunks, None)) is None:
            return

        def tidy(chunk: Chunk) -> Chunk:
            _require_utf8(chunk)
            tidied = self.tidy(chunk)
            if chunk is first:
                return replace(tidied, data=b"\n" * self.first_line + tidied.data.split(b"\n", self.first_line)[-1])
            return tidied

        yield from map_tables(lambda table: work(self._without_headers(table)), chain([first], chunks), tidy)

    def ids(self, table: Table, position: int) -> Strings:
        """SILVA's tables part a reference's name into three columns."""
        if self.header.labels[:3] == _SILVA_ID_COLUMNS:
            return join([table.column(0), b".", table.column(1), b".", table.column(2)], len(table))
        return table.column(position).packed()

    def _without_headers(self, table: Table) -> Table:
        """Files that were joined end to end repeat their header."""
        if self.header.is_comment:
            return table
        repeats = table.column(0).equals(self.header.cell(0))
        return table.take(~(repeats & table.column(1).equals(self.header.cell(1)))) if repeats.any() else table


def _is_named_like(row: Row, other: Row) -> bool:
    """As `NC_01.1` is like `NZ_982.3`. Numbered columns, such as `V1` and `V2`, are a header all the same."""
    name, value, model = (
        re.sub(r"[A-Za-z]+", "a", re.sub(r"\d+", "9", cell)) for cell in (row.cell(0), row.cell(1), other.cell(0))
    )
    return "9" in name and name == model and value not in ("", name)


def _cells(line: str) -> list[str]:
    cells = [cell.strip(' "') for cell in line.split("\t")]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _require_utf8(chunk: Chunk) -> None:
    try:
        chunk.data.decode()
    except UnicodeDecodeError as error:
        raise RowError(chunk.data.count(b"\n", 0, error.start) + 1, "the text is not UTF-8; save it as such") from None
