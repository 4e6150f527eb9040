"""The time that `cladecast feed` takes to send a hits file to a real broker, and to find that it has been sent.

python -m benchmarks.feed HITS [--bootstrap HOST:PORT]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import click

from benchmarks.broker import broker_at
from tests.broker import Topics


def measure(hits: Path, bootstrap: str | None = None) -> dict[str, dict[str, float]]:
    """Whole processes. Without `bootstrap` it starts a broker of its own."""
    with broker_at(bootstrap) as bootstrap:
        topics = Topics(bootstrap)
        _feed(hits, topics, "warming")  # The kernels, the page cache and the broker's JIT.
        first, again = _feed(hits, topics, "timed"), _feed(hits, topics, "timed")
    assert (first["sent"], again["sent"]) == (first["reads"], 0)
    return {"first": first, "again": again}


def _feed(hits: Path, topics: Topics, sample: str) -> dict[str, float]:
    command, began = [sys.executable, "-m", "cladecast", "feed", hits, "--sample", sample], time.monotonic()
    with subprocess.Popen([*command, *topics.options], stderr=subprocess.PIPE, text=True) as process:
        log = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    assert status == 0, log
    summary = next(line for line in log.splitlines() if " reads = " in line)
    reads, sent, _ = (int(word) for word in summary.replace(",", "").split() if word.isdigit())
    return {
        "reads": reads,
        "sent": sent,
        "seconds": round(seconds, 2),
        "reads/s": round(reads / seconds),
        "CPU seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak MB": usage.ru_maxrss // 1024,
    }


@click.command(help=__doc__)
@click.argument("hits", type=click.Path(exists=True, path_type=Path))
@click.option("--bootstrap", help="Use this broker, and start none.")
def main(hits: Path, bootstrap: str | None) -> None:
    for case, figures in measure(hits, bootstrap).items():
        print(case, json.dumps(figures))


if __name__ == "__main__":
    main()
