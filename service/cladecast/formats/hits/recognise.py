"""Telling a file's format from its first rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cladecast.errors import InputError
from cladecast.formats.hits.columns import NUMERIC, STANDARD, is_complete, meanings_of
from cladecast.formats.hits.paf import Paf
from cladecast.formats.hits.rows import Dialect
from cladecast.formats.hits.sam import Sam
from cladecast.formats.hits.tabular import Commented, Tabular
from cladecast.formats.streams import Chunk, TextStream
from cladecast.formats.table import RowError, excerpt, find_separator, with_tabs

_ROWS_LOOKED_AT = 200
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_SAM_HEADER = re.compile(rb'\s*"?@(HD|SQ|RG|PG|CO)\b')
_CIGAR = re.compile(r"\*|(\d+[MIDNSHP=X])+")
_OTHER_FORMATS = {
    rb">|@.*\n[A-Za-z]+\n\+": "holds reads, not hits; align them first, or give them to `cladecast live --reference`",
    rb'<\?xml|\{\s*"Blast|T?BLAST[NPX] \d': "is a BLAST report, not a table; write it with -outfmt 6",
}


class Layout(NamedTuple):
    dialect: Dialect
    separator: str


class _Row(NamedTuple):
    line: int
    cells: list[str]


def recognise(text: TextStream, columns: Sequence[str] | None) -> Layout:
    """Also blanks the title and the header, if there are any."""
    while True:
        head = text.head()
        for pattern, what in _OTHER_FORMATS.items():
            if re.match(pattern, head):
                raise InputError(f"{text.source} {what}")
        if _SAM_HEADER.match(head):
            first_line = head.lstrip().partition(b"\n")[0]
            return Layout(Sam(scattered=b"SO:coordinate" in first_line), find_separator(head))
        try:
            if layout := _from_rows(text, head, columns):
                return layout
        except RowError as error:
            raise InputError(f"{text.source}, line {error.line}: {error.cause}") from None
        if not text.widen_head():
            return _without_hits(text, head, columns)


def _from_rows(text: TextStream, head: bytes, columns: Sequence[str] | None) -> Layout | None:
    """None if the head has no row of hits."""
    numbered = _first_lines(head)
    separator = find_separator(b"\n".join(numbered.values()))
    rows = [_Row(line, _cells(content, separator, line)) for line, content in numbered.items()]
    rows = [row for row in rows if row.cells]
    header: Sequence[str] = ()
    meanings = columns or _commented_header(head[: _offset_of_line(head, rows[0].line)] if rows else head)
    for position, row in enumerate(rows):
        dialect = None if columns else _alignment_format(row.cells)
        if isinstance(dialect, Sam) and any(isinstance(_alignment_format(other.cells), Paf) for other in rows):
            dialect = Paf()  # In DIAMOND's PAF, an unaligned read is a row of SAM.
        if dialect is None:
            if not header and _is_header(row.cells):
                header, meanings = row.cells, columns or meanings_of(row.cells)
                continue
            if _is_title(row.cells, meanings, rows[position + 1 :]):
                continue
            dialect = _table(head, rows[position:], meanings, header)
        if not isinstance(dialect, Commented):
            text.blank_lines(row.line - 1)
        return Layout(dialect, separator)
    return None


def _without_hits(text: TextStream, head: bytes, columns: Sequence[str] | None) -> Layout:
    lines = _first_lines(head)
    separator = find_separator(b"\n".join(lines.values()))
    rows = {line: cells for line, content in lines.items() if (cells := _cells(content, separator, line))}
    if rows and not any(map(_is_header, rows.values())):
        line, cells = next(iter(rows.items()))
        raise InputError(
            f"{text.source}, line {line}: {excerpt(' '.join(cells))} is no row of a BLAST table, SAM or PAF; "
            "is the file truncated?"
        )
    text.blank_lines(max(rows, default=0))
    return Layout(_table(head, [], columns or STANDARD, ()), "\t")


def _first_lines(head: bytes) -> dict[int, bytes]:
    """By their numbers, without comments."""
    lines, line, position = {}, 1, 0
    for found in re.finditer(rb'(?m)^(?![ \t"]*#).+', head):
        line, position = line + head.count(b"\n", position, found.start()), found.start()
        lines[line] = found[0]
        if len(lines) == _ROWS_LOOKED_AT:
            break
    return lines


def _offset_of_line(head: bytes, line: int) -> int:
    return len(head) - len(head.split(b"\n", line - 1)[-1])


def _cells(content: bytes, separator: str, line: int) -> list[str]:
    try:
        tabbed = with_tabs(Chunk(content, ""), separator).data
    except RowError as error:
        raise RowError(line, error.cause) from None
    cells = [cell.strip(' "\n') for cell in tabbed.decode(errors="replace").split("\t")]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _commented_header(comments: bytes) -> list[str] | None:
    for comment in comments.decode(errors="replace").splitlines():
        fields = comment.lstrip('#" ').removeprefix("Fields:")
        for separator in ",", "\t", ";", None:
            if is_complete(meanings := meanings_of(labels := fields.split(separator))) and _is_header(labels):
                return meanings
    return None


def _is_header(cells: Sequence[str]) -> bool:
    named = [meanings_of([cell])[0] for cell in cells]
    return not any(map(_NUMBER.fullmatch, cells)) and any(named) and is_complete(meanings_of(cells))


def _is_title(cells: Sequence[str], meanings: Sequence[str] | None, below: Sequence[_Row]) -> bool:
    """Words above the table: a row that has fewer than three cells or no number, where the table's rows have more."""
    filled = sum(map(bool, cells))
    if "*" in cells or filled < 2:
        return "*" not in cells
    if meanings and NUMERIC.isdisjoint(meanings):
        return False
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return (numbers < 1 or filled < 3 or (numbers < 3 and 2 * filled < len(meanings or STANDARD))) and any(
        sum(bool(_NUMBER.fullmatch(cell)) for cell in row.cells) > 2 * numbers + (filled == len(row.cells) == 2)
        or _is_header(row.cells)
        for row in below
    )


def _alignment_format(cells: Sequence[str]) -> Dialect | None:
    if len(cells) > 5 and cells[1].isdecimal() and cells[3].isdecimal():
        if cells[4] in ("+", "-", "*") and cells[2].isdecimal():
            return Paf()
        if _CIGAR.fullmatch(cells[5]) and cells[4].isdecimal():
            return Sam(scattered=False)
    return None


def _table(head: bytes, rows: Sequence[_Row], meanings: Sequence[str] | None, header: Sequence[str]) -> Tabular:
    aligned = [row for row in rows if "*" not in row.cells[:2]]
    if not meanings:
        meanings = _usual_columns(aligned)
    numbers = [cell for row in aligned for cell, name in zip(row.cells, meanings, strict=False) if name in NUMERIC]
    mark = "," if any("," in cell for cell in numbers) and not any("." in cell for cell in numbers) else "."
    if b"# Query:" not in head:
        return Tabular(meanings, header, mark)
    commented = Commented(meanings, header, mark)
    commented.fields = found[0] if (found := re.search(rb"# Fields:.*", head)) else b""
    commented.has_trailer = bool(re.match(rb"\s*# \w*BLAST\w* [\d.]+\+", head))
    return commented


def _usual_columns(rows: Sequence[_Row]) -> Sequence[str]:
    """The columns of a table that does not name them, if its rows bear that out."""
    if rows and all(len(row.cells) == 2 for row in rows):
        return STANDARD[:2]
    advice = 'name its columns, as in --columns "qseqid sseqid evalue bitscore"'
    if rows and len((first := rows[0]).cells) < len(STANDARD):
        raise RowError(
            first.line, f"the row has {len(first.cells)} columns, not BLAST's 12. Unless it is truncated, {advice}"
        )
    rows = [row for row in rows if row.cells[:2] == rows[0].cells[:2] or not _is_header(row.cells)]
    rows = [row for row in rows if len(row.cells) >= len(STANDARD)]
    for row in rows:
        for name, cell in zip(STANDARD[2:], row.cells[2:], strict=False):
            if not _NUMBER.fullmatch(cell):
                raise RowError(row.line, f"the {name} is {excerpt(cell)}, which is no number; if it is right, {advice}")
    if cause := _implausibility([dict(zip(STANDARD[2:], map(_value, row.cells[2:12]), strict=True)) for row in rows]):
        raise RowError(rows[0].line, f"the columns are not BLAST's: {cause}")
    return STANDARD


def _value(cell: str) -> float:
    """Roughly: only for telling what a column holds."""
    return float(re.sub(r"[.,](?=.*[.,])", "", cell).replace(",", "."))


def _implausibility(rows: Sequence[dict[str, float]]) -> str | None:
    if all(row["evalue"] == row["mismatch"] + row["gapopen"] for row in rows) and any(
        row["evalue"] or row["bitscore"] > 20 * row["length"] for row in rows
    ):
        return (
            "column 11 counts edits, as BURST writes it, and 12 is no bit score. "
            f'Read it with --columns "{" ".join(STANDARD[:10])} - -"'
        )
    if any(not 0 <= row["pident"] <= 100 for row in rows):
        return "column 3 is no percent identity; name them with --columns"
    if any(row[name] % 1 for row in rows for name in ("mismatch", "gapopen")):
        return "columns 5 and 6 are no counts; name them with --columns"
    if rows and all(row["bitscore"] < min(row["evalue"], 10) for row in rows):
        return "columns 11 and 12 are no e-value and bit score; name them with --columns"
    return None
