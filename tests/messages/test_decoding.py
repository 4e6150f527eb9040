"""The batch decoder against the model, line by line."""

import base64
import json
import math
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from cladecast.core.base.strings import Strings
from cladecast.core.hits import HIT_COLUMNS
from cladecast.messages import decoding
from cladecast.messages.columns import reads_of
from cladecast.messages.decoding import KEPT_BYTES, decode_hits
from cladecast.messages.models import MAX_HITS, MAX_NAME, MAX_RECORD_BYTES, MAX_RECORD_LINES, Hits, now_ms
from cladecast.messages.reads import Polled

SENT = 1_700_000_000_000
GOOD = b'{"read":"good","refs":["A1.1"]}'


def polled(values, **more):
    offsets = 10 + 2 * np.arange(len(values))
    return Polled(3, Strings.of(values), offsets, np.full(len(values), SENT), 1000 + 2 * len(values), **more)


def plain_reads(reads):
    batch = reads.batch

    def value(column, row, missing):
        return missing if column is None else column[row].item()

    for row, (first, stop) in enumerate(zip(batch.offsets[:-1], batch.offsets[1:], strict=True)):
        hits = {
            name: [value(getattr(batch, name), i, no) for i in range(first, stop)] for name, no in HIT_COLUMNS.items()
        }
        yield {
            "sample": tuple(reads.samples[reads.sample_of[row]]),
            "read": batch.reads.take([row]).to_list()[0],
            "refs": batch.refs.take(slice(first, stop)).to_list(),
            **{name: [None if math.isnan(each) else each for each in values] for name, values in hits.items()},
            "length": value(batch.lengths, row, 0),
            "raw": value(batch.raw_scores, row, False),
            "host": value(batch.hosts, row, False),
            "time": reads.times[row],
        }


def plain_model(hits):
    size = len(hits.refs or hits.taxids or [])
    return {
        "sample": (hits.run, hits.sample),
        "read": hits.read,
        "refs": hits.refs or [""] * size,
        **{name: getattr(hits, name) or [0 if name == "taxids" else None] * size for name in HIT_COLUMNS},
        "length": hits.length or 0,
        "raw": hits.score_kind == "raw",
        "host": hits.host,
        "time": SENT if hits.time is None else hits.time,
    }


def decode(values, **more):
    pieces = list(decode_hits(polled(values, **more)))
    reads = [read for piece in pieces for read in plain_reads(piece.reads)]
    return reads, [reject for piece in pieces for reject in piece.rejects("hits")], pieces


def check_against_model(lines):
    models, refused = [], []
    for number, line in enumerate(lines, 1):
        try:
            models.append(Hits.model_validate_json(line))
        except ValidationError:
            refused += [(number, line)] if line.strip() else []
    reads, rejects, (piece,) = decode([b"\n".join([*lines, GOOD])])
    assert reads == [plain_model(model) for model in [*models, Hits.model_validate_json(GOOD)]]
    assert piece.reads.controls == {(model.run, model.sample) for model in models if model.control}
    shown = [(r.line, r.data.encode() if r.encoding == "utf-8" else base64.b64decode(r.data)) for r in rejects]
    assert shown == refused
    return len(models), len(refused)


names = st.text(st.characters(min_codepoint=32, codec="utf-8") | st.sampled_from('"\\/a'), min_size=1, max_size=6)
wholes = st.integers(0, 2**53 - 1)
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2**54) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["read", "refs", "x"]), inner),
    max_leaves=5,
)


@st.composite
def sound_reads(draw):
    size = draw(st.integers(0, 3))

    def per_hit(values):
        return st.lists(values, min_size=size, max_size=size)

    hits = {"refs": per_hit(names), "taxids": per_hit(wholes)}
    first = draw(st.sampled_from(list(hits)))
    required = {"read": names, first: hits.pop(first)}
    nullable = hits | {
        "scores": per_hit(
            st.none() | st.integers(-(10**30), 10**30) | st.floats(allow_nan=False, allow_infinity=False)
        ),
        "evalues": per_hit(st.none() | st.floats(0, allow_infinity=False)),
        "identities": per_hit(st.none() | st.floats(0, 1) | st.integers(0, 1)),
        "coverages": per_hit(st.floats(0, 1)),
        "length": wholes,
        "time": st.integers(0, SENT),
    }
    optional = {name: st.none() | values for name, values in nullable.items()}
    optional |= {"run": st.just("") | names, "sample": names | st.just("default"), "host": st.booleans()}
    optional |= {"control": st.booleans(), "score_kind": st.sampled_from(["bits", "raw"])}
    optional["notes"] = st.just({"read": [1, {"refs": None}, [], {}], "a": "\n\U0001f9a0", "b": [True, False, -1e-3]})
    return draw(st.fixed_dictionaries(required, optional=optional))


def spelled(reads):
    styles = st.fixed_dictionaries(
        {"ensure_ascii": st.booleans(), "sort_keys": st.booleans()},
        optional={"separators": st.sampled_from([(",", ":"), (" ,\t", " :\r")])},
    )
    return st.builds(lambda read, style: json.dumps(read, **style).encode(), reads, styles)


changes = st.dictionaries(st.sampled_from([*Hits.model_fields, "extra"]), anything, max_size=1)


@settings(max_examples=100)
@given(st.lists(spelled(st.builds(dict.__or__, sound_reads(), changes)), max_size=6))
def test_accepts_exactly_what_the_model_accepts(lines):
    check_against_model(lines)


@settings(max_examples=60)
@given(st.lists(spelled(sound_reads()), max_size=6))
def test_ordinary_lines_never_need_the_model(lines):
    assert reads_of(Strings.of(lines), np.full(len(lines), SENT))[1].all()


def test_fuzzed_lines_get_the_models_verdict():
    seeds = [
        b'{"run":"r","sample":"s\\u00e9","read":"a\\"\\ud83e\\udda0","refs":["x","\xc3\xa9\xe2\x82\xac\xf0\x9f\xa6\xa0"],'
        b'"scores":[-1.5e2,null],"evalues":[0,1E-300],"identities":[1,0.25],"length":10,"time":17,"host":false}',
        b'{"read":"a","taxids":[0,9007199254740991],"score_kind":"raw","control":true,"x":{"y":[[],{},"\\n",1.0e+1]}}',
        b'{"read":"a","refs":[],"coverages":null}',
    ]
    tokens = [bytes([byte]) for byte in b'"\\,:{}[]01-+.eEu \t\r\x00\x1f\x7f\x80\xbf\xc0\xe0\xed\xa0\xf4\x90\xff']
    tokens += (
        b'null true NaN -Infinity 1e999 -0 \\ud800 \\udc00 \\u0000 \\u0072 "read":"b", "refs":[], "host":1,'.split()
    )
    chance, lines = random.Random(1), []
    for _ in range(30_000):
        line = chance.choice(seeds)
        for _ in range(chance.choice([1, 1, 2, 4])):
            at = chance.randrange(len(line) + 1)
            line = (
                line[:at]
                + chance.choice([b"", *tokens, line[chance.randrange(at + 1) : at]])
                + line[at + chance.randrange(3) :]
            )
        lines.append(line)
    accepted, refused = np.sum([check_against_model(lines[at : at + 1000]) for at in range(0, len(lines), 1000)], 0)
    assert min(accepted, refused) > 2000


@pytest.mark.parametrize(
    ("fields", "kind", "cause"),
    [
        (b'"refs":"A1.1"', "field", "refs: Input should be a valid array"),
        (b'"scores":[]', "field", "refs or taxids is required"),
        (b'"refs":["a"],"scores":[1,2]', "field", "1 refs, 2 scores"),
        (b'"refs":["a"],"identities":[98.5]', "field", "identities.0: Input should be less than or equal to 1"),
        (b'"refs":["a"],"scores":[NaN]', "field", "finite"),
        (b'"refs":["a"],"scores":[1e999]', "field", "finite"),
        (b'"taxids":[9007199254740992]', "field", "taxids.0"),
        (b'"refs":[],"time":-1', "field", "time"),
        (b'"refs":[],"time":%d' % (now_ms() * 1000), "field", "more than a day ahead"),
        (b'"refs":[],"sample":""', "field", "sample"),
        (b'"refs":[],"sample":"a\\tb"', "field", "sample"),
        (b'"refs":["\xff"]', "json", "not UTF-8"),
        (b'"refs":[],"x":' + b"[" * 10**6, "json", "recursion limit"),
        (b'"refs":["' + b"a" * (MAX_NAME + 1) + b'"]', "size", "at most 1024 characters"),
        (b'"taxids":[' + b"1," * MAX_HITS + b"1]", "size", "at most 50000 items"),
    ],
    ids=range(15),
)
def test_a_bad_line_has_its_place_and_cause_and_spares_its_neighbours(fields, kind, cause):
    line = b'{"read":"r",' + fields + b"}"
    reads, (reject,), _ = decode([GOOD, b"\n".join([GOOD, line, GOOD])])
    assert len(reads) == 3
    assert (reject.partition, reject.offset, reject.line, reject.size, reject.kind) == (3, 12, 2, len(line), kind)
    assert cause in reject.cause


def test_rare_but_sound_lines_and_the_limits_themselves_are_accepted():
    rare = [
        b'"refs":["a"],"refs":["b"]',
        b'"refs":[],"x":' + b"[" * 100 + b"]" * 100,
        b'"refs":["a"],"scores":[0.' + b"3" * 500 + b"]",
        b'"refs":["' + "é".encode() * MAX_NAME + b'"]',
        b'"taxids":[' + b"1," * (MAX_HITS - 1) + b"1]",
    ]
    assert check_against_model([b'{"read":"r",' + fields + b"}" for fields in rare]) == (len(rare), 0)


@pytest.mark.parametrize(
    ("record", "count"),
    [
        (GOOD + b"\r\n" + GOOD + b"\r\n", 2),
        (b"\n \n" + GOOD + b"\n\n\n", 1),
        (b"\xef\xbb\xbf" + GOOD, 1),
        (json.dumps(json.loads(GOOD), indent=2).encode(), 1),
        (json.dumps(json.loads(GOOD), indent="\t").replace("\n", "\r\n").encode() + b"\r\n", 1),
    ],
)
def test_records_as_people_write_them(record, count):
    assert decode([record])[:2] == (decode([GOOD] * count)[0], [])


def test_a_record_that_is_empty_too_large_or_unopened_is_one_reject():
    values = [b"", GOOD + b" " * MAX_RECORD_BYTES, GOOD, b"1\n" * (MAX_RECORD_LINES + 1), b""]
    reads, rejects, _ = decode(values, unopened={18: "a bomb"})
    assert len(reads) == 1
    assert [(each.offset, each.kind) for each in rejects] == [(10, "json"), (12, "size"), (16, "size"), (18, "size")]
    assert (len(rejects[1].data), rejects[1].size, rejects[3].cause) == (KEPT_BYTES, len(values[1]), "a bomb")


def test_pieces_follow_one_another_and_change_nothing(monkeypatch):
    values = [b'{"read":"r%d","refs":[]}\nbad' % number for number in range(50)]
    whole = decode(values)
    monkeypatch.setattr(decoding, "_PIECE_BYTES", 3000)
    reads, rejects, pieces = decode(values)
    assert (reads, rejects) == whole[:2]
    assert len(pieces) > 5
    assert [piece.next_offset for piece in pieces] == [*(piece.first_offset for piece in pieces[1:]), 1100]


def test_millions_of_tiny_lines_take_bounded_memory():
    records = polled([b"\n" * (MAX_RECORD_LINES - 1)] * 40)
    decode([GOOD])
    tracemalloc.start()
    assert sum(len(piece.reads) for piece in decode_hits(records)) == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
