"""Publishing the batch stage's updates exactly once.

Each transaction carries a receipt, which names the update and the process. After any failure, the last committed
receipt says whether the update that was in flight went out, and whether another process has taken over.
"""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import xxhash
from aiokafka import TopicPartition
from pydantic import BaseModel

from cladecast.errors import CladecastError
from cladecast.kafka.client.reader import read_latest
from cladecast.kafka.client.writer import Writer
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.models import Sample
from cladecast.messages.reads import Records, key_of
from cladecast.messages.refinement import Alert
from cladecast.messages.taxa import TaxonAnnouncer, encode_taxa
from cladecast.stages.refine.alerts import alert_key
from cladecast.stages.refine.stage import RefineStage
from cladecast.stages.refine.updates import Update

_ORIGIN = "origin"

log = logging.getLogger(__name__)


class Shard(NamedTuple):
    number: int
    """From 1."""
    of: int

    @property
    def name(self) -> str:
        return "refine" if self.of == 1 else f"refine-{self.number}-of-{self.of}"

    def owns(self, sample: Sample) -> bool:
        return _hash(sample) % self.of == self.number - 1


class Receipt(BaseModel):
    version: Literal[1] = 1
    shard: Shard
    process: str
    origin: str
    """Tells these topics from any others of the same names."""
    token: str
    revision: int


class Publisher:
    """`call` runs the stage's work in the one thread that re-clusters."""

    def __init__(self, kafka: KafkaSettings, shard: Shard, stage: RefineStage, call: Callable[..., Awaitable[Any]]):
        self._kafka, self._shard, self._stage, self._call = kafka, shard, stage, call
        self._process, self._claimed = uuid.uuid4().hex, False
        self._receipt: Receipt

    @contextlib.asynccontextmanager
    async def session(self, partitions: Mapping[str, int]) -> AsyncIterator[None]:
        """Publish only within one. The newest process of a shard wins, and so does the newest number of shards."""
        if self._claimed:
            await self._receipts()  # Before fencing anyone: they may be the rightful owner.
        async with self._new_writer(self._shard) as self._writer:
            self._partitions, self._announcer = partitions, TaxonAnnouncer(self._stage.index.taxonomy)
            await self._claim()
            yield

    @property
    def revision(self) -> int:
        """The greatest that was published under this prefix, as far as this process knows."""
        return self._receipt.revision

    async def publish(self, update: Update) -> None:
        outputs = await self._call(self._encoded, update)
        self._receipt = self._receipt.model_copy(update={"token": update.token, "revision": update.revision})
        await self._commit(outputs)

    async def report(self, positions: Mapping[int, int]) -> None:
        """Commit the group's offsets, for tools that show lag. It is also how an idle process learns of a successor."""
        topic = self._kafka.topic("hits")
        await self._commit([], {TopicPartition(topic, number): offset for number, offset in positions.items()})

    async def _commit(
        self, outputs: list[tuple[str, int, Records]], offsets: Mapping[TopicPartition, int] | None = None
    ) -> None:
        receipt = Records.of([(key_of(*self._shard), self._receipt.model_dump_json().encode())])
        await self._writer.begin()
        for kind, partition, records in *outputs, ("receipts", 0, receipt):
            await self._writer.send(kind, partition, records)
        await self._writer.confirm()
        if offsets:
            await self._writer.send_offsets(f"{self._kafka.prefix}.{self._shard.name}", offsets)
        await self._writer.commit()

    async def _claim(self) -> None:
        receipts = await self._receipts()
        if outdated := [shard for shard in receipts if shard.of != self._shard.of]:
            for shard in outdated:
                async with self._new_writer(shard):
                    log.warning("taking over from shard %d/%d", *shard)
            receipts = await self._receipts()
        revision = max((receipt.revision for receipt in receipts.values()), default=0)
        origins = [receipt.origin for receipt in receipts.values()]
        origin = self._stage.store.notes(_ORIGIN).get(_ORIGIN, b"").decode()
        if origin and origin not in origins:
            raise CladecastError(
                f"the store {self._stage.store.folder} was filled from another cluster or prefix, or from topics that "
                "have since been deleted; give a new folder"
            )
        token = receipts[self._shard].token if self._shard in receipts else ""
        if not await self._call(self._stage.resume, token, revision):
            await self._call(self._stage.start_over, await self._standing_alerts())
            token = ""
        origin = origin or min(origins, default=self._process)
        self._receipt = Receipt(shard=self._shard, process=self._process, origin=origin, token=token, revision=revision)
        await self._commit([("receipts", 0, Records.of((key_of(*shard), b"") for shard in outdated))])
        self._claimed = True
        await asyncio.to_thread(self._stage.add, None, {_ORIGIN: origin.encode()})

    async def _receipts(self) -> dict[Shard, Receipt]:
        values = (await read_latest(self._kafka, "receipts")).values()
        receipts = {receipt.shard: receipt for receipt in map(Receipt.model_validate_json, filter(None, values))}
        if self._claimed and (self._shard not in receipts or receipts[self._shard].process != self._process):
            raise CladecastError(
                "another `cladecast refine` has taken over these samples. To run several, give each its own --shard I/N"
            )
        return receipts

    async def _standing_alerts(self) -> list[Alert]:
        values = (await read_latest(self._kafka, "alerts")).values()
        alerts = map(Alert.model_validate_json, filter(None, values))
        return [alert for alert in alerts if self._shard.owns(Sample(alert.run, alert.sample))]

    def _new_writer(self, shard: Shard) -> Writer:
        return Writer(self._kafka, f"{self._kafka.prefix}.{shard.name}")

    def _encoded(self, update: Update) -> list[tuple[str, int, Records]]:
        """Taxa come first, so that they precede the results that name them."""
        index = self._stage.index
        named = [index.taxonomy.nodes_of(np.array([alert.taxid for alert in update.alerts], np.int64))]
        named += [profile.counts.nodes for profile in update.profiles]
        named += [nodes for changes in update.changes for nodes in (changes.calls.nodes, changes.calls.lcas)]
        outputs = [("taxa", 0, encode_taxa(self._announcer.announce(np.concatenate(named))))]
        for changes in update.changes:
            outputs.append(("refined", self._partition("refined", changes.sample), changes.records(index)))
        for profile in update.profiles:
            record = key_of(profile.method, *profile.sample), profile.message(index).model_dump_json().encode()
            outputs.append(("profiles", self._partition("profiles", profile.sample), Records.of([record])))
        alerts = Records.of((alert_key(alert), alert.model_dump_json().encode()) for alert in update.alerts)
        return [*outputs, ("alerts", 0, alerts)]

    def _partition(self, kind: str, sample: Sample) -> int:
        """One for each sample, so that a subscriber sees its revisions in order."""
        return _hash(sample) % self._partitions[kind]


def _hash(sample: Sample) -> int:
    return xxhash.xxh3_64_intdigest(key_of(*sample))
