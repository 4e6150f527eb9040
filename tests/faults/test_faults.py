from functools import partial

import pytest

from tests.faults import faults
from tests.faults.harness import disturb, full_run
from tests.faults.run import Run

READS = 30_000


def test_every_fault_once(tmp_path):
    counts, differences = full_run(tmp_path, 1, READS, seed=1)
    assert not differences
    assert counts["assignments"] > READS
    assert counts["rejects"] > 0


@pytest.mark.parametrize(
    ("order", "step", "outcome"), [("results-first", "state", "twice"), ("position-first", "assignments", "lost")]
)
def test_the_harness_notices_a_broken_commit_order(tmp_path, broker, order, step, outcome):
    with Run(tmp_path, broker, READS, 1, order) as run:
        run.start("serve")
        run.start("refine")
        _, differences = disturb(run, [partial(faults.kill_after, "serve", step)])
    assert differences[f"assignments {outcome}"] > 0
    if outcome == "lost":  # A batch that is done again may well write the same keys of the windows topic.
        assert differences["reads in windows lost"] > 0
