"""The optional `NM:i:3` fields that SAM and PAF share."""

import re
from collections.abc import Sequence

import numpy as np

from cladecast.core.base.arrays import Bytes, Floats, Ints, Ints32, Out
from cladecast.core.base.jit import kernel
from cladecast.core.base.numbers import parse_numbers
from cladecast.core.base.strings import Strings
from cladecast.formats.table import Table, excerpt

_COLON = ord(":")
_BEFORE_VALUE = len("NM:i:")


class Tags:
    def __init__(self, table: Table, first_column: int, names: Sequence[str]) -> None:
        self._table = table
        wanted = np.frombuffer("".join(names).encode(), np.uint8)
        starts, ends = np.zeros((2, len(names), len(table)), np.int64)
        _find(table.data, table.marks, table.firsts, table.widths, first_column, wanted, starts.ravel(), ends.ravel())
        self.texts = {name: Strings(table.data, *span) for name, *span in zip(names, starts, ends, strict=True)}
        if table.chunk.unterminated and len(table):
            _refuse_cut_row(table, first_column)

    def numbers(self, name: str) -> Floats:
        """NaN where a row lacks the tag."""
        texts = self.texts[name]
        values = parse_numbers(texts)
        self._table.refuse(
            np.isnan(values) & (texts.ends > 0),
            lambda row: f"the tag {name} is {excerpt(texts.text(row))}, which is not a number",
        )
        return values


def first_given(*choices: Floats) -> Floats:
    """Row by row, the first that is not NaN."""
    values = choices[0]
    for choice in choices[1:]:
        values = np.where(np.isnan(values), choice, values)
    return values


def if_any(values: Floats) -> Floats | None:
    return None if np.isnan(values).all() else values


def _refuse_cut_row(table: Table, first_column: int) -> None:
    """A file may merely lack its last newline; then its last row looks like the others."""
    last = len(table) - 1
    tags = table.cells(last)[first_column:]
    too_few = last > 0 and table.widths[last] < table.widths[:last].min()
    if too_few or (tags and not re.fullmatch(r"\w\w:\w:.+", tags[-1])):
        table.fail(last, "the file is truncated: it ends within this row")


@kernel
def _find(
    data: Bytes,
    marks: Ints32,
    firsts: Ints32,
    widths: Ints32,
    first_column: int,
    wanted: Bytes,
    starts: Out[Ints],
    ends: Out[Ints],
) -> None:
    for row in range(len(firsts)):
        for mark in range(firsts[row] + first_column, firsts[row] + widths[row]):
            start, end = marks[mark] + 1, marks[mark + 1]
            if end - start >= _BEFORE_VALUE and data[start + 2] == _COLON:
                for tag in range(len(wanted) // 2):
                    if data[start] == wanted[2 * tag] and data[start + 1] == wanted[2 * tag + 1]:
                        starts[tag * len(firsts) + row], ends[tag * len(firsts) + row] = start + _BEFORE_VALUE, end
