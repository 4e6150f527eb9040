"""A whole run: strike, let the services catch up, compare."""

import contextlib
import time

from tests.broker import Cluster
from tests.faults import faults
from tests.faults.compare import compare
from tests.faults.run import Run


def full_run(folder, count, reads, seed, order="right", report=print):
    """On three brokers of its own. Small segments keep a killed broker's recovery short."""
    cluster = Cluster(folder / "kafka", nodes=3, properties={"log.segment.bytes": 2**24})
    with contextlib.ExitStack() as stack, Run(folder, cluster, reads, seed, order) as run:
        stack.push(cluster)
        report("          0  start_without_broker")
        faults.start_without_broker(run)
        return disturb(run, faults.schedule(run.random, count), report)


def disturb(run, chosen, report=print):
    """The services must have been started. Returns what `compare` does."""
    began = time.monotonic()
    run.until(lambda: run.topics.name("hits") in run.admin.list_topics(timeout=5).topics, "the topics")
    run.flowing = True
    for number, fault in enumerate(chosen, 1):
        run.pipes.share = number / len(chosen)
        report(f"{time.monotonic() - began:6.0f} s  {number}/{len(chosen)}  {faults.name_of(fault)}")
        fault(run)
    report(f"{time.monotonic() - began:6.0f} s  catching up")
    run.drain()
    run.until(lambda: _all_are_in_profiles(run), "the last profiles")
    for service in list(run.services):
        faults.stop(run, service)
    report(f"{time.monotonic() - began:6.0f} s  comparing")
    return compare(run)


def _all_are_in_profiles(run):
    """By both methods. Reads that refine has lost make this wait fail."""
    return sum(each["reads"] for each in run.topics.latest("profiles")) >= 2 * (run.reads + len(run.third_party.times))
