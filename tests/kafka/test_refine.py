import signal

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions

from tests.serving import Serve
from tests.stages.refining import expected_answers, latest_answers, random_reads, read

EITHER = {"A1.1": 200, "A2.1": 200}


class Refine(Serve):
    command = "refine"

    def covers(self, reads):
        self.until(lambda: self.metric("cladecast_refine_covered_reads") == 2 * reads)


@pytest.fixture
def refine(topics, toy_index_path, tmp_path):
    (tmp_path / "watchlist").write_text("Aus primus\n")
    common = "--every", 0.2, "--session-timeout", 6, "--watchlist", tmp_path / "watchlist"
    return lambda store, *options: Refine(topics, toy_index_path, "--store", tmp_path / store, *common, *options)


def assert_revisions_grow(topics):
    latest = {}
    for profile in topics.messages("profiles"):
        key = profile["method"], profile["sample"]
        assert profile["revision"] > latest.get(key, 0)
        latest[key] = profile["revision"]


def test_results_are_exact_through_bad_lines_added_partitions_and_a_kill(topics, refine, toy_index):
    messages = random_reads(600, samples=("s", "t")) + [read(f"u{i}", {"A1.1": 200}, "u") for i in range(9)]
    with refine("store") as first:
        first.ready()
        topics.produce("hits", [b"{", b'{"read": "no lists"}'])
        topics.spread(messages[:200])
        first.covers(200)
        admin = AdminClient(topics.config)
        admin.create_partitions([NewPartitions(topics.name("hits"), 5)])[topics.name("hits")].result()
        first.until(lambda: len(admin.list_topics(timeout=60).topics[topics.name("hits")].partitions) == 5)
        topics.spread(messages[200:400], 5)
        first.until(lambda: first.metric("cladecast_refine_stored_reads_total") == 400)
    topics.spread(messages[400:], 5)
    with refine("store") as second:
        second.covers(609)
        assert second.metric("cladecast_refine_stored_reads_total") == 209
        assert second.metric("cladecast_refine_moved_reads_total") > 0
        assert second.metric("cladecast_refine_alerts", level="detected") > 0
        assert second.metric("cladecast_refine_store_bytes") > 0
        second.until(lambda: second.metric("cladecast_refine_unpublished_age_seconds") == 0)
        second.stop()
    answers = latest_answers(topics.messages("refined"))
    assert answers == expected_answers(toy_index, messages)
    assert_revisions_grow(topics)
    assert sum(profile["reads"] for profile in topics.latest("profiles")) == 2 * 609
    assert {answer["taxid"] for answer in answers.values()} - {0} <= {each["taxid"] for each in topics.latest("taxa")}
    assert [(each["level"], each["reads"]) for each in topics.messages("alerts") if each["sample"] == "u"] == [
        ("detected", 9)
    ]
    assert topics.records("rejects") == []


def test_shards_take_over_from_a_frozen_process_and_its_alerts(topics, refine, toy_index):
    early = [read(f"r{i}", EITHER, "doubt") for i in range(5)] + random_reads(100, samples="abcdef")
    late = [read(f"late{i}", {"A2.1": 200}, "doubt") for i in range(300)]
    with refine("old") as zombie:
        zombie.ready()
        topics.spread(early)
        zombie.covers(105)
        zombie.process.send_signal(signal.SIGSTOP)
        topics.spread(late)
        with refine("one", "--shard", "1/2") as one, refine("two", "--shard", "2/2") as two:
            covered = "cladecast_refine_covered_reads"
            one.until(lambda: one.metric(covered) + two.metric(covered) == 2 * 405)
            assert 0 < one.metric(covered) < 2 * 405
            zombie.process.send_signal(signal.SIGCONT)
            assert "has taken over" in zombie.failure()
            one.stop()
            two.stop()
    assert latest_answers(topics.messages("refined"), repeats=True) == expected_answers(toy_index, early + late)
    assert_revisions_grow(topics)
    levels = [alert["level"] for alert in topics.messages("alerts") if alert["sample"] == "doubt"]
    assert levels[-2:] == ["possible", "cleared"]


def test_it_stops_sooner_than_publish_wrong_counts(topics, refine):
    with refine("store") as first:
        first.ready()
        topics.produce("hits", random_reads(10), partition=0)
        first.covers(10)
        first.stop()
    topics.produce("hits", random_reads(10, seed=1), partition=0)
    admin = AdminClient(topics.config)
    for deleted in admin.delete_records([TopicPartition(topics.name("hits"), 0, 15)]).values():
        deleted.result()
    with refine("store") as behind:
        assert "offsets 10 to 14 of partition 0" in behind.failure()
    with refine("rebuilt") as rebuilt:
        assert "offsets 0 to 14 of partition 0" in rebuilt.failure()
    with refine("filtered", "--min-score", 5) as filtered:
        assert "--min-score: not set there, 5.0 here" in filtered.failure()
    with refine("store", "--prefix", f"{topics.settings.prefix}-2", "--hits-topic", topics.name("hits")) as moved:
        assert "another cluster or prefix" in moved.failure()
    assert {profile["reads"] for profile in topics.latest("profiles")} == {10}
