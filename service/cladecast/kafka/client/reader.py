"""Consumers that see only committed records, and never choose a position by themselves."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from cladecast.kafka.client.cluster import PATIENCE, cancel_all
from cladecast.kafka.settings import KafkaSettings

_FIRST_LOOK = 2048
_CLOSING = 3


def _contains_abort_marker(_: PartitionRecords, batch: Any) -> bool:
    """Compaction can leave a control batch empty, and aiokafka's own method then fails on each attempt to pass it."""
    record = next(batch, None)
    return record is not None and bool(ControlRecord.parse(record.key) == ABORT_MARKER)


PartitionRecords._contains_abort_marker = _contains_abort_marker


@contextlib.asynccontextmanager
async def consumer(kafka: KafkaSettings, **overrides: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """Started, with nothing assigned. `seek` each partition before reading it."""
    options = {
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        "auto_offset_reset": "none",
        "request_timeout_ms": PATIENCE * 1000,
        "metadata_max_age_ms": 5000,  # Added partitions are noticed this soon.
        "fetch_max_wait_ms": 100,
        "fetch_max_bytes": 2**23,
    }
    client = AIOKafkaConsumer(bootstrap_servers=kafka.bootstrap, **kafka.security(), **options | overrides)
    try:
        async with asyncio.timeout(PATIENCE):
            await client.start()
        yield client
    finally:
        # In a task of its own, since `stop` lets out the cancellation of any of its tasks that had not yet begun.
        stopping = asyncio.create_task(client.stop())
        try:
            await asyncio.wait([stopping], timeout=_CLOSING)
        finally:
            await cancel_all([stopping])
            # A stop that failed or timed out leaves these running.
            if client._fetcher:
                client._fetcher._fetch_task.cancel()
            await client._client.close()


async def read_latest(
    kafka: KafkaSettings, kind: str, keys: Collection[bytes] | None = None
) -> dict[bytes, bytes | None]:
    """The last committed value of these keys, or of all, in a topic of one partition. Fence the keys' writers first.

    It reads backwards from the end, so the time does not grow with the topic. It waits for every transaction that is
    open at the call, since any of them would hide the committed records behind it.
    """
    partition = TopicPartition(kafka.topic(kind), 0)
    async with consumer(kafka, isolation_level="read_uncommitted") as client:
        client.assign([partition])
        client.seek(partition, 0)
        client.pause(partition)
        first, end = (await client.beginning_offsets([partition]))[partition], await _end(client, partition)
    found: dict[bytes, bytes | None] = {}
    async with consumer(kafka, fetch_max_wait_ms=10) as client:
        client.assign([partition])
        span = _FIRST_LOOK
        while end > first and (keys is None or len(found) < len(keys)):
            start = max(first, end - span)
            records = read_span(client, partition, start, end)
            found = {r.key: r.value async for batch in records for r in batch if keys is None or r.key in keys} | found
            end, span = start, 4 * span
    return found


async def _end(client: AIOKafkaConsumer, partition: TopicPartition) -> int:
    return int((await client.end_offsets([partition]))[partition])


async def read_span(
    client: AIOKafkaConsumer, partition: TopicPartition, start: int, end: int
) -> AsyncIterator[list[ConsumerRecord]]:
    """The records from `start` up to `end`, and maybe some after it. Only this partition may be assigned."""
    client.seek(partition, start)
    while start < end:
        records = []
        async with asyncio.timeout(3 * PATIENCE):
            while (position := await client.position(partition)) == start:
                records += (await client.getmany(timeout_ms=20)).get(partition, [])
        start = position
        yield records
