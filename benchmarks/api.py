"""The Python API, in a process that has already opened the index."""

import time
from collections.abc import Callable
from pathlib import Path

import polars

import cladecast


def measure(hits: Path, index: Path) -> dict[str, float]:
    """Microseconds a read."""
    classifier = cladecast.Classifier(index)
    columns = polars.read_csv(hits, separator="\t", has_header=False, columns=[0, 1, 11])
    frame = columns.rename(dict(zip(columns.columns, ("read", "ref", "score"), strict=True)))
    singles = frame.head(50_000).group_by("read").agg("ref", "score").rows()
    reads = frame["read"].n_unique()

    def each(count: int, work: Callable[[], object]) -> float:
        work()
        began = time.perf_counter()
        work()
        return round(1e6 * (time.perf_counter() - began) / count, 2)

    return {
        "one read": each(len(singles), lambda: [classifier.assign(refs, scores=scores) for _, refs, scores in singles]),
        "a data frame": each(reads, lambda: classifier.assign_batch(frame)),
        "a file": each(reads, lambda: classifier.assign_batch(cladecast.read_hits(hits))),
        "refining a data frame": each(reads, lambda: classifier.refine(frame)),
    }
