"""Kafka's record batches, opened by us and not by aiokafka.

aiokafka unpacks all that it has fetched, however far that expands, and makes an object of each record. Here it still
checks the batches and leaves out the aborted ones, but hands over each of the others whole and still compressed.
"""

import struct
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import cramjam
import numpy as np
from aiokafka import codec
from aiokafka.consumer import fetcher
from aiokafka.record.memory_records import MemoryRecords

from cladecast.core.base.arrays import Bytes, Ints, Out, offsets_of
from cladecast.core.base.jit import kernel, step
from cladecast.core.base.strings import Strings
from cladecast.messages.models import MAX_AHEAD_MS, now_ms
from cladecast.messages.reads import Polled

MAX_BATCH_BYTES = 2**26
MAX_BATCH_RECORDS = 1_000_000

_HEADER = struct.Struct(">qi4xb4xhiqq14xi")
_LENGTH = struct.Struct(">8xi")
_CODECS: dict[int, Any] = {1: cramjam.gzip, 3: cramjam.lz4, 4: cramjam.zstd}
_CODEC_BITS, _SNAPPY, _BROKERS_TIME = 7, 2, 8


def whole_batches(batch: bytes) -> bytes:
    """As a consumer's `value_deserializer`, makes each of its "records" a whole batch."""
    return batch


class _Fetched:
    """Stands in for aiokafka's MemoryRecords."""

    def __init__(self, data: bytes) -> None:
        self.records, self._data, self._at = MemoryRecords(data), data, 0
        self.has_next, self.size_in_bytes = self.records.has_next, self.records.size_in_bytes

    def next_batch(self) -> Any:
        batch, start = self.records.next_batch(), self._at
        self._at += _LENGTH.size + _LENGTH.unpack_from(self._data, start)[0]
        return batch if batch.is_control_batch else _Whole(batch, self._data[start : self._at])


class _Whole:
    def __init__(self, batch: Any, data: bytes) -> None:
        self._batch, self._data = batch, data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Any]:
        unused = dict.fromkeys(("key", "timestamp", "timestamp_type", "checksum"))
        yield SimpleNamespace(offset=self._batch.next_offset - 1, value=self._data, headers=(), **unused)


def _partition_records(partition: Any, fetched: _Fetched, *rest: Any, made: Any = fetcher.PartitionRecords) -> Any:
    return made(partition, fetched if whole_batches in rest else fetched.records, *rest)


fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetched, _partition_records


class Batch(NamedTuple):
    first_offset: int
    first_time: int
    own_times: bool
    records: int
    body: bytes
    fault: str = ""


class BatchOpener:
    def __init__(self) -> None:
        self._room = np.empty(MAX_BATCH_BYTES, np.uint8)

    def open(self, data: bytes) -> Batch:
        """A batch that cannot be opened within the limits becomes one empty record, with its fault."""
        offset, _, version, attributes, span, first_time, last_time, records = _HEADER.unpack_from(data)
        own_times = not attributes & _BROKERS_TIME
        body = self._unpack(attributes & _CODEC_BITS, data[_HEADER.size :]) if version == 2 else None
        if body is not None and len(body) <= MAX_BATCH_BYTES and records <= MAX_BATCH_RECORDS:
            return Batch(offset, first_time if own_times else last_time, own_times, records, body)
        fault = (
            f"the compressed batch of offsets {offset} to {offset + span} is damaged, or unpacks to more than "
            f"{MAX_BATCH_BYTES:,} bytes or {MAX_BATCH_RECORDS:,} records; none of its records was read"
        )
        return Batch(offset, last_time, False, 1, b"", fault)

    def _unpack(self, kind: int, body: bytes) -> bytes | None:
        try:
            if kind == _SNAPPY:  # It cannot expand more than 22 times.
                return bytes(codec.snappy_decode(body))
            return self._room[: _CODECS[kind].decompress_into(body, self._room)].tobytes() if kind else body
        except cramjam.DecompressionError:
            return None


def polled_from(partition: int, batches: Sequence[Batch], position: int, next_offset: int) -> Polled:
    """The batches' records from `position` on."""
    data = np.frombuffer(b"".join(batch.body for batch in batches), np.uint8)
    table = np.array([(*batch[:4], len(batch.body)) for batch in batches], np.int64).reshape(-1, 5)
    first_offsets, first_times, own_times, counts, sizes = table.T
    found = _Records(*np.zeros((4, counts.sum()), np.int64))
    _find_records(data, offsets_of(sizes), offsets_of(counts), found)
    offsets = np.repeat(first_offsets, counts) + found.offsets
    times = np.repeat(first_times, counts) + found.times * np.repeat(own_times, counts)
    times = times.clip(0, now_ms() + MAX_AHEAD_MS)  # A topic can be set up to take any timestamp.
    new = offsets >= position
    faults = {batch.first_offset: batch.fault for batch in batches if batch.fault}
    return Polled(
        partition, Strings(data, found.starts, found.ends).take(new), offsets[new], times[new], next_offset, faults
    )


class _Records(NamedTuple):
    """Offsets and times count from the batch's first."""

    starts: Ints
    ends: Ints
    offsets: Ints
    times: Ints


@step
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    value, shift = 0, 0
    while at < end and shift < 63:
        byte = np.int64(data[at])
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1  # type: ignore[assignment]
        if byte < 0x80:
            break
    return (value >> 1) ^ -(value & 1), at


@kernel
def _find_records(data: Bytes, bodies: Ints, firsts: Ints, found: Out[_Records]) -> None:
    """The broker has checked the layout. Even so, no span can leave its batch."""
    for batch in range(len(bodies) - 1):
        at, end = bodies[batch], bodies[batch + 1]
        for row in range(firsts[batch], firsts[batch + 1]):
            size, at = _varint(data, at, end)
            stop = min(at + max(size, 0), end)
            found.times[row], at = _varint(data, at + 1, stop)
            found.offsets[row], at = _varint(data, at, stop)
            size, at = _varint(data, at, stop)
            size, at = _varint(data, at + max(size, 0), stop)
            found.starts[row], found.ends[row] = min(at, stop), min(at + max(size, 0), stop)
            at = stop
