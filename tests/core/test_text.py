import math

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from cladecast.core.base.numbers import format_numbers, parse_numbers
from cladecast.core.base.seen import NumberedHashes, SeenHashes
from cladecast.core.base.strings import Strings, join

texts = st.lists(st.text("ab;é", max_size=20), max_size=20)


@given(texts, texts)
def test_strings_behave_as_lists_do(left, right):
    strings = Strings.of(left)
    assert strings.first_rows().tolist() == [left.index(text) for text in left]
    assert strings.find(Strings.of(right)).tolist() == [left.index(text) if text in left else -1 for text in right]
    assert strings.split(ord(";"))[0].to_list() == [part for text in left for part in text.split(";")]
    assert join([b"<", strings, b">", strings], len(left)).to_list() == [f"<{text}>{text}" for text in left]
    starts = [at for at, text in enumerate(left) if at == 0 or left[at - 1] != text]
    assert strings.run_offsets().tolist() == [*starts, len(left)]


@given(st.text("0123456789.eE+-", max_size=30) | st.floats().map(repr) | st.floats().map("{:.25e}".format))
@example("8.27e-315")
@example("9007199254740993")
def test_numbers_read_as_python_reads_them(text):
    try:
        expected = float(text)
    except ValueError:
        expected = math.nan
    (found,) = parse_numbers(Strings.of([text]))
    assert found == expected if math.isfinite(expected) else math.isnan(found)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_numbers_survive_being_written(values):
    assert parse_numbers(format_numbers(np.array(values, float))).tolist() == values


def test_hashes_are_remembered_while_the_table_grows():
    random = np.random.default_rng(1)
    pool = random.integers(0, 2**64, 150_000, np.uint64)
    seen, numbered, numbers = SeenHashes(), NumberedHashes(), {}
    for hashes in random.choice(pool, (6, 40_000)):
        repeated = []
        for value in hashes.tolist():
            repeated.append(value in numbers)
            numbers.setdefault(value, len(numbers))
        assert seen.add(hashes).tolist() == repeated
        assert numbered.numbers(hashes).tolist() == [numbers[value] for value in hashes.tolist()]


def test_every_short_evalue_is_rounded_correctly():
    texts = [f"{digits}e-{exponent}" for digits in range(1000) for exponent in range(23, 285)]
    assert parse_numbers(Strings.of(texts)).tolist() == list(map(float, texts))
