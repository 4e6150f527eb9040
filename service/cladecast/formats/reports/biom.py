"""A BIOM 1.0 table (JSON) of direct amounts."""

from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np
import orjson

from cladecast.core.base.arrays import NO_NODE, Nodes
from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import MAJOR_RANKS, Taxonomy
from cladecast.formats.reports.clades import Measure, amounts_of, labels_of, nodes_in


def biom_table(profiles: Mapping[str, Profile], taxonomy: Taxonomy, by: Measure = "reads") -> bytes:
    nodes = nodes_in(profiles.values())
    cells = [
        (row, column, amount)
        for column, profile in enumerate(profiles.values())
        for row, amount in zip(
            nodes.searchsorted(profile.nodes).tolist(), amounts_of(profile, by).tolist(), strict=True
        )
    ]
    lineages = zip(*(_prefixed_names(rank, nodes, taxonomy) for rank in MAJOR_RANKS), strict=True)
    taxa = zip(nodes, taxonomy.taxids_of(nodes), labels_of(nodes, taxonomy), lineages, strict=True)
    table = {
        "id": f"{by} by taxon",
        "format": "Biological Observation Matrix 1.0.0",
        "format_url": "http://biom-format.org",
        "type": "Taxon table",
        "generated_by": "cladecast",
        "date": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}",
        "matrix_type": "sparse",
        "matrix_element_type": "int",
        "shape": [len(nodes), len(profiles)],
        "rows": [
            {"id": str(taxid), "metadata": {"taxonomy": lineage, "name": name, "rank": taxonomy.rank(node)}}
            for node, taxid, name, lineage in taxa
        ],
        "columns": [{"id": sample, "metadata": None} for sample in profiles],
        "data": sorted(cells) or [(0, 0, 0)],  # biom-format cannot load a table without a cell.
    }
    return orjson.dumps(table, option=orjson.OPT_APPEND_NEWLINE)


def _prefixed_names(rank: str, nodes: Nodes, taxonomy: Taxonomy) -> list[str]:
    """`g__Bacillus`, or a bare `g__` where the lineage lacks the rank."""
    ancestors = taxonomy.ancestors_at(rank, nodes)
    labels = np.where(ancestors == NO_NODE, "", np.array(labels_of(ancestors, taxonomy), object))
    return [f"{rank[0]}__{label}" for label in labels]
