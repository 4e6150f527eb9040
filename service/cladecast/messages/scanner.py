"""Find the values of known fields in lines of JSON, with no Python object per value.

It passes a line only if that is a well-formed object whose known fields hold the right kinds of value. It also holds
back a few rare lines that may be sound: with a repeated field, deep nesting, NaN or a number of hundreds of digits.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cladecast.core.base.arrays import Bytes, Flags, Ints, Out
from cladecast.core.base.jit import kernel, step
from cladecast.core.base.machine import load_word, lowest_bit, store_word
from cladecast.core.base.numbers import LONGEST_NUMBER
from cladecast.core.base.strings import Strings

TEXT, INTEGER, DECIMAL, FLAG, NULL = 1, 2, 4, 8, 16
"""Kinds of value, as bits. TEXT has no control characters."""
_BAD, _OTHER_TEXT = 0, 32
_VALUE, _KEY, _COLON_NEXT, _DONE = range(4)
_DEEPEST = 60
_QUOTE, _BACKSLASH, _COMMA, _COLON, _OBJECT, _LIST, _ZERO, _MINUS, _PLUS, _POINT, _E, _U = b'"\\,:{[0-+.eu'
_WORDS = np.frombuffer(b"true falsenull ", np.uint8)
_ESCAPED = np.zeros(256, np.int64)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -(1 << 20))
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


class Rule(NamedTuple):
    kinds: int
    """Of the value, or of each entry of a list."""
    longest: int = 0
    """In characters, for text."""
    is_list: bool = False
    nullable: bool = False


class _Rules(NamedTuple):
    kinds: Ints
    longest: Ints
    is_list: Ints
    nullable: Ints


class _Found(NamedTuple):
    text: Bytes
    """Each string without its escapes, at the place where it stood."""
    starts: Ints
    ends: Ints
    firsts: Ints
    """By field and line, the first value; `counts` has their number, or -1 for an absent or null field."""
    counts: Ints


@dataclass(frozen=True)
class Scan:
    _fields: Mapping[str, Rule]
    _lines: Strings
    _found: _Found

    def counts(self, field: str) -> Ints:
        """For each line, its number of values: -1 if the field is absent or null, or the line did not pass."""
        return self._column(self._found.counts, field)

    def values(self, field: str, offsets: Ints) -> Strings:
        """Line i's at offsets[i]:offsets[i + 1], which is either all of them or none. Absent or null is empty."""
        starts, ends = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.int64)
        _gather(self._found, self._column(self._found.firsts, field), self.counts(field), offsets, starts, ends)
        return Strings(self._found.text if self._fields[field].kinds == TEXT else self._lines.data, starts, ends)

    def _column(self, table: Ints, field: str) -> Ints:
        first = list(self._fields).index(field) * self._lines.size
        return table[first : first + self._lines.size]


def scan(lines: Strings, fields: Mapping[str, Rule]) -> Scan:
    # Room for the most values that the lines could hold. Memory that is never written costs nothing.
    room, cells = int(lines.sizes.sum()) // 2 + 2, lines.size * len(fields)
    spans = np.empty(room, np.int64), np.empty(room, np.int64)
    found = _Found(np.empty_like(lines.data), *spans, np.zeros(cells, np.int64), np.full(cells, -1))
    passed = np.empty(lines.size, np.bool_)
    rules = _Rules(*np.array(list(zip(*fields.values(), strict=True)), np.int64))
    _scan_all(lines, Strings.of(fields), rules, found, passed)
    found.counts.reshape(len(fields), lines.size)[:, np.flatnonzero(~passed)] = -1
    return Scan(fields, lines, found)


@step
def _byte(data: Bytes, at: int, end: int) -> int:
    """0 beyond the end, which JSON allows nowhere."""
    return np.int64(data[np.uint64(at)]) if at < end else np.int64(0)  # type: ignore[return-value]


@step
def _hex(data: Bytes, at: int, end: int) -> int:
    """The number in an escape such as \\u00e9; negative if there is none."""
    code = 0 if _byte(data, at, end) == _BACKSLASH and _byte(data, at + 1, end) == _U else -1
    for place in range(at + 2, at + 6):
        code = code * 16 + _HEX[_byte(data, place, end)]
    return code


@step
def _rare_character(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point of an escape or of several bytes of UTF-8, or a negative number; and where it ends."""
    first = _byte(data, at, end)
    if first == _BACKSLASH:
        escaped = _ESCAPED[_byte(data, at + 1, end)]
        if escaped > 0:
            return escaped, at + 2
        code, low, size = _hex(data, at, end), _hex(data, at + 6, end), 6
        if 0xD800 <= code < 0xDC00 and 0xDC00 <= low < 0xE000:
            code, size = 0x10000 + ((code - 0xD800) << 10) + low - 0xDC00, 12
    else:
        size = 2 + (first >= 0xE0) + (first >= 0xF0)
        code = first & (0x7F >> size) if 0xC0 <= first < 0xF8 else -1
        for place in range(at + 1, at + size):
            code = code << 6 | _byte(data, place, end) & 0x3F if _byte(data, place, end) >> 6 == 2 else -1
        if code < (0x80 if size == 2 else 0x800 if size == 3 else 0x10000):
            code = -1
    return -1 if 0xD800 <= code < 0xE000 or code > 0x10FFFF else code, at + size


@step
def _each(byte: int) -> np.uint64:
    return np.uint64(byte) * np.uint64(0x0101010101010101)


@step
def _below(word: np.uint64, limit: int) -> np.uint64:
    """The high bit is set in the first byte that is less than `limit`, and in none before it."""
    return (word - _each(limit)) & ~word


@step
def _string(data: Bytes, at: int, end: int, text: Bytes) -> tuple[int, int, int, int]:
    """From after the opening quote: the kind, where it ends in `data` and in `text`, and its characters."""
    kind, to = TEXT, at
    while at + 8 <= end:  # Plain characters, eight at a time.
        word = load_word(data, at)
        store_word(text, at, word)
        odd = _below(word, 0x20) | _below(word ^ _each(_QUOTE), 1) | _below(word ^ _each(_BACKSLASH), 1)
        odd = (odd | word) & _each(0x80)
        at += lowest_bit(odd) >> 3
        if odd:
            break
    to, characters = at, at - to
    while _byte(data, at, end) != _QUOTE:
        byte, characters = _byte(data, at, end), characters + 1
        if 0x20 <= byte < 0x80 and byte != _BACKSLASH:
            text[np.uint64(to)] = byte
            at, to = at + 1, to + 1
            continue
        code, at = _rare_character(data, at, end)
        if code < 0:
            return _BAD, at, to, characters
        kind = _OTHER_TEXT if code < 0x20 else kind
        more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        text[to] = (0xF80 >> more) & 0xFF | code >> 6 * more if more else code
        for place in range(1, more + 1):
            text[to + place] = 0x80 | (code >> 6 * (more - place)) & 0x3F
        to += more + 1
    return kind, at + 1, to, characters


@step
def _digits(data: Bytes, at: int, end: int) -> int:
    while _ZERO <= _byte(data, at, end) <= _ZERO + 9:
        at += 1
    return at


@step
def _literal(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """The kind of a number or word, and where it ends."""
    byte = _byte(data, start, end)
    if byte > _ZERO + 9:
        word = 0 if byte == _WORDS[0] else 5 if byte == _WORDS[5] else 10
        size = 5 if word == 5 else 4
        for place in range(size):
            if _byte(data, start + place, end) != _WORDS[word + place]:
                return _BAD, start
        return NULL if word == 10 else FLAG, start + size
    first = start + (byte == _MINUS)
    at = first + 1 if _byte(data, first, end) == _ZERO else _digits(data, first, end)
    kind = INTEGER
    if at > first and _byte(data, at, end) == _POINT:
        kind, first, at = DECIMAL, at + 1, _digits(data, at + 1, end)
    if at > first and _byte(data, at, end) | 32 == _E:
        first = at + 1 + (_byte(data, at + 1, end) == _MINUS or _byte(data, at + 1, end) == _PLUS)
        kind, at = DECIMAL, _digits(data, first, end)
    return kind if first < at <= start + LONGEST_NUMBER else _BAD, at


@step
def _field_named(names: Strings, text: Bytes, start: int, end: int) -> int:
    for field in range(len(names.starts)):
        if names.ends[field] - names.starts[field] == end - start:
            at = start
            while at < end and text[at] == names.data[names.starts[field] + at - start]:
                at += 1
            if at == end:
                return field
    return -1


@step
def _line(texts: Strings, line: int, names: Strings, rules: _Rules, found: _Found, free: int) -> int:
    """Returns the next free place for a value, or 0 if the line does not pass."""
    data, at, end, lines = texts.data, texts.starts[line], texts.ends[line], len(texts.starts)
    wanted, field, seen, just_opened = _VALUE, -1, 0, False
    depth, in_object = 0, 0  # One bit per level, the innermost lowest.
    while at < end:
        byte, start = _byte(data, at, end), at
        at += 1
        if byte <= 0x20 and (byte == 0x20 or byte == 0x09 or byte == 0x0A or byte == 0x0D):
            continue
        may_close, just_opened = just_opened or wanted == _DONE, False
        if depth == 0 and (wanted != _VALUE or byte != _OBJECT):
            return 0
        if wanted == _DONE and byte == _COMMA:
            wanted = _KEY if in_object & 1 else _VALUE
        elif may_close and byte == (_OBJECT if in_object & 1 else _LIST) + 2:
            wanted, depth, in_object = _DONE, depth - 1, in_object >> 1
        elif wanted == _COLON_NEXT and byte == _COLON:
            wanted = _VALUE
        elif wanted == _VALUE and byte | 32 == _OBJECT:
            if depth == _DEEPEST or (field >= 0 and not (depth == 1 and byte == _LIST and rules.is_list[field])):
                return 0
            if field >= 0:
                found.counts[field * lines + line] = 0
            depth, in_object, just_opened = depth + 1, in_object << 1 | (byte == _OBJECT), True
            wanted = _KEY if byte == _OBJECT else _VALUE
        elif wanted == _VALUE or (wanted == _KEY and byte == _QUOTE):
            if byte == _QUOTE:
                start = at
                kind, at, stop, characters = _string(data, at, end, found.text)
            else:
                kind, at = _literal(data, start, end)
                stop, characters = start if kind == NULL else at, 0
            if kind == _BAD:
                return 0
            if wanted == _KEY:
                field = _field_named(names, found.text, start, stop) if depth == 1 else -1
                if field >= 0:
                    if seen >> field & 1:
                        return 0
                    seen |= 1 << field
                    found.firsts[field * lines + line] = free
            elif field >= 0 and not (depth == 1 and kind == NULL and rules.nullable[field]):
                if depth != 1 + rules.is_list[field] or not kind & rules.kinds[field]:
                    return 0
                if characters > rules.longest[field]:
                    return 0
                found.starts[free], found.ends[free] = start, stop
                free += 1
                found.counts[field * lines + line] = free - found.firsts[field * lines + line]
            wanted = _COLON_NEXT if wanted == _KEY else _DONE
            if wanted == _DONE and _byte(data, at, end) == _COMMA:  # Spares the commonest turn of the loop.
                wanted, at = _KEY if in_object & 1 else _VALUE, at + 1
        else:
            return 0
    return free if wanted == _DONE and depth == 0 else 0


@kernel
def _scan_all(lines: Strings, names: Strings, rules: _Rules, found: Out[_Found], passed: Out[Flags]) -> None:
    free = 1
    for line in range(len(passed)):
        after = _line(lines, line, names, rules, found, free)
        passed[line], free = after > 0, max(after, free)


@kernel
def _gather(found: _Found, firsts: Ints, counts: Ints, offsets: Ints, starts: Out[Ints], ends: Out[Ints]) -> None:
    for line in range(len(counts)):
        for to in range(np.uint64(offsets[line]), np.uint64(offsets[line + 1])):
            at = np.uint64(firsts[line] - offsets[line]) + np.uint64(to)
            starts[to], ends[to] = (found.starts[at], found.ends[at]) if counts[line] > 0 else (0, 0)
