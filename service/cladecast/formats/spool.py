"""Setting arrays aside on disk for a later pass."""

import os
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, Self, TypeVar

_Item = TypeVar("_Item")


class Spool(Generic[_Item]):
    """Numbered piles in one nameless temporary file, so nothing but this process wrote what it unpickles."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, item: _Item, pile: int = 0) -> None:
        start = self._file.tell()
        pickle.dump(item, self._file, protocol=5)
        self._file.flush()
        self._places[pile].append((self._file.tell() - start, start))

    def items(self, pile: int = 0) -> Iterator[_Item]:
        for size, start in self._places[pile]:
            yield pickle.loads(os.pread(self._file.fileno(), size, start))
