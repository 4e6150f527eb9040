"""What every taxonomy reader gives, and the steps that they share."""

import logging
from dataclasses import dataclass, field

import numpy as np

from cladecast.core.base.arrays import Ints
from cladecast.core.base.numbers import format_numbers
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.taxonomy import TaxonRows

ROOT_TAXID = 1
NO_TAXIDS: Ints = np.empty(0, np.int64)
# Far above NCBI's, so that an NCBI taxid in the hits or a map is unknown rather than taken for another taxon.
_INVENTED_TAXIDS = range(10**9, 2**31)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NamedTaxids:
    names: Strings = field(default_factory=lambda: Strings.of([]))
    taxids: Ints = field(default_factory=NO_TAXIDS.copy)


@dataclass(frozen=True)
class Listing:
    rows: TaxonRows
    references: NamedTaxids = field(default_factory=NamedTaxids)
    aliases: NamedTaxids = field(default_factory=NamedTaxids)
    """The file's own ids, which a map may give in place of taxids."""


def invent_taxids(identities: Strings, taken: set[int]) -> Ints:
    """A taxid from the hash of each distinct text, so that the order and the other rows of a file hardly matter."""
    hashes = identities.hashes()
    taxids = (hashes % np.uint64(len(_INVENTED_TAXIDS))).astype(np.int64) + _INVENTED_TAXIDS.start
    taken = set(taken)
    for row in np.argsort(hashes).tolist():
        while int(taxids[row]) in taken:
            taxids[row] += 1
        taken.add(int(taxids[row]))
    return taxids


def with_root(taxids: Ints, parents: Ints, ranks: Strings) -> tuple[Ints, Ints, Strings]:
    """Leave out repeated rows, and add a row for a root that has none. A top row's parent is 0 or itself."""
    if not (taxids[1:] > taxids[:-1]).all():
        order = np.lexsort((parents, taxids))
        kept = order[(np.diff(taxids[order], prepend=-1) != 0) | (np.diff(parents[order], prepend=-1) != 0)]
        taxids, parents, ranks = taxids[kept], parents[kept], ranks.take(kept)
    tops = parents == 0
    if (parents == taxids).any() or tops.sum() == 1 or len(taxids) == 0:
        return taxids, parents, ranks
    if tops.any():
        root = ROOT_TAXID if ROOT_TAXID not in taxids else invent_taxids(Strings.of(["root"]), set(taxids.tolist()))[0]
    elif len(missing := np.setdiff1d(parents, taxids)) == 1 or ROOT_TAXID in missing:
        root = missing[0]
    else:
        return taxids, parents, ranks
    ranks = Strings.concatenate([ranks, Strings.of(["no rank"])])
    return np.append(taxids, root), np.append(np.where(tops, root, parents), root), ranks


def names_for(taxids: Ints, parents: Ints, names: Strings, named: Ints) -> Strings:
    """Each taxon's first name; `named` are the names' taxids. One without a name is called `root`, or by its taxid."""
    if np.array_equal(named, taxids) and names.sizes.all():
        return names
    order = np.flatnonzero(names.sizes)
    order = order[np.argsort(named[order], kind="stable")]
    rows = np.append(order, -1)[np.searchsorted(named[order], taxids)]
    nameless = np.flatnonzero(np.append(named, -1)[rows] != taxids)
    if len(nameless) == 0:
        return names.take(rows)
    is_root = (parents[nameless] == 0) | (parents[nameless] == taxids[nameless])
    if len(others := taxids[nameless[~is_root]]):
        _log.warning(
            f"{len(others):,} taxa, such as {others[0]}, have no scientific name and are called by their taxid"
        )
    rows[nameless] = names.size + np.cumsum(~is_root) * ~is_root
    return Strings.concatenate([names, Strings.of(["root"]), format_numbers(others)]).take(rows)
