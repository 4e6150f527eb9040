"""From a read's hits to its hit set: filter, collapse, window, cap and set aside."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import (
    NO_NODE,
    Bytes,
    Flags,
    Floats,
    Ints,
    Nodes,
    Out,
    offsets_of,
    owners_of,
    take_groups,
    take_optional,
)
from cladecast.core.base.jit import kernel, step
from cladecast.core.calls import Reason
from cladecast.core.hits import HIT_COLUMNS, READ_COLUMNS, HitBatch, concatenate_columns
from cladecast.core.taxa.tree import Tree
from cladecast.settings import MethodSettings

_TAXON_COLUMNS = {name: HIT_COLUMNS[name] for name in ("scores", "identities", "coverages")}
_READ_COLUMNS = {name: READ_COLUMNS[name] for name in ("lengths", "raw_scores")}
_NOT_GIVEN = np.empty(0)
# Boundaries are included, also where a decimal such as 97.3% has no exact binary form.
_SLACK = 1e-12
_FEW = 32


@dataclass(frozen=True)
class HitSets:
    """Read i has the distinct, sorted nodes offsets[i]:offsets[i + 1], each with the figures of its best hit."""

    offsets: Ints
    nodes: Nodes
    reasons: Bytes
    """Why a set is empty; Reason.NONE for the others."""
    scores: Floats | None = None
    identities: Floats | None = None
    coverages: Floats | None = None
    lengths: Ints | None = None
    raw_scores: Flags | None = None

    def __len__(self) -> int:
        return len(self.reasons)

    def take(self, reads: Ints) -> "HitSets":
        offsets, taxa = take_groups(self.offsets, reads)
        columns = {name: take_optional(getattr(self, name), taxa) for name in _TAXON_COLUMNS}
        columns |= {name: take_optional(getattr(self, name), reads) for name in _READ_COLUMNS}
        return HitSets(offsets, self.nodes[taxa], self.reasons[reads], **columns)

    @classmethod
    def concatenate(cls, parts: Sequence["HitSets"]) -> "HitSets":
        return cls(
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.nodes for part in parts]),
            np.concatenate([part.reasons for part in parts]),
            **concatenate_columns(parts, _TAXON_COLUMNS, [len(part.nodes) for part in parts]),
            **concatenate_columns(parts, _READ_COLUMNS, [len(part) for part in parts]),
        )


def hit_sets(batch: HitBatch, nodes: Nodes, tree: Tree, settings: MethodSettings, ignored: Sequence[int]) -> HitSets:
    """`nodes` are the batch's resolved hits. A hit passes any filter whose figure it lacks."""
    figures = _Figures(*(_NOT_GIVEN if (got := getattr(batch, name)) is None else got for name in _Figures._fields))
    offsets, reasons = np.zeros(len(batch) + 1, np.int64), np.zeros(len(batch), np.uint8)
    picks = np.empty(len(nodes), np.int64)
    passed = _passing(batch, nodes, settings)
    _collapse(batch.offsets, nodes, passed, figures, settings.window, offsets, picks, reasons)
    picks = picks[: offsets[-1]]
    if settings.max_hits is not None and batch.scores is not None:
        offsets, picks = _keep(offsets, picks, _within_cap(offsets, batch.scores[picks], settings.max_hits))
    kept = nodes.take(picks)
    aside = np.logical_or.reduce([tree.holds(node, kept) for node in ignored])
    if aside.any():
        has_others = np.diff(offsets_of(~aside)[offsets]) > 0
        offsets, picks = _keep(offsets, picks, ~(aside & has_others[owners_of(offsets)]))
        kept = nodes[picks]
    if batch.hosts is not None:
        reasons[batch.hosts] = Reason.HOST
    columns = {name: take_optional(getattr(batch, name), picks) for name in _TAXON_COLUMNS}
    return HitSets(offsets, kept, reasons, **columns, lengths=batch.lengths, raw_scores=batch.raw_scores)


def _passing(batch: HitBatch, nodes: Nodes, settings: MethodSettings) -> Flags:
    passed: Flags = nodes != NO_NODE
    if settings.min_score is not None and batch.scores is not None:
        passed &= ~(batch.scores < settings.min_score)
    if settings.max_evalue is not None and batch.evalues is not None:
        passed &= ~(batch.evalues > settings.max_evalue)
    for percent, fractions in (settings.min_identity, batch.identities), (settings.min_coverage, batch.coverages):
        if percent is not None and fractions is not None:
            passed &= ~(fractions < percent / 100 - _SLACK)
    if batch.hosts is not None:
        passed &= ~batch.hosts[owners_of(batch.offsets)]
    return passed


def _within_cap(offsets: Ints, scores: Floats, cap: int) -> Flags:
    owners, scores = owners_of(offsets), np.nan_to_num(scores, nan=np.inf)
    ranked = scores[np.lexsort((-scores, owners))]
    last = np.minimum(offsets[:-1] + cap, offsets[1:]) - 1
    within: Flags = scores >= ranked[last[owners]]
    return within


def _keep(offsets: Ints, picks: Ints, kept: Flags) -> tuple[Ints, Ints]:
    return offsets_of(kept)[offsets], picks[kept]


class _Figures(NamedTuple):
    """In the order in which they decide a taxon's best hit. Empty where not given."""

    scores: Floats
    identities: Floats
    coverages: Floats


@step
def _difference(column: Floats, hit: int, other: int) -> int:
    if len(column) == 0:
        return 0
    mine, theirs = column[hit], column[other]
    return int(mine > theirs or (mine == mine and theirs != theirs)) - int(
        theirs > mine or (theirs == theirs and mine != mine)
    )


@step
def _is_better(figures: _Figures, hit: int, other: int) -> bool:
    verdict = 4 * _difference(figures.scores, hit, other) + 2 * _difference(figures.identities, hit, other)
    return verdict + _difference(figures.coverages, hit, other) > 0


@step
def _sift(keys: Ints, first: int, root: int, size: int) -> None:
    key = keys[first + root]
    while 2 * root + 1 < size:
        child = 2 * root + 1
        child += child + 1 < size and keys[first + child + 1] > keys[first + child]
        if keys[first + child] <= key:
            break
        keys[first + root] = keys[first + child]
        root = child
    keys[first + root] = key


@step
def _sort(keys: Ints, first: int, stop: int) -> None:
    size = stop - first
    if size <= _FEW:
        # Insertion by min and max has no branch that depends on the keys, so none to mispredict.
        for i in range(first + 1, stop):
            key = keys[np.uint64(i)]
            for j in range(first, i):
                held = keys[np.uint64(j)]
                keys[np.uint64(j)], key = min(held, key), max(held, key)
            keys[np.uint64(i)] = key
        return
    for turn in range(size + size // 2 - 1, 0, -1):
        if turn < size:
            keys[first], keys[first + turn] = keys[first + turn], keys[first]
        _sift(keys, first, max(turn - size, 0), min(turn, size))


@kernel
def _collapse(
    hit_offsets: Ints,
    nodes: Nodes,
    passed: Flags,
    figures: _Figures,
    window: float,
    offsets: Out[Ints],
    picks: Out[Ints],
    reasons: Out[Bytes],
) -> None:
    """Pick the best hit of each taxon within the window, in node order."""
    windowed = len(figures.scores) > 0 and window < 100
    for read in range(len(reasons)):
        first, stop = hit_offsets[read], hit_offsets[read + 1]
        floor = -np.inf
        if windowed:
            for hit in range(first, stop):
                if passed[hit] and figures.scores[hit] > floor:
                    floor = figures.scores[hit]
            floor -= abs(floor) * (window / 100 + _SLACK)
        start = end = offsets[read]
        resolved = False
        for hit in range(first, stop):
            resolved |= nodes[hit] != NO_NODE
            picks[end] = np.int64(nodes[hit]) << 32 | hit
            end += passed[hit] & (not (windowed and figures.scores[hit] < floor))
        _sort(picks, start, end)
        kept, previous = start, NO_NODE
        for position in range(start, end):
            node, hit = picks[position] >> 32, picks[position] & 0xFFFFFFFF
            if node != previous:
                picks[kept], previous = hit, node
                kept += 1
            elif _is_better(figures, hit, picks[kept - 1]):
                picks[kept - 1] = hit
        offsets[read + 1] = kept
        if kept == start:
            reason = Reason.FILTERED if resolved else Reason.UNKNOWN_REFERENCES if stop > first else Reason.NO_HITS
            reasons[read] = reason.value
