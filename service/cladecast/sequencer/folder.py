"""Following a run folder. It polls, since a network share sends no notice of changes."""

import contextlib
import logging
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cladecast.errors import InputError
from cladecast.formats.sequences import SAM_SUFFIXES
from cladecast.sequencer.samples import READS_FOLDER, Place

QUIET_SECONDS = 10.0
"""How long nothing must change, after the final summary, for the run to have ended."""
LATE_SECONDS = 60.0
"""The same while a file is unreadable or the summary counts more files. Unreadable files are retried this often."""

_FASTQ = re.compile(r".*\.(fastq|fq)(\.(gz|bgz|bz2|xz|zst))?", re.IGNORECASE)
_SHEET = re.compile(r"sample[_ -]sheet.*\.csv", re.IGNORECASE)
_SUMMARY = re.compile(r"final_summary.*\.txt")
_FILE_COUNT = re.compile(rb"^fastq_files_in_final_dest=(\d{1,9})", re.MULTILINE)
_FAILED = re.compile(r"((fastq|bam)_)?fail|.+_fail_(.+_)?[0-9a-f]{8}_\d+\..+")

log = logging.getLogger(__name__)


class _State(NamedTuple):
    size: int
    modified: int
    changed: int
    """A copy that fills in a file of full size, and restores its time, moves only this."""


class _Fault(NamedTuple):
    cause: str
    since: float
    tried: float


class RunFolder:
    """Paths are kept as text, since a run has tens of thousands and each poll goes through them all."""

    def __init__(self, root: Path, output: Path | None, *, failed: bool) -> None:
        self.root = root.resolve()
        self._failed = failed
        self._output = output.resolve() if output and self.root in output.resolve().parents else None
        self._states: dict[str, _State] = {}
        self._taken: dict[str, _State] = {}
        self._faults: dict[str, _Fault] = {}
        """Half written or damaged: which of the two shows only when the run has ended."""
        self._run_folders: dict[str, Path | None] = {}
        self._summaries: list[Path] = []
        self._unlisted = ""
        self._changed_at = time.monotonic()

    def poll(self, *, settled: bool) -> list[Path]:
        """The new and changed files, sheets first. With `settled`, only those that the last poll found the same."""
        before, unlisted, self._unlisted, now = self._states, self._unlisted, "", time.monotonic()
        self._states = states = dict(self._walk(str(self.root), (self.root,)))
        if self._unlisted and self._unlisted != unlisted:
            log.warning("%s", self._unlisted)
        if states != before:
            self._changed_at = now
            self._summaries = [Path(path) for path in states if _SUMMARY.fullmatch(path.rpartition(os.sep)[2])]
            self._faults = {path: fault for path, fault in self._faults.items() if path in states}
        retried = {path for path, fault in self._faults.items() if now - fault.tried > LATE_SECONDS}
        due = []
        for path in (path for path, state in states.items() if self._taken.get(path) != state or path in retried):
            if self._is_wanted(Path(path)):
                self._run_folders[path] = Place.of(Path(path), self.root).run_folder
                if not settled or before.get(path) == states[path]:
                    due.append(Path(path))
            elif is_sheet(Path(path)):
                due.append(Path(path))
            else:
                self._taken[path] = states[path]
        return sorted(due, key=lambda path: (not is_sheet(path), states[str(path)].modified, path))

    def took(self, path: Path, cause: str = "") -> None:
        """Note that a file of the last poll was read, or why it could not be."""
        key, now = str(path), time.monotonic()
        unchanged, earlier = self._taken.get(key) == self._states[key], self._faults.pop(key, None)
        self._taken[key] = self._states[key]
        if cause:
            self._faults[key] = _Fault(cause, earlier.since if earlier and unchanged else now, now)
            if not earlier:
                log.warning("left out until it is whole: %s", cause)

    @property
    def has_reads(self) -> bool:
        return bool(self._run_folders)

    @property
    def caught_up(self) -> bool:
        return self._states.items() <= self._taken.items()

    @property
    def summarised(self) -> bool:
        """Whether every run here has its final summary. In a synced copy, reads may still follow."""
        ended = {path.parent for path in self._summaries}
        runs = {folder for path, folder in self._run_folders.items() if path in self._states} if ended else set()
        return bool(ended) and all(ended & {folder, *folder.parents} for folder in runs if folder)

    @property
    def ended(self) -> bool:
        quiet = time.monotonic() - self._changed_at
        if quiet < QUIET_SECONDS or not self.summarised or not self.caught_up:
            return False
        return quiet >= LATE_SECONDS or not (self._faults or self._unlisted or self._missing_files())

    def notice(self, patience: float) -> str:
        stuck = [fault.cause for fault in self._faults.values() if time.monotonic() - fault.since >= patience]
        return self._unlisted or (f"Files left out: {len(stuck)}. {stuck[0]}" if stuck else "")

    def close(self) -> dict[Path, str]:
        """Says what was left out. Gives the files that can no longer be waiting for their rest."""
        if not self.has_reads:
            cause = self._unlisted or f"{self.root} has no FASTQ or BAM file of reads that passed"
            raise InputError(f"{cause}; give the run's folder, or a file of reads or hits")
        if missing := self._missing_files():
            log.warning("the final summary counts %d more FASTQ files; if they arrive, run this again", missing)
        faults, ended = {Path(path): fault.cause for path, fault in self._faults.items()}, self.summarised
        problems = {path: cause for path, cause in faults.items() if ended or is_sheet(path)}
        return problems | ({self.root: self._unlisted} if self._unlisted else {})

    def _missing_files(self) -> int:
        folders = Counter(path.rpartition(os.sep)[0] for path in self._states if _FASTQ.fullmatch(path))
        missing = 0
        for summary in self._summaries:
            with contextlib.suppress(OSError):
                if listed := _FILE_COUNT.search(summary.read_bytes()):
                    here = sum(
                        files for folder, files in folders.items() if Path(folder).is_relative_to(summary.parent)
                    )
                    missing += max(int(listed[1]) - here, 0)
        return missing

    def _is_wanted(self, path: Path) -> bool:
        # What lies in the output folder was extracted from the run, unless the sequencer put it there.
        if not _is_reads(path.name) or (self._output in path.parents and Place.of(path, self.root).name):
            return False
        return self._failed or not any(map(_FAILED.fullmatch, path.relative_to(self.root).parts))

    def _walk(self, folder: str, within: tuple[Path, ...]) -> Iterator[tuple[str, _State]]:
        """`within` are the real paths of the folder and those above it, so that links cannot lead in a circle."""
        entries = self._entries(folder)
        if len(within) == 1 and READS_FOLDER.fullmatch(self.root.name):
            entries += [entry for entry in self._entries(str(self.root.parent)) if _is_about_run(entry.name)]
        # MinKNOW keeps open batches in tmp, and rsync its partial copies under a leading dot.
        for entry in (entry for entry in entries if not entry.name.startswith(".") and entry.name != "tmp"):
            with self._listing():
                if entry.is_dir():
                    real = Path(entry.path).resolve() if entry.is_symlink() else within[-1] / entry.name
                    if real not in within:
                        yield from self._walk(entry.path, (*within, real))
                elif _is_reads(entry.name) or _is_about_run(entry.name):
                    status = entry.stat()
                    yield entry.path, _State(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        with self._listing(), os.scandir(folder) as entries:
            return list(entries)
        return []

    @contextlib.contextmanager
    def _listing(self) -> Iterator[None]:
        """A share that drops out is waited for. A file that is gone was renamed since it was listed."""
        try:
            yield
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or error.filename == str(self.root):
                self._unlisted = f"cannot look into {error.filename}: {error.strerror}"


def is_sheet(path: Path) -> bool:
    return bool(_SHEET.fullmatch(path.name))


def _is_reads(name: str) -> bool:
    return bool(_FASTQ.fullmatch(name)) or name.lower().endswith(SAM_SUFFIXES)


def _is_about_run(name: str) -> bool:
    return bool(_SHEET.fullmatch(name) or _SUMMARY.fullmatch(name))
