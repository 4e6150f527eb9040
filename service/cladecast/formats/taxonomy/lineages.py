"""From lineages as text to a tree. A taxon is its whole path, so homonyms stay apart."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from cladecast.core.base.arrays import Ints
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.taxonomy import MAJOR_RANKS, MAX_DEPTH, TaxonRows
from cladecast.errors import InputError
from cladecast.formats.taxonomy.listing import ROOT_TAXID, invent_taxids

Level = tuple[str, str]
"""A rank, empty if unknown, and a name."""
Lineage = tuple[Level, ...]

_PREFIX_RANKS = {rank[0]: rank for rank in (*MAJOR_RANKS, "kingdom")} | {"sk": "domain", "t": "strain"}
_PREFIX = re.compile(r"(?:([a-z]{0,2})|D_\d+)__", re.IGNORECASE)
_SEPARATOR = re.compile(r"[;\t]|\|(?=[a-z]__)")
_DOMAINS = {"archaea", "bacteria", "eukarya", "eukaryota", "viruses"}
_NO_TAXON = {"", "0", "na", "n/a", "root", "unassigned"}


def is_lineage(text: str) -> bool:
    return bool(_SEPARATOR.search(text))


def starts_at_top(text: str) -> bool:
    first = _SEPARATOR.split(text, 1)[0].strip(' "').lower()
    return first in _DOMAINS or first == "root" or first.startswith(("d__", "k__", "sk__", "d_0__"))


def parse_lineages(texts: Sequence[str]) -> list[Lineage]:
    """Ranks come from prefixes; without those, from the position, where the depth leaves no doubt."""
    parts = [_SEPARATOR.split(text.rstrip("; \t")) for text in texts]
    leaf_first = sum(starts_at_top(cells[-1]) - starts_at_top(cells[0]) for cells in parts) > 0
    if leaf_first:
        # Emu's eight levels have a clade next to the domain, which is left out as it is from its rank columns.
        parts = [[cells[-1], *cells[-3::-1]] if len(cells) == len(MAJOR_RANKS) + 1 else cells[::-1] for cells in parts]
    paths = [[_level("", cell) for cell in cells] for cells in parts]
    paths = [path[1:] if len(path) > 1 and path[0][1].lower() == "root" else path for path in paths]
    depths: defaultdict[str, int] = defaultdict(int)
    for path in paths:
        depths[path[0][1]] = max(depths[path[0][1]], len(path))
    if (deepest := max(depths.values(), default=0)) > MAX_DEPTH:
        raise InputError(f"a lineage is {deepest:,} levels deep; the limit is {MAX_DEPTH:,}")
    ranks = {top: _ranks_by_position(top, depth) for top, depth in depths.items()}
    return [_lineage(_ranked(path, ranks[path[0][1]])) for path in paths]


def lineage_of(ranks: Iterable[str], cells: Iterable[str]) -> Lineage:
    return _lineage(_level(rank, cell) for rank, cell in zip(ranks, cells, strict=True))


def _level(rank: str, cell: str) -> Level:
    name = " ".join(unicodedata.normalize("NFC", cell).split()).strip(' "')
    if "__" in name and (prefix := _PREFIX.match(name)):
        return rank or _PREFIX_RANKS.get((prefix[1] or "").lower(), ""), name[prefix.end() :].strip()
    return rank, name


def _ranks_by_position(top: str, depth: int) -> Sequence[str]:
    from_domain = top.lower() in _DOMAINS or (depth >= len(MAJOR_RANKS) - 1 and top.lower() != "cellular organisms")
    return MAJOR_RANKS if from_domain and depth <= len(MAJOR_RANKS) else ()


def _ranked(path: list[Level], ranks: Sequence[str]) -> Iterable[Level]:
    if not ranks or any(rank for rank, _ in path):
        return path
    return ((rank, name) for rank, (_, name) in zip(ranks, path, strict=False))


def _lineage(levels: Iterable[Level]) -> Lineage:
    """Without the empty levels. Bacteria is a domain, also in the tables that call it a kingdom."""
    kept = [level for level in levels if level[1].lower() not in _NO_TAXON]
    top = int(len(kept) > 1 and kept[0][1].lower() == "cellular organisms")
    if kept and kept[top][0] in ("", "kingdom") and kept[top][1].lower() in _DOMAINS:
        kept[top] = "domain", kept[top][1]
    return tuple(kept)


def taxon_rows(lineages: Sequence[Lineage], given: Iterable[tuple[Lineage, int]]) -> tuple[TaxonRows, Ints]:
    """The tree, and each lineage's taxid (0 for an empty one). Of a lineage's given taxids, the lowest leads."""
    taxids: dict[Lineage, int] = {}
    retired: dict[int, Lineage] = {}
    for lineage, taxid in sorted(set(given), key=lambda pair: pair[1]):
        if retired.setdefault(taxid, lineage) != lineage:
            raise InputError(f"taxid {taxid} has two lineages: {_spelled(retired[taxid])} and {_spelled(lineage)}")
        taxids.setdefault(lineage, taxid)
    if ROOT_TAXID not in retired:
        taxids.setdefault((), ROOT_TAXID)

    paths: dict[Lineage, None] = {(): None}
    for lineage in lineages:
        while lineage not in paths:
            paths[lineage], lineage = None, lineage[:-1]
    unnumbered = [path for path in paths if path not in taxids]
    identities = Strings.of("\t".join(f"{rank}\t{name}" for rank, name in path) for path in unnumbered)
    taxids.update(zip(unnumbered, invent_taxids(identities, set(retired)).tolist(), strict=True))

    def column(of: Iterable[Lineage]) -> Ints:
        return np.array([taxids[path] for path in of], np.int64)

    ranks, names = zip(*(path[-1] if path else ("", "root") for path in paths), strict=True)
    rows = TaxonRows(
        column(paths),
        column(path[:-1] for path in paths),
        Strings.of(ranks),
        Strings.of(names),
        np.array(list(retired), np.int64),
        column(retired.values()),
    )
    return rows, column(lineages) * np.array([bool(lineage) for lineage in lineages])


def _spelled(lineage: Lineage) -> str:
    return repr(";".join(name for _, name in lineage))
