import contextlib
import subprocess
import sys
import warnings

import numpy as np
import pandas
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cladecast
from cladecast import Classifier, HitTable, InputError
from tests.conftest import TOY, rows_of, run_cladecast

HITS = {
    "read": ["007", "NA", "007", "none", "NA"],
    "ref": ["A1.1", "B1.1", "A2.1", None, None],
    "taxid": [None, None, None, None, 92],
    "score": [200, 90, 199, None, 300],
}
ANSWERS = [("007", 50, ""), ("NA", 92, ""), ("none", 0, "no-hits")]


@pytest.fixture(scope="module")
def classifier(toy_index):
    return Classifier(toy_index)


def test_importing_the_package_loads_nothing_heavy():
    subprocess.run([sys.executable, "-c", "import cladecast, sys; assert 'numpy' not in sys.modules"], check=True)


@pytest.mark.parametrize(
    "form",
    [
        dict,
        pandas.DataFrame,
        lambda columns: pandas.DataFrame(columns).convert_dtypes().set_axis([9, 7, 5, 3, 1]),
        polars.DataFrame,
        lambda columns: {name: np.array(values) for name, values in columns.items()},
        lambda columns: HitTable(columns).to_columns(),
        lambda columns: iter([HitTable(columns)]),
    ],
)
def test_every_form_of_a_batch_gives_the_same_answers(classifier, form):
    assert [(call.read, call.taxid, call.reason) for call in classifier.assign_batch(form(HITS))] == ANSWERS


def test_a_data_frame_of_blast_output(toy_index):
    names = "qseqid sseqid pident length mismatch gapopen qstart qend sstart send evalue bitscore"
    frame = pandas.read_table(TOY / "hits.b6", names=names.split())
    assert Classifier(toy_index, min_identity=99).assign_batch(frame).counts() == {0: 1, 51: 3}


@pytest.mark.parametrize("method", ["lca", "tango", "mtr", "posterior"])
def test_the_answers_are_those_of_the_command(toy_index_path, method):
    rows = rows_of(run_cladecast("assign", TOY / "hits.b6", "--index", toy_index_path, "--method", method).stdout)
    classifier = Classifier(toy_index_path, method)
    judge = classifier.assign_batch if method in ("lca", "tango") else classifier.refine
    columns = judge(cladecast.read_hits(TOY / "hits.b6")).to_columns()
    assert list(columns) == list(rows[0])[1:]
    for name in list(columns)[:7]:
        assert list(map(str, columns[name])) == [row[name] for row in rows]
    for nothing in [], {"read": [], "ref": []}:
        assert (list(judge(nothing)), judge(nothing).counts(), list(judge(nothing).to_columns())) == (
            [],
            {},
            [*columns],
        )


@given(st.lists(st.lists(st.tuples(st.sampled_from([51, 52, 511, 61, 92]), st.integers(97, 100))), max_size=4))
def test_a_read_alone_gets_its_answer_in_a_batch(toy_index, reads):
    classifier = Classifier(toy_index, "tango", q=0)
    messages = [
        {"read": f"r{number}", "taxids": np.array([t for t, _ in hits], int), "scores": tuple(s for _, s in hits)}
        for number, hits in enumerate(reads)
    ]
    assert [classifier.assign(**message) for message in messages] == list(classifier.assign_batch(messages))


def test_ignore_takes_names_and_taxids(toy_index):
    for ignore in "viruses", 90, ["Viruses"], (90,):
        assert Classifier(toy_index, ignore=ignore).assign(taxids=[51, 92]).taxid == 51


def test_mostly_unknown_references_give_a_warning(classifier):
    with pytest.warns(UserWarning, match="'X1'.*right map"):
        classifier.assign_batch({"read": ["r"], "ref": ["X1"]})


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda c: c.assign("A1.1"), "refs: Input should be a valid list"),
        (lambda c: c.assign(["A1.1"], [1, 2]), "1 refs, 2 scores"),
        (lambda c: c.assign(taxids=[-1]), "taxids.0"),
        (lambda c: c.assign(["A1.1"], identities=[99]), "identities.0"),
        (lambda c: c.assign_batch("hits.b6"), "read_hits"),
        (lambda c: c.assign_batch({"ref": ["A1.1"]}), "need the column `read`"),
        (lambda c: c.assign_batch(HITS | {"score": [1]}), "5 reads.*1 scores"),
        (lambda c: c.assign_batch(HITS | {"scroe": [1] * 5}), "'scroe' is unknown"),
        (lambda c: c.assign_batch(HITS | {"identity": [99] * 5}), "99 is not from 0 to 1"),
        (lambda c: c.assign_batch(HITS | {"taxid": [1.5] * 5}), "whole numbers"),
        (lambda c: c.assign_batch(HITS | {"score": np.ones((5, 2))}), "flat list"),
        (lambda c: c.assign_batch(HITS | {"read": [np.nan] * 5}), "row 0 has no read"),
        (lambda c: c.assign_batch([{"read": "r", "refs": [], "sample": s} for s in "ab"]), "several samples"),
        (lambda c: c.refine(HITS, "lca"), "'mtr' or 'posterior'"),
        (lambda c: c.lineage("Nus"), "no taxon 'Nus'"),
        (lambda c: Classifier(c.index, "mtr").assign(["A1.1"]), "refine"),
        (lambda c: Classifier(c.index, min_score=5).assign(["A1.1"]), "gives no scores"),
        (lambda c: Classifier(c.index, q=2), "q"),
        (lambda c: Classifier(c.index, top=2), "top"),
        (lambda c: Classifier(None), "an index or its path"),
    ],
)
def test_misuse_gets_a_clear_error(classifier, misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(classifier)


JUNK = (
    st.none() | st.integers() | st.floats() | st.binary(max_size=2) | st.sampled_from(["A1.1", "", "\ud800", [1], {}])
)


@given(
    st.dictionaries(st.sampled_from([*HITS, "identity", "read_length"]), JUNK | st.lists(JUNK, min_size=5, max_size=5))
)
def test_junk_gets_an_answer_or_a_clear_error(classifier, junk):
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(InputError):
        assert 0 < len(list(classifier.refine(HITS | junk))) <= 5
    with contextlib.suppress(InputError):
        assert classifier.assign(junk.get("ref"), junk.get("score"), taxids=junk.get("taxid")).taxid >= 0
