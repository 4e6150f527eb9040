"""Reading the hits topic in rounds of bounded size, from given positions, with no record passed over in silence."""

import asyncio
import logging
from collections import deque
from collections.abc import Mapping

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, OffsetOutOfRangeError

from cladecast.errors import CladecastError
from cladecast.kafka.client.batches import Batch, BatchOpener, polled_from
from cladecast.kafka.client.cluster import PATIENCE
from cladecast.messages.reads import Polled

ROUND_SECONDS = 0.1
"""A commit costs the same for one read as for thousands, so a round gathers for this long unless it fills up."""
_ROUND_BYTES = 32_000_000
_RECORD_BYTES = 100
"""What a record counts for beyond its bytes."""

log = logging.getLogger(__name__)


class Rounds:
    def __init__(self, client: AIOKafkaConsumer, partitions: list[TopicPartition], skip_missing: bool) -> None:
        """`client` yields whole batches, and has the partitions paused."""
        self._client, self._partitions, self._skip_missing = client, partitions, skip_missing
        self._opener = BatchOpener()
        self._waiting: deque[tuple[int, int, bytes]] = deque()
        """Fetched and still compressed: the partition, the offset that follows, and the batch."""
        self._due = 0.0
        self.positions: dict[int, int] = {}
        """Where the latest round started."""
        self._reached: dict[int, int] = {}

    async def start(self, stored: Mapping[int, int]) -> None:
        firsts, ends = await self.bounds()
        for partition in self._partitions:
            number = partition.partition
            position = self._checked(partition, stored.get(number), firsts[number], ends[number])
            self.positions[number] = self._reached[number] = position
            self._client.seek(partition, position)
            self._client.resume(partition)

    async def bounds(self) -> tuple[dict[int, int], dict[int, int]]:
        """By partition, the first offset that Kafka holds, and the end of what is committed."""
        if not self._partitions:
            return {}, {}
        async with asyncio.timeout(PATIENCE):
            found = (
                await self._client.beginning_offsets(self._partitions),
                await self._client.end_offsets(self._partitions),
            )
        firsts, ends = ({partition.partition: offset for partition, offset in each.items()} for each in found)
        return firsts, ends

    async def next(self) -> list[Polled]:
        clock, size = asyncio.get_running_loop().time, 0
        self.positions = dict(self._reached)
        batches: dict[int, list[Batch]] = {number: [] for number in self.positions}
        await self._fetch(0)
        while size < _ROUND_BYTES and (self._waiting or clock() < self._due):
            if not self._waiting:
                await self._fetch(self._due - clock())
                continue
            number, self._reached[number], data = self._waiting.popleft()
            batches[number].append(batch := self._opener.open(data))
            size += len(batch.body) + _RECORD_BYTES * batch.records
        if not self._waiting:  # Pass the markers and aborted records at the end, too.
            self._reached = {each.partition: await self._client.position(each) for each in self._partitions}
        self._due = clock() + ROUND_SECONDS
        return [
            polled_from(number, batches[number], self.positions[number], self._reached[number]) for number in batches
        ]

    async def _fetch(self, seconds: float) -> None:
        await asyncio.sleep(0)
        if self._waiting:
            return
        if (fetching := self._client._fetcher._fetch_task).done():  # aiokafka would poll in vain for ever.
            raise KafkaError("fetching has stopped") from fetching.exception()
        try:
            fetched = await self._client.getmany(timeout_ms=max(seconds * 1000, 0))
        except OffsetOutOfRangeError as error:
            # Starting afresh compares the stored positions with what is left.
            raise KafkaError(f"our position is outside the topic: {error}") from None
        self._waiting.extend((each.partition, each.offset + 1, each.value) for got in fetched.values() for each in got)

    def _checked(self, partition: TopicPartition, stored: int | None, first: int, end: int) -> int:
        where = f"partition {partition.partition} of {partition.topic}"
        if stored is None:
            if first > 0:
                log.warning("starting %s at offset %d: Kafka no longer holds the records before it", where, first)
            return first
        if stored > end:
            raise CladecastError(
                f"{where} ends at offset {end}, but had been read up to {stored}. It has lost records, or was deleted "
                f"and made again. Start afresh under a new prefix: --prefix NEW --hits-topic {partition.topic}"
            )
        if stored < first:
            missing = f"offsets {stored} to {first - 1} of {where} were deleted before they had been read"
            if not self._skip_missing:
                raise CladecastError(
                    f"{missing}, so counts would be short. Feed those runs again under a new --run, and start once "
                    "with --skip-missing to go on from what is left"
                )
            log.error("%s; going on without them", missing)
        return max(stored, first)
