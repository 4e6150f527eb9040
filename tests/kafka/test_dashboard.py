import asyncio
import contextlib
import json
import re
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewPartitions

from cladecast.kafka import read_search
from cladecast.kafka.client.cluster import prepare
from cladecast.messages.models import Sample
from cladecast.messages.reads import key_of
from cladecast.stages.board.state import ReadQuery
from tests.broker import Cluster, Topics, wait_for
from tests.web.messages import TAXA, alert, assignment, profile, window


def publish(topics, kind, message, key=None, **where):
    topics.produce(kind, [message and message.model_dump_json().encode()], key=key, **where)


@contextlib.contextmanager
def dashboard(topics):
    """Yields a function that asks the page's API."""
    command = [sys.executable, "-m", "cladecast", "dashboard", "--port", "0", *topics.options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:

        def ask(view):
            with urlopen(f"{url}api/{view}", timeout=120) as response:
                return json.load(response)

        try:
            url = re.search(r"http://\S+", process.stderr.readline())[0]
            wait_for(lambda: ask("status")["state"] == "following", what="the dashboard to catch up")
            yield ask
        finally:
            process.terminate()
            log = process.communicate(timeout=60)[1]
    assert process.returncode == 0, log
    assert "Traceback" not in log


def reads_by_sample(ask):
    return {sample["name"]: sample["reads"] for sample in ask("overview")["samples"]}


def test_it_shows_what_was_committed_and_follows_changes(topics):
    asyncio.run(prepare(topics.settings))
    topics.produce("taxa", [taxon.model_dump() for taxon in TAXA], key=b"any")
    producer = Producer(topics.config | {"transactional.id": topics.name("aborted")})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topics.name("windows"), window({51: 9}, sample="aborted")[0].model_dump_json(), b"key")
    producer.flush(60)
    producer.abort_transaction(60)
    topics.produce("windows", [b"not JSON", window({})[0].model_dump() | {"taxa": {-1: 2**70}}], key=b"foreign")
    publish(topics, "windows", *window({50: 1}))
    publish(topics, "windows", *window({50: 3}))
    publish(topics, "profiles", profile({51: 3}), b"key")
    publish(topics, "alerts", alert(51, "detected"), key_of("r", "s1", 51))
    publish(topics, "refined", assignment("r1", 511))

    with dashboard(topics) as ask:
        assert reads_by_sample(ask) == {"s1": 3}
        assert ask("sample?run=r&name=s1")["leading"] == [{"taxid": 51, "name": "Aus primus", "reads": 3}]
        assert [found["level"] for found in ask("contents")["alerts"]] == ["detected"]
        assert [read["read"] for read in ask("reads?run=r&name=s1&method=posterior&taxid=50")["reads"]] == ["r1"]
        assert ask("reads?run=r&name=s1&method=lca&taxid=50") == {"reads": [], "complete": True}

        publish(topics, "alerts", None, key_of("r", "s1", 51))
        admin = AdminClient(topics.config)
        admin.create_partitions([NewPartitions(topics.name("windows"), 5)])[topics.name("windows")].result(60)
        wait_for(lambda: len(admin.list_topics(timeout=60).topics[topics.name("windows")].partitions) == 5)
        publish(topics, "windows", *window({61: 2}, sample="s2"), partition=4)
        wait_for(lambda: reads_by_sample(ask) == {"s1": 3, "s2": 2}, what="the added partition")
        wait_for(lambda: ask("contents")["alerts"] == [], what="the tombstone")


def test_it_tells_of_an_outage_and_carries_on(tmp_path):
    with Cluster(tmp_path) as cluster, dashboard(topics := Topics(cluster.bootstrap())) as ask:
        publish(topics, "windows", *window({51: 1}))
        wait_for(lambda: reads_by_sample(ask) == {"s1": 1})
        cluster.nodes[0].kill()
        assert "Kafka cannot be read" in wait_for(lambda: ask("status")["trouble"])
        assert reads_by_sample(ask) == {"s1": 1}
        with pytest.raises(HTTPError, match="503"):
            ask("reads?run=r&name=s1&method=lca&taxid=51")
        cluster.nodes[0].start()
        publish(topics, "windows", *window({51: 2}, minute=1))
        wait_for(lambda: reads_by_sample(ask) == {"s1": 3} and not ask("status")["trouble"])


def test_the_search_gives_reads_by_their_latest_revision(topics, monkeypatch):
    def refined(read, taxid, revision, **whose):
        return assignment(read, taxid, **whose).model_dump() | {"revision": revision}

    def find(limit=10):
        query = ReadQuery(Sample("r", "s1"), "posterior", frozenset([51, 511]), limit)
        found = asyncio.run(read_search.ReadSearch(topics.settings).find(query))
        return sorted(answer.read for answer in found.reads), found.complete

    asyncio.run(prepare(topics.settings))
    monkeypatch.setattr(read_search, "_SPAN", 2)
    first = [refined("stays", 51, 1), refined("leaves", 51, 1), refined("comes", 61, 1), refined("twice", 51, 1)]
    others = [refined("run", 51, 1, run="other"), refined("mtr", 51, 1, method="mtr"), b"[]", b"not JSON"]
    later = [refined("leaves", 61, 2), refined("comes", 511, 2), refined("twice", 511, 2)]
    topics.produce("refined", first + others + later, partition=0)
    topics.produce("refined", ["\n".join(json.dumps(refined(read, 51, 1)) for read in "ab").encode()], partition=1)
    assert find() == (["a", "b", "comes", "stays", "twice"], True)
    reads, complete = find(limit=2)
    assert (len(reads), complete) == (2, True)
    monkeypatch.setattr(read_search, "_SEARCH_SECONDS", 0)
    assert find() == (["a", "b", "comes", "twice"], False)
