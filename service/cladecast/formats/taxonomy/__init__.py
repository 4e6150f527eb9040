"""Taxonomies and reference maps, as their publishers write them."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from cladecast.core.base.arrays import Nodes, stable_order
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.references import References
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.errors import InputError
from cladecast.formats.taxonomy.columns import gather
from cladecast.formats.taxonomy.listing import NamedTaxids
from cladecast.formats.taxonomy.maps import read_map
from cladecast.formats.taxonomy.tables import read_taxonomy_table
from cladecast.formats.taxonomy.taxdump import is_taxdump, read_taxdump

_SORTED_AT_ONCE = 2**22


def build_index(source: Path, maps: Sequence[Path] = ()) -> Index:
    """From a taxdump (folder or archive) or a taxonomy table, and any maps of references to its taxa."""
    taxonomy, references, aliases = _read_taxonomy(source, bool(maps))
    listed = [(references.names.packed(), taxonomy.nodes_of(references.taxids))]
    by_alias = References.build(aliases.names.packed(), taxonomy.nodes_of(aliases.taxids), taxonomy.tree)
    keys, (nodes,) = gather(chain(listed, *(read_map(path, taxonomy, by_alias) for path in maps)), np.int32)
    _sort_by_taxon(keys, nodes)
    return Index.build(taxonomy, keys, nodes)


def _sort_by_taxon(keys: Strings, nodes: Nodes) -> None:
    """A read's hits are relatives, so their look-ups then share cache lines. By blocks, to spare memory."""
    for first in range(0, keys.size, _SORTED_AT_ONCE):
        block = slice(first, first + _SORTED_AT_ONCE)
        order = stable_order(nodes[block])
        ordered, start = keys.take(block).take(order).packed(), keys.starts[first]
        keys.data[start : start + len(ordered.data)] = ordered.data
        keys.starts[block], keys.ends[block] = ordered.starts + start, ordered.ends + start
        nodes[block] = nodes[block][order]


def _read_taxonomy(source: Path, has_maps: bool) -> tuple[Taxonomy, NamedTaxids, NamedTaxids]:
    listing = read_taxdump(source) if is_taxdump(source) else read_taxonomy_table(source, has_maps)
    try:
        return Taxonomy.from_rows(listing.rows), listing.references, listing.aliases
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
