"""Taxonomies and reference maps, as their publishers write them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cladecast.core.index import Index
from cladecast.core.numbers import parse_whole_numbers
from cladecast.core.strings import Strings
from cladecast.core.taxonomy import TaxonRows, Taxonomy
from cladecast.formats.streams import open_text
from cladecast.formats.table import map_tables


def build_index(source: Path, maps: Sequence[Path]) -> Index:
    def read(path, work):
        with open_text(path) as text:
            return list(map_tables(work, text.chunks()))

    def dump(name, work):
        return [part for path in sorted(source.glob(f"{name}.dmp*"))[:1] for part in read(path, work)]

    def scientific(t):
        t = t.take(t.column(6).equals("scientific name"))
        return t.whole_numbers(0, "taxid"), t.column(2, trim=False)

    none = np.empty(0, np.int64)
    ids, parents, ranks = zip(*dump("nodes", lambda t: (t.whole_numbers(0, "id"), t.whole_numbers(2, "id"), t.column(4))))
    named, names = zip(*dump("names", scientific))
    old, new = zip((none, none), *dump("merged", lambda t: (t.whole_numbers(0, "id"), t.whole_numbers(2, "id"))))
    ids, named = np.concatenate(ids), np.concatenate(named)
    order = np.argsort(named, kind="stable")
    names = Strings.concatenate(names).take(order[np.searchsorted(named[order], ids)])
    rows = TaxonRows(ids, np.concatenate(parents), Strings.concatenate(ranks), names, np.concatenate(old), np.concatenate(new))
    taxonomy = Taxonomy.from_rows(rows)
    parts = [p for path in maps for p in read(path, lambda t: (t.column(0).packed(), parse_whole_numbers(t.column(1))))]
    taxids = np.concatenate([none, *(p[1] for p in parts)])
    return Index.build(taxonomy, Strings.concatenate([p[0] for p in parts]), taxonomy.nodes_of(taxids))
