"""A producer whose every step has a time limit, and whose every batch is checked before a commit."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Self

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from cladecast.errors import CladecastError
from cladecast.kafka.client.cluster import PATIENCE
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.models import MAX_RECORD_BYTES, now_ms
from cladecast.messages.reads import Records

_BATCH_BYTES = 900_000
"""Under the limit of a topic that was made with Kafka's defaults."""
_MOST_RECORDS = 2**30
_TRANSACTION_SECONDS = 30


class WornOutError(KafkaError):  # type: ignore[misc]
    """aiokafka's sequence numbers turn negative after 2^31 records, so a producer is replaced before that."""


class Writer:
    """With a `transactional_id`, starting it fences every earlier writer of that id and settles their transaction.

    After any error, drop it together with whatever was derived since the last commit. A commit that failed may still
    have landed: only a new writer, and then a look at the topics, can tell.
    """

    def __init__(self, kafka: KafkaSettings, transactional_id: str | None = None) -> None:
        self._kafka = kafka
        self._producer = AIOKafkaProducer(
            bootstrap_servers=kafka.bootstrap,
            transactional_id=transactional_id,
            enable_idempotence=True,
            transaction_timeout_ms=_TRANSACTION_SECONDS * 1000,
            request_timeout_ms=PATIENCE * 1000,
            retry_backoff_ms=20,
            compression_type="zstd",
            max_batch_size=_BATCH_BYTES,
            **kafka.security(),
        )
        self._unconfirmed: list[asyncio.Future[Any]] = []
        self._records_sent = 0

    async def __aenter__(self) -> Self:
        try:
            async with asyncio.timeout(PATIENCE):
                await self._producer.start()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def begin(self) -> None:
        if self._records_sent > _MOST_RECORDS:
            raise WornOutError("the producer has sent 2^30 records, and is being replaced")
        async with asyncio.timeout(PATIENCE):
            await self._producer.begin_transaction()

    async def send(self, kind: str, partition: int, records: Records) -> None:
        """Waits while the partition's previous batch is still queued, so a slow broker slows the caller."""
        if (largest := (records.keys.sizes + records.values.sizes).max(initial=0)) > MAX_RECORD_BYTES:
            raise CladecastError(f"a record for {kind} has {largest:,} bytes; the limit is {MAX_RECORD_BYTES:,}")
        for batch in self._batches(records):
            async with asyncio.timeout(PATIENCE):
                sent = await self._producer.send_batch(batch, self._kafka.topic(kind), partition=partition)
            self._unconfirmed.append(sent)
        self._records_sent += records.size

    async def confirm(self) -> list[int]:
        """Each batch's offset. Raises if one was refused: aiokafka itself would commit without it."""
        async with asyncio.timeout(PATIENCE):
            taken = await asyncio.gather(*self._unconfirmed)
        self._unconfirmed.clear()
        return [batch.offset for batch in taken]

    async def send_offsets(self, group: str, offsets: Mapping[TopicPartition, int]) -> None:
        """For tools that show a group's lag. Never resume from these: aiokafka can mistake an error for no offset."""
        async with asyncio.timeout(PATIENCE):
            await self._producer.send_offsets_to_transaction(dict(offsets), group)

    async def commit(self) -> None:
        await self.confirm()
        async with asyncio.timeout(PATIENCE):
            await self._producer.commit_transaction()

    async def close(self) -> None:
        """At once, and without the broker: an open transaction ends when its id is next used, or at its timeout.

        aiokafka's own `stop` waits for batches that it may retry for ever.
        """
        producer = self._producer
        producer._closed = True
        for sent in self._unconfirmed:
            if not sent.cancel() and not sent.cancelled():
                sent.exception()
        sender = producer._sender.sender_task
        while sender and not sender.done():  # It meets the first cancellation by waiting for its requests.
            sender.cancel()
            await asyncio.wait([sender], timeout=0.01)
        with contextlib.suppress(KafkaError):
            await producer.client.close()

    def _batches(self, records: Records) -> Iterator[Any]:
        batch, now = self._producer.create_batch(), now_ms()
        for key, value in zip(records.keys.to_bytes(), records.values.to_bytes(), strict=True):
            while batch.append(timestamp=now, key=key or None, value=value or None) is None:
                yield batch
                batch = self._producer.create_batch()
        if batch.record_count():
            yield batch
