"""A sample's reads in the store: how batches are written, merged and read back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from cladecast.core.base.arrays import NO_NODE, Bytes, Flags, Floats, Ints, Nodes, offsets_of
from cladecast.core.base.strings import Strings
from cladecast.core.calls import Calls
from cladecast.core.hitsets import HitSets
from cladecast.errors import CladecastError
from cladecast.formats.blob import Arrays, pack_arrays, unpack_arrays
from cladecast.stages.refine.store import PUBLISHED, Part, Store

SampleMethod = Literal["posterior", "mtr"]
METHODS: tuple[SampleMethod, ...] = ("posterior", "mtr")
BATCH_READS = 1 << 15
UNPUBLISHED = NO_NODE - 1

_NAMES = "names"
_MERGED_READS = BATCH_READS // 4
_MERGED_BYTES = 4 << 20


class SampleDeletedError(CladecastError):
    pass


class Span(NamedTuple):
    start: int
    stop: int


class Answers(NamedTuple):
    """The fields of a call that can change as its sample grows."""

    nodes: Nodes
    reasons: Bytes
    confidences: Floats

    @classmethod
    def of(cls, calls: Calls) -> "Answers":
        confidences = np.zeros(len(calls)) if calls.confidences is None else calls.confidences.round(6)
        return cls(calls.nodes, calls.reasons, confidences)

    @classmethod
    def unpublished(cls, reads: int) -> "Answers":
        return cls(np.full(reads, UNPUBLISHED, np.int32), np.zeros(reads, np.uint8), np.zeros(reads))


def batch_blobs(names: Strings, times: Ints, hosts: Flags, sets: dict[SampleMethod, HitSets]) -> dict[str, bytes]:
    """Each method has hit sets of its own, since their windows differ. A host's name is not kept."""
    names = names._replace(ends=np.where(hosts, names.starts, names.ends)).packed()
    plain = replace(sets["mtr"], scores=None, identities=None, coverages=None)  # All that mtr does not look at.
    return {
        _NAMES: pack_arrays({"text": names.data, "sizes": names.sizes.astype(np.int32), "times": times}),
        "posterior": pack_arrays(vars(sets["posterior"])),
        "mtr": pack_arrays(vars(plain)),
    }


class Batches:
    """The reads that a sample had when this was made. Later arrivals and merges make no difference to it."""

    def __init__(self, store: Store, sample: int) -> None:
        self._store, self._sample = store, sample
        self.spans = [Span(start, stop) for start, stop, _ in store.ranges(sample, _NAMES)]
        self.reads = self.spans[-1].stop if self.spans else 0

    def names(self, span: Span) -> tuple[Strings, Ints]:
        """With the reads' times."""
        arrays, rows = self._load(_NAMES, span)
        return Strings.from_offsets(arrays["text"], offsets_of(arrays["sizes"])).take(rows), arrays["times"][rows]

    def sets(self, method: SampleMethod, span: Span) -> HitSets:
        arrays, rows = self._load(method, span)
        sets = HitSets(**arrays | {"offsets": arrays["offsets"].copy()})  # mtr wants them writable.
        return sets if len(sets) == span.stop - span.start else sets.take(np.arange(rows.start, rows.stop))

    def all_sets(self, method: SampleMethod) -> Iterator[HitSets]:
        return (self.sets(method, span) for span in self.spans)

    def answers(self, method: SampleMethod, span: Span) -> Answers:
        """As they were last published. Reads are first published in order, so those that never were come last."""
        answers = Answers.unpublished(span.stop - span.start)
        if part := self._store.part(self._sample, _answers_kind(method), span.start):
            for name, column in unpack_arrays(part.data).items():
                known = column[span.start - part.start : span.stop - part.start]
                getattr(answers, name)[: len(known)] = known
        return answers

    def answers_part(self, method: SampleMethod, span: Span, answers: Answers) -> Part:
        return Part(self._sample, _answers_kind(method), *span, pack_arrays(answers._asdict()))

    def _load(self, kind: str, span: Span) -> tuple[Arrays, slice]:
        if (part := self._store.part(self._sample, kind, span.start)) is None:
            raise SampleDeletedError("the sample was deleted while it was being read")
        return unpack_arrays(part.data), slice(span.start - part.start, span.stop - part.start)


def merge_small_batches(store: Store, sample: int) -> None:
    """Afterwards only the last batch is small, however the reads trickled in."""
    first = count = size = 0
    ranges = store.ranges(sample, "posterior")
    for _, stop, blob_size in ranges:
        count, size = count + 1, size + blob_size
        if stop - first >= _MERGED_READS or size >= _MERGED_BYTES or stop == ranges[-1][1]:
            if count > 1:
                kinds = _NAMES, *METHODS, *map(_answers_kind, METHODS)
                piles = [pile for kind in kinds if (pile := store.parts(sample, kind, first, stop))]
                store.replace([part for pile in piles for part in pile], [_merged(pile) for pile in piles])
            first, count, size = stop, 0, 0


def _merged(parts: Sequence[Part]) -> Part:
    columns = [unpack_arrays(part.data) for part in parts]
    if parts[0].kind in METHODS:
        merged = vars(HitSets.concatenate([HitSets(**arrays) for arrays in columns]))
    else:
        merged = {name: np.concatenate([arrays[name] for arrays in columns]) for name in columns[0]}
    return parts[0]._replace(stop=parts[-1].stop, data=pack_arrays(merged))


def _answers_kind(method: SampleMethod) -> str:
    return f"{PUBLISHED}answers/{method}"
