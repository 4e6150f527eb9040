"""The faults of aiokafka that docs/guarantees.md lists, on a real broker."""

import asyncio
import contextlib
import os
import signal

import pytest
from aiokafka.errors import MessageSizeTooLargeError
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from cladecast.kafka.client import reader, writer
from cladecast.kafka.client.cluster import TROUBLE, prepare, prepare_now
from cladecast.kafka.client.reader import read_latest
from cladecast.kafka.client.writer import Writer
from cladecast.messages.reads import Records
from tests.broker import Cluster, Topics, wait_for
from tests.following import Command
from tests.kafka.test_feed import SAMPLE, fed, feed, reads, table


def configure(topics, topic, config):
    asyncio.run(prepare(topics.settings))
    entries = [ConfigEntry(k, str(v), incremental_operation=AlterConfigOpType.SET) for k, v in config.items()]
    client, resource = (
        AdminClient(topics.config),
        ConfigResource("topic", topics.name(topic), incremental_configs=entries),
    )
    client.incremental_alter_configs([resource])[resource].result()
    name, value = next(iter(config.items()))
    wait_for(lambda: client.describe_configs([resource])[resource].result()[name].value == str(value))


async def commit(topics, name, *outputs):
    async with Writer(topics.settings, topics.name(name)) as transactional:
        await transactional.begin()
        for topic, key, value in outputs:
            await transactional.send(topic, 0, Records.of([(key, value)]))
        await transactional.commit()


def test_a_refused_batch_prevents_the_commit(topics):
    configure(topics, "assignments", {"max.message.bytes": 1000})
    with pytest.raises(MessageSizeTooLargeError):
        asyncio.run(commit(topics, "a", ("assignments", b"", os.urandom(5000)), ("state", b"position", b"1")))
    asyncio.run(commit(topics, "a", ("state", b"position", b"2")))
    assert topics.messages("state") == [2]


def test_whatever_a_fenced_producer_raises_is_trouble_that_passes(topics):
    async def fenced():
        await prepare(topics.settings)
        async with Writer(topics.settings, topics.name("a")) as zombie:
            await zombie.begin()
            await commit(topics, "a", ("state", b"position", b"2"))
            for _ in range(3):
                with pytest.raises(TROUBLE):
                    await send_and_confirm(zombie)

    async def send_and_confirm(zombie):
        await zombie.send("state", 0, Records.of([(b"position", b"1")]))
        await zombie.confirm()

    asyncio.run(fenced())
    assert topics.messages("state") == [2]


def test_a_worn_producer_is_replaced_between_transactions(topics, monkeypatch, caplog):
    monkeypatch.setattr(writer, "_MOST_RECORDS", 1)
    assert feed(topics, reads(range(3)), reads(range(6))) == (6, 3, 0)
    assert "is being replaced" in caplog.text
    assert fed(topics) == {SAMPLE: 6}


def test_a_marker_that_compaction_has_emptied_is_passed(topics, monkeypatch):
    configure(topics, "state", {"segment.ms": 1, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 1})
    emptied = []

    def watched(records, batch):
        seen = list(batch)
        emptied.append(not seen)
        return reader._contains_abort_marker(records, iter(seen))

    async def fence_a_writer():
        """The cleaner keeps the shell of this marker, since it alone holds the writer's latest epoch."""
        async with Writer(topics.settings, topics.name("fenced")) as zombie:
            await zombie.begin()
            await zombie.send("state", 0, Records.of([(b"position", b"aborted")]))
            await zombie.confirm()
            await commit(topics, "fenced")

    def has_met_one():
        value = b"%d" % len(emptied)
        asyncio.run(commit(topics, "writer", ("state", b"position", value)))
        assert asyncio.run(read_latest(topics.settings, "state")) == {b"position": value}
        return any(emptied)

    monkeypatch.setattr(reader.PartitionRecords, "_contains_abort_marker", watched)
    asyncio.run(fence_a_writer())
    wait_for(has_met_one)


def test_a_restore_reads_only_the_end_of_a_long_history(topics, monkeypatch):
    asyncio.run(prepare(topics.settings))
    topics.produce("state", [b"%d" % n for n in range(50_000)], key=b"position")
    read = []

    async def counted(*arguments, read_span=reader.read_span):
        async for records in read_span(*arguments):
            read.extend(records)
            yield records

    monkeypatch.setattr(reader, "read_span", counted)
    assert asyncio.run(read_latest(topics.settings, "state", [b"position"])) == {b"position": b"49999"}
    assert len(read) < 5000


def test_a_command_starts_while_the_cluster_still_names_a_dead_broker(tmp_path):
    with Cluster(tmp_path, nodes=3, properties={"broker.session.timeout.ms": 6000}) as cluster:
        topics = Topics(cluster.bootstrap())
        sizes = asyncio.run(prepare(topics.settings))
        cluster.nodes[0].kill()
        assert [asyncio.run(prepare_now(topics.settings)) for _ in range(20)] == [sizes] * 20


def test_a_frozen_broker_stops_the_reading_and_in_the_end_the_feed(tmp_path):
    with Cluster(tmp_path) as cluster:
        topics = Topics(cluster.bootstrap())
        with Command("feed", "-", "--patience", 8, *topics.options) as command:
            pipe, taken = command.process.stdin.raw, 0
            pipe.write(table(range(10)).encode())
            command.until(lambda: fed(topics))
            cluster.nodes[0].process.send_signal(signal.SIGSTOP)
            with contextlib.suppress(BrokenPipeError):
                for first in range(10, 2_000_000, 1000):
                    taken += pipe.write(table(range(first, first + 1000)).encode())
            assert taken < 40_000_000
            assert command.process.wait(120) == 1
            assert "Kafka has taken nothing for 8 s" in command.log
