"""The demo through a broker, with `feed`, `serve` and `refine` each in a process of its own."""

import asyncio
import contextlib
import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cladecast.core.profile import Profile
from cladecast.demo.sample import SAMPLES, Demo
from cladecast.errors import CladecastError
from cladecast.kafka.client.cluster import prepare_now
from cladecast.kafka.results import follow
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages import refinement
from cladecast.messages.models import Window
from cladecast.stages.board.window_totals import WindowTotals

_PATIENCE = 300

Counts = dict[str, dict[str, dict[int, int]]]
"""Reads by sample, method and taxid."""


def profiles_through_kafka(demo: Demo, kafka: KafkaSettings) -> dict[str, dict[str, Profile]]:
    """By sample and method, as a subscriber sees them. Each call is a run of its own."""
    run, reads = f"demo-{uuid.uuid4().hex[:8]}", {sample: int(demo.truth(sample).reads.sum()) for sample in SAMPLES}
    asyncio.run(prepare_now(kafka))
    service = "--index", demo.folder / "index", "--metrics-port", "0"
    with (
        _running(kafka, demo, "feed", *map(demo.hits, SAMPLES), "--run", run) as feed,
        _running(kafka, demo, "serve", *service) as serve,
        _running(kafka, demo, "refine", *service, "--store", demo.folder / run, "--every", "1") as refine,
    ):
        try:
            counts = asyncio.run(
                asyncio.wait_for(_complete_counts(kafka, run, reads, [feed, serve, refine]), _PATIENCE)
            )
        except TimeoutError:
            raise CladecastError(f"the results were not complete after {_PATIENCE} s") from None
    return {sample: {method: _profile(demo, taxa) for method, taxa in counts[sample].items()} for sample in SAMPLES}


class _Command:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process, self._log = process, log

    def raise_if_failed(self) -> None:
        if self._process.poll():
            raise CladecastError(f"{self._log.stem} failed:\n{self._log.read_text()[-2000:]}")


@contextlib.contextmanager
def _running(kafka: KafkaSettings, demo: Demo, name: str, *arguments: str | Path) -> Iterator[_Command]:
    # Of the user's own options, only the secrets may reach the command.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("CLADECAST_") or k.endswith("_PASSWORD")}
    options = {f"CLADECAST_{option.upper()}": str(value) for option, value in kafka if value is not None}
    command, log = [sys.executable, "-m", "cladecast", name, *map(str, arguments)], demo.folder / f"{name}.log"
    with log.open("wb") as output, subprocess.Popen(command, env=inherited | options, stderr=output) as process:
        try:
            yield _Command(process, log)
        finally:
            process.terminate()


async def _complete_counts(kafka: KafkaSettings, run: str, reads: dict[str, int], commands: list[_Command]) -> Counts:
    windows = WindowTotals()
    counts: Counts = {sample: {"lca": {}, "mtr": {}, "posterior": {}} for sample in reads}
    async with contextlib.aclosing(follow(kafka, ["windows", "profiles"])) as updates:
        while any(sum(taxa.values()) < reads[sample] for sample in reads for taxa in counts[sample].values()):
            for _, key, message, _ in (await anext(updates)).results:
                if isinstance(message, Window) and message.run == run:
                    windows.add(key, message)
                elif isinstance(message, refinement.Profile) and message.run == run:
                    counts[message.sample][message.method] = message.taxa
            for sample, totals in windows.samples.items():
                counts[sample.name]["lca"] = totals.taxa
            for command in commands:
                command.raise_if_failed()
    return counts


def _profile(demo: Demo, taxa: dict[int, int]) -> Profile:
    return Profile.of(np.repeat(demo.index.taxonomy.nodes_of(np.array(list(taxa))), list(taxa.values())))
