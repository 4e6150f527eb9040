"""The stored index: a header, a JSON table of contents, and flat arrays that are mapped and never copied.

The fingerprint is the XXH3-128 of all that follows the header. It is checked at every opening, because the kernels
trust these arrays and damage would otherwise show as wrong answers.
"""

import mmap
import struct
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import xxhash
from numpy.typing import NDArray

from cladecast.core.base.strings import Strings
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.references import References
from cladecast.core.taxa.taxids import TaxidTable
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.core.taxa.tree import Tree
from cladecast.errors import InputError
from cladecast.formats.streams import write_whole

FORMAT_VERSION = 1
_MAGIC = b"cladecast index\n"
_HEADER = struct.Struct("<16sQ16s24x")  # magic, format version, fingerprint
_ALIGNMENT = 64
_WINDOW = 16 << 20
_REFERENCE_ARRAYS = ("slots", "nodes", "version_sizes", "stem_slots", "stem_nodes")


def save_index(index: Index, path: Path) -> str:
    """Returns the fingerprint."""
    arrays = _arrays_of(index)
    listed = {name: (array.dtype.str, len(array)) for name, array in arrays.items()}
    contents = orjson.dumps({"rank_names": index.taxonomy.rank_names, "arrays": listed}) + b"\n"
    digest = xxhash.xxh3_128()
    with write_whole(path, durable=True) as file:
        file.seek(_HEADER.size)
        for part in memoryview(contents), *(array.data for array in arrays.values()):
            for piece in part, memoryview(bytes(-part.nbytes % _ALIGNMENT)):
                digest.update(piece)
                file.write(piece)
        file.seek(0)
        file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, digest.digest()))
    return digest.hexdigest()


def open_index(path: Path | str) -> Index:
    with Path(path).open("rb") as file:
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(_MAGIC):
            raise InputError(f"{path} is not a cladecast index, or is damaged; make one with `cladecast index`")
        _, version, fingerprint = _HEADER.unpack(header)
        if version != FORMAT_VERSION:
            raise InputError(
                f"{path} has index format {version}, and this cladecast reads {FORMAT_VERSION}; upgrade it"
            )
        line = file.readline(1 << 20)
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if _digest(mapped) != fingerprint:
        raise InputError(f"{path} is damaged or incomplete (its checksum is wrong); copy or build it again")
    contents, position, arrays = orjson.loads(line), _HEADER.size + len(line), {}
    for name, (dtype, size) in contents["arrays"].items():
        position += -position % _ALIGNMENT
        arrays[name] = np.frombuffer(mapped, dtype, size, position)
        position += arrays[name].nbytes
    return _index_of(arrays, tuple(contents["rank_names"]), fingerprint.hex())


def _digest(mapped: mmap.mmap) -> bytes:
    digest = xxhash.xxh3_128()
    for start in range(0, len(mapped), _WINDOW):
        digest.update(memoryview(mapped)[max(start, _HEADER.size) : start + _WINDOW])
        mapped.madvise(mmap.MADV_DONTNEED, start, _WINDOW)  # Only what is looked up later should stay resident.
    return digest.digest()


def _arrays_of(index: Index) -> dict[str, NDArray[Any]]:
    taxonomy, references = index.taxonomy, index.references
    arrays = {**index.tree._asdict(), **taxonomy.by_taxid._asdict(), "leaves_before": index.leaves_before}
    arrays |= {"taxids": taxonomy.taxids, "ranks": taxonomy.ranks}
    arrays |= {name: getattr(references, name) for name in _REFERENCE_ARRAYS}
    for name, strings in ("names", taxonomy.names), ("keys", references.keys):
        arrays |= {name: strings.data, f"{name}_offsets": np.append(0, strings.ends)}
    return arrays


def _index_of(arrays: dict[str, NDArray[Any]], rank_names: tuple[str, ...], fingerprint: str) -> Index:
    names, keys = (Strings.from_offsets(arrays[name], arrays[f"{name}_offsets"]) for name in ("names", "keys"))
    tree = Tree(*(arrays[name] for name in Tree._fields))
    by_taxid = TaxidTable(*(arrays[name] for name in TaxidTable._fields))
    taxonomy = Taxonomy(tree, arrays["taxids"], arrays["ranks"], rank_names, names, by_taxid)
    references = References(keys, **{name: arrays[name] for name in _REFERENCE_ARRAYS})
    return Index(taxonomy, references, arrays["leaves_before"], fingerprint)
