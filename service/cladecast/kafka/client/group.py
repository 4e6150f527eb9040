"""A member of a consumer group on the hits topic. Its owner keeps the positions; Kafka only shares out partitions."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from prometheus_client import CollectorRegistry, Gauge
from pydantic import Field

from cladecast.kafka.client.batches import whole_batches
from cladecast.kafka.client.cluster import PATIENCE
from cladecast.kafka.client.reader import consumer
from cladecast.kafka.client.rounds import Rounds
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.models import now_ms
from cladecast.messages.reads import Polled
from cladecast.settings import Settings

_LOOK_SECONDS = 2

log = logging.getLogger(__name__)


class GroupSettings(Settings):
    session_timeout: float = Field(
        10, ge=1, le=300, description="The seconds of silence after which others take over an instance's partitions."
    )
    skip_missing: bool = Field(
        False, description="If retention has deleted records that were not yet read, go on without them."
    )


class Tenure(Protocol):
    """What works on a set of partitions, from their assignment until a rebalance or a failure."""

    @property
    def positions(self) -> Mapping[int, int]:
        """The next offset of each partition. One that is missing starts at its beginning."""

    async def handle(self, polled: list[Polled]) -> None:
        """One round, with an entry for each partition. A rebalance or a stop waits for it to return."""


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self,
        kafka: KafkaSettings,
        settings: GroupSettings,
        command: str,
        tenure: Callable[[list[int]], AbstractAsyncContextManager[Tenure]],
        registry: CollectorRegistry,
    ) -> None:
        self._kafka, self._settings, self._tenure = kafka, settings, tenure
        self.group = f"{kafka.prefix}.{command}"
        self.ready = False
        """Whether it has its partitions, and the broker has answered lately."""
        self._lag = Gauge("cladecast_lag_records", "Offsets not yet handled.", ["partition"], registry=registry)
        about = "The age of the oldest record in hand; 0 when there is none."
        self._age = Gauge("cladecast_lag_seconds", about, ["partition"], registry=registry)
        about = "1 while it has its share of the partitions, and the broker answers."
        Gauge("cladecast_ready", about, registry=registry).set_function(lambda: self.ready)
        self._margin = Gauge(
            "cladecast_retention_margin_records",
            "Offsets between the oldest that Kafka still holds and our position.",
            ["partition"],
            registry=registry,
        )
        self._client: AIOKafkaConsumer
        self._failure: asyncio.Future[None]
        self._working: asyncio.Task[None] | None = None
        self._in_round = asyncio.Lock()

    async def run(self, stopping: asyncio.Event) -> None:
        """Until told to stop. Any failure leaves the group, so a fenced member never takes a partition back unasked."""
        self._failure = asyncio.get_running_loop().create_future()
        async with consumer(
            self._kafka,
            group_id=self.group,
            session_timeout_ms=int(self._settings.session_timeout * 1000),
            heartbeat_interval_ms=int(min(self._settings.session_timeout / 4, 1) * 1000),
            rebalance_timeout_ms=3 * PATIENCE * 1000,
            request_timeout_ms=(3 * PATIENCE + 5) * 1000,
            value_deserializer=whole_batches,
        ) as self._client:
            self._client.subscribe([self._kafka.topic("hits")], listener=self)
            waits: list[asyncio.Future[Any]] = [self._failure, asyncio.create_task(stopping.wait())]
            waits.append(asyncio.create_task(self._watch_joining()))
            try:
                done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
                for finished in done:
                    finished.result()
            finally:
                for task in waits:
                    task.cancel()
                await self.on_partitions_revoked(())

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        """No heartbeat is sent until this returns, and aiokafka would only log its errors."""
        for partition in assigned:
            self._client.pause(partition)
            self._client.seek(partition, 0)  # Without a position, even a paused partition makes polling fail.
        if not self._failure.done():
            self._working = asyncio.create_task(self._work(sorted(assigned)))

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        async with self._in_round:
            if working := self._working:
                working.cancel()
                await asyncio.wait([working])
            self._working, self.ready = None, False
        for gauge in self._lag, self._age, self._margin:
            gauge.clear()

    async def _watch_joining(self) -> None:
        """aiokafka tries to join for ever, and tells of a refusal only a caller that polls."""
        without_partitions = 0
        while without_partitions < 4 * PATIENCE:
            await asyncio.sleep(1)
            self._client._coordinator.check_errors()
            without_partitions = 0 if self._working else without_partitions + 1
        raise TimeoutError

    async def _work(self, partitions: list[TopicPartition]) -> None:
        try:
            async with self._tenure([partition.partition for partition in partitions]) as tenure:
                rounds = Rounds(self._client, partitions, self._settings.skip_missing)
                await rounds.start(tenure.positions)
                log.info(
                    "working on partitions %s", list(rounds.positions), extra={"positions": _named(rounds.positions)}
                )
                looking = asyncio.create_task(self._look_at_ends(rounds))
                try:
                    while not looking.done():
                        polled = await rounds.next()
                        now = now_ms()
                        for each in polled:
                            self._age.labels(each.partition).set((now - each.timestamps.min(initial=now)) / 1000)
                        async with self._in_round:
                            await tenure.handle(polled)
                    looking.result()
                finally:
                    looking.cancel()
        except Exception as error:
            with contextlib.suppress(asyncio.InvalidStateError):
                self._failure.set_exception(error)

    async def _look_at_ends(self, rounds: Rounds) -> None:
        """This also notices a broker that has gone while there is nothing to commit: polling alone would not."""
        while True:
            late = asyncio.get_running_loop().call_later(2 * _LOOK_SECONDS, setattr, self, "ready", False)
            try:
                firsts, ends = await rounds.bounds()
            finally:
                late.cancel()
            for number, position in rounds.positions.items():
                self._lag.labels(number).set(max(ends[number] - position, 0))
                self._margin.labels(number).set(position - firsts[number])
            self.ready = True
            await asyncio.sleep(_LOOK_SECONDS)


def _named(positions: Mapping[int, int]) -> dict[str, Any]:
    return {str(number): position for number, position in positions.items()}
