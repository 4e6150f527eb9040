"""Opening inputs, and writing outputs whole or not at all."""

import codecs
import contextlib
import io
import os
import select
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from xopen import xopen

from cladecast.errors import InputError

PIPE = Path("-")
CHUNK_BYTES = 2 << 20
MAX_UNCUT_BYTES = 256 << 20
"""The most text that one line, or the adjacent lines of one read, may take."""

_PIPE_PATIENCE = 0.5
_COMPRESSED = (".gz", ".bgz", ".bz2", ".xz", ".zst")


def plain_name(path: Path) -> str:
    """The file's name without its compression suffix."""
    return path.stem if path.suffix.lower() in _COMPRESSED else path.name


def display_name(path: Path) -> str:
    return "standard input" if path == PIPE else str(path)


@contextlib.contextmanager
def open_raw(path: Path) -> Iterator[io.BufferedReader]:
    with contextlib.nullcontext(sys.stdin.buffer) if path == PIPE else path.open("rb") as raw:
        yield cast(io.BufferedReader, raw)


@dataclass(frozen=True)
class Chunk:
    """Whole lines of a file, each ending in a plain newline."""

    data: bytes | bytearray
    source: str
    unterminated: bool = False
    """Whether the file ended within the last line."""
    last: bool = False
    stalled: bool = False
    """Whether a pipe had nothing more for now."""


def after_last_line(data: bytearray) -> int:
    return data.rfind(b"\n") + 1


class TextStream:
    """UTF-8 text, plain or compressed, whose line ends and byte-order mark make no difference."""

    def __init__(self, raw: BinaryIO, source: str) -> None:
        self.source = source
        with decompressing(self.source):
            self._stream = cast(io.BufferedIOBase, xopen(raw, "rb", threads=0))
        self._pipe = None if raw.seekable() else raw
        self._ended = self._stalled = self._after_return = False
        self._pending = self._extended(b"", CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)

    def head(self) -> bytes:
        """The first two megabytes or so, in whole lines, for recognising the format. They are not used up."""
        if b"\0" in self._pending[:1024]:
            raise InputError(f"{self.source} is not UTF-8 text; if it is a workbook or UTF-16, save it as UTF-8 text")
        while not after_last_line(self._pending) and self.widen_head():
            pass
        return bytes(self._pending if self._ended else self._pending[: after_last_line(self._pending)])

    def widen_head(self) -> bool:
        """False if the head is the whole text already."""
        if self._ended:
            return False
        self._pending = self._extended(self._pending, max(CHUNK_BYTES, len(self._pending)))
        return True

    def blank_lines(self, count: int) -> None:
        """Empty the first lines of the head. The others keep their numbers."""
        rest = self._pending.split(b"\n", count)[count:]
        self._pending = bytearray(b"\n" * count) + b"".join(rest)

    def chunks(self, cut: Callable[[bytearray], int] = after_last_line) -> Iterator[Chunk]:
        """`cut` says where text may be parted, or 0 if nowhere yet."""
        data = self._pending
        while not self._ended:
            rest = data
            if end := cut(data):
                rest = data[end:]
                del data[end:]
                yield Chunk(data, self.source, stalled=self._stalled)
            data = self._extended(rest, max(CHUNK_BYTES, len(rest)))
        if data:
            unterminated = not data.endswith(b"\n")
            yield Chunk(data + b"\n" if unterminated else data, self.source, unterminated, last=True)

    def _extended(self, kept: bytes | bytearray, size: int) -> bytearray:
        if len(kept) > MAX_UNCUT_BYTES:
            raise InputError(f"{self.source} has a line or a read of more than {MAX_UNCUT_BYTES >> 20} MiB")
        data = bytearray(len(kept) + size)
        data[: len(kept)] = kept
        with decompressing(self.source):
            read = self._fill(memoryview(data)[len(kept) :])
        self._ended = read < size and not self._stalled
        del data[len(kept) + read :]
        if self._after_return and data.startswith(b"\n", len(kept)):
            del data[len(kept)]
        self._after_return = data.endswith(b"\r")
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data

    def _fill(self, room: memoryview) -> int:
        """All of the room, unless the text ends or a pipe stalls: what a slow aligner has written should not wait."""
        if self._pipe is None:
            return self._stream.readinto(room)
        filled, deadline, self._stalled = 0, time.monotonic() + _PIPE_PATIENCE, False
        while filled < len(room) and not self._stalled and (piece := self._stream.read1(len(room) - filled)):
            room[filled : filled + len(piece)] = piece
            filled += len(piece)
            self._stalled = not select.select([self._pipe], [], [], max(deadline - time.monotonic(), 0))[0]
        return filled


@contextlib.contextmanager
def decompressing(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each decompressor has error types of its own.
        raise InputError(f"{source} is truncated or damaged: {error}") from error


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextStream]:
    with open_raw(path) as raw:
        yield TextStream(raw, display_name(path))


@contextlib.contextmanager
def write_whole(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A seekable file whose content reaches `path` (`-` is standard output) only if the block succeeds."""
    if path == PIPE or (path.exists() and not path.is_file()):
        with tempfile.TemporaryFile() as held:
            yield held
            held.seek(0)
            with contextlib.nullcontext(sys.stdout.buffer) if path == PIPE else path.open("wb") as target:
                shutil.copyfileobj(held, target, CHUNK_BYTES)
                target.flush()
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as held:
            if path.exists():
                shutil.copymode(path, draft)
            yield held
            if durable:
                held.flush()
                os.fsync(held.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
