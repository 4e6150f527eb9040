"""One disturbed run: the processes, their input, and the waiting during which both go on."""

import contextlib
import random
import subprocess
import sys
import time
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.broker import Topics
from tests.conftest import run_cladecast
from tests.faults.inputs import Pipes, ThirdParty
from tests.faults.workload import write_taxonomy

WINDOW_SECONDS = 5
_PATIENCE = 900
_TICK = 0.04


class Process:
    def __init__(self, folder, order, *command):
        folder.mkdir()
        self.folder, self.name = folder, command[0]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "tests.faults.wrapper", *map(str, (folder, order, *command))],
                stdin=subprocess.PIPE,
                stderr=log,
                cwd=Path(__file__).parents[2],
            )

    @property
    def status(self):
        return self.process.poll()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def commits(self):
        return (self.folder / "commits").stat().st_size if (self.folder / "commits").exists() else 0

    @property
    def trapped(self):
        return (self.folder / "trap").exists()

    def set_trap(self, step, signal):
        (self.folder / "draft").write_text(f"{step} {int(signal)}")
        (self.folder / "draft").rename(self.folder / "trap")

    def expect(self, *endings):
        """Each is an exit status, or the words of an error."""
        status, log = self.status, self.log
        met = any(status == 1 and each in log if isinstance(each, str) else status == each for each in endings)
        assert met, f"{self.folder.name} ended with {status}, and not with any of {endings}:\n{log[-3000:]}"
        assert "Traceback" not in log, f"{self.folder.name}:\n{log[-3000:]}"

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()


class Run:
    """Runs inside a `with` block. The cluster need not have started."""

    def __init__(self, folder, cluster, reads, seed, order="right"):
        self.folder, self.cluster, self.random, self._order = folder, cluster, random.Random(seed), order
        self.topics, self.index, self.store = Topics(cluster.bootstrap()), folder / "index", folder / "store-0"
        write_taxonomy(folder / "taxonomy")
        run_cladecast("index", folder / "taxonomy", "--map", folder / "taxonomy/map.tsv", "-o", self.index)
        self.pipes = Pipes(folder, reads, seed, self._start)
        self.third_party = ThirdParty(folder, self.topics, reads, seed)
        self.admin = AdminClient(self.topics.config | {"log_level": 0})
        self.reads = reads
        self.services = []
        """Those that should be running. Any that ends fails the run."""
        self.flowing = False
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()

    def start(self, name):
        own = (
            ["--window", WINDOW_SECONDS]
            if name == "serve"
            else ["--store", self.store, "--every", 1 + self.reads / 2e6]
        )
        common = ["--index", self.index, "--metrics-port", 0, "--session-timeout", 2]
        self.services.append(self._start(name, *own, *common))
        return self.services[-1]

    def current(self, name):
        if name == "feed":
            return self.until(lambda: self.pipes.feed and self.pipes.feed.status is None and self.pipes.feed, "a feed")
        return next(service for service in self.services if service.name == name)

    def release(self, process):
        """It may now end."""
        with contextlib.suppress(ValueError):
            self.services.remove(process)
        return process

    def ends(self, process, *endings):
        self.release(process)
        self.until(lambda: process.status is not None, f"the end of {process.folder.name}")
        process.expect(*endings)

    def working(self, *processes):
        """Wait until each has committed more reads."""
        before = {process: process.commits for process in processes}
        self.until(
            lambda: all(each.commits > commits or each.status is not None for each, commits in before.items()),
            f"commits by {[each.folder.name for each in processes]}",
        )

    def pause(self, longest):
        end = time.monotonic() + self.random.uniform(0, longest)
        self.until(lambda: time.monotonic() > end, "time to pass")

    def until(self, condition, what):
        deadline = time.monotonic() + _PATIENCE
        while True:
            with contextlib.suppress(KafkaException):  # Our own questions can fail while a broker is down.
                if value := condition():
                    return value
            for service in self.services:
                assert service.status is None, (
                    f"{service.folder.name} ended with {service.status}:\n{service.log[-3000:]}"
                )
            assert time.monotonic() < deadline, f"waited {_PATIENCE} s for {what}"
            if self.flowing:
                self.pipes.tick()
                self.third_party.send()
            time.sleep(_TICK)

    def partitions(self, topic):
        return self.admin.list_topics(timeout=5).topics[self.topics.name(topic)].partitions

    def drain(self):
        """Send the rest of the input, and wait until both services are past it, by their groups' offsets."""
        self.pipes.finish()
        self.until(lambda: self.pipes.done, "the feeds to end")
        self.flowing = False
        for number in self.until(lambda: self.partitions("hits"), "the partitions"):
            self.third_party.send(partition=number)
        self.until(self.third_party.flushed, "the third party")
        for name in "serve", "refine":
            with contextlib.closing(Consumer(self.topics.config | {"group.id": self.topics.name(name)})) as group:
                self.until(lambda: self._is_past_the_end(group), f"{name} to catch up")

    def _is_past_the_end(self, group):
        last = self.third_party.last_offsets
        committed = group.committed([TopicPartition(self.topics.name("hits"), number) for number in last], timeout=5)
        return all(each.offset > last[each.partition] for each in committed)

    def _start(self, name, *options):
        folder, order = self.folder / f"{len(self._started)}-{name}", self._order if name == "serve" else "right"
        self._started.append(Process(folder, order, name, *options, *self.topics.options))
        return self._started[-1]
