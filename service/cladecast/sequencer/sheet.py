"""A sample sheet: each barcode's name, and which ones are negative controls."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cladecast.errors import InputError
from cladecast.formats.streams import open_text
from cladecast.sequencer.headers import BARCODE

_MAX_BYTES = 1 << 20
_NAME_COLUMNS = ("alias", "sample", "samplename", "name")
_NUMBERED = re.compile(r"(?:barcode|bc|nb|rb)?[ _-]?(\d{1,4})", re.IGNORECASE)
_CONTROL = re.compile(r"(negative|neg|notemplate|blank)(control|ctrl)?\d*|ntc")
_NO_CONTROL = re.compile(r"(test|testsample|sample|na|(positive|pos)(control|ctrl)?\d*)?")


class Entry(NamedTuple):
    flow_cell: str
    barcode: str
    alias: str
    control: bool


@dataclass(frozen=True)
class SampleSheet:
    path: Path
    entries: frozenset[Entry]

    @classmethod
    def read(cls, path: Path) -> "SampleSheet":
        barcodes: dict[tuple[str, str], Entry] = {}
        aliases: dict[tuple[str, str], Entry] = {}
        for line, row in _rows(path):
            entry = _entry(row, f"{path}, line {line}")
            for known, name in (barcodes, entry.barcode), (aliases, entry.alias):
                if name and known.setdefault((entry.flow_cell, name), entry) != entry:
                    raise InputError(f"{path}, line {line}: {name!r} is listed twice; give each barcode its own alias")
        return cls(path, frozenset(aliases.values()))

    def find(self, name: str, flow_cell: str) -> Entry | None:
        """By alias or barcode. The flow cell matters only in a sheet that covers several."""
        several = len({entry.flow_cell for entry in self.entries}) > 1
        entries = [e for e in self.entries if not (several and flow_cell) or e.flow_cell in ("", flow_cell.upper())]
        barcode = name if name.isdecimal() else _barcode(name)
        found = [e for e in entries if e.alias == name] or [e for e in entries if e.barcode == barcode]
        if len({(entry.alias, entry.control) for entry in found}) > 1:
            raise InputError(
                f"{self.path} lists {name!r} for several flow cells, and the reads do not say which is theirs; "
                "keep only this flow cell's rows"
            )
        return found[0] if found else None


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, which is the first line that names known columns under some separator."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is too large for a sample sheet; the limit is {_MAX_BYTES >> 20} MiB")
    try:
        with open_text(path) as stream:
            text = stream.head().decode()
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for cells in reader:
                columns = [_plain(cell) for cell in cells]
                if len(set(columns) & {"barcode", "type", *_NAME_COLUMNS}) > 1:
                    for cells in reader:
                        if "".join(cells).strip() and not cells[0].startswith("#") and [*map(_plain, cells)] != columns:
                            yield reader.line_num, dict(zip(columns, map(str.strip, cells), strict=False))
                    return
                if {"protocolrunid", "kit"} <= set(columns):
                    return  # MinKNOW writes one without barcodes if it was given none.
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read ({error}); save it as CSV in UTF-8") from error
    raise InputError(f"{path} has no header line with the columns barcode and alias, and optionally type")


def _entry(row: dict[str, str], where: str) -> Entry:
    barcode, kind = _barcode(row.get("barcode", "")), _plain(row.get("type", ""))
    alias = next((row[column] for column in _NAME_COLUMNS if row.get(column)), barcode)
    if not _CONTROL.fullmatch(kind) and not _NO_CONTROL.fullmatch(kind):
        raise InputError(
            f"{where}: the type {row['type']!r} is unknown; "
            "expected test_sample, positive_control, negative_control or no_template_control"
        )
    if barcode and alias != barcode and BARCODE.fullmatch(alias):
        raise InputError(f"{where}: {barcode} cannot have the alias {alias!r}, which other reads may have; rename it")
    return Entry(row.get("flowcellid", "").upper(), barcode, alias, bool(_CONTROL.fullmatch(kind)))


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _barcode(text: str) -> str:
    return f"barcode{int(numbered[1]):02}" if (numbered := _NUMBERED.fullmatch(text)) else text.lower()
