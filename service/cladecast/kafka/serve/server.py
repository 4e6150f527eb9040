"""The assigner on Kafka. Each input partition has a writer of its own, which commits results and position together.

aiokafka cannot tie a transaction to group membership, so the only fence against a partition's former owner is that
the new one starts a writer with the same id. Only then does it read the position.
"""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from aiokafka import TopicPartition
from pydantic import BaseModel, Field, ValidationError

from cladecast.core.assigner import Assigner
from cladecast.core.base.jit import compile_imported
from cladecast.errors import CladecastError
from cladecast.kafka.client.cluster import cancel_all, keep_trying, prepare, together
from cladecast.kafka.client.group import GroupSettings, Member
from cladecast.kafka.client.reader import read_latest
from cladecast.kafka.client.writer import Writer
from cladecast.kafka.monitoring import MonitoringSettings, monitoring, new_registry, stop_in_time, stop_signal
from cladecast.kafka.pinning import answer_settings, pin_settings
from cladecast.kafka.serve.metrics import Done, ServeMetrics
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.decoding import Decoded, decode_hits
from cladecast.messages.encoding import encode_assignments, encode_rejects
from cladecast.messages.models import MAX_RECORD_LINES
from cladecast.messages.reads import Polled, Records, key_of
from cladecast.messages.taxa import TaxonAnnouncer, encode_taxa
from cladecast.stages.admission import SampleGate
from cladecast.stages.assign.stage import AssignStage, WindowSettings

_IDLE_SECONDS = 30
"""An idle partition commits this often. That keeps its position near the end of the state topic, where a restore
looks first, and its transactional id from expiring."""

log = logging.getLogger(__name__)


class ServeSettings(WindowSettings, GroupSettings, MonitoringSettings):
    pack: int = Field(1, ge=1, le=MAX_RECORD_LINES, description="Put up to this many assignments in a record.")


class _State(BaseModel):
    format: Literal[1] = 1
    next_offset: int


@dataclass
class _Lane:
    """One input partition."""

    writer: Writer
    stage: AssignStage
    gate: SampleGate
    idle_at: float = 0
    working: asyncio.Task[None] | None = None
    """Its transaction in hand. The next round is fetched meanwhile, and other lanes go on at their own pace."""

    async def settle(self) -> None:
        if self.working:
            await self.working


class Server:
    def __init__(self, kafka: KafkaSettings, assigner: Assigner, settings: ServeSettings) -> None:
        self._kafka, self._assigner, self._settings = kafka, assigner, settings
        self._registry = new_registry(kafka.prefix, assigner.index.fingerprint, [assigner.settings.method])
        self._metrics = ServeMetrics(self._registry, assigner)
        self._member = Member(kafka, settings, "serve", self._tenure, self._registry)
        self._workers = ThreadPoolExecutor(2)  # Kernels release the GIL, and heartbeats and commits go on meanwhile.
        self._partition_counts: dict[str, int] = {}
        self._lanes: dict[int, _Lane] = {}
        self.positions: dict[int, int] = {}

    async def run(self) -> None:
        """Until SIGTERM or Ctrl-C."""
        stopping = stop_signal()
        async with monitoring(self._settings, self._registry, lambda: self._member.ready):
            await asyncio.to_thread(compile_imported)
            await stop_in_time(keep_trying(lambda: self._session(stopping), stopping), stopping)
        log.info("stopped after %s reads and %s rejects", f"{self._metrics.reads:,}", f"{self._metrics.rejects:,}")

    async def _session(self, stopping: asyncio.Event) -> None:
        self._partition_counts = await prepare(self._kafka)
        pinned = answer_settings(self._assigner) | {"--window": self._settings.length_ms / 1000}
        await pin_settings(self._kafka, "serve", pinned)
        await self._member.run(stopping)

    @contextlib.asynccontextmanager
    async def _tenure(self, partitions: list[int]) -> AsyncIterator["Server"]:
        async with contextlib.AsyncExitStack() as stack:
            writers = {number: Writer(self._kafka, f"{self._member.group}.{number}") for number in partitions}
            await together(stack.enter_async_context(writer) for writer in writers.values())
            stored = await read_latest(self._kafka, "state", {_state_key(number) for number in partitions})
            self.positions = {n: _position(state) for n in partitions if (state := stored.get(_state_key(n)))}
            announcer = TaxonAnnouncer(self._assigner.index.taxonomy)
            self._lanes = {
                number: _Lane(writer, AssignStage(self._assigner, self._settings, announcer), SampleGate())
                for number, writer in writers.items()
            }
            try:
                yield self
            except asyncio.CancelledError:  # A rebalance or a stop.
                await together(lane.settle() for lane in self._lanes.values())
                raise
            finally:
                await cancel_all([lane.working for lane in self._lanes.values() if lane.working])

    async def handle(self, polled: list[Polled]) -> None:
        began = time.monotonic()
        await together(self._start(self._lanes[each.partition], each, began) for each in polled)

    async def _start(self, lane: _Lane, polled: Polled, began: float) -> None:
        await lane.settle()
        if polled.values.size or began > lane.idle_at:
            lane.working = asyncio.create_task(self._commit(lane, polled, began))

    async def _commit(self, lane: _Lane, polled: Polled, began: float) -> None:
        """The one place where anything is published. Subscribers see all of it or none."""
        pieces, done = (self._process(lane, decoded, polled.partition) for decoded in decode_hits(polled)), []
        await lane.writer.begin()
        while piece := await asyncio.get_running_loop().run_in_executor(self._workers, next, pieces, None):
            done.append(piece[0])
            for kind, records in piece[1].items():
                await lane.writer.send(kind, polled.partition % self._partition_counts[kind], records)
        state = _State(next_offset=polled.next_offset).model_dump_json().encode()
        await lane.writer.send("state", 0, Records.of([(_state_key(polled.partition), state)]))
        await lane.writer.confirm()
        source = TopicPartition(self._kafka.topic("hits"), polled.partition)
        await lane.writer.send_offsets(self._member.group, {source: polled.next_offset})
        await lane.writer.commit()
        lane.idle_at = time.monotonic() + _IDLE_SECONDS
        self._metrics.committed(done, time.monotonic() - began)

    def _process(self, lane: _Lane, decoded: Decoded, partition: int) -> tuple[Done, dict[str, Records]]:
        decoded = lane.gate.screen(decoded)
        assigned = lane.stage.process(decoded.reads, f"{partition}-{decoded.first_offset}")
        rejects = decoded.rejects(self._kafka.topic("hits"))
        index, method = self._assigner.index, self._assigner.settings.method
        outputs = {
            "taxa": encode_taxa(assigned.taxa),
            "assignments": encode_assignments(decoded.reads, assigned.calls, index, method, self._settings.pack),
            "windows": assigned.windows,
            "rejects": encode_rejects(rejects),
        }
        kinds = Counter(reject.kind for reject in rejects)
        return Done(assigned.calls, assigned.resolution, decoded.sent, kinds), outputs


def _state_key(partition: int) -> bytes:
    return key_of("serve", partition)


def _position(state: bytes) -> int:
    try:
        return _State.model_validate_json(state).next_offset
    except ValidationError:
        raise CladecastError(f"the stored position {state[:200]!r} is not in format 1; upgrade cladecast") from None
