"""Names, ranks and parents for subscribers that have no index."""

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Nodes
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.messages.models import Taxon
from cladecast.messages.reads import Records, key_of


class TaxonAnnouncer:
    """Remembers which taxa it has described. If its messages may have been lost, start a new one."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self._taxonomy = taxonomy
        self._announced = np.zeros(taxonomy.tree.size, np.bool_)

    def announce(self, nodes: Nodes) -> list[Taxon]:
        """Those of the nodes and their ancestors that are new, each after its parent."""
        parents = self._taxonomy.tree.parents
        nodes = nodes[nodes != NO_NODE]
        found = [nodes[:0]]
        while len(nodes := np.unique(nodes[~self._announced[nodes]])):
            self._announced[nodes] = True
            found.append(nodes)
            nodes = parents[nodes]
        return describe_taxa(np.sort(np.concatenate(found)), self._taxonomy)


def describe_taxa(nodes: Nodes, taxonomy: Taxonomy) -> list[Taxon]:
    columns = nodes.tolist(), taxonomy.taxids[nodes].tolist(), taxonomy.taxids[taxonomy.tree.parents[nodes]].tolist()
    return [
        Taxon(taxid=taxid, parent=parent, rank=taxonomy.rank(node), name=taxonomy.name(node))
        for node, taxid, parent in zip(*columns, strict=True)
    ]


def encode_taxa(taxa: list[Taxon]) -> Records:
    return Records.of((key_of(taxon.taxid), taxon.model_dump_json().encode()) for taxon in taxa)
