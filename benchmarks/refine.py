"""Time and peak memory for the batch stage to take in one large sample and re-cluster it. No broker takes part.

python -m benchmarks.refine HITS INDEX --reads 10000000
"""

import argparse
import itertools
import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cladecast.core.base.jit import compile_imported
from cladecast.core.base.strings import join
from cladecast.core.hits import HitBatch
from cladecast.formats.hits import HitsFile, ReadingSettings
from cladecast.formats.index_file import open_index
from cladecast.messages.models import Sample
from cladecast.messages.reads import Reads
from cladecast.settings import FilterSettings
from cladecast.stages.refine.stage import RefineStage
from cladecast.stages.refine.store import Store


def batches_of(path: Path, reads: int) -> Iterator[HitBatch]:
    """A short file is repeated under new names, each time with other scores, so that its reads stay distinct."""
    rng = np.random.default_rng(0)
    for turn in itertools.count():
        with HitsFile(path, ReadingSettings()) as hits:
            for batch in hits.batches():
                if turn:
                    scores = None if batch.scores is None else batch.scores + rng.integers(-2, 3, batch.refs.size)
                    batch = replace(batch, reads=join([batch.reads, b".%d" % turn], len(batch)), scores=scores)
                if len(batch) >= reads:
                    yield batch.take(np.arange(reads))
                    return
                reads -= len(batch)
                yield batch


def peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6


def measure(hits: Path, index_path: Path, reads: int, folder: Path | None = None) -> dict[str, object]:
    """The first round answers every read; the second follows 1% more. Both include encoding what they publish."""
    index, more = open_index(index_path), max(reads // 100, 1)
    compile_imported()
    figures: dict[str, object] = {"reads": reads}

    def timed(name: str, work) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        count = work()
        seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
        figures[name] = {key: round(value, 1) for key, value in seconds.items()} | {"reads": count}
        print(name, figures[name], f"peak so far {peak_mb()} MB", file=sys.stderr)

    with tempfile.TemporaryDirectory(dir=folder) as place, Store.claim(Path(place), index, FilterSettings()) as store:
        stage = RefineStage(store, index)

        def take_in(count: int) -> int:
            for batch in batches_of(hits, count):
                stage.add(Reads.of(batch, Sample("", "large")))
            return count

        def recluster() -> int:
            return sum(changes.records(index).size for update in stage.updates() for changes in update.changes)

        timed("intake", lambda: take_in(reads))
        timed("first_round", recluster)
        take_in(more)
        timed("next_round", recluster)
        figures["store_mb"] = store.size // 10**6
    return figures | {"peak_mb": peak_mb()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hits", type=Path)
    parser.add_argument("index", type=Path)
    parser.add_argument("--reads", type=int, default=10_000_000)
    parser.add_argument("--folder", type=Path, help="where to keep the store meanwhile")
    given = parser.parse_args()
    print(json.dumps(measure(given.hits, given.index, given.reads, given.folder), indent=2))
