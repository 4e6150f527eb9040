"""The reads behind a taxon, looked up in the per-read topics when someone asks. Nothing is kept between searches."""

import asyncio
import contextlib
from array import array
from collections.abc import AsyncGenerator
from typing import Any

import numpy as np
import orjson
from aiokafka import ConsumerRecord, TopicPartition

from cladecast.errors import CladecastError
from cladecast.kafka.client.cluster import PATIENCE, TROUBLE, describe, prepare
from cladecast.kafka.client.reader import consumer, read_span
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.models import Assignment
from cladecast.stages.board.state import FoundReads, ReadQuery

_SEARCH_SECONDS = 30
_SPAN = 20_000
_MAX_CANDIDATES = 50_000


class ReadSearch:
    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._one_at_a_time = asyncio.Lock()

    async def find(self, query: ReadQuery) -> FoundReads:
        """From the newest records back, until there are enough reads, the topic starts or the time is up."""
        matches = _Matches(query)
        kind = "refined" if query.method in ("mtr", "posterior") else "assignments"
        clock = asyncio.get_running_loop().time
        try:
            async with self._one_at_a_time, contextlib.aclosing(self._scan(kind, matches)) as spans:
                deadline = clock() + _SEARCH_SECONDS
                async for reached_start in spans:
                    reads = matches.current()
                    if (complete := reached_start or len(reads) >= query.limit) or clock() > deadline:
                        return FoundReads(reads[: query.limit], complete)
        except TROUBLE as error:
            raise CladecastError(f"Kafka cannot be read: {describe(error)}") from error
        return FoundReads([])

    async def _scan(self, kind: str, matches: "_Matches") -> AsyncGenerator[bool, None]:
        """Steps back by a span in each partition, and then says whether that was the last."""
        size = (await prepare(self._kafka))[kind]
        partitions = [TopicPartition(self._kafka.topic(kind), number) for number in range(size)]
        async with consumer(self._kafka, fetch_max_wait_ms=10) as client:
            async with asyncio.timeout(PATIENCE):
                firsts, ends = await client.beginning_offsets(partitions), await client.end_offsets(partitions)
            while ends != firsts:
                for partition, end in ends.items():
                    ends[partition] = start = max(firsts[partition], end - _SPAN)
                    client.assign([partition])
                    async for records in read_span(client, partition, start, end):
                        matches.add([record for record in records if record.offset < end])
                yield ends == firsts


class _Matches:
    """A read may have left the taxon in a later revision, so each of the sample's answers leaves a 16-byte trace."""

    def __init__(self, query: ReadQuery) -> None:
        self._query = query
        self._hashes, self._revisions = array("q"), array("q")
        self._found: list[tuple[int, Assignment]] = []

    def add(self, records: list[ConsumerRecord]) -> None:
        run, sample = self._query.sample
        for line in b"\n".join(record.value or b"" for record in records).splitlines():
            try:
                answer = orjson.loads(line)
                if answer["sample"] == sample and answer["run"] == run and answer["method"] == self._query.method:
                    self._note(answer, hash(answer["read"]), answer.get("revision", 0))
            except (ValueError, KeyError, TypeError):
                continue  # Some other program's record.

    def current(self) -> list[Assignment]:
        hashes, revisions = np.array(self._hashes), np.array(self._revisions)
        rows = np.flatnonzero(np.isin(hashes, [hash(answer.read) for _, answer in self._found]))
        rows = rows[np.argsort(revisions[rows])]
        latest = dict(zip(hashes[rows].tolist(), revisions[rows].tolist(), strict=True))
        self._found = [(number, answer) for number, answer in self._found if number == latest[hash(answer.read)]]
        return list({answer.read: answer for _, answer in self._found}.values())

    def _note(self, answer: dict[str, Any], hashed: int, revision: int) -> None:
        self._revisions.append(revision)
        self._hashes.append(hashed)
        if answer["taxid"] in self._query.taxids and len(self._found) < _MAX_CANDIDATES:
            self._found.append((revision, Assignment.model_validate(answer)))
