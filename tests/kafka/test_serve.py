"""`serve` as its users meet it, seen through an independent client."""

import asyncio
import json
import signal
from collections import Counter

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions

from cladecast.kafka.client.batches import MAX_BATCH_BYTES
from cladecast.kafka.client.cluster import prepare
from tests.broker import Topics, free_ports
from tests.conftest import rows_of, run_cladecast
from tests.serving import Serve


def reads(first, stop):
    return [{"read": f"r{n}", "refs": ["A1.1", "A2.1"][: n % 3], "time": 20_000 * (n % 7)} for n in range(first, stop)]


def check_counted_once(topics, messages):
    assert sorted(each["read"] for each in topics.messages("assignments")) == sorted(each["read"] for each in messages)
    counted = Counter()
    for window in topics.latest("windows"):
        counted[window["start"]] += window["reads"]
    assert counted == Counter(each["time"] // 60_000 * 60_000 for each in messages)


@pytest.mark.parametrize(
    ("community", "options", "pack"), [("short-known", [], 1), ("long-novel", ["--method", "tango"], 500)]
)
def test_the_stream_gives_the_files_answers(topics, shared, gold_index_path, community, options, pack):
    index, (hits,) = gold_index_path(community), (shared / "data/communities" / community).glob("hits.*")
    with Serve(topics, index, "--pack", pack, *options) as serve:
        rows = rows_of(run_cladecast("assign", hits, "--index", index, *options).stdout)
        run_cladecast("feed", hits, *topics.options)
        serve.has_handled(len(rows))
        ranks = Counter(row["rank"] for row in rows)
        assert {rank: serve.metric("cladecast_reads_total", rank=rank) for rank in ranks} == ranks
        serve.stop()

    def cell(value):
        return ",".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)

    messages = topics.messages("assignments")
    assert len(messages) == len(rows)
    assert {m["read"]: {name: cell(m[name]) for name in rows[0]} for m in messages} == {r["read"]: r for r in rows}
    windows = topics.latest("windows")
    assert sum((Counter(window["taxa"]) for window in windows), Counter()) == Counter(row["taxid"] for row in rows)
    assert sum((Counter(window["ranks"]) for window in windows), Counter()) == ranks
    assert {message["taxid"] for message in messages} - {0} <= {taxon["taxid"] for taxon in topics.messages("taxa")}


def test_bad_input_is_rejected_and_counted_whatever_wrote_it(topics, toy_index_path):
    codecs = "none", "gzip", "snappy", "lz4", "zstd"
    with Serve(topics, toy_index_path).ready() as serve:
        for codec in codecs:
            producer = Producer(topics.config | {"compression.type": codec, "transactional.id": topics.name(codec)})
            producer.init_transactions()
            for name, finish in ("aborted", producer.abort_transaction), (codec, producer.commit_transaction):
                producer.begin_transaction()
                value = json.dumps({"read": name, "refs": ["unheard-of"] * 50}) + "\nnonsense"
                for timestamp in 1_800_000, 1_200_000:
                    producer.produce(topics.name("hits"), value, "key", 0, timestamp=timestamp, headers={"a": "b"})
                producer.flush()
                finish()
        topics.produce("hits", [b" " * (MAX_BATCH_BYTES + 1)], partition=0)
        topics.produce("hits", [None, {"read": "human", "refs": [], "host": True}], partition=0)
        serve.has_handled(4 * len(codecs) + 3)

        found = [(message["read"], message["time"]) for message in topics.messages("assignments")]
        assert found == [(codec, time) for codec in codecs for time in (1_800_000, 1_200_000)]
        rejects = topics.messages("rejects")
        assert [(each["offset"], each["line"], each["data"]) for each in rejects[:2]] == [
            (n, 2, "nonsense") for n in (3, 4)
        ]
        assert "unpacks to more than" in rejects[-2]["cause"]
        assert serve.metric("cladecast_rejects_total", kind="json") == 11
        assert serve.metric("cladecast_unassigned_reads_total", reason="host") == 1
        assert serve.metric("cladecast_unknown_hits_total") == serve.metric("cladecast_hits_total") == 500
        assert serve.metric("cladecast_end_to_end_seconds_count") == 11
        assert "'unheard-of'" in serve.log
        serve.until(lambda: serve.metric("cladecast_retention_margin_records", partition="0") == 33)
        assert serve.metric("cladecast_lag_records") == 0


def test_counts_survive_scaling_a_zombie_a_kill_and_added_partitions(topics, toy_index_path):
    def owns(serve, count):
        serve.until(lambda: [len(each) for each in serve.events("positions")[-1:]] == [count])

    def published(serve, count):
        serve.until(lambda: len(topics.records("assignments")) >= count)

    options = toy_index_path, "--session-timeout", 3
    with Serve(topics, *options) as first, Serve(topics, *options) as second:
        owns(first, 2)
        owns(second, 2)
        topics.spread(reads(0, 400))
        first.process.send_signal(signal.SIGSTOP)
        topics.spread(reads(400, 800))
        published(second, 800)
        first.process.send_signal(signal.SIGCONT)
        topics.spread(reads(800, 1200))
        owns(second, 2)
        second.process.kill()
        admin = AdminClient(topics.config)
        admin.create_partitions([NewPartitions(topics.name("hits"), 6)])[topics.name("hits")].result()
        owns(first, 6)
        topics.spread(reads(1200, 1600), 6)
        published(first, 1600)
        first.stop()
    check_counted_once(topics, reads(0, 1600))


def test_other_settings_are_refused_and_can_replay_under_a_new_prefix(topics, toy_index_path):
    with Serve(topics, toy_index_path).ready() as serve:
        topics.spread(reads(0, 30))
        serve.has_handled(30)
        serve.stop()
    with Serve(topics, toy_index_path, "--method", "tango", "--window", 5) as other:
        refusal = other.failure()
    assert "--method: lca there, tango here" in refusal
    assert "--window: 60.0 there, 5.0 here" in refusal
    assert f"--hits-topic {topics.name('hits')}" in refusal

    replay = Topics(topics.settings.bootstrap)
    with Serve(replay, toy_index_path, "--method", "tango", "--hits-topic", topics.name("hits")) as serve:
        serve.has_handled(30)
    check_counted_once(replay, reads(0, 30))
    check_counted_once(topics, reads(0, 30))


def test_it_stops_where_retention_has_passed_it_unless_told_to_skip(topics, toy_index_path):
    asyncio.run(prepare(topics.settings))
    topics.produce("hits", reads(0, 10), partition=1)
    with Serve(topics, toy_index_path) as serve:
        serve.has_handled(10)
        serve.stop()
    topics.produce("hits", reads(10, 30), partition=1)
    admin = AdminClient(topics.config)
    (deleted,) = admin.delete_records([TopicPartition(topics.name("hits"), 1, 25)]).values()
    deleted.result()
    with Serve(topics, toy_index_path) as serve:
        assert f"offsets 10 to 24 of partition 1 of {topics.name('hits')} were deleted" in serve.failure()
    with Serve(topics, toy_index_path, "--skip-missing", "--top-percent", 10) as serve:
        serve.has_handled(5)
        assert "offsets 10 to 24" in serve.log
    check_counted_once(topics, reads(0, 10) + reads(25, 30))


def test_without_a_broker_it_is_alive_but_not_ready_and_stops_cleanly(toy_index_path):
    with Serve(Topics(f"127.0.0.1:{free_ports(1)[0]}"), toy_index_path) as serve:
        serve.until(lambda: "no broker answers" in serve.log)
        assert (serve.get("/healthz")[0], serve.get("/readyz")[0]) == (200, 503)
        assert serve.metric("cladecast_index_info", method="lca") == 1
        serve.stop()


def test_a_method_that_needs_a_whole_sample_points_to_refine(toy_index_path):
    assert "cladecast refine" in run_cladecast("serve", "--index", toy_index_path, "--method", "mtr", status=2).stderr
