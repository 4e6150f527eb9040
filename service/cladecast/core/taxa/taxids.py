"""From taxids to small numbers."""

from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Ints, Ints32


class TaxidTable(NamedTuple):
    """NCBI's taxids are dense enough for a plain table, which is many times quicker than a search."""

    dense: Ints32
    """Indexed by taxid. Its first and last entries are NO_NODE."""
    far_taxids: Ints
    """Sorted: those beyond the plain table. `far_values` runs beside it."""
    far_values: Ints32

    @classmethod
    def of(cls, taxids: Ints, values: Ints32) -> "TaxidTable":
        """The taxids must be positive and sorted."""
        near = int(np.searchsorted(taxids, 4 * len(taxids)))
        dense = np.full(taxids[:near].max(initial=0) + 2, NO_NODE, np.int32)
        dense[taxids[:near]] = values[:near]
        return cls(dense, taxids[near:].copy(), values[near:].copy())

    def find(self, taxids: Ints) -> Ints32:
        """NO_NODE for one that it lacks."""
        values: Ints32 = self.dense.take(taxids.astype(np.int64, copy=False), mode="clip")
        if len(self.far_taxids):
            rows = np.flatnonzero(taxids >= self.far_taxids[0])
            places = np.searchsorted(self.far_taxids[:-1], taxids[rows])
            values[rows] = np.where(self.far_taxids[places] == taxids[rows], self.far_values[places], NO_NODE)
        return values
