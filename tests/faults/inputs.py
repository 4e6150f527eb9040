"""What keeps the hits topic busy: `cladecast feed` on a pipe, and a third party's producer."""

import contextlib
import fcntl
import json
import os
import random

from confluent_kafka import Producer

from tests.faults.workload import COLUMNS, Community, message_of, table_of

RUN = "run-1"
_SAMPLE_READS = 250_000
_RESERVE = 2**20
"""Bytes, so that a slow machine has reads left for the last fault."""
_BAD_LINES = ('{"read": "bad%d"', '{"read": "bad%d"}', '{"read": "bad%d", "refs": ["ref1"], "time": 1e300}')


class Pipes:
    """Pours one sample after another into a feed. A feed that has died is given its sample again from the start."""

    def __init__(self, folder, reads, seed, start):
        self.paths, self.feed, self._start = [], None, start
        for number, first in enumerate(range(0, reads, _SAMPLE_READS)):
            self.paths.append(folder / f"sample-{number}.tsv")
            hits = Community([seed, number]).hits(first, min(_SAMPLE_READS, reads - first))
            self.paths[-1].write_text(table_of(hits))
        self._waiting, self._total = list(self.paths), sum(path.stat().st_size for path in self.paths)
        self._before = self._allowed = self._poured = 0
        self.share = 0
        """The pouring slows as it nears this share of the input, but never stops."""

    @property
    def done(self):
        return not self._waiting

    def finish(self):
        self._allowed = self._total

    def tick(self):
        self._allowed += max((self.share * (self._total - _RESERVE) - self._allowed) / 30, 20)
        if self.feed and self.feed.status is not None:
            if self.feed.status == 0:
                self._before += self._waiting.pop(0).stat().st_size
            self.feed.expect(0, -9, "no broker answers")
            self.feed = None
        if self._waiting:
            if not self.feed:
                self.feed = self._start(
                    "feed", "-", "--sample", self._waiting[0].stem, "--run", RUN, "--columns", COLUMNS
                )
                self._poured = 0
                os.set_blocking(self.feed.process.stdin.fileno(), False)
                fcntl.fcntl(self.feed.process.stdin, fcntl.F_SETPIPE_SZ, 2**20)
            self._pour(self._waiting[0], self.feed.process.stdin)

    def _pour(self, path, pipe):
        with path.open("rb") as table, contextlib.suppress(BlockingIOError, BrokenPipeError):
            if self._poured == path.stat().st_size:
                pipe.close()
            elif (size := min(int(self._allowed) - self._before - self._poured, 2**20)) > 0:
                self._poured += os.write(pipe.fileno(), os.pread(table.fileno(), size, self._poured))


class ThirdParty:
    """An idempotent librdkafka producer. Its reads come up to an hour late, and some records have a bad line too."""

    def __init__(self, folder, topics, first, seed):
        self.path, self.times, self.bad_lines, self.last_offsets = folder / "third-party.tsv", {}, [], {}
        self._next, self._topic = first, topics.name("hits")
        self._community, self._random = Community(seed), random.Random(seed)
        patient = {"message.timeout.ms": 0, "topic.metadata.refresh.interval.ms": 1000, "log_level": 0}
        self.producer = Producer(topics.config | patient | {"enable.idempotence": True})
        self._failures = []

    def send(self, **where):
        hits, time = self._community.hits(self._next, 1), 1_700_000_000_000 + 100 * self._next
        self.times[self._next] = time = time - self._random.choice((0, self._random.randrange(3_600_000)))
        lines = [json.dumps(message_of(hits) | {"run": RUN, "sample": self.path.stem, "time": time})]
        if self._random.random() < 0.3:
            self.bad_lines.append(self._random.choice(_BAD_LINES) % self._next)
            lines.insert(self._random.randrange(2), self.bad_lines[-1])
        with self.path.open("a") as table:
            table.write(table_of(hits))
        self.producer.produce(self._topic, "\n".join(lines), hits[0][0], on_delivery=self._delivered, **where)
        self.producer.poll(0)
        self._next += 1

    def flushed(self):
        waiting = self.producer.flush(0.05)
        assert not self._failures, f"the third party could not send: {self._failures[0]}"
        return not waiting

    def _delivered(self, error, record):
        if error:
            self._failures.append(error)
        else:
            self.last_offsets[record.partition()] = record.offset()
