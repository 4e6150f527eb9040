"""Tables that give a lineage in each row: as one cell, as a column per rank, or as SILVA's list of taxa."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from cladecast.core.base.arrays import Ints
from cladecast.core.base.numbers import parse_whole_numbers
from cladecast.core.base.strings import Strings, join
from cladecast.core.taxa.taxonomy import MAX_DEPTH
from cladecast.errors import InputError
from cladecast.formats.table import Table
from cladecast.formats.taxonomy.lineages import (
    Lineage,
    is_lineage,
    lineage_of,
    parse_lineages,
    starts_at_top,
    taxon_rows,
)
from cladecast.formats.taxonomy.listing import Listing, NamedTaxids
from cladecast.formats.taxonomy.sheets import Row, Sheet, label_of, names_a_taxid

# Emu's `clade` is left out: it stands above the phylum in some rows and below it in others.
_RANKS_DOWNWARDS = (
    "domain,superkingdom,realm,supergroup,kingdom,subkingdom,superphylum,division,subdivision,phylum,subphylum,"
    "superclass,class,subclass,infraclass,superorder,order,suborder,infraorder,superfamily,family,subfamily,tribe,"
    "subtribe,genus,subgenus,species group,species subgroup,species,subspecies,varietas,forma,strain"
)
_RANKS = {label_of(rank): rank for rank in _RANKS_DOWNWARDS.split(",")}
_CONFIDENCE = re.compile(r" +[01](\.\d+)?$")


def read_rank_columns(whole: Sheet, has_maps: bool) -> Listing | None:
    if not (sheet := whole.under_header(lambda labels: len(_RANKS.keys() & labels) > 1)):
        return None
    labels = sheet.header.labels
    if labels[0] in _RANKS and sheet.mostly(lambda row: starts_at_top(row.cell(1)) and not starts_at_top(row.cell(0))):
        labels = ["", *labels]  # R gives its row names no heading.
    columns = {rank: labels.index(label) for label, rank in _RANKS.items() if label in labels}
    id_column = next((column for column, label in enumerate(labels) if label not in (*_RANKS, "clade")), None)
    if id_column is None:
        raise InputError(f"{sheet.text.source} has a column for each rank, but none for the references or taxids")
    ids, texts, positions = _read(sheet, id_column, lambda table: _joined(table, list(columns.values())))
    lineages = [lineage_of(columns, text.split("\t")) for text in texts]
    return _listing(sheet, id_column, ids, lineages, positions, has_maps)


def read_lineage_column(whole: Sheet, has_maps: bool) -> Listing | None:
    width = min(max((len(row.cells) for row in whole.data_rows), default=0), MAX_DEPTH)
    column = next((column for column in range(width) if _holds_lineages(whole, column)), None)
    if column is None or not (sheet := whole.from_first(lambda row: _has_lineage(row, column))):
        return None
    if column == 0 and sheet.mostly(lambda row: row.cell(1)[:1].isdecimal() and row.cell(2)[:1].isalpha()):
        return _read_silva_taxa(sheet)
    id_column = int(column == 0)
    ids, texts, positions = _read(sheet, id_column, lambda table: table.column(column))
    if sheet.header.labels[column + 1 :] == ["confidence"] and sheet.mostly(lambda row: not row.cell(column + 1)):
        texts = [_CONFIDENCE.sub("", text) for text in texts]  # A space has taken the place of its tab.
    return _listing(sheet, id_column, ids, parse_lineages(texts), positions, has_maps)


def read_level_columns(whole: Sheet, has_maps: bool) -> Listing | None:
    """An id, and then the levels in columns whose headings, if any, name no ranks."""
    ids_seen = {row.cell(0) for row in whole.data_rows}
    if not whole.mostly(lambda row: starts_at_top(row.cell(1)) and row.cell(1) not in ids_seen):
        return None
    sheet = whole.from_first(lambda row: starts_at_top(row.cell(1))) or whole
    ids, texts, positions = _read(
        sheet, 0, lambda table: _joined(table, range(1, min(table.widths.max(initial=2), MAX_DEPTH + 2)))
    )
    return _listing(sheet, 0, ids, parse_lineages(texts), positions, has_maps)


def _holds_lineages(sheet: Sheet, column: int) -> bool:
    return sheet.mostly(lambda row: _has_lineage(row, column) and is_lineage(row.cell(column)))


def _has_lineage(row: Row, column: int) -> bool:
    """In the first column semicolons are not enough: it could be a whole row of a table that they separate."""
    cell = row.cell(column)
    return len(row.cells) > 1 and (starts_at_top(cell) or (column > 0 and is_lineage(cell)))


def _joined(table: Table, columns: Sequence[int]) -> Strings:
    pieces = [piece for column in columns for piece in (b"\t", table.column(column))]
    return join(pieces[1:], len(table))


def _read(sheet: Sheet, id_column: int, lineages: Callable[[Table], Strings]) -> tuple[Strings, list[str], Ints]:
    """Each row's id, the distinct lineages, and which of those each row has."""

    def work(table: Table) -> tuple[Strings, list[str], Ints]:
        ids, texts = sheet.ids(table, id_column), lineages(table)
        table.refuse(ids.sizes == 0, lambda _: f"the row has no id in column {id_column + 1}")
        firsts, positions = np.unique(texts.first_rows(), return_inverse=True)
        return ids, texts.take(firsts).to_list(), positions

    distinct: dict[str, int] = {}
    all_ids, all_positions = [], []
    for ids, texts, positions in sheet.read(work):
        all_ids.append(ids)
        all_positions.append(
            np.array([distinct.setdefault(text, len(distinct)) for text in texts], np.int64)[positions]
        )
    return Strings.concatenate(all_ids), list(distinct), np.concatenate(all_positions)


def _listing(
    sheet: Sheet, id_column: int, ids: Strings, lineages: list[Lineage], positions: Ints, has_maps: bool
) -> Listing:
    if not any(lineages):
        raise InputError(f"{sheet.text.source} has no lineages under its header")
    numbers = np.where(ids.all_digits(), parse_whole_numbers(ids), -1)
    called_taxids = names_a_taxid(label_of(sheet.header.cell(id_column)))
    are_taxids = (numbers > 0).all() and (called_taxids or (has_maps and len(set(lineages)) == ids.size))
    given: list[tuple[Lineage, int]] = []
    if are_taxids:
        given = list(zip((lineages[position] for position in positions.tolist()), numbers.tolist(), strict=True))
    elif all(name.isdecimal() and len(name) < 16 for lineage in lineages for _, name in lineage):  # Levels as taxids.
        given = [(lineage[: at + 1], int(name)) for lineage in lineages for at, (_, name) in enumerate(lineage)]
    rows, taxids = taxon_rows(lineages, given)
    named = NamedTaxids(ids, taxids[positions])
    return Listing(rows) if are_taxids and has_maps else Listing(rows, named, named)


def _read_silva_taxa(sheet: Sheet) -> Listing:
    def work(table: Table) -> list[tuple[str, int, str]]:
        paths, taxids = table.column(0).to_list(), table.whole_numbers(1, "taxid").tolist()
        return list(zip(paths, taxids, table.column(2).to_list(), strict=True))

    taxa = [
        (tuple(path.rstrip(";").split(";")), taxid, rank) for rows in sheet.read(work) for path, taxid, rank in rows
    ]
    ranks = {path: rank for path, _, rank in taxa}
    lineages = [lineage_of((ranks.get(path[: at + 1], "") for at in range(len(path))), path) for path, _, _ in taxa]
    return Listing(taxon_rows(lineages, zip(lineages, (taxid for _, taxid, _ in taxa), strict=True))[0])
