"""How long a finished file takes to show on the page of `cladecast live`, and how many reads a second it takes in.

    python -m benchmarks.live [SHARED_DATA]

The reads are simulated full-length nanopore 16S, aligned to the 5,181 gold references.
"""

import json
import statistics
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from cladecast.formats.sequences import read_sequences
from tests.conftest import SHARED, run_cladecast
from tests.following import Live
from tests.runs import direct_counts, fastq, put


def measure(data: Path = SHARED / "data", files: int = 10, reads_per_file: int = 10, backlog: int = 2000) -> dict:
    """Seconds of wall time. A delay runs until the page's server answers with the file's reads, alignment included."""
    simulated = read_sequences(data / "communities/long-known/reads.fasta.gz")
    with tempfile.TemporaryDirectory() as scratch:
        run, output, index = (Path(scratch, name) for name in ("run", "output", "index"))
        run.mkdir()
        run_cladecast("index", data / "gold/taxdump", "--map", data / "gold/ref2taxid.tsv", "-o", index)
        arguments = run, "--reference", data / "gold/references.fasta.gz", "--index", index, "-o", output
        total = 0

        def drop(live: Live, count: int) -> float:
            nonlocal total
            reads = [(read.name, read.bases) for read in islice(simulated, count)]
            put(run / f"fastq_pass/barcode01/{total}.fastq.gz", fastq(reads))
            total, began = total + len(reads), time.perf_counter()
            live.until(lambda: sum(sample["reads"] for sample in live.view("overview")["samples"]) == total)
            live.until(lambda: sum(direct_counts(output / "barcode01.kreport").values()) == total)
            return time.perf_counter() - began

        with Live(*arguments) as live:
            live.view("status")
            first, *delays = (drop(live, reads_per_file) for _ in range(files + 1))
            before, seconds = total, drop(live, backlog)
            live.stop()
        began = time.perf_counter()
        run_cladecast("live", *arguments, "--once")
        restart = time.perf_counter() - began
    return {
        "first file to screen, s": round(first, 2),
        "file to screen, median s": round(statistics.median(delays), 2),
        "file to screen, worst s": round(max(delays), 2),
        "reads per second": round((total - before) / seconds),
        "restart with final reports, s": round(restart, 2),
    }


if __name__ == "__main__":
    print(json.dumps(measure(*map(Path, sys.argv[1:2])), indent=2))
