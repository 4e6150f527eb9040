"""Tables of one row per read, with named columns: the one that `assign` writes, and a truth table."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Nodes
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.errors import InputError
from cladecast.formats.streams import Chunk, display_name, open_text
from cladecast.formats.table import Table, excerpt, map_tables, with_tabs

_COLUMNS = ("sample", "read", "taxid", "lca")
_ALIASES = {"readid": "read", "readname": "read", "taxonid": "taxid"}
_TITLE_LINES = 20


@dataclass(frozen=True)
class ReadRows:
    """Taxid 0 is NO_NODE. A column that the table lacks is `None`."""

    reads: Strings
    nodes: Nodes
    lcas: Nodes | None
    samples: Strings | None


def read_rows(path: Path, taxonomy: Taxonomy) -> Iterator[ReadRows]:
    """The table, a piece at a time. It needs the columns `read` and `taxid`."""
    with open_text(path) as text:
        line, separator, positions = _find_header(text.head(), text.source)

        def nodes_in(table: Table, name: str) -> Nodes:
            taxids = table.whole_numbers(positions[name], name)
            nodes = taxonomy.nodes_of(taxids)
            table.refuse(
                (nodes == NO_NODE) & (taxids != 0),
                lambda row: f"the index has no taxid {taxids[row]}; was the table made with another taxonomy?",
            )
            return nodes

        def rows_of(table: Table) -> ReadRows:
            # Tables that were joined with `cat` repeat the header.
            table = table.take(~table.column(positions["taxid"]).equals("taxid"))
            table.require_width(max(positions.values()) + 1, "the header")
            return ReadRows(
                table.column(positions["read"]),
                nodes_in(table, "taxid"),
                nodes_in(table, "lca") if "lca" in positions else None,
                table.column(positions["sample"]) if "sample" in positions else None,
            )

        chunks = text.chunks()
        first = next(chunks)
        body = Chunk(b"\n" * (line + 1) + first.data.split(b"\n", line + 1)[-1], first.source)
        yield from map_tables(rows_of, itertools.chain([body], chunks), lambda chunk: with_tabs(chunk, separator))


def read_sample(path: Path, taxonomy: Taxonomy, sample: str | None) -> ReadRows:
    """One sample's rows, each read once. `sample` may be `None` if the table has no other."""
    source, parts = display_name(path), list(read_rows(path, taxonomy))
    reads = Strings.concatenate([part.reads for part in parts])
    kept = np.arange(reads.size)
    if (samples := Strings.concatenate([part.samples for part in parts if part.samples is not None])).size:
        names = samples.take(np.unique(samples.first_rows())).to_list()
        require_one_sample(source, names, sample)
        kept = np.flatnonzero(samples.equals(names[0] if sample is None else sample))
    reads, nodes = reads.take(kept), np.concatenate([part.nodes for part in parts])[kept]
    firsts = reads.first_rows()
    if len(torn := np.flatnonzero(nodes != nodes[firsts])):
        raise InputError(f"{source} gives the read {excerpt(reads.text(torn[0]))} two different taxids")
    once = firsts == np.arange(reads.size)
    lcas = [part.lcas for part in parts if part.lcas is not None]
    return ReadRows(reads.take(once), nodes[once], np.concatenate(lcas)[kept[once]] if lcas else None, None)


def require_one_sample(source: str, names: list[str], sample: str | None) -> None:
    """`names` are a table's samples; none if it has no such column."""
    if names and (len(names) > 1 if sample is None else sample not in names):
        raise InputError(f"{source} holds the samples {', '.join(map(excerpt, names[:10]))}; choose one with --sample")


def _find_header(head: bytes, source: str) -> tuple[int, str, dict[str, int]]:
    """The header's line, its separator, and the position of each known column."""
    lines = head.decode(errors="replace").split("\n", _TITLE_LINES)[:_TITLE_LINES]
    for (number, line), separator in itertools.product(enumerate(lines), "\t,;| "):
        cells = line.split() if separator == " " else line.split(separator)
        words = ["".join(filter(str.isalnum, cell.lower())) for cell in cells]
        names = [_ALIASES.get(word, word) for word in words]
        if "read" in names and "taxid" in names:
            if repeated := [name for name in _COLUMNS if names.count(name) > 1]:
                raise InputError(f"{source} has more than one `{repeated[0]}` column")
            return number, separator, {name: names.index(name) for name in _COLUMNS if name in names}
    raise InputError(f"{source} needs a header with the columns `read` and `taxid`; it starts {excerpt(lines[0])}")
