"""Real Apache Kafka brokers for tests and benchmarks, and an independent client to look at them with."""

import functools
import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

from cladecast.kafka.settings import KafkaSettings

LOCAL = Path(__file__).parents[1] / "deploy" / "local"
QUICK_START = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
_IMPATIENT = {
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 2**24,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 3000,
}


def wait_for(condition, seconds=120, what="a condition"):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return value


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@functools.cache
def class_path():
    if missing := [tool for tool in ("java", "mvn") if not shutil.which(tool)]:
        message = f"NOT TESTED ON KAFKA: install {' and '.join(missing)} (Java 17 and Maven) to run this test"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    return subprocess.check_output([LOCAL / "kafka", "jars"], text=True).strip() + "/*"


class Node:
    """One broker process. `ports` has a port for each listener's name."""

    def __init__(self, folder, ports, java_options):
        self.folder, self.ports = folder, ports
        self.java = ["java", *java_options, "-cp", class_path()]
        self.config, self.log = folder / "server.properties", folder / "broker.log"
        self.process = None

    def format(self, properties, options):
        self.folder.mkdir(parents=True)
        properties = {**properties, "log.dirs": self.folder / "log"}
        own = "".join(f"{name}={value}\n" for name, value in properties.items())
        self.config.write_text((LOCAL / "server.properties").read_text() + own)
        command = ["kafka.tools.StorageTool", "format", "-t", "cladecast-tests-broker", "-c", self.config, *options]
        done = subprocess.run([*self.java, *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def launch(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*self.java, "kafka.Kafka", self.config], stdout=log, stderr=log)

    def has_started(self):
        assert self.process.poll() is None, self.log.read_text()[-3000:]
        return "Kafka Server started" in self.log.read_text()

    def wait(self):
        wait_for(self.has_started, 240)

    def start(self):
        self.launch()
        self.wait()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Cluster:
    """Runs inside a `with` block. Each of `listeners` is a security protocol; PLAINTEXT is always there."""

    def __init__(self, folder, nodes=1, listeners=(), properties=None, format_options=(), java_options=QUICK_START):
        names = ["CONTROLLER", "PLAINTEXT", *listeners]
        ports = iter(free_ports(nodes * len(names)))
        self.nodes = [
            Node(folder / f"node-{number}", {name: next(ports) for name in names}, java_options)
            for number in range(nodes)
        ]
        voters = ",".join(f"{number}@127.0.0.1:{node.ports['CONTROLLER']}" for number, node in enumerate(self.nodes))
        shared = _IMPATIENT | {"controller.quorum.voters": voters}
        for name in "default", "offsets.topic", "transaction.state.log":
            shared[f"{name}.replication.factor"] = min(nodes, 3)
        shared["min.insync.replicas"] = shared["transaction.state.log.min.isr"] = min(nodes, 2)
        for number, node in enumerate(self.nodes):
            addresses = ",".join(f"{name}://127.0.0.1:{port}" for name, port in node.ports.items())
            node.format(shared | {"node.id": number, "listeners": addresses} | (properties or {}), format_options)

    def __enter__(self):
        with ExitStack() as stack:
            stack.push(self)
            for node in self.nodes:
                node.launch()
            for node in self.nodes:
                node.wait()
            stack.pop_all()
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()

    def bootstrap(self, listener="PLAINTEXT"):
        return ",".join(f"127.0.0.1:{node.ports[listener]}" for node in self.nodes)


class Topics:
    """A fresh prefix on a cluster, seen through confluent-kafka. Topics go by their last part, such as "hits"."""

    def __init__(self, bootstrap):
        self.settings = KafkaSettings(bootstrap=bootstrap, prefix=f"test-{uuid.uuid4().hex[:8]}")
        self.options = ["--bootstrap", bootstrap, "--prefix", self.settings.prefix]
        self.config = {"bootstrap.servers": bootstrap, "log_level": 2}

    def name(self, topic):
        return f"{self.settings.prefix}.{topic}"

    def produce(self, topic, values, **where):
        """`values` are bytes, or dicts to send as JSON."""
        producer = Producer(self.config | {"message.max.bytes": 10**8, "compression.type": "zstd"})
        outcomes = []
        for value in values:
            data = json.dumps(value).encode() if isinstance(value, dict) else value
            producer.produce(self.name(topic), data, on_delivery=lambda error, _: outcomes.append(error), **where)
        assert producer.flush(120) == 0
        assert not any(outcomes), set(outcomes)

    def spread(self, messages, partitions=4):
        """Deal them over the hits topic."""
        for number in range(partitions):
            self.produce("hits", messages[number::partitions], partition=number)

    def records(self, topic):
        return list(self.stream(topic))

    def stream(self, topic):
        """All that a read_committed subscriber sees now; nothing if the topic is missing."""
        extra = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.config | extra | {"isolation.level": "read_committed", "fetch.wait.max.ms": 10})
        try:
            unread = set(consumer.list_topics(self.name(topic), timeout=60).topics[self.name(topic)].partitions)
            consumer.assign([TopicPartition(self.name(topic), number, OFFSET_BEGINNING) for number in unread])
            while unread:
                record = consumer.poll(120)
                assert record is not None, f"{topic} cannot be read"
                if not record.error():
                    yield record
                elif record.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(record.partition())
                else:
                    raise KafkaException(record.error())
        finally:
            consumer.close()

    def messages(self, topic):
        return [json.loads(line) for record in self.records(topic) for line in (record.value() or b"").splitlines()]

    def latest(self, topic):
        """Each key's last message, as a compacted topic is meant to be read."""
        values = {record.key(): record.value() for record in self.records(topic)}
        return [json.loads(value) for value in values.values() if value is not None]


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Shared by the whole session. A test that harms a broker starts a `Cluster` of its own."""
    with Cluster(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


@pytest.fixture
def topics(broker):
    return Topics(broker.bootstrap())
