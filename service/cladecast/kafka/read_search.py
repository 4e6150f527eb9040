"""The reads behind a taxon, looked up in the per-read topics when someone asks. Nothing is kept between searches."""

import asyncio
import contextlib
from array import array
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import numpy as np
import orjson
from aiokafka import ConsumerRecord, TopicPartition

from cladecast.errors import CladecastError
from cladecast.kafka.cluster import PATIENCE, TROUBLE, describe, prepare
from cladecast.kafka.reader import consumer, read_span
from cladecast.kafka.settings import KafkaSettings
from cladecast.stages.board import FoundReads, ReadQuery

_SEARCH_SECONDS = 30
_SPAN = 20_000
_SHOWN = ("read", "taxid", "name", "confidence")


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
        self._found: list[tuple[int, dict[str, Any]]] = []

    def add(self, records: list[ConsumerRecord]) -> None:
        for answer in self._answers(records):
            self._hashes.append(hash(answer["read"]))
            self._revisions.append(revision := answer.get("revision", 0))
            # A packed record holds thousands of reads. A generous surplus makes up for those that prove stale.
            if answer["taxid"] in self._query.taxids and len(self._found) < _SPAN:
                self._found.append((revision, {name: answer.get(name) for name in _SHOWN}))

    def current(self) -> list[dict[str, Any]]:
        hashes, revisions = np.array(self._hashes), np.array(self._revisions)
        rows = np.flatnonzero(np.isin(hashes, [hash(read["read"]) for _, read in self._found]))
        rows = rows[np.argsort(revisions[rows])]
        latest = dict(zip(hashes[rows].tolist(), revisions[rows].tolist(), strict=True))
        self._found = [(revision, read) for revision, read in self._found if revision == latest[hash(read["read"])]]
        return list({read["read"]: read for _, read in self._found}.values())

    def _answers(self, records: list[ConsumerRecord]) -> Iterator[dict[str, Any]]:
        wanted = (*self._query.sample, self._query.method)
        for line in b"\n".join(record.value or b"" for record in records).splitlines():
            try:
                answer = orjson.loads(line)
                if (answer["run"], answer["sample"], answer["method"]) == wanted:
                    yield answer
            except (orjson.JSONDecodeError, KeyError, TypeError):
                continue  # Not ours.
