"""The reads under some taxa: their names from an assignments table, and their records from the reads' own files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from cladecast.core.base.arrays import NO_NODE
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.taxonomy import UNASSIGNED, Taxonomy
from cladecast.formats import sequences
from cladecast.formats.read_tables import read_rows, require_one_sample
from cladecast.formats.streams import display_name

_MATES = ("/1", "/2")


def names_under(table: Path, taxa: Sequence[str], taxonomy: Taxonomy, sample: str | None, *, exact: bool) -> Strings:
    """`sample` may be None if the table has only one."""
    nodes = [NO_NODE if taxon.lower() in ("0", UNASSIGNED, "unclassified") else taxonomy.find(taxon) for taxon in taxa]
    names, samples = [], set()
    for rows in read_rows(table, taxonomy):
        chosen = np.isin(rows.nodes, nodes)
        for node in [] if exact else nodes:
            chosen |= taxonomy.tree.holds(node, rows.nodes)
        if rows.samples is not None:
            samples.update(rows.samples.take(np.unique(rows.samples.first_rows())).to_list())
            chosen &= sample is None or rows.samples.equals(sample)
        names.append(rows.reads.take(chosen).packed())
    require_one_sample(display_name(table), sorted(samples), sample)
    return Strings.concatenate(names)


class Picker:
    """Picks records by name. Aligners add and drop the /1 and /2 of mates, so either side may lack them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self.missing = set(self._names)

    def records(self, path: Path) -> Iterator[sequences.Sequence]:
        for record in sequences.read_sequences(path):
            name = record.name
            spellings = (name, name[:-2]) if name.endswith(_MATES) else (name, f"{name}/1", f"{name}/2")
            if not self._names.isdisjoint(spellings):
                self.missing.difference_update(spellings)
                yield record
