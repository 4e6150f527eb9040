"""Runs a cladecast command that can be made to signal itself just after any step of a commit.

    python -m tests.faults.wrapper FOLDER ORDER COMMAND...

FOLDER/trap, when it appears, holds a step and a signal's number. FOLDER/commits gains a byte with each commit of reads.
ORDER is `right`, or one of the wrong orders that show that the harness can fail.
"""

import asyncio
import signal
import sys
from pathlib import Path

from cladecast.cli.main import cladecast
from cladecast.kafka.client.writer import Writer
from cladecast.stages.refine.store import Store

STEPS = {
    "feed": ("begin", "fed", "confirm", "feeds", "hits", "commit"),
    "serve": ("begin", "assignments", "windows", "rejects", "state", "confirm", "send_offsets", "commit"),
    "refine": ("append", "stage", "begin", "refined", "profiles", "receipts", "confirm", "commit", "promote"),
}
"""A topic's name stands for the sending of its records."""
ORDERS = ("right", "results-first", "position-first")

_OF_READS = {"fed", "assignments", "refined"}


def after(step, folder):
    trap = folder / "trap"
    if trap.exists() and (words := trap.read_text().split())[0] == step:
        trap.unlink()
        signal.raise_signal(int(words[1]))


def watch_writer(name, folder):
    method = getattr(Writer, name)

    async def watched(writer, *arguments):
        result, step = await method(writer, *arguments), name
        if name == "begin":
            writer.has_reads = False
        elif name == "send":
            step, _, records = arguments
            writer.has_reads |= step in _OF_READS and records.size > 0
            if writer._unconfirmed and (folder / "trap").exists():  # It is worse if the broker has the records.
                await asyncio.wait(writer._unconfirmed, timeout=20)
        elif name == "commit" and writer.has_reads:
            with (folder / "commits").open("a") as commits:
                commits.write(".")
        if writer.has_reads or name == "begin":
            after(step, folder)
        return result

    setattr(Writer, name, watched)


def watch_store(name, folder):
    method = getattr(Store, name)

    def watched(store, *arguments):
        method(store, *arguments)
        if name != "append" or arguments[0]:
            after(name, folder)

    setattr(Store, name, watched)


def commit_results_first():
    send = Writer.send

    async def parted(writer, kind, *rest):
        if kind == "state":
            has_reads = writer.has_reads
            await writer.commit()
            await writer.begin()
            writer.has_reads = has_reads
        await send(writer, kind, *rest)

    Writer.send = parted


def commit_position_first():
    send, commit, held = Writer.send, Writer.commit, {}

    async def holding(writer, kind, *rest):
        if kind == "state":
            await send(writer, kind, *rest)
        else:
            held.setdefault(writer, []).append((kind, *rest))

    async def parted(writer):
        await commit(writer)
        await writer.begin()
        for arguments in held.pop(writer, []):
            await send(writer, *arguments)
        await commit(writer)

    Writer.send, Writer.commit = holding, parted


if __name__ == "__main__":
    folder, order, *command = sys.argv[1:]
    for name in "begin", "send", "confirm", "send_offsets", "commit":
        watch_writer(name, Path(folder))
    for name in "append", "stage", "promote":
        watch_store(name, Path(folder))
    if order != "right":
        (commit_results_first if order == "results-first" else commit_position_first)()
    cladecast(command, prog_name="cladecast")
