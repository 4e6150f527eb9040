"""The output folder of `live`."""

import contextlib
import fcntl
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Self

import xxhash
from pydantic import ValidationError

from cladecast.core.profile import Profile
from cladecast.core.taxa.index import Index
from cladecast.errors import CladecastError, InputError
from cladecast.formats.assignments import table_header
from cladecast.formats.streams import write_whole
from cladecast.messages.models import Sample
from cladecast.messages.refinement import Alert
from cladecast.sequencer.source import WORK_FOLDER
from cladecast.stages.refine.results import table
from cladecast.stages.refine.store import Store
from cladecast.web.downloads import OF_ANY_SAMPLES, OF_ONE_SAMPLE, write_download

_REPORT, _ALERTS, _ALL, _READS = "report.html", "alerts.jsonl", "samples", "reads.tsv"
_UNSAFE = re.compile(r'[/\\:*?"<>|%@\x7f]|^\.')
_LONGEST_STEM = 200


class Output:
    def __init__(self, folder: Path, index: Index) -> None:
        self.folder, self._index = folder, index
        self.report, self._alerts = folder / _REPORT, folder / _ALERTS
        self.store_folder = folder / WORK_FOLDER / "store"
        self._profiles: dict[Sample, Profile] = {}
        self.stems: dict[Sample, str] = {}

    @contextlib.contextmanager
    def claimed(self) -> Iterator[Self]:
        """The store lasts for one process: a restart fills a new one from the cached alignments."""
        self.store_folder.parent.mkdir(parents=True, exist_ok=True)
        with self.store_folder.with_name("lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CladecastError(f"another `live` is writing to {self.folder}; stop it, or give another") from None
            shutil.rmtree(self.store_folder, ignore_errors=True)
            try:
                yield self
            finally:
                shutil.rmtree(self.store_folder, ignore_errors=True)

    def earlier_alerts(self) -> list[Alert]:
        """The last of each sample and taxon, from before a restart. A line that a kill cut short is removed."""
        with self._alerts.open("a+b") as log:
            log.seek(0)
            lines, newline, _ = log.read().rpartition(b"\n")
            log.truncate(len(lines + newline))
        try:
            alerts = [Alert.model_validate_json(line) for line in lines.splitlines()]
        except ValidationError:
            raise InputError(f"{self._alerts} holds something other than alerts; move it away") from None
        return list({(alert.run, alert.sample, alert.taxid): alert for alert in alerts}.values())

    def add_alerts(self, alerts: Iterable[Alert]) -> None:
        with self._alerts.open("ab") as log:
            log.write("".join(f"{alert.model_dump_json()}\n" for alert in alerts).encode())

    def add_profiles(self, profiles: dict[Sample, Profile]) -> None:
        self._profiles |= profiles
        before, self.stems = self.stems, file_stems(self._profiles)
        renamed = {sample for sample, stem in self.stems.items() if stem != before.get(sample)}
        # A file under a name that several samples now share would seem to speak for all of them.
        stale = {before.get(sample, _escaped(sample.name)[:_LONGEST_STEM]) for sample in renamed}
        for stem in stale - {*self.stems.values()}:
            for extension in (*OF_ONE_SAMPLE, _READS):
                with contextlib.suppress(OSError):
                    (self.folder / f"{stem}.{extension}").unlink()
        for sample in renamed | profiles.keys():
            self._write_report(self.stems[sample], "kreport", [sample])

    def finish(self, store: Store) -> None:
        """The results that cost too much to keep current."""
        for sample, stem in self.stems.items():
            self._write_report(stem, "krona.txt", [sample])
            with write_whole(self.folder / f"{stem}.{_READS}") as file:
                file.write(table_header("posterior"))
                file.writelines(rows.data for rows in table(store, self._index, sample, "posterior"))
        for extension in OF_ANY_SAMPLES if self._profiles else ():
            self._write_report(_ALL, extension, sorted(self._profiles))

    def _write_report(self, stem: str, extension: str, samples: list[Sample]) -> None:
        profiles = {sample: self._profiles[sample] for sample in samples}
        with write_whole(self.folder / f"{stem}.{extension}") as file:
            file.write(write_download(extension, profiles, self._index.taxonomy))


def shared_files(folder: Path) -> list[Path]:
    """Those that are not named after a sample."""
    return [folder / name for name in (_REPORT, _ALERTS, *(f"{_ALL}.{extension}" for extension in OF_ANY_SAMPLES))]


def file_stems(samples: Collection[Sample]) -> dict[Sample, str]:
    """A different file name for each, also where letter case does not count: its name, with its run if need be."""
    stems = {sample: _escaped(sample.name) for sample in samples}
    for sample in _clashing(stems):
        stems[sample] += f"@{_escaped(sample.run)}"
    for sample in _clashing(stems):
        start = stems[sample].encode()[: _LONGEST_STEM // 2].decode(errors="ignore")
        stems[sample] = f"{start}@@{xxhash.xxh3_64_hexdigest(repr(tuple(sample)).encode())}"
    return stems


def _clashing(stems: dict[Sample, str]) -> list[Sample]:
    uses = Counter(stem.casefold() for stem in stems.values())
    return [sample for sample, stem in stems.items() if uses[stem.casefold()] > 1 or len(stem.encode()) > _LONGEST_STEM]


def _escaped(name: str) -> str:
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)
