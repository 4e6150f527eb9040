"""Columns of text held as spans of one byte buffer, so that no Python object is made per entry."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cladecast.core.arrays import Bytes, Flags, Hashes, Ints, Ints32, Out, offsets_of
from cladecast.core.jit import kernel, step
from cladecast.core.machine import load_word, store_word

_NO_CUTS = np.empty(0, np.uint8)


class Strings(NamedTuple):
    """Entry i is the UTF-8 text data[starts[i]:ends[i]]. Spans may overlap and come in any order."""

    data: Bytes
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, texts: Iterable[str | bytes]) -> "Strings":
        encoded = [text.encode() if isinstance(text, str) else text for text in texts]
        sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls.from_offsets(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(sizes))

    @classmethod
    def from_offsets(cls, data: Bytes, offsets: Ints) -> "Strings":
        return cls(data, offsets[:-1], offsets[1:])

    @classmethod
    def concatenate(cls, parts: Sequence["Strings"]) -> "Strings":
        packed = [part.packed() for part in parts] or [cls.of([])]
        sizes = np.concatenate([part.sizes for part in packed])
        return cls.from_offsets(np.concatenate([part.data for part in packed]), offsets_of(sizes))

    @property
    def size(self) -> int:
        return len(self.starts)

    @property
    def sizes(self) -> Ints:
        return self.ends - self.starts

    def take(self, rows: Ints | Ints32 | Flags | slice) -> "Strings":
        return Strings(self.data, self.starts[rows], self.ends[rows])

    def packed(self) -> "Strings":
        """A copy whose entries lie end to end in a buffer of their own."""
        return join([self], self.size)

    def spanning(self, offsets: Ints) -> "Strings":
        """For each group, the text from the start of its first entry to the end of its last."""
        starts = np.append(self.starts, 0)[offsets[:-1]]
        return Strings(self.data, starts, np.where(np.diff(offsets) > 0, np.append(0, self.ends)[offsets[1:]], starts))

    def text(self, row: int) -> str:
        return self.data[self.starts[row] : self.ends[row]].tobytes().decode(errors="replace")

    def to_bytes(self) -> list[bytes]:
        packed = self.packed()
        data = packed.data.tobytes()
        return [data[start:end] for start, end in zip(packed.starts.tolist(), packed.ends.tolist(), strict=True)]

    def to_list(self) -> list[str]:
        return [entry.decode() for entry in self.to_bytes()]

    def hashes(self) -> Hashes:
        """A 64-bit hash of each entry. Stored indexes and TANGO's ties depend on it, so it never changes."""
        hashes = np.empty(self.size, np.uint64)
        _hash_all(self, hashes)
        return hashes

    def matches(self, other: "Strings") -> Flags:
        """Row by row; a single entry in `other` is compared with every row."""
        same = np.empty(self.size, np.bool_)
        _compare_all(self, other, same)
        return same

    def equals(self, text: str) -> Flags:
        return self.matches(Strings.of([text]))

    def run_offsets(self) -> Ints:
        """The offsets of the runs of equal neighbours."""
        differs = ~self.take(slice(1, None)).matches(self.take(slice(0, -1)))
        return np.flatnonzero(np.concatenate([[True], differs, [True]])[: self.size + 1])

    def first_rows(self) -> Ints32:
        """For each entry, the first row that holds the same text."""
        slots = new_slots(self.size)
        firsts = np.empty(self.size, np.int32)
        fill_slots(self, self.hashes(), slots, firsts)
        return firsts

    def find(self, wanted: "Strings") -> Ints:
        """For each wanted text, the first row that holds it, or -1."""
        slots = new_slots(self.size)
        fill_slots(self, self.hashes(), slots, np.empty(self.size, np.int32))
        return find_in_slots(self, slots, wanted)

    def split(self, separator: int) -> tuple["Strings", Ints]:
        """Every entry's parts, and their offsets. An entry without the separator is one part."""
        packed = self.packed()
        marks = np.flatnonzero(packed.data == separator)
        before_start, before_end = np.searchsorted(marks, packed.starts), np.searchsorted(marks, packed.ends)
        starts, ends = np.insert(marks + 1, before_start, packed.starts), np.insert(marks, before_end, packed.ends)
        return Strings(packed.data, starts, ends), offsets_of(before_end - before_start + 1)

    def all_digits(self) -> Flags:
        """True for an empty entry too."""
        packed = self.packed()
        others = offsets_of(packed.data - np.uint8(ord("0")) > 9)
        return others[packed.starts] == others[packed.ends]  # type: ignore[no-any-return]


def join(columns: Sequence[Strings | bytes], rows: int) -> Strings:
    """Each row's pieces run together; `bytes` is the same piece in every row. The result is packed."""
    sizes = np.full(rows, sum(len(column) for column in columns if isinstance(column, bytes)), np.int64)
    for column in columns:
        if isinstance(column, Strings):
            sizes += column.sizes
    offsets = offsets_of(sizes)
    data, cursors = np.empty(offsets[-1], np.uint8), offsets[:-1].copy()
    for column in columns:
        _append_all(column if isinstance(column, Strings) else _constant(column), data, cursors, offsets[1:])
    return Strings.from_offsets(data, offsets)


def _constant(text: bytes) -> Strings:
    return Strings(np.frombuffer(text + bytes(8), np.uint8), np.zeros(1, np.int64), np.full(1, len(text)))


def new_slots(entries: int) -> Ints32:
    """An empty open-addressing table, which stays at most two thirds full. A slot holds a row."""
    return np.full(entries * 3 // 2 + 1, -1, np.int32)


def find_in_slots(keys: Strings, slots: Ints32, wanted: Strings, cuts: Bytes | None = None) -> Ints:
    """Each wanted text's row among the keys, or -1. `cuts` are the bytes to leave off each key's end."""
    rows = np.empty(wanted.size, np.int64)
    _find_all(keys, _NO_CUTS if cuts is None else cuts, slots, wanted, wanted.hashes(), rows)
    return rows


@step
def _word(data: Bytes, position: int, end: int) -> np.uint64:
    """Up to eight bytes from `position`, zero beyond `end`."""
    size = min(end - position, 8)
    if position + 8 <= len(data):
        return load_word(data, position) & (np.uint64(0xFFFFFFFFFFFFFFFF) >> np.uint64(64 - 8 * size))  # type: ignore[no-any-return]
    word = np.uint64(0)
    for i in range(size):
        word |= np.uint64(data[position + i]) << np.uint64(8 * i)
    return word


@step
def _same(left: Strings, i: int, cut: int, right: Strings, j: int) -> bool:
    at, end, other, other_end = left.starts[i], left.ends[i] - cut, right.starts[j], right.ends[j]
    if end - at != other_end - other:
        return False
    while at < end:
        if _word(left.data, at, end) != _word(right.data, other, other_end):
            return False
        at += 8
        other += 8
    return True


@step
def _probe(keys: Strings, cuts: Bytes, slots: Ints32, wanted: Strings, row: int, hashed: np.uint64) -> int:
    """The slot that holds the wanted text, or the empty one where it belongs."""
    slot = np.int64(((hashed >> np.uint64(32)) * np.uint64(len(slots))) >> np.uint64(32))
    while slots[slot] >= 0 and not _same(keys, slots[slot], cuts[slots[slot]] if len(cuts) else 0, wanted, row):
        slot = slot + 1 if slot + 1 < len(slots) else np.int64(0)
    return slot  # type: ignore[return-value]


@kernel
def _hash_all(strings: Strings, hashes: Out[Hashes]) -> None:
    for row in range(len(hashes)):
        at, end = strings.starts[row], strings.ends[row]
        state = np.uint64(end - at) * np.uint64(0x9E3779B97F4A7C15)
        while at < end:
            state = (state ^ _word(strings.data, at, end)) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(32))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(29)
            at += 8
        hashes[row] = state


@kernel
def _compare_all(left: Strings, right: Strings, same: Out[Flags]) -> None:
    stride = 1 if len(right.starts) > 1 else 0
    for row in range(len(same)):
        same[row] = _same(left, row, 0, right, row * stride)


@kernel
def fill_slots(keys: Strings, hashes: Hashes, slots: Out[Ints32], firsts: Out[Ints32]) -> None:
    """Enter each distinct key, and note every key's first row."""
    for row in range(len(firsts)):
        slot = _probe(keys, keys.data[:0], slots, keys, row, hashes[row])
        if slots[slot] < 0:
            slots[slot] = row
        firsts[row] = slots[slot]


@kernel
def _find_all(keys: Strings, cuts: Bytes, slots: Ints32, wanted: Strings, hashes: Hashes, rows: Out[Ints]) -> None:
    for row in range(len(rows)):
        rows[row] = slots[_probe(keys, cuts, slots, wanted, row, hashes[row])]


@kernel
def _append_all(pieces: Strings, data: Out[Bytes], cursors: Out[Ints], limits: Ints) -> None:
    stride = 1 if len(pieces.starts) > 1 else 0
    for row in range(len(cursors)):
        at, end, to = pieces.starts[row * stride], pieces.ends[row * stride], cursors[row]
        cursors[row] = to + end - at
        # A whole word may spill past the piece, into room that the row's later pieces overwrite.
        while at < end and to + 8 <= limits[row] and at + 8 <= len(pieces.data):
            store_word(data, to, load_word(pieces.data, at))
            at += 8
            to += 8
        while at < end:
            data[to] = pieces.data[at]
            at += 1
            to += 1
