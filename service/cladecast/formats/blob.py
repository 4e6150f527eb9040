"""Named arrays as one run of bytes: a checksum, a JSON table of contents, and the arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import xxhash
from numpy.typing import NDArray

from cladecast.errors import InputError

Arrays = dict[str, NDArray[Any]]
_WORD = 8


def pack_arrays(arrays: Mapping[str, NDArray[Any] | None]) -> bytes:
    """A column that is `None` is left out."""
    given = {name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None}
    contents = orjson.dumps({name: (array.dtype.str, len(array)) for name, array in given.items()}) + b"\n"
    pieces: list[bytes | memoryview] = []
    digest = xxhash.xxh3_64()
    for part in memoryview(contents), *(array.data for array in given.values()):
        for piece in part, bytes(-part.nbytes % _WORD):
            digest.update(piece)
            pieces.append(piece)
    return b"".join([digest.digest(), *pieces])


def unpack_arrays(blob: bytes) -> Arrays:
    """Read-only views. The checksum matters because the kernels trust these arrays."""
    if xxhash.xxh3_64_digest(memoryview(blob)[_WORD:]) != blob[:_WORD]:
        raise InputError("stored reads are damaged (their checksum is wrong); rebuild them in a new store")
    position, arrays = blob.index(b"\n", _WORD) + 1, {}
    for name, (dtype, size) in orjson.loads(blob[_WORD:position]).items():
        position += -position % _WORD
        arrays[name] = np.frombuffer(blob, dtype, size, position)
        position += arrays[name].nbytes
    return arrays
