"""The one way in for `live` and `feed`: run folders, reads files and aligner output, as batches of reads."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import Hashes
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.core.taxa.index import Index
from cladecast.errors import InputError
from cladecast.formats.hits import HitsFile, sample_names
from cladecast.formats.sequences import is_unaligned
from cladecast.messages.models import Sample
from cladecast.messages.reads import Reads
from cladecast.sequencer.aligner import Aligner
from cladecast.sequencer.folder import QUIET_SECONDS, RunFolder, is_sheet
from cladecast.sequencer.host import Host, without_host_names
from cladecast.sequencer.reads_files import Fed, ReadsFiles, UnreadableError
from cladecast.sequencer.samples import Place, Samples
from cladecast.sequencer.settings import SourceSettings

POLL_SECONDS = 0.5
WORK_FOLDER = ".cladecast"


class Piece(NamedTuple):
    reads: Reads
    """None at all where it only declares a control."""
    path: Path
    ids: Hashes
    """Of the reads' real names: a host's read has a stand-in."""
    size: int = 0
    """The bytes of aligner output that it used up."""


class Source:
    def __init__(
        self,
        paths: Sequence[Path],
        settings: SourceSettings,
        index: Index | None = None,
        *,
        fed: Fed | None = None,
        output: Path | None = None,
    ) -> None:
        """`index` is needed for a host that is a taxon. Alignments are kept in the `output` folder, if any."""
        self.problems: dict[Path, str] = {}
        """The files that were still unreadable when their run had ended."""
        self.notice = ""
        """What a person should know now about the files."""
        self.run_ended = False
        """Whether all that has arrived was given out, and every run in a folder has its final summary."""
        self._settings, self._stopping = settings, threading.Event()
        self._folders = [RunFolder(path, output, failed=settings.failed) for path in paths if path.is_dir()]
        self._reads_paths = [path for path in paths if not path.is_dir() and is_unaligned(path)]
        self._hits_paths = [path for path in paths if not path.is_dir() and path not in self._reads_paths]
        self._hits_names = (
            [settings.sample] * len(self._hits_paths) if settings.sample else sample_names(self._hits_paths)
        )
        threads = settings.threads or os.cpu_count() or 1
        self._samples, self._host = Samples(settings), Host(settings.host, index, threads)
        unaligned = [path for path in paths if path not in self._hits_paths]
        self._starting = bool(self._folders)
        if unaligned:
            if settings.reference is None:
                raise InputError(f"{unaligned[0]} holds reads that are not aligned; give --reference FASTA")
            aligner, cache = Aligner(settings.reference, threads), output and output / WORK_FOLDER / "alignments"
            self._files = ReadsFiles(aligner, self._host, self._samples, index, fed, cache)

    @property
    def replaying(self) -> bool:
        """Whether it is still going through reads that were aligned before a restart."""
        return self._starting and self._files.only_cached

    def stop(self) -> None:
        """From any thread. The pieces end after the one in hand."""
        self._stopping.set()

    def pieces(self) -> Iterator[Piece]:
        """Blocks while it waits for a run."""
        for piece in self._all_pieces():
            yield piece
            if self._stopping.is_set():
                return

    def _all_pieces(self) -> Iterator[Piece]:
        for path, name in zip(self._hits_paths, self._hits_names, strict=True):
            yield from self._aligner_output(path, name)
        for path in self._reads_paths:
            yield from (_piece(reads, path) for reads in self._files.batches(Place.of(path)))
        if self._folders:
            yield from self._follow()
        else:
            self.run_ended = True

    def _aligner_output(self, path: Path, name: str) -> Iterator[Piece]:
        sample, used = self._samples.of_file(path, name), 0
        with HitsFile(path, self._settings) as hits:
            for batch in hits.batches():
                reads = Reads.of(self._host.among_hits(batch), sample, sample in self._samples.controls)
                size, used = hits.bytes_read - used, hits.bytes_read
                yield _piece(reads, path, size)

    def _follow(self) -> Iterator[Piece]:
        once = self._settings.once
        while True:
            started = time.monotonic()
            due = [(folder, path) for folder in self._folders for path in folder.poll(settled=not once)]
            polling = time.monotonic() - started
            self.run_ended &= not due
            for folder, path in due:
                yield from self._take(folder, path)
            self._starting &= not all(folder.caught_up for folder in self._folders)
            self.run_ended = all(folder.summarised and folder.caught_up for folder in self._folders)
            self._update_notice(patience=QUIET_SECONDS)
            if once or all(folder.ended for folder in self._folders):
                break
            if not any(folder.has_reads for folder in self._folders):
                self._files.prepare()
            if self._stopping.wait(max(POLL_SECONDS, polling)):
                return
        for folder in self._folders:
            self.problems |= folder.close()
        self._update_notice(patience=0)

    def _update_notice(self, patience: float) -> None:
        self.notice = " ".join(filter(None, (folder.notice(patience) for folder in self._folders)))

    def _take(self, folder: RunFolder, path: Path) -> Iterator[Piece]:
        try:
            if not is_sheet(path):
                yield from (_piece(reads, path) for reads in self._files.batches(Place.of(path, folder.root)))
            elif controls := self._samples.add_sheet(path):
                yield _piece(_declaring(controls), path)
        except (InputError, OSError) as error:
            if not isinstance(error, UnreadableError) and not is_sheet(path):
                raise
            folder.took(path, str(error))
        else:
            folder.took(path)


def _piece(reads: Reads, path: Path, size: int = 0) -> Piece:
    return Piece(replace(reads, batch=without_host_names(reads.batch)), path, reads.batch.reads.hashes(), size)


def _declaring(controls: frozenset[Sample]) -> Reads:
    nothing, no_names = np.empty(0, np.int64), Strings.of([])
    return Reads(HitBatch(no_names, np.zeros(1, np.int64), no_names), sorted(controls), nothing, nothing, controls)
