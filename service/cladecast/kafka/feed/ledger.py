"""One sample's notes in Kafka, committed in the same transactions as its reads.

Each transaction adds a block of notes to the `fed` topic, and each block holds the offset of the one before. The
compacted `feeds` topic holds the offset of the last. So a feed reads its own sample's notes and no others.
"""

import asyncio
import contextlib
import struct

import numpy as np
import xxhash
from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from cladecast.errors import CladecastError
from cladecast.kafka.client.cluster import PATIENCE, TROUBLE
from cladecast.kafka.client.reader import consumer, read_latest
from cladecast.kafka.client.writer import Writer
from cladecast.kafka.feed.notes import NOTE, Notes, NoteTable
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.reads import Records

FORMAT = 1
MOST_NOTES = 50_000
"""In one block, which then fits the message size of any cluster."""

_LINK = struct.Struct("<Hq")  # The format, and a block's offset.
_NO_BLOCK = -2  # Kafka reports an offset that it does not know as -1.
_ABORTING_SECONDS = 3


class Ledger:
    """While it is open, no other process can commit for its key. Close it after any error, and open it again."""

    def __init__(self, kafka: KafkaSettings, key: bytes) -> None:
        self.notes = NoteTable()
        self.written = 0
        """The notes that this ledger itself has committed."""
        self._kafka, self._key = kafka, key
        self._id = f"{kafka.topic('hits')}.feed-{xxhash.xxh3_128_hexdigest(key)}"
        self._writer: Writer | None = None
        self._last = _NO_BLOCK
        self._in_doubt: int | None = None
        """The block of a transaction whose end we have not seen."""

    @property
    def is_open(self) -> bool:
        return self._writer is not None

    async def open(self) -> None:
        """In this order: once the other writers are fenced, the notes cannot change behind our back."""
        self._writer = await Writer(self._kafka, self._id).__aenter__()
        link = (await read_latest(self._kafka, "feeds", [self._key])).get(self._key)
        last = self._follow(link) if link else _NO_BLOCK
        blocks = await self._read_back(last) if last != self._last else {}
        while blocks:
            offset, notes = blocks.popitem()
            self.notes.add(notes)
            self.written += len(notes) if offset == self._in_doubt else 0
        self._last, self._in_doubt = last, None

    async def commit(self, notes: Notes, hits: dict[int, Records]) -> None:
        """Publish records to partitions of the hits topic, together with the notes of their reads."""
        assert self._writer
        await self._writer.begin()
        await self._writer.send("fed", 0, self._link(self._last, notes.tobytes()))
        [self._in_doubt] = [offset] = await self._writer.confirm()
        await self._writer.send("feeds", 0, self._link(offset))
        for partition, records in hits.items():
            await self._writer.send("hits", partition, records)
        await self._writer.commit()
        self.notes.add(notes)
        self.written += len(notes)
        self._last, self._in_doubt = offset, None

    async def close(self) -> None:
        if writer := self._writer:
            self._writer = None
            await writer.close()

    async def abort(self) -> None:
        """Try to end an unfinished transaction now, since it holds up all readers until it times out."""
        if self._in_doubt is not None:
            with contextlib.suppress(*TROUBLE):
                async with asyncio.timeout(_ABORTING_SECONDS), Writer(self._kafka, self._id):
                    pass

    def _link(self, offset: int, notes: bytes = b"") -> Records:
        return Records.of([(self._key, _LINK.pack(FORMAT, offset) + notes)])

    def _follow(self, link: bytes) -> int:
        version, offset = _LINK.unpack_from(link.ljust(_LINK.size, b"\0"))
        if version != FORMAT:
            raise CladecastError(
                f"the notes on {self._key.decode()} in {self._kafka.topic('feeds')} have format {version}, and this "
                f"release reads format {FORMAT}; use the release that wrote them, or another --run"
            )
        return int(offset)

    async def _read_back(self, offset: int) -> dict[int, Notes]:
        """The blocks from this one back to the last that we know."""
        partition, blocks = TopicPartition(self._kafka.topic("fed"), 0), {}
        # A link leads only to a committed block, so others' open transactions need not hold us up.
        options = {"isolation_level": "read_uncommitted", "max_partition_fetch_bytes": 1, "fetch_max_wait_ms": 1}
        async with consumer(self._kafka, **options) as client:
            client.assign([partition])
            with contextlib.suppress(OffsetOutOfRangeError):
                while offset > max(self._last, -1):
                    client.seek(partition, offset)
                    async with asyncio.timeout(PATIENCE):
                        block = await client.getone()
                    if (block.offset, block.key) != (offset, self._key):
                        break
                    earlier = self._follow(block.value)
                    blocks[offset], offset = np.frombuffer(block.value, NOTE, offset=_LINK.size), earlier
        if offset != self._last:
            raise CladecastError(
                f"{partition.topic} has lost the notes on {self._key.decode()} at offset {offset}, so there is no "
                "telling which of its reads were fed; feed the sample under another --run"
            )
        return blocks
