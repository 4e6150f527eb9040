"""minimap2, through mappy, with a preset chosen for each read."""

import codecs
import gzip
import re
import threading
from collections.abc import Iterable
from concurrent.futures import Executor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import mappy
import numpy as np

from cladecast.core.base.arrays import offsets_of
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.errors import InputError
from cladecast.formats.sequences import Sequence
from cladecast.formats.streams import decompressing

_NANOPORE_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PACBIO_NAME = re.compile(r"m\w+/\d+/(ccs|\d+_\d+)")
_ILLUMINA_NAME = re.compile(r"[\w-]+:\d+:[\w-]+(:\d+){4}")
_LONGEST_SHORT_READ = 600
_LEAST_SHORT_QUALITY = 33 + 25
_READS_PER_TASK = 8
_GZIP = b"\x1f\x8b"
_BUILT_INDEX = b"MMI\2"


class Preset(NamedTuple):
    name: str
    scoring: tuple[int, int, int, int, int, int]
    """The preset's own: match, mismatch, and the opening and extension of a short gap and of a long one."""
    secondaries: int
    """minimap2's usual 5 would make an LCA too narrow. Only a read with that many good placements pays for more."""


NANOPORE = Preset("map-ont", (2, 4, 4, 2, 24, 1), 250)
PACBIO_CLR = Preset("map-pb", (2, 4, 4, 2, 24, 1), 250)
PACBIO_HIFI = Preset("map-hifi", (1, 4, 6, 2, 26, 1), 250)
SHORT = Preset("sr", (2, 8, 12, 2, 24, 1), 2000)


def preset_for(read: Sequence) -> Preset:
    """From the read alone, so that its hits do not depend on which reads came before or with it."""
    if _NANOPORE_NAME.match(read.name):
        return NANOPORE
    if pacbio := _PACBIO_NAME.match(read.name):
        return PACBIO_HIFI if pacbio[1] == "ccs" else PACBIO_CLR
    if len(read.bases) > _LONGEST_SHORT_READ:
        return NANOPORE
    qualities = (read.qualities or "").encode()
    return (
        SHORT
        if _ILLUMINA_NAME.match(read.name) or sum(qualities) >= _LEAST_SHORT_QUALITY * len(qualities)
        else NANOPORE
    )


class _Hit(NamedTuple):
    reference: str
    score: int
    identity: float
    coverage: float


class Aligner:
    """Indexes its references once for each preset that some read needs."""

    def __init__(self, references: Path, threads: int) -> None:
        self.references, self.threads = references, threads
        self._indexes: dict[Preset, mappy.Aligner] = {}
        self._indexing = threading.Lock()
        with references.open("rb") as raw, decompressing(str(references)):
            start = (gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw).read(1024)
        self._built = start.startswith(_BUILT_INDEX)
        if not self._built and not start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b">"):
            raise InputError(f"{references} is not FASTA (plain or gzip) or a minimap2 index")

    def names(self) -> Iterable[str]:
        if self._built:
            return list(self._index(NANOPORE).seq_names)
        return (name for name, _, _ in mappy.fastx_read(str(self.references)))

    def prepare(self) -> None:
        """While a run has no reads yet. Runs that are followed are nearly all nanopore."""
        self._index(NANOPORE)

    def align(self, reads: list[Sequence], pool: Executor) -> HitBatch:
        tasks = (reads[start : start + _READS_PER_TASK] for start in range(0, len(reads), _READS_PER_TASK))
        found = list(chain.from_iterable(pool.map(self._align_some, tasks)))
        hits = list(chain.from_iterable(found))
        return HitBatch(
            reads=Strings.of(read.name for read in reads),
            offsets=offsets_of(np.array([len(own) for own in found], np.int64)),
            refs=Strings.of(hit.reference for hit in hits),
            scores=np.array([hit.score for hit in hits], np.float64),
            identities=np.array([hit.identity for hit in hits], np.float64),
            coverages=np.array([hit.coverage for hit in hits], np.float64),
        )

    def _align_some(self, reads: list[Sequence]) -> list[list[_Hit]]:
        buffer, found = mappy.ThreadBuffer(), []
        for read in reads:
            preset = preset_for(read)
            alignments = self._index(preset).map(read.bases, buf=buffer)
            found.append([_hit(alignment, preset, len(read.bases)) for alignment in alignments])
        return found

    def _index(self, preset: Preset) -> mappy.Aligner:
        with self._indexing:
            if preset not in self._indexes:
                options = {"scoring": preset.scoring, "best_n": preset.secondaries, "n_threads": self.threads}
                if not (index := mappy.Aligner(str(self.references), preset.name, **options)):
                    raise InputError(f"minimap2 finds no sequence in {self.references}")
                self._indexes[preset] = index
            return self._indexes[preset]


def _hit(alignment: mappy.Alignment, preset: Preset, length: int) -> _Hit:
    """mappy does not give the alignment's score (AS), so it is worked out from the CIGAR."""
    match, mismatch, short_open, short_extend, long_open, long_extend = preset.scoring
    matches, columns = alignment.mlen, alignment.blen
    gaps = [size for size, operation in alignment.cigar if operation]
    ambiguous = alignment.NM - (columns - matches)  # These cost 1, and are in NM but not among the columns.
    gap_cost = sum(min(short_open + short_extend * size, long_open + long_extend * size) for size in gaps)
    score = match * matches - mismatch * max(columns - matches - sum(gaps), 0) - ambiguous - gap_cost
    return _Hit(alignment.ctg, score, matches / columns, (alignment.q_en - alignment.q_st) / length)
