"""Taxonomies and reference maps, as their publishers write them."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from cladecast.core.index import Index
from cladecast.core.references import References
from cladecast.core.taxonomy import Taxonomy
from cladecast.errors import InputError
from cladecast.formats.taxonomy.columns import gather
from cladecast.formats.taxonomy.listing import NamedTaxids
from cladecast.formats.taxonomy.maps import read_map
from cladecast.formats.taxonomy.tables import read_taxonomy_table
from cladecast.formats.taxonomy.taxdump import is_taxdump, read_taxdump


def build_index(source: Path, maps: Sequence[Path] = ()) -> Index:
    """From a taxdump (folder or archive) or a taxonomy table, and any maps of references to its taxa."""
    taxonomy, references, aliases = _read_taxonomy(source, bool(maps))
    listed = [(references.names.packed(), taxonomy.nodes_of(references.taxids))]
    by_alias = References.build(aliases.names.packed(), taxonomy.nodes_of(aliases.taxids), taxonomy.tree)
    keys, (nodes,) = gather(chain(listed, *(read_map(path, taxonomy, by_alias) for path in maps)), np.int32)
    return Index.build(taxonomy, keys, nodes)


def _read_taxonomy(source: Path, has_maps: bool) -> tuple[Taxonomy, NamedTaxids, NamedTaxids]:
    listing = read_taxdump(source) if is_taxdump(source) else read_taxonomy_table(source, has_maps)
    try:
        return Taxonomy.from_rows(listing.rows), listing.references, listing.aliases
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
