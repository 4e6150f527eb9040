"""A tab-separated table of taxa by samples, meant for a spreadsheet. Amounts are direct, so a column adds up."""

import csv
import io
from collections.abc import Mapping

import numpy as np

from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.formats.reports.clades import Measure, amounts_of, labels_of, lineages_of, nodes_in


def taxa_table(profiles: Mapping[str, Profile], taxonomy: Taxonomy, by: Measure = "reads") -> bytes:
    nodes = nodes_in(profiles.values())
    amounts = np.zeros((len(nodes), len(profiles)), np.int64)
    for column, profile in enumerate(profiles.values()):
        amounts[nodes.searchsorted(profile.nodes), column] = amounts_of(profile, by)

    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(["taxid", "rank", "name", "lineage", *map(_inert, profiles)])
    taxa = zip(nodes, taxonomy.taxids_of(nodes), labels_of(nodes, taxonomy), lineages_of(nodes, taxonomy), strict=True)
    for (node, taxid, name, lineage), row in zip(taxa, amounts, strict=True):
        writer.writerow(
            [taxid, _inert(taxonomy.rank(node)), _inert(name), ";".join(map(_inert, lineage)), *row.tolist()]
        )
    return text.getvalue().encode()


def _inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
