"""Following result topics from their start, with no consumer group."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from pydantic import ValidationError

from cladecast.kafka.client.cluster import PATIENCE, TROUBLE, describe, keep_trying, prepare
from cladecast.kafka.client.reader import consumer
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.models import Message
from cladecast.messages.topics import TOPICS

_CHECK_SECONDS = 2
_ROUND_RECORDS = 2000

log = logging.getLogger(__name__)


class Result(NamedTuple):
    kind: str
    key: bytes
    message: Message | None
    """None for a tombstone."""
    time: int
    """The record's timestamp."""


class Update(NamedTuple):
    results: list[Result]
    caught_up: bool
    """Whether everything that was committed at the first connection has been given."""
    trouble: str = ""
    """Why Kafka cannot be read just now."""


async def follow(kafka: KafkaSettings, kinds: Sequence[str]) -> AsyncGenerator[Update, None]:
    """Each committed record once, through outages and added partitions. Quiet topics give empty updates."""
    follower = _Follower(kafka, kinds)
    reading = asyncio.create_task(keep_trying(follower.session, asyncio.Event()))
    update = Update([], caught_up=False)
    try:
        while not reading.done():
            try:
                async with asyncio.timeout(0.5):
                    update = await follower.updates.get()
            except TimeoutError:
                update = Update([], update.caught_up, follower.trouble)
            yield update
        reading.result()
    finally:
        reading.cancel()
        await asyncio.wait([reading])


class _Follower:
    def __init__(self, kafka: KafkaSettings, kinds: Sequence[str]) -> None:
        self.updates: asyncio.Queue[Update] = asyncio.Queue(1)
        self.trouble = ""
        self._caught_up = False
        self._kafka = kafka
        self._kinds = {kafka.topic(kind): kind for kind in kinds}
        self._positions: dict[TopicPartition, int] = {}
        self._goals: dict[TopicPartition, int] = {}

    async def session(self) -> None:
        try:
            sizes = await prepare(self._kafka)
            async with consumer(self._kafka) as client:
                await self._assign(client, {topic: sizes[kind] for topic, kind in self._kinds.items()})
                while True:
                    await self._read_a_while(client)
                    await self._check(client)
        except TROUBLE as error:
            self.trouble = describe(error)
            raise

    async def _assign(self, client: AIOKafkaConsumer, sizes: dict[str, int]) -> None:
        partitions = [TopicPartition(topic, number) for topic, size in sizes.items() for number in range(size)]
        async with asyncio.timeout(PATIENCE):
            firsts, ends = await client.beginning_offsets(partitions), await client.end_offsets(partitions)
        client.assign(partitions)
        for partition in partitions:
            # A position past the end means that the topic was made anew.
            position = self._positions.get(partition, 0)
            client.seek(partition, position if firsts[partition] <= position <= ends[partition] else firsts[partition])
        self._goals, self.trouble = ends, ""

    async def _read_a_while(self, client: AIOKafkaConsumer) -> None:
        clock = asyncio.get_running_loop().time
        until = clock() + _CHECK_SECONDS
        while clock() < until:
            polled = await client.getmany(timeout_ms=200, max_records=_ROUND_RECORDS)
            self._positions = {partition: await client.position(partition) for partition in self._goals}
            records = (record for batch in polled.values() for record in batch)
            results = [result for record in records for result in _decode(self._kinds[record.topic], record)]
            arrived = not self._caught_up and all(self._positions[p] >= goal for p, goal in self._goals.items())
            if results or arrived:
                self._caught_up |= arrived
                await self.updates.put(Update(results, self._caught_up))

    async def _check(self, client: AIOKafkaConsumer) -> None:
        """Without a broker a consumer just stays silent, so ask something that needs an answer."""
        async with asyncio.timeout(PATIENCE / 4):
            await client.end_offsets(list(self._goals))
        sizes = {topic: len(client.partitions_for_topic(topic) or ()) for topic in self._kinds}
        if sum(sizes.values()) > len(self._goals):
            await self._assign(client, sizes)


def _decode(kind: str, record: ConsumerRecord) -> Iterator[Result]:
    key, model = record.key or b"", TOPICS[kind].model
    assert model is not None
    if record.value is None:
        yield Result(kind, key, None, record.timestamp)
    for line in (record.value or b"").splitlines():
        try:
            yield Result(kind, key, model.model_validate_json(line), record.timestamp)
        except ValidationError:
            where = f"{record.topic}, partition {record.partition}, offset {record.offset}"
            log.warning("left out a record that is no %s message: %s", model.__name__, where)
