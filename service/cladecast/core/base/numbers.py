"""Columns of numbers to text and back."""

import numpy as np
import orjson

from cladecast.core.base.arrays import Bytes, Floats, Ints, Out
from cladecast.core.base.jit import kernel, step
from cladecast.core.base.machine import multiply_add, parse_c_double
from cladecast.core.base.strings import Strings

_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])
_TENTHS = np.array([1 / 10**exponent for exponent in range(280)])
_TENTHS_ERRORS = np.array(
    [(d - n * 10**e) / (d * 10**e) for e, (n, d) in enumerate(map(float.as_integer_ratio, _TENTHS.tolist()))]
)
LONGEST_NUMBER = 400
_ZERO, _POINT, _COMMA, _MINUS, _PLUS, _E = b"0.,-+e"


def format_numbers(values: Ints | Floats) -> Strings:
    """Each number as JSON writes it: the shortest text that reads back the same."""
    listed = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    data = np.frombuffer(listed, np.uint8)
    marks = np.concatenate([[0], np.flatnonzero(data == _COMMA), [len(data) - 1]])[: len(values) + 1]
    return Strings(data, marks[:-1] + 1, marks[1:])


def parse_numbers(texts: Strings, decimal_mark: str = ".") -> Floats:
    """Correctly rounded; NaN for what is no finite number."""
    values = np.empty(texts.size)
    _parse_all(texts, ord(decimal_mark), np.empty(LONGEST_NUMBER + 1, np.uint8), values)
    return values


def parse_whole_numbers(texts: Strings) -> Ints:
    """-1 for what is not a whole number from 0 to 2^53."""
    values = parse_numbers(texts)
    return np.where((values >= 0) & (values < 2**53) & (values == np.floor(values)), values, -1).astype(np.int64)


@step
def _digits(data: Bytes, at: int, end: int, value: int) -> tuple[int, int]:
    while at < end and _ZERO <= data[np.uint64(at)] <= _ZERO + 9:
        value = min(value, 10**17) * 10 + (np.int64(data[np.uint64(at)]) - _ZERO)  # type: ignore[assignment]
        at += 1
    return at, value


@step
def _parse(data: Bytes, start: int, end: int, mark: int, spare: Bytes) -> float:
    if start == end or end - start > LONGEST_NUMBER:
        return np.nan
    first = start + (data[start] == _MINUS or data[start] == _PLUS)
    at, mantissa = _digits(data, first, end, np.int64(0))  # type: ignore[arg-type]
    count, exponent = at - first, 0
    if at < end and data[at] == mark:
        first = at + 1
        at, mantissa = _digits(data, first, end, mantissa)
        count, exponent = count + at - first, first - at
    if at + 1 < end and data[at] | 32 == _E:
        negative = data[at + 1] == _MINUS
        first = at + 1 + (negative or data[at + 1] == _PLUS)
        at, written = _digits(data, first, end, np.int64(0))  # type: ignore[arg-type]
        count = count if at > first else 0
        exponent += -written if negative else written
    if count == 0 or at < end:
        return np.nan
    # One operation on two exact doubles is itself correctly rounded.
    if mantissa < 2**53 and -22 <= exponent <= 22:
        value = mantissa / _POWERS_OF_TEN[-exponent] if exponent < 0 else mantissa * _POWERS_OF_TEN[exponent]
        return -value if data[start] == _MINUS else value  # type: ignore[no-any-return]
    # An e-value as aligners write it. A test tries every such number.
    if mantissa < 1000 and -len(_TENTHS) < exponent < 0:
        value = multiply_add(mantissa, _TENTHS[-exponent], mantissa * _TENTHS_ERRORS[-exponent])
        return -value if data[start] == _MINUS else value  # type: ignore[no-any-return]
    for i in range(end - start):
        spare[i] = _POINT if data[start + i] == mark else data[start + i]
    spare[end - start] = 0
    value = parse_c_double(spare)
    return value if abs(value) < np.inf else np.nan


@kernel
def _parse_all(texts: Strings, mark: int, spare: Out[Bytes], values: Out[Floats]) -> None:
    for row in range(len(values)):
        values[row] = _parse(texts.data, texts.starts[row], texts.ends[row], mark, spare)
