"""NCBI's dump and its imitations, from a folder or an archive.

delnodes.dmp is not read: a deleted taxid is as unknown as any other that the nodes lack.
"""

import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePath
from typing import BinaryIO, cast

import numpy as np
from xopen import xopen

from cladecast.core.base.arrays import Ints
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.taxonomy import TaxonRows
from cladecast.errors import InputError
from cladecast.formats.streams import CHUNK_BYTES, TextStream, decompressing, open_text, plain_name
from cladecast.formats.table import Table, with_tabs
from cladecast.formats.taxonomy.columns import gather
from cladecast.formats.taxonomy.listing import Listing, names_for, with_root
from cladecast.formats.taxonomy.sheets import Sheet

_MEMBER = re.compile(r"(?!\.)(?P<prefix>|.*[._-])(?P<part>nodes|names|merged)\.dmp", re.IGNORECASE)
_TAR_MAGIC_AT = 257

_Member = tuple[str, TextStream]


def is_taxdump(path: Path) -> bool:
    return path.is_dir() or bool(_match(path.name)) or (path.is_file() and (_is_zip(path) or _is_tar(path)))


def read_taxdump(path: Path) -> Listing:
    readers = {"nodes": (_nodes, 2), "names": (_names, 1), "merged": (_merged, 2)}
    parts = {"merged": gather([], np.int64, np.int64)}
    sources: dict[str, str] = {}
    for part, text in _members(path):
        if sources.setdefault(part, text.source) != text.source:
            raise InputError(f"there are two taxdumps, {sources[part]} and {text.source}; give one")
        (sheet, stride), (work, id_columns) = _sheet(text), readers[part]
        parts[part] = gather(sheet.read(partial(work, stride)), *[np.int64] * id_columns)
    for part in "nodes", "names":
        if part not in parts or parts[part][0].size == 0:
            raise InputError(
                f"{path} has no {part}.dmp, or an empty one. A taxdump needs nodes.dmp and names.dmp; "
                "give a lineage table as a text file"
            )
    (ranks, (taxids, parents)), (names, (named,)) = parts["nodes"], parts["names"]
    taxids, parents, ranks = with_root(taxids, parents, ranks)
    return Listing(TaxonRows(taxids, parents, ranks, names_for(taxids, parents, names, named), *parts["merged"][1]))


def _sheet(text: TextStream) -> tuple[Sheet, int]:
    """The file, and the distance between its fields: NCBI's bars stand in columns of their own."""
    head = text.head()
    if b"\t|\t" in head:
        sheet, stride = Sheet.of(text, lambda chunk: chunk), 2
    else:
        separator = next((mark for mark in "|\t,;" if mark.encode() in head), "\t")
        sheet, stride = Sheet.of(text, partial(with_tabs, separator=separator)), 1
    return sheet.from_first(lambda row: row.cell(0).isdecimal()) or sheet, stride


def _nodes(stride: int, table: Table) -> tuple[Strings, Ints, Ints]:
    taxids, parents = table.whole_numbers(0, "taxid"), table.whole_numbers(stride, "parent's taxid")
    return table.column(2 * stride).packed(), taxids, parents


def _names(stride: int, table: Table) -> tuple[Strings, Ints]:
    kinds = table.column(3 * stride)
    table = table.take(kinds.equals("scientific name") | (kinds.sizes == 0))
    return table.column(stride, trim=stride == 1).packed(), table.whole_numbers(0, "taxid")


def _merged(stride: int, table: Table) -> tuple[Strings, Ints, Ints]:
    return Strings.of([]), table.whole_numbers(0, "old taxid"), table.whole_numbers(stride, "new taxid")


def _match(name: str) -> re.Match[str] | None:
    return _MEMBER.fullmatch(plain_name(Path(PurePath(name).name)))


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4"


def _is_tar(path: Path) -> bool:
    with decompressing(str(path)), xopen(path, "rb", threads=0) as stream:
        return bool(stream.read(_TAR_MAGIC_AT + 5)[_TAR_MAGIC_AT:] == b"ustar")


def _members(path: Path) -> Iterator[_Member]:
    if path.is_dir() or _match(path.name):
        for part, file in _files(path).items():
            with open_text(file) as text:
                yield part, text
        return
    for name, raw in _zip_entries(path) if _is_zip(path) else _tar_entries(path):
        if found := _match(name):
            yield found["part"].lower(), TextStream(raw, f"{name} in {path}")


def _files(path: Path) -> dict[str, Path]:
    """The dump in a folder or in one just under it, or the one that a given file belongs to."""
    if path.is_dir():
        found = _nodes_files(path.iterdir()) or _nodes_files(path.glob("*/*"))
        if len({file.with_name(plain_name(file)) for file in found}) > 1:
            raise InputError(f"there are two taxdumps, {found[0]} and {found[-1]}; give one of those files")
        if not found:
            return {}
        path = found[0]
    # In reverse order, a plain file takes the place of its compressed twin.
    matches = [(match, file) for file in sorted(path.parent.iterdir(), reverse=True) if (match := _match(file.name))]
    prefix = next(match["prefix"] for match, file in matches if file.name == path.name)
    return {match["part"].lower(): file for match, file in matches if match["prefix"] == prefix}


def _nodes_files(files: Iterable[Path]) -> list[Path]:
    found = {file: match for file in sorted(files) if (match := _match(file.name)) and match["part"].lower() == "nodes"}
    return [file for file, match in found.items() if not match["prefix"]] or list(found)


def _tar_entries(path: Path) -> Iterator[tuple[str, BinaryIO]]:
    with decompressing(str(path)), xopen(path, "rb", threads=0) as stream:
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            for entry in archive:
                if entry.isfile():
                    yield entry.name, cast(BinaryIO, archive.extractfile(entry))
        while stream.read(CHUNK_BYTES):  # The checksum comes last.
            pass


def _zip_entries(path: Path) -> Iterator[tuple[str, BinaryIO]]:
    with decompressing(str(path)), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as raw:
                yield name, cast(BinaryIO, raw)
