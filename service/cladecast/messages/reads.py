"""Batches as they cross the stream's edge: reads coming in, and records going out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import orjson

from cladecast.core.base.arrays import Flags, Ints
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.messages.models import Sample, now_ms


@dataclass(frozen=True)
class Reads:
    """Read i of the batch belongs to samples[sample_of[i]]. A sample may have no read."""

    batch: HitBatch
    samples: list[Sample]
    sample_of: Ints
    times: Ints
    """Event times: the read's own, or else when it was sent."""
    controls: frozenset[Sample] = frozenset()
    """The samples that are negative controls."""

    @classmethod
    def of(cls, batch: HitBatch, sample: Sample, control: bool = False) -> "Reads":
        """Reads that have no time of their own take the present."""
        own = np.full(len(batch), -1) if batch.times is None else batch.times
        times, controls = np.where(own < 0, now_ms(), own), frozenset([sample] if control else [])
        return cls(batch, [sample], np.zeros(len(batch), np.int64), times, controls)

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: Ints) -> "Reads":
        return replace(self, batch=self.batch.take(rows), sample_of=self.sample_of[rows], times=self.times[rows])


@dataclass(frozen=True)
class Polled:
    """Consecutive records of one partition of the hits topic."""

    partition: int
    values: Strings
    offsets: Ints
    timestamps: Ints
    next_offset: int
    """Where to go on after them. Transactions' markers take offsets too, so it may lie well past the last."""
    unopened: Mapping[int, str] = field(default_factory=dict)
    """By offset, why an empty value stands for a whole batch of records."""


class Records(NamedTuple):
    """Keys and values for one topic. An empty key is sent as none, and an empty value as a tombstone."""

    keys: Strings
    values: Strings

    @classmethod
    def of(cls, pairs: Iterable[tuple[bytes, bytes]]) -> "Records":
        listed = list(pairs)
        return cls(Strings.of(key for key, _ in listed), Strings.of(value for _, value in listed))

    @property
    def size(self) -> int:
        return self.values.size

    def take(self, rows: Ints | Flags | slice) -> "Records":
        return Records(self.keys.take(rows), self.values.take(rows))


def key_of(*parts: str | int) -> bytes:
    """Keys are JSON arrays, so that no name can run into the next."""
    return orjson.dumps(parts)
