"""Bringing together the rows of reads that lie scattered over a file, through a temporary file."""

from collections.abc import Iterable, Iterator

import numpy as np

from cladecast.core.base.arrays import Hashes, Ints
from cladecast.core.base.seen import NumberedHashes
from cladecast.core.hits import HitBatch
from cladecast.formats.spool import Spool

_PILE_HITS = 250_000
_HELD_HITS = 1_000_000
_BLOCK_READS = 16

_Numbered = tuple[HitBatch, Ints]


def regrouped(batches: Iterable[tuple[HitBatch, Hashes]]) -> Iterator[HitBatch]:
    """Batches that each hold all entries of their reads, with the reads' first entries in their old order."""
    with Spool[_Numbered]() as piles:
        with Spool[_Numbered]() as arrived:
            block_hits = _number_reads(batches, arrived)
            pile_of_block = np.cumsum(block_hits) // _PILE_HITS
            for held in _gathered(arrived.items()):
                _deal(held, pile_of_block, piles)
        for pile in np.unique(pile_of_block[block_hits > 0]).tolist():
            yield HitBatch.concatenate([batch for batch, _ in piles.items(pile)])


def _number_reads(batches: Iterable[tuple[HitBatch, Hashes]], arrived: Spool[_Numbered]) -> Ints:
    """Returns how many hits and entries each block of reads has."""
    numbered, block_hits = NumberedHashes(), np.zeros(1, np.int64)
    for batch, hashes in batches:
        numbers = numbered.numbers(hashes)
        if (missing := numbered.count // _BLOCK_READS + 1 - len(block_hits)) > 0:
            block_hits = np.append(block_hits, np.zeros(max(missing, len(block_hits)), np.int64))
        np.add.at(block_hits, numbers // _BLOCK_READS, np.diff(batch.offsets) + 1)
        arrived.add((batch.packed(), numbers))
    return block_hits


def _gathered(parts: Iterable[_Numbered]) -> Iterator[_Numbered]:
    held: list[_Numbered] = []
    for part in parts:
        held.append(part)
        if sum(batch.refs.size + len(batch) for batch, _ in held) > _HELD_HITS:
            yield _joined(held)
            held = []
    if held:
        yield _joined(held)


def _deal(held: _Numbered, pile_of_block: Ints, piles: Spool[_Numbered]) -> None:
    batch, numbers = held
    pile_of_entry = pile_of_block[numbers // _BLOCK_READS]
    order = np.argsort(pile_of_entry, kind="stable")
    for entries in np.split(order, np.flatnonzero(np.diff(pile_of_entry[order])) + 1):
        if len(entries):
            piles.add((batch.take(entries).packed(), numbers[entries]), int(pile_of_entry[entries[0]]))


def _joined(parts: list[_Numbered]) -> _Numbered:
    return HitBatch.concatenate([batch for batch, _ in parts]), np.concatenate([numbers for _, numbers in parts])
