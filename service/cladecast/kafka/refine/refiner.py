"""The batch stage on Kafka. Intake and re-clustering each have a thread, so neither waits for the other."""

import asyncio
import contextlib
import logging
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from pydantic import Field, field_validator

from cladecast.core.base.jit import compile_imported
from cladecast.kafka.client.cluster import PATIENCE, keep_trying, prepare, together
from cladecast.kafka.client.group import GroupSettings, Member
from cladecast.kafka.client.reader import consumer
from cladecast.kafka.monitoring import MonitoringSettings, monitoring, new_registry, stop_in_time, stop_signal
from cladecast.kafka.pinning import answer_settings, pin_settings
from cladecast.kafka.refine.metrics import RefineMetrics
from cladecast.kafka.refine.publisher import Publisher, Shard
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.decoding import decode_hits
from cladecast.messages.reads import Polled
from cladecast.stages.admission import SampleGate
from cladecast.stages.refine.stage import RefineStage

_POSITION = "position/"
_REPORT_SECONDS = 5

log = logging.getLogger(__name__)


class RefineSettings(GroupSettings, MonitoringSettings):
    every: float = Field(10, gt=0, le=86400, description="The seconds from one round's start to the next.")
    shard: str = Field("1/1", description="I/N: work on the I-th of N shares of the samples, with a store of its own.")
    metrics_port: int = Field(9465, ge=0, le=65535, description="0 picks a free port.")

    @field_validator("shard")
    @classmethod
    def _one_of_some(cls, given: str) -> str:
        found = re.fullmatch(r"\s*([0-9]{1,3})\s*/\s*([0-9]{1,3})\s*", given)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise ValueError("expected I/N with I from 1 to N, such as 2/3")
        return f"{int(found[1])}/{int(found[2])}"

    @property
    def share(self) -> Shard:
        return Shard(*map(int, self.shard.split("/")))


class Refiner:
    def __init__(self, kafka: KafkaSettings, stage: RefineStage, settings: RefineSettings) -> None:
        self._kafka, self._stage, self._settings = kafka, stage, settings
        self._registry = new_registry(kafka.prefix, stage.index.fingerprint, stage.methods)
        self._metrics = RefineMetrics(self._registry, stage)
        self._member = Member(kafka, settings, settings.share.name, self._tenure, self._registry)
        # One thread each: work that outlives a failed session is then over before the next session's begins.
        self._intake, self._clustering = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._publisher = Publisher(kafka, settings.share, stage, self._cluster)
        self._gates = defaultdict[int, SampleGate](SampleGate)
        self._reported = 0.0
        self.positions: dict[int, int] = {}

    async def run(self) -> None:
        """Until SIGTERM or Ctrl-C."""
        self._stopping = stop_signal()
        interrupting = asyncio.create_task(self._stopping.wait())
        interrupting.add_done_callback(lambda _: self._stage.interrupt())
        try:
            async with monitoring(self._settings, self._registry, lambda: self._member.ready):
                await asyncio.to_thread(compile_imported)
                await stop_in_time(keep_trying(self._session, self._stopping), self._stopping)
        finally:
            self._stage.interrupt()
            for thread in self._intake, self._clustering:
                thread.shutdown()  # The store's lock must outlast their writes.
        log.info("stopped")

    @contextlib.asynccontextmanager
    async def _tenure(self, partitions: list[int]) -> AsyncIterator["Refiner"]:
        notes = await asyncio.get_running_loop().run_in_executor(self._intake, self._stage.store.notes, _POSITION)
        # A new store must not replace earlier results with those of whatever retention has left.
        self.positions = dict.fromkeys(partitions if self._publisher.revision else (), 0)
        self.positions |= {int(key.removeprefix(_POSITION)): int(offset) for key, offset in notes.items()}
        yield self

    async def handle(self, polled: list[Polled]) -> None:
        for each in polled:
            if each.next_offset != self.positions.get(each.partition):
                await asyncio.get_running_loop().run_in_executor(self._intake, self._take_in, each)
                self.positions[each.partition] = each.next_offset

    def _take_in(self, polled: Polled) -> None:
        """Lines that cannot be used are passed over; `serve` publishes them."""
        key = f"{_POSITION}{polled.partition}"
        for decoded in decode_hits(polled):
            reads = self._gates[polled.partition].screen(decoded).reads
            self._stage.add(reads, {key: b"%d" % decoded.next_offset})
            self._metrics.stored(len(reads))
        if polled.values.size == 0:
            self._stage.add(None, {key: b"%d" % polled.next_offset})

    async def _session(self) -> None:
        partitions = await prepare(self._kafka)
        settings = self._stage.assigners["posterior"].settings
        pinned = answer_settings(self._stage.assigners["posterior"]) | {"--top-percent": settings.top_percent}
        await pin_settings(self._kafka, "refine", pinned | {"--method": None})
        async with self._publisher.session(partitions), consumer(self._kafka) as client:
            client.assign([first := TopicPartition(self._kafka.topic("hits"), 0)])
            client.seek(first, 0)
            client.pause(first)
            await together([self._member.run(self._stopping), self._rounds(client)])

    async def _rounds(self, client: AIOKafkaConsumer) -> None:
        """Each covers all that every partition held when it fell due."""
        due = 0.0
        while await self._until(lambda: time.monotonic() >= due):  # noqa: B023
            due, topic = time.monotonic() + self._settings.every, self._kafka.topic("hits")
            async with asyncio.timeout(PATIENCE):
                numbers = await client._client._wait_on_metadata(topic)  # The public call may find none as yet.
                ends = await client.end_offsets([TopicPartition(topic, number) for number in numbers])
            if await self._until(lambda: all(self.positions.get(p.partition, -1) >= end for p, end in ends.items())):  # noqa: B023
                await self._round()

    async def _round(self) -> None:
        self._metrics.begin_round()
        updates = self._stage.updates()
        while update := await self._cluster(next, updates, None):
            await self._publisher.publish(update)
            self._metrics.published(update)
        if not self._stopping.is_set():
            await self._cluster(self._metrics.end_round)

    async def _until(self, condition: Callable[[], bool]) -> bool:
        """False if it is time to stop instead."""
        while not self._stopping.is_set():
            if time.monotonic() > self._reported + _REPORT_SECONDS:
                await self._publisher.report(self.positions)
                self._reported = time.monotonic()
            if condition():
                return True
            await asyncio.sleep(0.05)
        return False

    def _cluster(self, work: Callable[..., Any], *arguments: Any) -> Awaitable[Any]:
        return asyncio.get_running_loop().run_in_executor(self._clustering, work, *arguments)
