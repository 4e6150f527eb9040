"""`serve` on a real broker, with exactly-once on: throughput beside Quix Streams, latency and memory.

python -m benchmarks.stream HITS INDEX [--reads N] [--only CASE]... [--bootstrap HOST:PORT]

Each case fills a new hits topic and then times the drain. `measure` gives the same figures to other benchmarks.
"""

import asyncio
import contextlib
import importlib.util
import itertools
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np
import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks.broker import broker_at
from cladecast.core.assigner import Assigner
from cladecast.formats.hits import HitsFile, ReadingSettings
from cladecast.formats.index_file import open_index
from cladecast.kafka.client.cluster import prepare
from cladecast.messages.encoding import encode_hits
from cladecast.messages.models import Sample, now_ms
from cladecast.messages.reads import Reads
from cladecast.messages.topics import TOPICS
from cladecast.settings import MethodSettings
from tests.broker import Topics
from tests.serving import Serve

PACK = 1000
LATENCY_RATE, LATENCY_SECONDS, WARMING_SECONDS = 20_000, 30, 5
LONG_READS = 30_000_000
PEER_SHARE = 10
"""The peer gets a tenth of the reads, since it is slow. Rates leave out the start."""
_GIVE_UP_SECONDS = 1800

Figures = dict[str, float]


@dataclass(frozen=True)
class Shape:
    pack: int = 1
    partitions: int = 4
    samples: int = 1
    bad_every: int = 0
    left_out: tuple[str, ...] = ()


SHAPES = {
    "single": Shape(),
    "packed": Shape(pack=PACK),
    "packed, scores only": Shape(pack=PACK, left_out=("evalues", "identities")),
    "64 partitions": Shape(partitions=64),
    "96 samples": Shape(samples=96),
    "1% bad": Shape(bad_every=100),
    "64 partitions, 96 samples, 1% bad": Shape(partitions=64, samples=96, bad_every=100),
}
PEERS = ("quix", "quix pass-through")
CASES = (*SHAPES, *PEERS, "latency", "memory")


class Bench:
    def __init__(self, bootstrap: str, hits: Path, index: Path, reads: int) -> None:
        self.bootstrap, self.hits, self.index, self.reads = bootstrap, hits, index, reads

    def run(self, case: str) -> Figures:
        if case in SHAPES:
            return self.drain(SHAPES[case])
        if case in PEERS:
            return self.peer(assigns=case == "quix")
        return self.latency() if case == "latency" else self.memory()

    def drain(self, shape: Shape) -> Figures:
        with self._topics(shape.partitions) as topics:
            _fill(topics, self._records(shape, self.reads), shape.partitions)
            with Serve(topics, self.index, "--pack", shape.pack) as serve:
                figures, _ = _time_drain(topics, serve.process, self.reads)
                serve.has_handled(self.reads)
            self._check(topics, self.reads, shape.bad_every)
        return figures

    def peer(self, assigns: bool) -> Figures:
        reads = self.reads // PEER_SHARE if assigns else self.reads
        with self._topics() as topics:
            _fill(topics, self._records(Shape(), reads))
            arguments = [self.bootstrap, topics.settings.prefix, *([self.index] if assigns else [])]
            with subprocess.Popen([sys.executable, Path(__file__).with_name("quix_peer.py"), *arguments]) as process:
                try:
                    figures, _ = _time_drain(topics, process, reads)
                finally:
                    process.kill()
            if assigns:
                self._check(topics, reads)
        return figures

    def memory(self) -> Figures:
        """The same records again and again, thirty times the reads of the other cases."""
        records = list(self._records(Shape(pack=PACK, samples=96), self.reads))
        turns = LONG_READS // 1_000_000
        with self._topics() as topics:
            _fill(topics, itertools.chain.from_iterable(itertools.repeat(records, turns)))
            with Serve(topics, self.index, "--pack", PACK) as serve:
                figures, resident = _time_drain(topics, serve.process, turns * self.reads)
        quarters = np.array_split(resident, 4)
        return figures | {f"peak MB in quarter {number}": part.max() for number, part in enumerate(quarters, 1)}

    def latency(self) -> Figures:
        """From `produce` to the assignment's arrival at a read_committed consumer."""
        total = LATENCY_RATE * (WARMING_SECONDS + LATENCY_SECONDS)
        # Without a time of its own, a read's assignment carries its record's timestamp.
        records = itertools.cycle(
            [re.sub(rb'"time":\d+,', b"", r) for r in self._records(Shape(), min(self.reads, total))]
        )
        with self._topics() as topics, Serve(topics, self.index).ready():
            producer, name = Producer(topics.config | {"compression.type": "zstd"}), topics.name("hits")
            consumer = Consumer(topics.config | {"group.id": "unused", "fetch.wait.max.ms": 20})
            consumer.assign([TopicPartition(topics.name("assignments"), n, OFFSET_BEGINNING) for n in range(4)])
            began, sent, waits = time.monotonic(), 0, []
            while len(waits) < total:
                assert time.monotonic() - began < _GIVE_UP_SECONDS
                while sent < min((time.monotonic() - began) * LATENCY_RATE, total):
                    producer.produce(name, next(records), partition=sent % 4)
                    sent += 1
                producer.poll(0)
                arrived, now = consumer.consume(10_000, 0.005), now_ms()
                waits += [now - orjson.loads(record.value())["time"] for record in arrived]
            consumer.close()
        settled = waits[LATENCY_RATE * WARMING_SECONDS :]
        return {"p50 ms": np.percentile(settled, 50), "p99 ms": np.percentile(settled, 99), "worst ms": max(settled)}

    @contextlib.contextmanager
    def _topics(self, partitions: int = 4) -> Iterator[Topics]:
        topics = Topics(self.bootstrap)
        asyncio.run(prepare(topics.settings.model_copy(update={"partitions": partitions})))
        try:
            yield topics
        finally:
            admin = AdminClient(topics.config)
            for deleted in admin.delete_topics([topics.settings.topic(kind) for kind in TOPICS]).values():
                deleted.result()

    def _batches(self, reads: int) -> Iterator:
        with HitsFile(self.hits, ReadingSettings()) as file:
            for batch in file.batches():
                yield batch if len(batch) <= reads else batch.take(np.arange(reads))
                if (reads := reads - len(batch)) <= 0:
                    return
        raise click.ClickException(f"{self.hits} has {reads:,} reads too few")

    def _records(self, shape: Shape, reads: int) -> Iterator[bytes]:
        """With every figure that the file has, as `feed` sends them, and the times of a run of 20,000 reads/s."""
        samples, done, start = [Sample("run", f"barcode{n:02}") for n in range(shape.samples)], 0, now_ms() - 10**7
        for batch in self._batches(reads):
            numbers = done + np.arange(len(batch))
            sample_of = np.random.default_rng(done).integers(len(samples), size=len(batch))
            sent = replace(batch, **dict.fromkeys(shape.left_out))
            records = encode_hits(Reads(sent, samples, sample_of, start + numbers // 20), shape.pack).values.to_bytes()
            for row in np.flatnonzero(numbers % shape.bad_every == 0) if shape.bad_every else ():
                records[row] = records[row][:-9]
            done += len(batch)
            yield from records

    def _check(self, topics: Topics, reads: int, bad_every: int = 0) -> None:
        """Each sound read has come out once, with the answer that the file gives."""
        assigner, expected = Assigner(open_index(self.index), MethodSettings()), []
        for batch in self._batches(reads):
            taxids = assigner.index.taxonomy.taxids_of(assigner.assign(batch)[0].nodes)
            expected += zip(batch.reads.to_list(), taxids.tolist(), strict=True)
        if bad_every:
            del expected[::bad_every]
        lines = (line for record in topics.records("assignments") for line in record.value().splitlines())
        found = [(message["read"], message["taxid"]) for message in map(orjson.loads, lines)]
        assert sorted(found) == sorted(expected), "the stream's answers differ from the file's"


def _fill(topics: Topics, records: Iterable[bytes], partitions: int = 4) -> None:
    producer, name = Producer(topics.config | {"compression.type": "zstd", "linger.ms": 100}), topics.name("hits")
    for number, record in enumerate(records):
        while True:
            try:
                producer.produce(name, record, partition=number % partitions)
                break
            except BufferError:
                producer.poll(0.05)
    assert producer.flush(600) == 0


def _time_drain(topics: Topics, process: subprocess.Popen, reads: int) -> tuple[Figures, list[float]]:
    """Follows the group's committed offsets. Also gives the resident megabytes at each look."""
    began, name = time.monotonic(), topics.name("hits")
    with contextlib.closing(Consumer(topics.config | {"group.id": f"{topics.settings.prefix}.serve"})) as consumer:
        partitions = [TopicPartition(name, number) for number in consumer.list_topics(name).topics[name].partitions]
        end = sum(consumer.get_watermark_offsets(partition)[1] for partition in partitions)
        done, first, resident = 0, None, []
        while done < end:
            time.sleep(0.1)
            assert process.poll() is None and time.monotonic() - began < _GIVE_UP_SECONDS  # noqa: PT018
            done = sum(max(partition.offset, 0) for partition in consumer.committed(partitions))
            now, cpu = time.monotonic(), _cpu_seconds(process.pid)
            if done:
                first = first or (done, now, cpu)
                resident.append(_megabytes(process.pid, "VmRSS"))
    figures = {"seconds from launch": now - began, "peak MB": _megabytes(process.pid, "VmHWM")}
    if timed := reads * (1 - first[0] / end):
        figures = {"reads/s": timed / (now - first[1]), "CPU us/read": 1e6 * (cpu - first[2]) / timed} | figures
    return figures, resident


def _cpu_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / 100


def _megabytes(pid: int, field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def measure(
    hits: Path,
    index: Path,
    reads: int = 1_000_000,
    cases: Collection[str] = CASES,
    bootstrap: str | None = None,
    report: Callable[[str, Figures], None] = lambda *_: None,
) -> dict[str, Figures]:
    """Each case's figures. Without `bootstrap` it starts a broker of its own."""
    if set(cases) & set(PEERS) and not importlib.util.find_spec("quixstreams"):
        raise click.ClickException("the peer needs Quix Streams: pip install -e '.[bench]'")
    with broker_at(bootstrap) as bootstrap:
        bench, results = Bench(bootstrap, hits, index, reads), {}
        # Compiles the kernels, and warms the broker's JIT.
        Bench(bootstrap, hits, index, min(reads, 200_000)).drain(Shape())
        for case in cases:
            results[case] = {name: round(float(value), 1) for name, value in bench.run(case).items()}
            report(case, results[case])
    return results


@click.command(help=__doc__)
@click.argument("hits", type=click.Path(exists=True, path_type=Path))
@click.argument("index", type=click.Path(exists=True, path_type=Path))
@click.option("--reads", default=1_000_000, help="The first so many of HITS.")
@click.option("--only", type=click.Choice(CASES), multiple=True)
@click.option("--bootstrap", help="Use this broker, and start none.")
def main(hits: Path, index: Path, reads: int, only: tuple[str, ...], bootstrap: str | None) -> None:
    measure(
        hits, index, reads, only or CASES, bootstrap, lambda case, figures: print(case, json.dumps(figures), flush=True)
    )


if __name__ == "__main__":
    main()
