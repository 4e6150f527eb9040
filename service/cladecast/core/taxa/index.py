"""All that assignment needs to know in advance: the taxonomy, its references and its leaf counts."""

from dataclasses import dataclass

import numpy as np

from cladecast.core.base.arrays import Ints32, Nodes, offsets_of
from cladecast.core.base.strings import Strings, rows_in_slots
from cladecast.core.hits import HitBatch
from cladecast.core.taxa.references import References
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.core.taxa.tree import Tree


@dataclass(frozen=True)
class Index:
    taxonomy: Taxonomy
    references: References
    leaves_before: Ints32
    """For each node, and one past the last, the leaves that precede it. Leaves are the taxa that have a reference."""
    fingerprint: str = ""
    """Of the stored index; empty until it has been stored."""

    @classmethod
    def build(cls, taxonomy: Taxonomy, keys: Strings, nodes: Nodes) -> "Index":
        """`keys` are the references' names, packed, and `nodes` their taxa."""
        tree = taxonomy.tree
        references = References.build(keys, nodes, tree)
        if keys.size:
            is_leaf = np.zeros(tree.size + 1, np.bool_)
            is_leaf[references.nodes[rows_in_slots(references.slots)]] = True
            is_leaf = is_leaf[:-1]  # The spare last place took NO_NODE.
        else:
            is_leaf = tree.ends == np.arange(1, tree.size + 1)
        return cls(taxonomy, references, offsets_of(is_leaf).astype(np.int32))

    @property
    def tree(self) -> Tree:
        return self.taxonomy.tree

    def leaf_counts(self, nodes: Nodes) -> Ints32:
        return self.leaves_before[self.tree.ends[nodes]] - self.leaves_before[nodes]

    def resolve(self, batch: HitBatch) -> Nodes:
        """Each hit's node: by its taxid if it has one, or else by its reference. NO_NODE where that is unknown."""
        if batch.taxids is None:
            return self.references.resolve(batch.refs)
        nodes = self.taxonomy.nodes_of(batch.taxids)
        by_reference = np.flatnonzero(batch.taxids <= 0)
        nodes[by_reference] = self.references.resolve(batch.refs.take(by_reference))
        return nodes
