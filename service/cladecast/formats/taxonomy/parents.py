"""Tables of an id, its parent's id and maybe a rank and a name. The ids may be any text."""

from collections.abc import Callable

import numpy as np

from cladecast.core.base.arrays import Ints
from cladecast.core.base.numbers import parse_whole_numbers
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.taxonomy import MAJOR_RANKS, TaxonRows
from cladecast.errors import InputError
from cladecast.formats.table import Table
from cladecast.formats.taxonomy.listing import (
    NO_TAXIDS,
    Listing,
    NamedTaxids,
    invent_taxids,
    names_for,
    with_root,
)
from cladecast.formats.taxonomy.sheets import Sheet

_NO_PARENT = Strings.of(["", "-", "-1", "NA", "N/A", "None", "NULL", "null"])
_ABSENT = 1 << 30
"""The position of a column that the table lacks."""


def read_parents(whole: Sheet, has_maps: bool) -> Listing | None:
    if not (layout := _by_header(whole) or _by_content(whole)):
        return None
    sheet, columns = layout

    def work(table: Table) -> list[Strings]:
        table.refuse(table.column(columns[0]).sizes == 0, lambda _: "the row has no id")
        table.require_width(2, "a table of parents")
        return [table.column(column).packed() for column in columns]

    ids, parent_ids, ranks, names = (Strings.concatenate(column) for column in zip(*sheet.read(work), strict=True))
    own, parents = _taxids_of(ids, parent_ids, sheet.text.source)
    taxids, all_parents, ranks = with_root(own, parents, ranks)
    all_names = names_for(taxids, all_parents, Strings.concatenate([names, ids]), np.tile(own, 2))
    is_text = parse_whole_numbers(ids) < 0
    is_reference = is_text & ~np.isin(own, parents) & (not has_maps)
    return Listing(
        TaxonRows(taxids, all_parents, ranks, all_names, NO_TAXIDS, NO_TAXIDS),
        *(NamedTaxids(ids.take(chosen), own[chosen]) for chosen in (is_reference, is_text)),
    )


def _by_header(whole: Sheet) -> tuple[Sheet, list[int]] | None:
    def names_a_parent(labels: list[str]) -> bool:
        return len(labels) > 1 and any(label.startswith("parent") for label in labels)

    if not (sheet := whole.under_header(names_a_parent)) or sheet.header.line > 20 or not sheet.data_rows:
        return None

    def find(wanted: Callable[[str], bool]) -> int:
        return next((column for column, label in enumerate(sheet.header.labels) if wanted(label)), _ABSENT)

    parent = find(lambda label: label.startswith("parent"))
    rank = find(lambda label: label.endswith("rank"))
    name = find(lambda label: "name" in label and "parent" not in label)
    own = find(lambda label: label.endswith(("id", "child", "node", "taxon")) and "parent" not in label)
    return sheet, [int(parent == 0) if own == _ABSENT else own, parent, rank, name]


def _by_content(whole: Sheet) -> tuple[Sheet, list[int]] | None:
    """It has ranks in the third or fourth column, or else most of its parents are among its ids."""
    ids = {row.cell(0) for row in whole.data_rows}
    ranked = [sum(row.cell(column).lower() in MAJOR_RANKS for row in whole.data_rows) for column in (2, 3)]
    if not (any(ranked) or whole.mostly(lambda row: row.cell(1) in ids and row.cell(1) != row.cell(0))):
        return None
    only_names = not any(ranked) and whole.mostly(lambda row: len(row.cells) < 4)
    sheet = whole.from_first(lambda row: len(row.cells) > 1) or whole
    return sheet, [0, 1, 3, 2] if only_names or ranked[1] > ranked[0] else [0, 1, 2, 3]


def _taxids_of(ids: Strings, parent_ids: Strings, source: str) -> tuple[Ints, Ints]:
    """A whole number is its own taxid, and other ids get invented ones."""
    both = Strings.concatenate([ids, parent_ids])
    taxids = parse_whole_numbers(both)
    taxids[ids.size :][_NO_PARENT.find(parent_ids) >= 0] = 0
    if len(texts := np.flatnonzero(taxids < 0)):
        firsts, positions = np.unique(both.take(texts).first_rows(), return_inverse=True)
        taxids[texts] = invent_taxids(both.take(texts[firsts]), set(taxids.tolist()))[positions]
        missing = texts[firsts][texts[firsts] >= ids.size]
        has_top = (taxids[ids.size :] == 0) | (taxids[ids.size :] == taxids[: ids.size])
        if len(missing) > 1 or (len(missing) and has_top.any()):  # Otherwise it is a root that has no row.
            raise InputError(f"{source} has orphans: the parent {both.text(missing[0])!r} has no row; is it complete?")
    return taxids[: ids.size], taxids[ids.size :]
