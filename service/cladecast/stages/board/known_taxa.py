"""A taxonomy put together from `Taxon` messages, for a subscriber that has no index."""

from collections.abc import Iterable

import numpy as np

from cladecast.core.base.strings import Strings
from cladecast.core.taxa.taxonomy import MAX_TAXID, Taxonomy, TaxonRows
from cladecast.messages.models import Taxon


class KnownTaxa:
    """Topics are not read in step, so a count can come before its taxon, and a taxon before its parent. Until they
    do, such taxa hang from the root, so that no read is lost from sight."""

    def __init__(self) -> None:
        self.version = 0
        self._taxa: dict[int, Taxon] = {}
        self._mentioned: set[int] = {0}
        self._built: tuple[int, Taxonomy] | None = None

    def add(self, taxon: Taxon) -> None:
        if taxon.taxid and self._taxa.get(taxon.taxid) != taxon and not self._closes_cycle(taxon):
            self._taxa[taxon.taxid] = taxon
            self._mentioned.add(taxon.taxid)
            self.version += 1

    def mention(self, taxids: Iterable[int]) -> None:
        """Give these a place in the taxonomy even if they are never described."""
        known = len(self._mentioned)
        self._mentioned.update(taxids)
        self.version += len(self._mentioned) > known

    def taxonomy(self) -> Taxonomy:
        if self._built is None or self._built[0] != self.version:
            self._built = self.version, Taxonomy.from_rows(self._rows())
        return self._built[1]

    def _closes_cycle(self, taxon: Taxon) -> bool:
        """Only two different indexes under one prefix could give one."""
        above = self._taxa.get(taxon.parent)
        while above and taxon.taxid not in (above.taxid, above.parent) and above.parent != above.taxid:
            above = self._taxa.get(above.parent)
        return above is not None and taxon.taxid in (above.taxid, above.parent) and taxon.parent != taxon.taxid

    def _rows(self) -> TaxonRows:
        root = next((taxid for taxid, taxon in self._taxa.items() if taxon.parent == taxid), MAX_TAXID)
        rows = dict.fromkeys(self._mentioned - self._taxa.keys() - {0}, (root, "no rank", "")) | {
            root: (root, "no rank", "root")
        }
        for taxid, taxon in self._taxa.items():
            placed = taxon.parent != taxid and taxon.parent in self._taxa
            rows[taxid] = taxon.parent if placed else root, taxon.rank, taxon.name
        parents, ranks, _ = zip(*rows.values(), strict=True)
        names = Strings.of(name or f"taxid {taxid}" for taxid, (_, _, name) in rows.items())
        none = np.empty(0, np.int64)
        return TaxonRows(np.array(list(rows)), np.array(parents), Strings.of(ranks), names, none, none)
