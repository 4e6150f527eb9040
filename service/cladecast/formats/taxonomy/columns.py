"""Collecting a file's columns chunk by chunk."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cladecast.core.base.arrays import offsets_of
from cladecast.core.base.strings import Strings


def gather(parts: Iterable[tuple[Any, ...]], *dtypes: DTypeLike) -> tuple[Strings, list[NDArray[Any]]]:
    """Each part is packed text and an array for each dtype.

    The buffers grow in place, where a list of the parts and their concatenation would hold everything twice.
    """
    data, sizes, *buffers = (bytearray() for _ in range(2 + len(dtypes)))
    for texts, *arrays in parts:
        data += texts.data.data
        sizes += texts.sizes.astype(np.int32).data
        for buffer, array, dtype in zip(buffers, arrays, dtypes, strict=True):
            buffer += np.ascontiguousarray(array, dtype).data
    gathered = Strings.from_offsets(np.frombuffer(data, np.uint8), offsets_of(np.frombuffer(sizes, np.int32)))
    return gathered, [np.frombuffer(buffer, dtype) for buffer, dtype in zip(buffers, dtypes, strict=True)]
