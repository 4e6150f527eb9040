import asyncio
import contextlib
import logging
import signal
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import click
import numpy as np

from cladecast.cli.logs import start_logging
from cladecast.cli.options import EXISTING_FILE, option, settings_options
from cladecast.cli.progress import progress_bar
from cladecast.core.hits import HitBatch
from cladecast.errors import CladecastError, InputError
from cladecast.formats.index_file import open_index
from cladecast.kafka.feed.feeder import Feeder, FeedSettings
from cladecast.kafka.settings import KafkaSettings
from cladecast.sequencer.settings import SourceSettings
from cladecast.sequencer.source import Piece, Source

_GATHERED_ROWS = 300_000

log = logging.getLogger(__name__)


@click.command()
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path))
@settings_options("reading", SourceSettings)
@option("--index", "index_path", type=EXISTING_FILE, help="Needed only for a --host that is a taxon.")
@settings_options("settings", FeedSettings)
@settings_options("kafka", KafkaSettings)
def feed(
    sources: tuple[Path, ...],
    reading: SourceSettings,
    index_path: Path | None,
    settings: FeedSettings,
    kafka: KafkaSettings,
) -> None:
    """Send SOURCES to the hits topic: aligner output (- is standard input), or with --reference, a run folder or reads.

    A file is a sample, named after it unless --sample is given. A read that its sample already has is left out, so it
    is safe to feed the same input again, and a new file adds to its sample. To analyse reads again, give a new --run.
    """
    start_logging()
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    feeder = Feeder(kafka, settings)
    # A source blocks, and a producer has no heartbeat to keep up, so the event loop runs only while there is work.
    with asyncio.Runner() as runner, contextlib.ExitStack() as ending:
        runner.run(feeder.__aenter__())
        index = open_index(index_path) if index_path else None
        source = Source(sources, reading, index, fed=lambda sample, ids: runner.run(feeder.skip_fed(sample, ids)))
        ending.callback(lambda: click.echo(_summary(feeder), err=True))
        ending.callback(lambda: runner.run(feeder.__aexit__()))
        advance = ending.enter_context(progress_bar(sources))
        at_hand = reading.reference is None and all(path.is_file() for path in sources)
        try:
            for path, pieces in groupby(source.pieces(), lambda piece: piece.path):
                if reading.reference:
                    log.info("feeding %s, after %s reads", path, f"{feeder.sent:,}")
                for piece in _gathered(pieces) if at_hand else pieces:
                    runner.run(feeder.send(piece.reads, piece.ids))
                    advance(piece.size)
        except KeyboardInterrupt:
            raise CladecastError("stopped; the same command goes on from here") from None
    if source.problems:
        raise InputError("\n".join(["these files were left out; mend them and feed again:", *source.problems.values()]))


def _gathered(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """A hits file's pieces, joined into larger ones: a commit costs the same for a few reads as for many."""
    held: list[Piece] = []
    for piece in pieces:
        held.append(piece)
        if sum(len(each.reads) + each.reads.batch.refs.size for each in held) >= _GATHERED_ROWS:
            yield _joined(held)
            held = []
    if held:
        yield _joined(held)


def _joined(pieces: list[Piece]) -> Piece:
    parts, paths, ids, sizes = zip(*pieces, strict=True)
    batch, times = HitBatch.concatenate([part.batch for part in parts]), np.concatenate([part.times for part in parts])
    reads = replace(parts[0], batch=batch, sample_of=np.zeros(len(batch), np.int64), times=times)
    return Piece(reads, paths[0], np.concatenate(ids), sum(sizes))


def _summary(feeder: Feeder) -> str:
    lines = [f"{feeder.offered:,} reads = {feeder.sent:,} sent + {feeder.known:,} fed before"]
    if feeder.changed:
        lines.append(f"{feeder.changed:,} of those fed before have other hits now; their first hits stand.")
    if feeder.changed or (feeder.known and not feeder.sent):
        lines.append("To analyse reads again, feed them under a new --run, or for a run folder, a new --prefix.")
    return "\n".join(lines)
