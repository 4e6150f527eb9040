"""Which sample a read belongs to, from its file's place, its header and the sample sheet."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cladecast.formats.streams import plain_name
from cladecast.messages.models import MAX_SAMPLE_NAME, Sample
from cladecast.sequencer.headers import BARCODE, Header
from cladecast.sequencer.settings import SourceSettings
from cladecast.sequencer.sheet import SampleSheet

READS_FOLDER = re.compile(r"((fastq|bam)_)?(pass|fail)")
_MINKNOW_FILE = re.compile(r".+_(pass|fail)_(?:(.+?)_)??(?:[0-9a-f]{8}_){1,2}\d+")
_MATE = re.compile(r"(?:_S\d+)?(?:_L\d{3})?[_.]R([12])(?:_\d{3})?$")
_BATCH = re.compile(r"(?<=.)[_.-](part|chunk|batch)[_.-]?\d+$")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Place:
    """What the path of a reads file says."""

    path: Path
    run_folder: Path | None
    """None for a file that was given by itself."""
    run: str
    barcode: str
    """Or its alias. Empty if the path has none."""
    name: str
    """For reads without a barcode. Empty where the whole run is one sample."""
    mate: str

    @classmethod
    def of(cls, path: Path, root: Path | None = None) -> "Place":
        stem = Path(plain_name(path)).stem
        mate = f"/{found[1]}" if (found := _MATE.search(stem)) else ""
        name = _BATCH.sub("", _MATE.sub("", stem)) or stem
        if root is None:
            return cls(path, None, "", "", name, mate)
        # The root may itself be a barcode's folder, or fastq_pass.
        top = root.parent.parent if READS_FOLDER.fullmatch(root.parent.name) else root.parent
        folders = [folder for folder in path.parents if folder.is_relative_to(top) and folder != top]
        barcode, run_folder = "", path.parent
        if reads_folder := next((folder for folder in folders if READS_FOLDER.fullmatch(folder.name)), None):
            barcode, name, run_folder = (
                "".join(path.parent.relative_to(reads_folder).parts[:1]),
                "",
                reads_folder.parent,
            )
        elif own := next((folder for folder in folders if BARCODE.fullmatch(folder.name)), None):
            barcode, run_folder = own.name, own.parent
        elif path.parent != root:
            name, run_folder = path.parent.name, path.parent.parent
        if not barcode and (minknow := _MINKNOW_FILE.fullmatch(stem)):
            barcode, name = minknow[2] or "", ""
        run = run_folder.relative_to(root).as_posix() if root in run_folder.parents else run_folder.name
        return cls(path, run_folder, run, barcode, name, mate)


class Origin(NamedTuple):
    sample: Sample
    scope: str
    """Reads of one scope and name are one read. Empty for reads that only a file's name puts in their sample."""


class Samples:
    """A sample keeps the name that its first read got, so that a sheet that comes late cannot split it."""

    def __init__(self, settings: SourceSettings) -> None:
        self.controls: frozenset[Sample] = frozenset()
        self._settings = settings
        self._given = SampleSheet.read(settings.sample_sheet) if settings.sample_sheet else None
        self._found: dict[Path, SampleSheet] = {}
        self._named: dict[tuple[str, str], tuple[Sample, Place, Header]] = {}

    def origin(self, place: Place, header: Header) -> Origin:
        given, barcode = self._settings, place.barcode or header.alias or header.barcode
        if place.run_folder is None:
            run = header.run if given.run is None else given.run
            label = given.sample or barcode or place.name
        else:
            run = header.run or (place.run if given.run is None else given.run)
            label = barcode or given.sample or place.name or header.library or place.run_folder.name
        if (run, label) not in self._named:
            name = label if label == given.sample else self._listed(label, place, header)[0]
            self._named[run, label] = Sample(_printable(run), _printable(name)), place, header
            self._mark(run, label)
        by_file = place.run_folder and not barcode and label == place.name
        return Origin(self._named[run, label][0], "" if by_file else f"{run}\t{label}")

    def of_file(self, path: Path, name: str) -> Sample:
        """For an aligner's output, which has no headers."""
        return self.origin(Place(path, None, "", "", name, ""), Header.parse("")).sample

    def add_sheet(self, path: Path) -> frozenset[Sample]:
        """One found in a run folder holds for the files in and below its own folder. Gives the new controls."""
        before = self.controls
        if self._given is None:
            self._found[path] = SampleSheet.read(path)
            for run, label in self._named:
                self._mark(run, label)
        return self.controls - before

    def _mark(self, run: str, label: str) -> None:
        sample, place, header = self._named[run, label]
        name, control = self._listed(label, place, header)
        if control:
            self.controls |= {sample}
        if label != self._settings.sample and _printable(name) != sample.name:
            log.warning("the sample sheet came after the first reads of %s, which stays so named", sample.name)

    def _listed(self, label: str, place: Place, header: Header) -> tuple[str, bool]:
        """The name that the nearest sheet gives, and whether it marks a control."""
        above = [self._found[path] for path in sorted(self._found) if path.parent in place.path.parents]
        for sheet in [self._given] if self._given else sorted(above, key=lambda sheet: -len(sheet.path.parts)):
            # The header's barcode counts only if the label is that barcode's alias.
            for name in (label, header.barcode) if label == header.alias and header.barcode else (label,):
                if entry := sheet.find(name, header.flow_cell):
                    return entry.alias, entry.control
        return label, False


def _printable(name: str) -> str:
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", "_", name)[:MAX_SAMPLE_NAME]
