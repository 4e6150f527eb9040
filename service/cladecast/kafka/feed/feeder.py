"""Sending reads to the hits topic, each exactly once however often it is offered."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Self

import numpy as np
import orjson
from pydantic import Field

from cladecast.core.base.arrays import Flags, Hashes, Ints
from cladecast.errors import CladecastError, InputError
from cladecast.kafka.client.cluster import keep_trying, prepare, prepare_now
from cladecast.kafka.feed.ledger import MOST_NOTES, Ledger
from cladecast.kafka.feed.notes import Notes, digests, notes_of
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.encoding import encode_hits
from cladecast.messages.models import MAX_HITS, MAX_RECORD_BYTES, Sample
from cladecast.messages.reads import Reads, Records, key_of
from cladecast.settings import Settings

_READS_PER_RECORD = 250
_MOST_OPEN = 100
"""Each open ledger has connections of its own."""


class FeedSettings(Settings):
    keep_first: bool = Field(
        False, description="Where a read was fed before with other hits, keep those and go on. Default: stop."
    )
    patience: float = Field(3600, gt=0, description="The seconds of a broker's outage after which to give up.")


class Feeder:
    """A read is known by its run, its sample and its name. Make one call at a time."""

    def __init__(self, kafka: KafkaSettings, settings: FeedSettings | None = None) -> None:
        self.offered = 0
        self.changed = 0
        """The reads that were left out although their hits differ from those fed before."""
        self._kafka, self._settings = kafka, settings or FeedSettings()
        self._ledgers: dict[bytes, Ledger] = {}
        self._partitions = 0
        self._turn = random.randrange(2**20)

    @property
    def sent(self) -> int:
        return sum(ledger.written for ledger in self._ledgers.values())

    @property
    def known(self) -> int:
        """The reads that were left out because they had been fed before."""
        return self.offered - self.sent

    async def __aenter__(self) -> Self:
        self._partitions = _hits_partitions(await prepare_now(self._kafka))
        return self

    async def __aexit__(self, *_: object) -> None:
        for ledger in self._ledgers.values():
            await ledger.close()
            await ledger.abort()

    async def send(self, reads: Reads, ids: Hashes | None = None) -> None:
        """Committed when it returns. `ids` stand in for the hashes of the reads' names."""
        ids = reads.batch.reads.hashes() if ids is None else ids
        for number in np.unique(reads.sample_of).tolist():
            sample, own = reads.samples[number], np.flatnonzero(reads.sample_of == number)
            for start in range(0, len(own), MOST_NOTES):
                rows = own[start : start + MOST_NOTES]
                part = reads if len(rows) == len(reads) else reads.take(rows)
                await self._with_ledger(key_of(*sample), partial(self._send_new, sample, part, ids[rows]))
                self.offered += len(rows)

    async def send_lines(self, key: bytes, notes: Notes, lines: Records) -> None:
        """Messages that are ready, and are known by something other than their reads' names."""

        async def send_new(rows: Ints, ledger: Ledger) -> None:
            if len(rows := rows[_new_rows(ledger, notes[rows])]):
                await ledger.commit(notes[rows], self._spread(lines.take(rows)))

        for start in range(0, len(notes), MOST_NOTES):
            rows = np.arange(start, min(start + MOST_NOTES, len(notes)))
            await self._with_ledger(key, partial(send_new, rows))
            self.offered += len(rows)

    async def skip_fed(self, sample: Sample, ids: Hashes) -> Flags:
        """Which of the reads have been fed. They count as known, and need not be aligned or sent."""
        key = key_of(*sample)
        await self._with_ledger(key, lambda _: asyncio.sleep(0))
        fed, _ = self._ledgers[key].notes.find(ids)
        self.offered += int(fed.sum())
        return fed

    async def _send_new(self, sample: Sample, reads: Reads, ids: Hashes, ledger: Ledger) -> None:
        notes = notes_of(ids, reads.batch)
        known, earlier = ledger.notes.find(ids)
        changed = known & (earlier != notes)
        if changed.any() and not self._settings.keep_first:
            # A file that was fed while it grew may have ended within a read. That read has only gained hits.
            other = changed & (digests(reads.batch, earlier["hits"].astype(np.int64)) != earlier["digest"])
            if other.any():
                raise InputError(_changed_message(sample, reads.batch.reads.text(int(other.argmax()))))
        if len(rows := _new_rows(ledger, notes)):
            new = reads if len(rows) == len(reads) else reads.take(rows)
            await ledger.commit(notes[rows], self._spread(_encode(new)))
        self.changed += int(changed.sum())

    def _spread(self, records: Records) -> dict[int, Records]:
        partitions = (self._turn + np.arange(records.size)) % self._partitions
        self._turn += records.size
        return {number: records.take(partitions == number) for number in np.unique(partitions).tolist()}

    async def _with_ledger(self, key: bytes, work: Callable[[Ledger], Awaitable[None]]) -> None:
        """After trouble, the work is done again on the notes as they then stand, so it may have landed or not."""
        ledger = self._ledgers.pop(key) if key in self._ledgers else Ledger(self._kafka, key)
        self._ledgers[key] = ledger
        for least_recent in list(self._ledgers.values())[-_MOST_OPEN - 1 : -_MOST_OPEN]:
            await least_recent.close()

        async def attempt() -> None:
            try:
                if not self._partitions:
                    self._partitions = _hits_partitions(await prepare(self._kafka))
                if not ledger.is_open:
                    await ledger.open()
                await work(ledger)
            except BaseException:
                self._partitions = 0
                await ledger.close()
                raise

        try:
            async with asyncio.timeout(self._settings.patience):
                await keep_trying(attempt, asyncio.Event())
        except TimeoutError:
            raise CladecastError(
                f"Kafka has taken nothing for {self._settings.patience:g} s; when it is back, feed the same input again"
            ) from None


def _hits_partitions(sizes: dict[str, int]) -> int:
    """Looking a topic up fails if this user may not see it."""
    hits, _, _ = sizes["hits"], sizes["feeds"], sizes["fed"]
    return hits


def _encode(reads: Reads) -> Records:
    """Refuses here what `serve` could only reject."""
    batch, records = reads.batch, encode_hits(reads, _READS_PER_RECORD)
    if (counts := np.diff(batch.offsets)).max() > MAX_HITS:
        name, fault = batch.reads.text(int(counts.argmax())), f"{counts.max():,} hits; the limit is {MAX_HITS:,}"
    elif (sizes := records.values.sizes).max() > MAX_RECORD_BYTES:
        name = orjson.loads(records.values.text(int(sizes.argmax())))["read"]
        fault = f"a message of {sizes.max():,} bytes; the limit is {MAX_RECORD_BYTES:,}"
    else:
        return records
    raise InputError(f"read {name[:100]!r} has {fault}. Let the aligner report fewer hits, or leave the read out")


def _new_rows(ledger: Ledger, notes: Notes) -> Ints:
    """The first row of each id that has no note yet."""
    firsts = np.sort(np.unique(notes["id"], return_index=True)[1])
    return firsts[~ledger.notes.find(notes["id"][firsts])[0]]


def _changed_message(sample: Sample, read: str) -> str:
    where = f"sample {sample.name!r}" + (f" of run {sample.run!r}" if sample.run else "")
    return (
        f"read {read!r} was fed to {where} before, with other hits. To analyse the reads again, or if these are "
        "other reads with the same names, feed them under another --run or --sample. To keep what was fed and add "
        "only the new reads, use --keep-first."
    )
