"""Batches as they cross the stream's edge: reads coming in, and records going out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import orjson

from cladecast.core.arrays import Flags, Ints
from cladecast.core.hits import HitBatch
from cladecast.core.strings import Strings
from cladecast.messages.models import Sample, now_ms


@dataclass(frozen=True)
class Reads:
    """Read i of the batch belongs to samples[sample_of[i]]. A sample may have no read."""

    batch: HitBatch
    samples: list[Sample]
    sample_of: Ints
    times: Ints
    """Event times: the read's own, or else when it was sent."""

    @classmethod
    def of(cls, batch: HitBatch, sample: Sample) -> "Reads":
        """Reads that have no time of their own take the present."""
        own = np.full(len(batch), -1) if batch.times is None else batch.times
        return cls(batch, [sample], np.zeros(len(batch), np.int64), np.where(own < 0, now_ms(), own))

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: Ints) -> "Reads":
        return replace(self, batch=self.batch.take(rows), sample_of=self.sample_of[rows], times=self.times[rows])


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
