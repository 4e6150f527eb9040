"""A list of taxa, as people type it or save it from a spreadsheet."""

import contextlib
import csv
import re
import unicodedata
from pathlib import Path

from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.errors import InputError
from cladecast.formats.streams import open_text
from cladecast.formats.taxonomy.sheets import label_of, names_a_taxid

MAX_LINES = 10_000
_LONGEST_LINE = 2000
_FAULTS_SHOWN = 10
_HEADING = re.compile("(scientific|species|taxon|organism)?(name|taxon|taxa|species|organism|pathogen|watchlist)s?")
_TAXID = re.compile(r"(?:(?:ncbi[ _:]?)?(?:taxid|txid|taxon)[ :=_]*)?([0-9]+)(?:\.0+)?", re.IGNORECASE)
_QUOTES = '"\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}'


def read_watchlist(path: Path, taxonomy: Taxonomy) -> list[int]:
    """The nodes. A line that names no taxon is an error: skipping it would leave a pathogen unwatched."""
    nodes, faults, columns = list[int](), list[str](), list[int]()
    for number, line in enumerate(_lines(path), 1):
        if not any(cells := _cells(line)):
            continue
        if not nodes and (headed := [place for place, cell in enumerate(cells) if _is_heading(cell)]):
            faults, columns = [], headed  # What stood above it was a title.
            continue
        chosen = [cells[place] for place in columns if place < len(cells) and cells[place]]
        try:
            nodes.append(_node(chosen or list(filter(None, cells)), line, taxonomy))
        except InputError as error:
            faults.append(f"{path}, line {number}: {error}")
            if len(faults) == _FAULTS_SHOWN:
                break
    if faults:
        raise InputError("\n".join([*faults, "Start a line with # to leave it out."]))
    if not nodes:
        raise InputError(f"{path} lists no taxon; expected a scientific name or a taxid on each line")
    return nodes


def _lines(path: Path) -> list[str]:
    lines: list[str] = []
    with open_text(path) as stream:
        stream.head()  # Refuses a workbook.
        for chunk in stream.chunks():
            lines += chunk.data.decode(errors="replace").split("\n")[:-1]
            if len(lines) > MAX_LINES:
                raise InputError(f"{path} has more than {MAX_LINES:,} lines; list a higher taxon to watch all under it")
    lines = [unicodedata.normalize("NFC", line[:_LONGEST_LINE]) for line in lines]
    return [re.sub(r'(^"?|\s)#.*|^sep=.$', "", line) for line in lines]


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t;|" if mark in line), ",")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [" ".join(cell.split()).strip(_QUOTES) for cell in cells]


def _is_heading(cell: str) -> bool:
    return names_a_taxid(label := label_of(cell)) or bool(_HEADING.fullmatch(label))


def _node(cells: list[str], line: str, taxonomy: Taxonomy) -> int:
    """The first cell names the taxon. Another may name it again, or be a remark."""
    if len(cells) > 1:
        with contextlib.suppress(InputError):
            return taxonomy.find(line)  # The separator is part of a name.
    node = _find(cells[0], taxonomy)
    for cell in cells[1:]:
        try:
            other = _find(cell, taxonomy)
        except InputError:
            continue
        if other != node:
            both = " and ".join(f"{taxonomy.name(each)} ({taxonomy.taxids[each]})" for each in (node, other))
            raise InputError(f"it names {both}; expected one taxon on each line")
    return node


def _find(text: str, taxonomy: Taxonomy) -> int:
    if taxid := _TAXID.fullmatch(text):
        return taxonomy.find(taxid[1])
    if "_" in text:
        with contextlib.suppress(InputError):
            return taxonomy.find(text.replace("_", " "))
    return taxonomy.find(text)
