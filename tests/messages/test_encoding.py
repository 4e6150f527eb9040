import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cladecast.core.assigner import Assigner
from cladecast.core.base.strings import Strings
from cladecast.formats.assignments import table_header, table_rows
from cladecast.messages.encoding import encode_assignments, encode_hits, escaped
from cladecast.messages.models import Assignment
from cladecast.messages.refinement import Refined
from cladecast.settings import MethodSettings
from tests.conftest import rows_of
from tests.messages.test_decoding import decode, sound_reads, spelled

READS = [
    {"read": 'a "quoted" \\ é', "refs": ["A1.1", "A2.1"], "sample": 's"1', "run": "r", "time": 5},
    {"read": "human", "refs": [], "host": True},
    {"read": "lost", "refs": ["nowhere"]},
    {"read": "wide", "taxids": [51, 61, 92]},
]


def reads_from(messages):
    (piece,) = decode([json.dumps(message).encode() for message in messages])[2]
    return piece.reads


@settings(max_examples=50)
@given(st.lists(spelled(sound_reads()), min_size=1, max_size=7), st.integers(1, 4))
def test_hits_come_back_as_they_went(lines, pack):
    plain, _, (piece,) = decode(lines)
    records = encode_hits(piece.reads, pack)
    again, rejects, (back,) = decode(records.values.to_bytes())
    assert (again, rejects, back.reads.controls) == (plain, [], piece.reads.controls)
    assert records.size == -(-len(lines) // pack)


def test_packed_records_fit_a_topic_with_kafkas_defaults():
    reads = reads_from([{"read": "r", "refs": ["x" * 1000] * size} for size in [100] * 20 + [800] + [100] * 5])
    records = encode_hits(reads, 1000)
    assert records.values.sizes.max() < 1_000_000
    assert len(decode(records.values.to_bytes())[0]) == 26


def test_nothing_encodes_to_no_records(toy_index):
    reads = reads_from(READS).take(np.arange(0))
    calls, _ = Assigner(toy_index, MethodSettings(method="tango")).assign(reads.batch)
    assert {
        encode_hits(reads, 5).size,
        *(encode_assignments(reads, calls, toy_index, "tango", n).size for n in (1, 5)),
    } == {0}


@given(st.lists(st.binary(max_size=5) | st.text(max_size=5).map(str.encode)))
def test_any_bytes_are_escaped_to_json(texts):
    found = [json.loads(b'"' + text + b'"') for text in escaped(Strings.of(texts)).to_bytes()]
    assert found == [text.decode(errors="replace") for text in texts]


@pytest.mark.parametrize("method", ["lca", "tango"])
def test_assignments_hold_the_tables_columns_and_no_host(toy_index, method):
    reads = reads_from(READS)
    calls, _ = Assigner(toy_index, MethodSettings(method=method)).assign(reads.batch)
    records = encode_assignments(reads, calls, toy_index, method)
    messages = [Assignment.model_validate_json(value, strict=True) for value in records.values.to_bytes()]
    table = table_header(method) + table_rows("", reads.batch.reads, calls, toy_index.taxonomy).tobytes()
    for message, row, key in zip(messages, rows_of(table.decode()), records.keys.to_bytes(), strict=True):
        cells = message.model_dump() | {"sample": "", "optima": ",".join(map(str, message.optima or []))}
        assert {name: "" if cells[name] is None else str(cells[name]) for name in row} == row
        assert json.loads(key) == [message.run, message.sample, message.read]
    assert [message.read for message in messages] == [READS[0]["read"], "lost", "wide"]
    assert (messages[0].sample, messages[0].time, messages[0].index) == ('s"1', 5, toy_index.fingerprint)
    packed = encode_assignments(reads, calls, toy_index, method, pack=2).values.to_bytes()
    assert [value.split(b"\n") for value in packed] == [records.values.to_bytes()[:2], records.values.to_bytes()[2:]]


def test_a_revision_makes_refined_messages(toy_index):
    reads = reads_from(READS[2:])
    calls, _ = Assigner(toy_index, MethodSettings()).assign(reads.batch)
    records = encode_assignments(
        reads, replace(calls, confidences=np.array([0, 1 / 3])), toy_index, "posterior", revision=7
    )
    messages = map(Refined.model_validate_json, records.values.to_bytes())
    assert [(message.confidence, message.revision) for message in messages] == [(None, 7), (0.333333, 7)]
    assert json.loads(records.keys.text(1)) == ["posterior", "", "default", "wide"]
