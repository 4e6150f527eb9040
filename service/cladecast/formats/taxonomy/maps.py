"""Tables of references and their taxids: two columns, or either layout of NCBI's accession2taxid."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Nodes
from cladecast.core.base.numbers import parse_whole_numbers
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.references import References
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.errors import InputError
from cladecast.formats.streams import TextStream, open_text
from cladecast.formats.table import Table, excerpt, find_separator, with_tabs
from cladecast.formats.taxonomy.sheets import Row, Sheet, names_a_taxid

_NO_TAXID = Strings.of(["", "-", "NA", "N/A", "na", "n/a", "None", "null"])


def read_map(path: Path, taxonomy: Taxonomy, aliases: References) -> Iterator[tuple[Strings, Nodes]]:
    """References, packed, with their nodes. In place of a taxid a map may give one of the taxonomy's `aliases`."""

    def work(table: Table) -> tuple[Strings, Nodes]:
        names, values = sheet.ids(table, name_column), table.column(taxid_column)
        table.refuse(names.sizes == 0, lambda _: "the row names no reference")
        taxids = parse_whole_numbers(values)
        nodes = taxonomy.nodes_of(taxids)
        if aliases.keys.size:
            by_alias = aliases.resolve(values)
            return names, np.where(by_alias == NO_NODE, nodes, by_alias)
        if (faulty := taxids < 0).any():
            faulty &= _NO_TAXID.find(values) < 0
            table.refuse(faulty, lambda row: f"the taxid is {excerpt(values.text(row))}, which is not a whole number")
        return names, nodes

    with open_text(path) as text:
        sheet, name_column, taxid_column = _layout(text, aliases)
        resolved = False
        for names, nodes in sheet.read(work):
            resolved |= bool((nodes != NO_NODE).any())
            yield names, nodes
    if not resolved:
        examples = ", ".join(excerpt(row.cell(taxid_column)) for row in sheet.data_rows[:3])
        raise InputError(
            f"no taxid in {path} is in the taxonomy: column {taxid_column + 1} starts {examples}. "
            "Do the map and the taxonomy come from the same database?"
        )


def _layout(text: TextStream, aliases: References) -> tuple[Sheet, int, int]:
    """The table, with the positions of its references and its taxids."""

    def is_data(row: Row) -> bool:
        value = Strings.of([row.cell(_columns_by_content(row)[1])])
        return bool(parse_whole_numbers(value)[0] >= 0 or aliases.resolve(value)[0] != NO_NODE)

    whole = Sheet.of(text, partial(with_tabs, separator=find_separator(text.head())))
    if sheet := whole.under_header(_is_header):
        labels = sheet.header.labels
        taxids = next(column for column, label in enumerate(labels) if names_a_taxid(label))
        names = labels.index("accessionversion") if "accessionversion" in labels else int(taxids == 0)
        if sheet.mostly(lambda row: row.cell(taxids)):
            return sheet, names, taxids
    if sheet := whole.from_first(is_data):
        return sheet, *_columns_by_content(sheet.data_rows[0])
    first_line = text.head().lstrip().partition(b"\n")[0].decode(errors="replace")
    raise InputError(
        f"{text.source} is no map: it {f'starts {excerpt(first_line)}' if first_line else 'is empty'}. Expected rows "
        "of a reference and its taxid (or its id in the lineage table), or NCBI's accession2taxid"
    )


def _is_header(labels: list[str]) -> bool:
    return len(labels) > 1 and any(map(names_a_taxid, labels)) and not any(label.isdecimal() for label in labels)


def _columns_by_content(row: Row) -> tuple[int, int]:
    """accession2taxid gives each accession twice: bare, and then with its version."""
    return (1, 2) if len(row.cells) > 2 and row.cell(1).partition(".")[0] == row.cell(0).partition(".")[0] else (0, 1)
