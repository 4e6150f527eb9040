"""Timing whole processes beside each other, and the rows of the result."""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import click

Command = list[str | Path]


class Timing(NamedTuple):
    seconds: float
    megabytes: float = 0


@dataclass(frozen=True)
class Row:
    name: str
    ours: Timing
    beside: str = ""
    """The peer, the floor, or the run of our own that it is measured against."""
    theirs: Timing | None = None
    target: float | None = None
    """The most that our time may be, as a multiple of theirs."""

    @property
    def gap(self) -> float:
        """Above 1 is a miss."""
        return self.ours.seconds / self.theirs.seconds / self.target if self.theirs and self.target else 0

    def __str__(self) -> str:
        memory = f"{self.ours.megabytes:,.0f} MB" if self.ours.megabytes else ""
        cells = [self.name, f"{self.ours.seconds:.3g} s", memory, "", "", ""]
        if self.theirs:
            memory = f", {self.theirs.megabytes:,.0f} MB" if self.theirs.megabytes else ""
            ratio = self.ours.seconds / self.theirs.seconds
            cells[3:5] = f"{self.beside}: {self.theirs.seconds:.3g} s{memory}", f"{ratio:.2f}"
        if self.target:
            cells[5] = f"{self.target:g}" + (" **missed**" if self.gap > 1 else "")
        return f"| {' | '.join(cells)} |"


HEADER = "| Case | Time | Peak memory | Beside | Ratio | Target |\n|---|---|---|---|---|---|"


def cladecast(*arguments: str | Path) -> Command:
    return [Path(sys.executable).with_name("cladecast"), *arguments]


def python(code: str, *arguments: str | Path) -> Command:
    return [sys.executable, "-c", code, *arguments]


def shell(script: str, *arguments: str | Path) -> Command:
    return ["sh", "-ec", script, "sh", *arguments]


def time_once(command: Command) -> Timing:
    # GNU time, because a child of this large process would inherit its peak memory.
    with tempfile.NamedTemporaryFile("r") as memory:
        began = time.perf_counter()
        timed = ["/usr/bin/time", "--format=%M", f"--output={memory.name}", *command]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - began
        if done.returncode:
            raise click.ClickException(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        return Timing(seconds, int(memory.read()) * 1024 / 1e6)


def time_in_turn(*commands: Command, rounds: int = 3) -> list[Timing]:
    """Medians. The commands take turns, so that a busy moment of the machine falls on all alike."""
    timings = [[time_once(command) for command in commands] for _ in range(rounds)]
    return [Timing(*map(statistics.median, zip(*own, strict=True))) for own in zip(*timings, strict=True)]
