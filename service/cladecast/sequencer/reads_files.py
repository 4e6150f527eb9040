"""From files of reads to aligned batches, each read once however often it is offered."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path

import mappy
import numpy as np

from cladecast.core.base.arrays import NO_NODE, Flags, Hashes
from cladecast.core.base.jit import compile_imported
from cladecast.core.base.seen import SeenHashes
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.core.taxa.index import Index
from cladecast.errors import InputError
from cladecast.formats.sequences import Sequence, read_sequences
from cladecast.messages.models import Sample, now_ms
from cladecast.messages.reads import Reads
from cladecast.sequencer.aligner import Aligner
from cladecast.sequencer.cache import AlignmentCache
from cladecast.sequencer.headers import Header
from cladecast.sequencer.host import Host
from cladecast.sequencer.samples import Place, Samples

Fed = Callable[[Sample, Hashes], Flags]
"""Given the hashes of the names of one sample's reads, says which of them to leave out."""

_BATCH_BASES = 500_000
"""A batch takes a few seconds to align, so results come steadily and a stop is prompt."""
_BATCH_READS = 2000
_NAMES_CHECKED = 1000


class UnreadableError(InputError):
    """A reads file that is half written or damaged."""


class ReadsFiles:
    def __init__(
        self, aligner: Aligner, host: Host, samples: Samples, index: Index | None, fed: Fed | None, cache: Path | None
    ) -> None:
        self._aligner, self._host, self._samples, self._fed = aligner, host, samples, fed
        self._seen = SeenHashes()
        self.only_cached = True
        if index:
            _check_references(aligner, index)
        files = [each.references.stat() for each in (aligner, *host.aligners)]
        recipe = mappy.__version__, [(file.st_size, file.st_mtime_ns) for file in files]
        self._cache = cache and AlignmentCache(cache, (recipe, host.taxa, host.taxa and index and index.fingerprint))

    def prepare(self) -> None:
        """Do ahead of the first file what would hold it up."""
        for aligner in self._aligner, *self._host.aligners:
            aligner.prepare()
        compile_imported()

    def batches(self, place: Place) -> Iterator[Reads]:
        """Nothing is taken from a file that is not whole."""
        deque(_batches(place), 0)
        for sequences in _batches(place):
            if reads := self._new_reads(sequences, place):
                yield reads

    def _new_reads(self, sequences: list[Sequence], place: Place) -> Reads | None:
        headers = [Header.parse(read.comment) for read in sequences]
        origins = [self._samples.origin(place, header) for header in headers]
        # A file's name may change, so a read that only it puts in a sample is known by its content.
        identities = Strings.of(
            f"{read.name}\t{origin.scope or (read.bases, read.qualities)}"
            for read, origin in zip(sequences, origins, strict=True)
        )
        new = ~self._seen.add(identities.hashes())
        numbers: dict[Sample, int] = {}
        sample_of = np.array([numbers.setdefault(origin.sample, len(numbers)) for origin in origins])
        if self._fed:
            names = Strings.of(read.name for read in sequences).hashes()
            for sample, number in numbers.items():
                rows = np.flatnonzero(new & (sample_of == number))
                new[rows] = ~self._fed(sample, names[rows])
        if not (sequences := list(compress(sequences, new))):
            return None
        batch = self._cache.hits(sequences, self._align) if self._cache else self._align(sequences)
        lengths = np.array([len(read.bases) for read in sequences])
        times = np.array([header.time for header in headers])[new]
        batch = replace(batch, lengths=lengths, raw_scores=np.ones(len(batch), np.bool_))
        controls = self._samples.controls.intersection(numbers)
        return Reads(batch, list(numbers), sample_of[new], np.where(times < 0, now_ms(), times), controls)

    def _align(self, sequences: list[Sequence]) -> HitBatch:
        self.only_cached = False
        with ThreadPoolExecutor(self._aligner.threads) as pool:
            return self._host.among_reads(self._aligner.align(sequences, pool), sequences, pool)


def _batches(place: Place) -> Iterator[list[Sequence]]:
    batch, bases = [], 0
    try:
        for read in read_sequences(place.path):
            has_mate = not place.mate or read.name.endswith(("/1", "/2"))
            batch.append(read if has_mate else read._replace(name=read.name + place.mate))
            if (bases := bases + len(read.bases)) >= _BATCH_BASES or len(batch) == _BATCH_READS:
                yield batch
                batch, bases = [], 0
    except InputError as error:
        raise UnreadableError(str(error)) from error
    if batch:
        yield batch


def _check_references(aligner: Aligner, index: Index) -> None:
    names = Strings.of(islice(aligner.names(), _NAMES_CHECKED))
    if names.size and (index.references.resolve(names) == NO_NODE).all():
        raise InputError(
            f"the index does not know the references in {aligner.references}, such as {names.text(0)!r}; "
            "build it with a --map that gives their taxids"
        )
