"""Columns of text held as spans of one byte buffer, so that no Python object is made per entry."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import Bytes, Flags, Hashes, Ints, Ints32, Out, offsets_of
from cladecast.core.base.jit import kernel, step
from cladecast.core.base.machine import highest_bit, load_word, prefetch, store_word

_NO_CUTS = np.empty(0, np.uint8)
_AHEAD = 16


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
    """An empty open-addressing table. It stays a third full, which is quicker, or if it is large, two thirds.

    A slot holds a row and, in the bits to spare, some of its key's hash, so that few other keys need be looked at.
    """
    return np.full(max(entries * 3 // 2, min(3 * entries, 2**24)) + 1, -1, np.int32)


def rows_in_slots(slots: Ints32) -> Ints32:
    """The first row of each distinct key."""
    return slots[slots >= 0] & np.int32((1 << min(len(slots).bit_length(), 31)) - 1)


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
def _row_mask(slots: Ints32) -> int:
    return ((2 << highest_bit(len(slots))) - 1) & 0x7FFFFFFF  # type: ignore[no-any-return]


@step
def _home(slots: Ints32, hashed: np.uint64) -> int:
    return np.int64(((hashed >> np.uint64(32)) * np.uint64(len(slots))) >> np.uint64(32))  # type: ignore[return-value]


@step
def _tag(slots: Ints32, hashed: np.uint64) -> int:
    return np.int64(hashed) & 0x7FFFFFFF & ~_row_mask(slots)  # type: ignore[return-value]


@step
def _next_match(slots: Ints32, slot: int, hashed: np.uint64) -> int:
    """From this slot on, the first that is empty or has the hash's tag."""
    while True:
        slot = slot if slot < len(slots) else 0
        held = slots[np.uint64(slot)]
        if held < 0 or held & ~_row_mask(slots) == _tag(slots, hashed):
            return slot
        slot += 1


@step
def _probe(keys: Strings, cuts: Bytes, slots: Ints32, slot: int, wanted: Strings, row: int, hashed: np.uint64) -> int:
    """From this slot on, the one that holds the wanted text, or the empty one where it belongs."""
    while True:
        slot = _next_match(slots, slot, hashed)
        key = slots[slot] & _row_mask(slots)
        if slots[slot] < 0 or _same(keys, key, cuts[key] if len(cuts) else 0, wanted, row):
            return slot
        slot += 1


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
        prefetch(slots, 4 * _home(slots, hashes[min(row + _AHEAD, len(firsts) - 1)]))
        slot = _probe(keys, keys.data[:0], slots, _home(slots, hashes[row]), keys, row, hashes[row])
        if slots[slot] < 0:
            slots[slot] = row | _tag(slots, hashes[row])
        firsts[row] = slots[slot] & _row_mask(slots)


@kernel
def _find_all(keys: Strings, cuts: Bytes, slots: Ints32, wanted: Strings, hashes: Hashes, rows: Out[Ints]) -> None:
    """A look-up waits on memory three times: for its slot, the key's place and the key. So three are under way."""
    count, mask = len(rows), _row_mask(slots)
    for turn in range(count + 3 * _AHEAD):
        second, third, row = turn - _AHEAD, turn - 2 * _AHEAD, turn - 3 * _AHEAD
        if turn < count:
            prefetch(slots, 4 * _home(slots, hashes[turn]))
        if 0 <= second < count:
            rows[second] = _next_match(slots, _home(slots, hashes[second]), hashes[second])
            prefetch(keys.starts, 8 * (slots[rows[second]] & mask))
        if 0 <= third < count and slots[rows[third]] >= 0:
            prefetch(keys.data, keys.starts[slots[rows[third]] & mask])
        if row >= 0:
            held = slots[_probe(keys, cuts, slots, rows[row], wanted, row, hashes[row])]
            rows[row] = held & mask if held >= 0 else -1


@kernel
def _append_all(pieces: Strings, data: Out[Bytes], cursors: Out[Ints], limits: Ints) -> None:
    stride = 1 if len(pieces.starts) > 1 else 0
    for row in range(len(cursors)):
        prefetch(pieces.data, pieces.starts[min(row + _AHEAD, len(cursors) - 1) * stride])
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
