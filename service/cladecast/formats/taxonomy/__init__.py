"""Taxonomies and reference maps, as their publishers write them."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from cladecast.core.arrays import Nodes, offsets_of
from cladecast.core.index import Index
from cladecast.core.references import References
from cladecast.core.strings import Strings
from cladecast.core.taxonomy import Taxonomy
from cladecast.errors import InputError
from cladecast.formats.taxonomy.listing import NamedTaxids
from cladecast.formats.taxonomy.maps import read_map
from cladecast.formats.taxonomy.tables import read_taxonomy_table
from cladecast.formats.taxonomy.taxdump import is_taxdump, read_taxdump


def build_index(source: Path, maps: Sequence[Path] = ()) -> Index:
    """From a taxdump (folder or archive) or a taxonomy table, and any maps of references to its taxa."""
    taxonomy, references, aliases = _read_taxonomy(source, bool(maps))
    listed = [(references.names.packed(), taxonomy.nodes_of(references.taxids))]
    if not maps:
        return Index.build(taxonomy, *listed[0])
    by_alias = References.build(aliases.names.packed(), taxonomy.nodes_of(aliases.taxids), taxonomy.tree)
    return Index.build(taxonomy, *_gather(chain(listed, *(read_map(path, taxonomy, by_alias) for path in maps))))


def _read_taxonomy(source: Path, has_maps: bool) -> tuple[Taxonomy, NamedTaxids, NamedTaxids]:
    listing = read_taxdump(source) if is_taxdump(source) else read_taxonomy_table(source, has_maps)
    try:
        return Taxonomy.from_rows(listing.rows), listing.references, listing.aliases
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _gather(parts: Iterable[tuple[Strings, Nodes]]) -> tuple[Strings, Nodes]:
    """Buffers grow in place, where a list of parts and their concatenation would hold everything twice."""
    data, sizes, nodes = bytearray(), bytearray(), bytearray()
    for names, part_nodes in parts:
        data += names.data.data
        sizes += names.sizes.astype(np.int32).data
        nodes += part_nodes.data
    offsets = offsets_of(np.frombuffer(sizes, np.int32))
    return Strings.from_offsets(np.frombuffer(data, np.uint8), offsets), np.frombuffer(nodes, np.int32)
