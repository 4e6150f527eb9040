"""Alignments kept on disk, so that a restart is one more pass over the folder, at the speed of reading it."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import xxhash

from cladecast.core.base.arrays import offsets_of
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.errors import InputError
from cladecast.formats.blob import pack_arrays, unpack_arrays
from cladecast.formats.sequences import Sequence
from cladecast.formats.streams import write_whole
from cladecast.sequencer.aligner import preset_for

FORMAT_VERSION = 1
_COLUMNS = ("offsets", "scores", "identities", "coverages", "hosts")


class AlignmentCache:
    """An entry is named after all that decides it, so none can be stale. It holds no read's name or bases."""

    def __init__(self, folder: Path, recipe: object) -> None:
        self._folder, self._recipe = folder, repr((FORMAT_VERSION, recipe))

    def hits(self, reads: list[Sequence], align: Callable[[list[Sequence]], HitBatch]) -> HitBatch:
        question = "\n".join([self._recipe, *(f"{preset_for(read)} {read.bases}" for read in reads)])
        path = self._folder / xxhash.xxh3_128_hexdigest(question.encode())
        with contextlib.suppress(FileNotFoundError, InputError):  # An entry that a power cut damaged is made again.
            arrays = unpack_arrays(path.read_bytes())
            refs = Strings.from_offsets(arrays.pop("refs"), offsets_of(arrays.pop("ref_sizes")))
            return HitBatch(reads=Strings.of(read.name for read in reads), refs=refs, **arrays)
        batch = align(reads)
        arrays = {"refs": batch.refs.packed().data, "ref_sizes": batch.refs.sizes}
        with write_whole(path) as entry:
            entry.write(pack_arrays(arrays | {name: getattr(batch, name) for name in _COLUMNS}))
        return batch
