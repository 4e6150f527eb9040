"""`Window` messages from columns of counts."""

from dataclasses import dataclass

import numpy as np
import orjson

from cladecast.core.base.arrays import Ints, offsets_of, owners_of
from cladecast.core.base.numbers import format_numbers
from cladecast.core.base.strings import Strings, join
from cladecast.core.calls import Reason
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import UNASSIGNED
from cladecast.messages.encoding import escaped, key_openings, listed, sample_openings
from cladecast.messages.models import Sample
from cladecast.messages.reads import Records

FIRST_NODE = len(Reason)
"""An outcome is a node plus this, or else the reason why a read has no node."""

_REASONS = Strings.of(reason.label for reason in Reason)


@dataclass(frozen=True)
class WindowCounts:
    """Window i has the outcomes and reads at offsets[i]:offsets[i + 1]."""

    samples: list[Sample]
    starts: Ints
    parts: list[str]
    length: int
    offsets: Ints
    outcomes: Ints
    reads: Ints


def encode_windows(counts: WindowCounts, index: Index, method: str) -> Records:
    taxonomy, rows, owners = index.taxonomy, len(counts.starts), owners_of(counts.offsets)
    lost, nodes = counts.outcomes < FIRST_NODE, (counts.outcomes - FIRST_NODE).clip(0)
    rank_names = escaped(Strings.of([UNASSIGNED, *taxonomy.rank_names]))
    ranks = np.where(lost, 0, taxonomy.ranks[nodes].astype(np.int64) + 1)
    starts = format_numbers(counts.starts)

    def totals(codes: Ints, chosen: slice | Ints = slice(None)) -> tuple[Ints, Ints, Ints]:
        pairs, pair_of = np.unique(owners[chosen] << 32 | codes[chosen], return_inverse=True)
        sums = np.bincount(pair_of, counts.reads[chosen]).astype(np.int64)
        return pairs & 0xFFFFFFFF, sums, np.searchsorted(pairs >> 32, np.arange(rows + 1))

    pieces: list[Strings | bytes] = [sample_openings(counts.samples), b'"start":', starts]
    pieces += b',"end":', format_numbers(counts.starts + counts.length)
    pieces += b',"reads":', format_numbers(np.diff(offsets_of(counts.reads)[counts.offsets]))
    codes, *tallied = totals(ranks)
    pieces += b',"ranks":{', _members(rank_names.take(codes), *tallied)
    codes, *tallied = totals(np.where(lost, 0, nodes + 1))
    pieces += b'},"taxa":{', _members(format_numbers(taxonomy.taxids_of(codes.astype(np.int32) - 1)), *tallied)
    codes, *tallied = totals(counts.outcomes, np.flatnonzero(lost))
    pieces += b'},"unassigned":{', _members(_REASONS.take(codes), *tallied)
    pieces.append(b"}," + orjson.dumps({"method": method, "index": index.fingerprint})[1:])
    keys = join([key_openings(counts.samples), starts, b',"', escaped(Strings.of(counts.parts)), b'"]'], rows)
    return Records(keys, join(pieces, rows))


def _members(names: Strings, reads: Ints, offsets: Ints) -> Strings:
    return listed(join([b'"', names, b'":', format_numbers(reads), b","], names.size), offsets)
