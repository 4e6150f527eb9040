"""The time for the page's data on a large board: 96 samples, 10,000 species and a three-day run.

python -m benchmarks.page
"""

import json
import time
from collections.abc import Callable

import numpy as np

from cladecast.core.taxa.taxonomy import MAJOR_RANKS
from cladecast.messages.models import Sample, Taxon, Window
from cladecast.messages.refinement import Profile
from cladecast.stages.board.state import Board
from cladecast.stages.board.views import BoardViews
from cladecast.web.document import html_report, to_json

START = 1_767_225_600_000
MINUTE = 60_000
READS_PER_WINDOW = 50
FAN_OUT = 5


def add_taxa(board: Board, species: int) -> np.ndarray:
    """Gives the species' taxids."""
    board.add(Taxon(taxid=1, parent=1, rank="no rank", name="root"))
    for level, rank in enumerate(MAJOR_RANKS, 1):
        for number in range(-(-species // FAN_OUT ** (len(MAJOR_RANKS) - level))):
            parent = (level - 1) * 10**6 + number // FAN_OUT if level > 1 else 1
            board.add(Taxon(taxid=level * 10**6 + number, parent=parent, rank=rank, name=f"{rank.title()} {number}"))
    return len(MAJOR_RANKS) * 10**6 + np.arange(species)


def large_board(samples: int = 96, species: int = 10_000, minutes: int = 3 * 24 * 60) -> Board:
    """Every sample has a window in every minute, and every species in its profiles."""
    board, random = Board(), np.random.default_rng(1)
    taxids = add_taxa(board, species)
    for number in range(1, samples + 1):
        whose = {"run": "run", "sample": f"barcode{number:02}", "index": "simulated"}
        shares = random.lognormal(0, 2.5, species)
        drawn = random.choice(species, (minutes, READS_PER_WINDOW), p=shares / shares.sum())
        for minute, row in enumerate(taxids[drawn]):
            start = START + minute * MINUTE
            taxa = dict(zip(*(column.tolist() for column in np.unique(row, return_counts=True)), strict=True))
            counts = {"reads": len(row), "taxa": taxa, "ranks": {"species": len(row)}, "unassigned": {}}
            window = Window(**whose, **counts, start=start, end=start + MINUTE, method="lca")
            board.add(window, json.dumps([window.run, window.sample, start, 0]).encode())
        reads = np.bincount(drawn.ravel(), minlength=species) + 1
        taxa = dict(zip(taxids.tolist(), reads.tolist(), strict=True))
        for method in "posterior", "mtr":
            board.add(Profile(**whose, method=method, revision=1, reads=sum(taxa.values()), taxa=taxa))
    return board


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return round(time.process_time() - began, 4)


def measure(samples: int = 96, species: int = 10_000, minutes: int = 3 * 24 * 60) -> dict[str, float]:
    """CPU seconds for each answer, as JSON."""
    board = large_board(samples, species, minutes)
    board.taxa.taxonomy()  # Loads the kernels.
    views = BoardViews(board)
    return {
        "overview, every sample changed": cpu_seconds(lambda: to_json(views.overview())),
        "overview, none changed": cpu_seconds(lambda: to_json(views.overview())),
        "one sample": cpu_seconds(lambda: to_json(BoardViews(board).sample(Sample("run", "barcode01")))),
        "taxa": cpu_seconds(lambda: to_json(views.taxa())),
        "comparison": cpu_seconds(lambda: to_json(views.comparison("best", "species"))),
        "HTML report": cpu_seconds(lambda: html_report(board)),
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
