import asyncio
import json

import pytest

import cladecast
from cladecast import Counts


def options_of(topics):
    return {"bootstrap": topics.settings.bootstrap, "prefix": topics.settings.prefix}


def test_published_reads_arrive_once(topics):
    hits = {"read": ["007", "NA"], "ref": ["A1.1", None], "score": [20.5, None]}
    sent = [asyncio.run(cladecast.publish(hits, "s", "monday", **options_of(topics))) for _ in range(2)]
    assert sent == [2, 0]
    first, second = sorted(topics.messages("hits"), key=lambda message: message["read"])
    assert {"run": "monday", "sample": "s", "read": "007", "refs": ["A1.1"], "scores": [20.5]}.items() <= first.items()
    assert (second["read"], second["refs"]) == ("NA", [])


def test_counts_add_up_the_latest_value_of_each_part(topics):
    def collect(counts):
        async def collected():
            return [item async for item in counts(follow=False, **options_of(topics))]

        return asyncio.run(collected())

    assert collect(cladecast.window_counts) == []
    parts = [("a", 0, 1, 5), ("a", 0, 2, 1), ("a", 0, 1, 7), ("a", 60, 1, 2), ("b", 0, 1, 3), ("a", 60, 2, 9)]
    for run, start, part, reads in [*parts, ("a", 60, 2, None)]:
        window = {"run": run, "sample": "s", "start": start, "end": start + 60, "reads": reads, "taxa": {51: reads}}
        window |= {"ranks": {"species": reads}, "unassigned": {}, "method": "lca", "index": ""}
        topics.produce("windows", [reads and window], key=json.dumps([run, "s", start, part]))

    def expected(*rows):
        return [Counts(run, "s", start, reads, {51: reads}, {"species": reads}) for run, start, reads in rows]

    assert collect(cladecast.window_counts) == expected(("a", 0, 8), ("a", 60, 2), ("b", 0, 3))
    assert collect(cladecast.sample_counts) == expected(("a", None, 10), ("b", None, 3))


def test_bad_arguments_are_refused_before_any_connection():
    with pytest.raises(cladecast.InputError, match="sample"):
        asyncio.run(cladecast.publish([], ""))
    with pytest.raises(cladecast.InputError, match="boostrap"):
        asyncio.run(cladecast.publish([], "s", boostrap="x"))
    with pytest.raises(cladecast.InputError, match="window_counts"):
        asyncio.run(anext(cladecast.subscribe("windows")))
