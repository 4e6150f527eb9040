"""Publishing reads and following results. Each function takes the Kafka options, such as `bootstrap`, as keywords."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, Literal, NamedTuple, get_args

import orjson

from cladecast.api.checks import checked
from cladecast.api.hits import AnyHits, batches_of
from cladecast.errors import InputError
from cladecast.kafka import results
from cladecast.kafka.client.cluster import prepare_now
from cladecast.kafka.feed.feeder import Feeder
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.models import Hits, Sample, Window
from cladecast.messages.reads import Reads
from cladecast.stages.board.window_totals import WindowTotals

Topic = Literal["assignments", "refined", "profiles", "alerts", "taxa", "rejects"]


class Counts(NamedTuple):
    """The reads of a sample, or of one of its windows. They replace the earlier counts of the same."""

    run: str
    sample: str
    start: int | None
    """The window's, in milliseconds since 1970; None for a whole sample."""
    reads: int
    taxa: dict[int, int]
    """Reads by taxid, not summed up the tree; 0 is unassigned."""
    ranks: dict[str, int]


async def publish(hits: AnyHits, sample: str, run: str = "", *, control: bool = False, **kafka: Any) -> int:
    """Send a sample's reads to the hits topic. Returns how many were new: sending a read again does no harm."""
    named = checked(Hits, {"run": run, "sample": sample, "control": control, "read": "-", "refs": []})
    batches = batches_of(hits)
    async with Feeder(checked(KafkaSettings, kafka)) as feeder:
        while (batch := await asyncio.to_thread(next, batches, None)) is not None:
            await feeder.send(Reads.of(batch, Sample(named.run, named.sample), named.control))
    return feeder.sent


async def subscribe(topic: Topic, *, follow: bool = True, **kafka: Any) -> AsyncGenerator[Any, None]:
    """The topic's messages from its start, as their models. Without `follow`, only those that are there already."""
    if topic not in get_args(Topic):
        raise InputError(f"the topic is {topic!r}; expected one of {', '.join(get_args(Topic))}, or window_counts()")
    async with aclosing(_updates(topic, follow, kafka)) as updates:
        async for update in updates:
            for result in update.results:
                if result.message is not None:
                    yield result.message


def window_counts(*, follow: bool = True, **kafka: Any) -> AsyncGenerator[Counts, None]:
    """Each window's counts, with its parts added up, and then again whenever they change."""
    return _counts(lambda start: start, follow, kafka)


def sample_counts(*, follow: bool = True, **kafka: Any) -> AsyncGenerator[Counts, None]:
    """Each sample's counts over all its windows, and then again whenever they change."""
    return _counts(lambda _: None, follow, kafka)


async def _updates(topic: str, follow: bool, kafka: dict[str, Any]) -> AsyncGenerator[results.Update, None]:
    settings = checked(KafkaSettings, kafka)
    await prepare_now(settings)  # A wrong address fails at once; later outages are waited out.
    async with aclosing(results.follow(settings, [topic])) as updates:
        async for update in updates:
            yield update
            if update.caught_up and not follow:
                return


async def _counts(
    period_of: Callable[[int], int | None], follow: bool, kafka: dict[str, Any]
) -> AsyncGenerator[Counts, None]:
    periods: defaultdict[int | None, WindowTotals] = defaultdict(WindowTotals)
    changed: set[tuple[Sample, int | None]] = set()
    async with aclosing(_updates("windows", follow, kafka)) as updates:
        async for update in updates:
            for _, key, window, _ in update.results:
                if isinstance(window, Window):
                    run, name, start = window.run, window.sample, window.start
                    periods[period_of(start)].add(key, window)
                else:
                    run, name, start, *_ = orjson.loads(key)
                    periods[period_of(start)].remove(key)
                changed.add((Sample(run, name), period_of(start)))
            if update.caught_up:
                for sample, period in sorted(changed):
                    totals = periods[period].samples.get(sample)
                    taxa, ranks = (dict(totals.taxa), dict(totals.ranks)) if totals else ({}, {})
                    yield Counts(*sample, period, sum(taxa.values()), taxa, ranks)
                changed.clear()
