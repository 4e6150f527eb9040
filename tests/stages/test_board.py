from collections import Counter

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.page import measure
from cladecast.messages.models import Sample, Taxon
from cladecast.messages.reads import Records, key_of
from cladecast.stages.board.known_taxa import KnownTaxa
from cladecast.stages.board.views import BoardViews
from cladecast.stages.board.window_totals import WindowTotals
from cladecast.web.document import html_report, to_json
from tests.web.messages import MINUTE, START, TAXA, alert, board_of, profile, window

S1 = Sample("r", "s1")
taxon_counts = st.dictionaries(st.sampled_from([0, 1, 50, 51, 511, 61]), st.integers(1, 99), min_size=1)


def sample_view(board, sample=S1):
    return orjson.loads(to_json(BoardViews(board).sample(sample)))


def lineage_of(known, taxid):
    taxonomy = known.taxonomy()
    return [taxonomy.name(node) for node in taxonomy.tree.lineage(taxonomy.find(taxid))]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2), st.integers(0, 1), st.none() | taxon_counts)))
def test_totals_are_the_sum_of_each_keys_latest_value(records):
    totals, latest = WindowTotals(), {}
    for run, minute, part, taxa in records:
        message, key = window(taxa or {}, minute, run=run, part=part)
        totals.add(key, message) if taxa else totals.remove(key)
        latest[key] = message if taxa else None
    assert {sample.run for sample in totals.samples} == {message.run for message in latest.values() if message}
    for sample, found in totals.samples.items():
        own = [message for message in latest.values() if message and message.run == sample.run]
        for name in "taxa", "ranks", "unassigned":
            assert dict(getattr(found, name)) == sum((Counter(getattr(message, name)) for message in own), Counter())
        rows = [(message.start, *pair) for message in own for pair in message.taxa.items()]
        assert sorted(zip(*found.history(), strict=True)) == sorted(rows)


MESSAGES = [
    *TAXA,
    window({0: 1, 50: 4}),
    window({61: 5}, minute=1),
    profile({51: 4}),
    profile({0: 1, 511: 4, 61: 5}, revision=2),
    alert(61, "possible", revision=1),
    alert(61, "detected", revision=2),
]


@given(st.permutations(MESSAGES))
def test_the_order_of_messages_does_not_matter_even_to_a_page_that_is_watching(messages):
    def seen(views):
        view = orjson.loads(to_json([views.sample(S1), views.contents(), views.comparison("best", "genus")]))
        return [view[0] | {"last_reads": 0, "taxa_version": 0, "counts": 0}, *view[1:]]

    watched = BoardViews(board_of(taxa=[]))
    for message in messages:
        watched.board.add(*message) if isinstance(message, tuple) else watched.board.add(message)
        watched.overview()
    assert seen(watched) == seen(BoardViews(board_of(*MESSAGES)))


def test_a_taxon_hangs_from_the_root_until_its_lineage_arrives():
    known = KnownTaxa()
    known.mention([0, 51])
    assert lineage_of(known, 51) == ["root", "taxid 51"]
    known.add(TAXA[4])
    assert lineage_of(known, 51) == ["root", "Aus primus"]
    for taxon in TAXA:
        known.add(taxon)
    assert lineage_of(known, 51) == ["root", "Bacteria", "Toyaceae", "Aus", "Aus primus"]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_any_taxon_messages_give_a_tree(edges):
    known = KnownTaxa()
    for taxid, parent in edges:
        known.add(Taxon(taxid=taxid, parent=parent, rank="", name=""))
    assert set(known.taxonomy().taxids) >= {taxid for taxid, _ in edges[:1]} - {0}


def test_a_samples_figures():
    taxa = {0: 10, 40: 3, 51: 20, 511: 10, 52: 1, 60: 6}
    view = sample_view(board_of(window({0: 10, 50: 50}), profile(taxa, unassigned={"host": 7, "no-hits": 3})))
    assert list(view["counts"]) == ["posterior", "lca"]
    assert (view["reads"], view["judged"]) == (60, 50)
    assert view["fates"] == {"species": 31, "higher": 9, "host": 7, "unassigned": 3}
    leading = [(taxon["name"], taxon["reads"]) for taxon in view["leading"]]
    assert leading == [("Aus primus", 30), ("Bus", 6), ("Toyaceae", 3)]
    # A strain counts as its species. A genus without any species is a distinct taxon; their family is not.
    assert view["richness"] == 3
    assert view["enough"]["unseen"] == 1 / 40
    assert (view["enough"]["curve"]["reads"][-1], view["enough"]["curve"]["taxa"][-1]) == (40, 3)


@pytest.mark.parametrize(
    ("minutes", "level", "words"),
    [
        ([{0: 1000}], "early", "so far: 0."),
        ([{0: 1000, 51: 299}], "early", "so far: 299."),
        ([{51: 297, 52: 1, 61: 1, 99: 1}], "more", "one in every 100 reads"),
        ([{51: 400, 61: 400}, {51: 200}], "more", "moved by 10.0%"),
        ([{51: 400, 61: 400}, {511: 100, 61: 100}, {0: 5000}], "enough", "have settled"),
        ([{51: 400, 61: 400}], "enough", "too little time"),
    ],
)
def test_the_verdict(minutes, level, words):
    verdict = sample_view(board_of(*(window(taxa, minute) for minute, taxa in enumerate(minutes))))["verdict"]
    assert verdict["level"] == level
    assert words in verdict["text"]


@given(st.dictionaries(st.integers(0, 10**6) | st.integers(0, 300), taxon_counts, min_size=1))
def test_the_timeline_has_few_bars_and_each_read_in_its_own(minutes):
    timeline = sample_view(board_of(*(window(taxa, minute) for minute, taxa in minutes.items())))["timeline"]
    ranks, expected = {0: "unassigned", 1: "above", 50: "genus"}, Counter()
    for minute, taxa in minutes.items():
        for taxid, reads in taxa.items():
            bar = (START + minute * MINUTE - timeline["start"]) // timeline["step"]
            expected[ranks.get(taxid, "species"), bar] += reads
    assert {(rank, bar): n for rank, row in timeline["ranks"].items() for bar, n in enumerate(row) if n} == expected
    assert len(timeline["ranks"]["species"]) <= 74
    assert timeline["step"] % MINUTE == 0


def test_samples_of_two_runs_stay_apart_and_are_in_natural_order():
    samples = [("a", "barcode2"), ("a", "barcode10"), ("b", "barcode2")]
    messages = [window({51: 1 + row}, run=run, sample=name) for row, (run, name) in enumerate(samples)]
    overview = BoardViews(board_of(*reversed(messages))).overview()["samples"]
    assert [(row["run"], row["name"], row["reads"]) for row in overview] == [(*s, n) for n, s in enumerate(samples, 1)]


def test_the_comparison_goes_by_share_and_not_by_reads():
    views = BoardViews(board_of(profile({0: 9, 511: 600, 52: 300, 50: 100}), window({61: 2}, sample="s2")))
    table = views.comparison("best", "species")
    assert [(row["method"], row["assigned"]) for row in table["samples"]] == [("posterior", 1000), ("lca", 2)]
    assert [(row["taxid"], row["reads"]) for row in table["taxa"]] == [(61, [0, 2]), (51, [600, 0]), (52, [300, 0])]
    assert [row["reads"] for row in views.comparison("posterior", "domain")["taxa"]] == [[1000]]
    assert [row["taxid"] for row in views.comparison("best", "species", " SECUN")["taxa"]] == [52]


def test_a_sample_goes_with_its_last_tombstone():
    counts, key = window({51: 1})
    board = board_of((counts, key), profile({51: 1}), alert(51, "possible"))
    board.remove("windows", b"not one of our keys")
    board.remove("taxa", b"")
    for kind, deleted in ("windows", key), ("profiles", key_of("posterior", *S1)), ("alerts", key_of(*S1, 51)):
        assert sample_view(board)["name"] == "s1"
        board.add_records(kind, Records.of([(deleted, b"")]))
    assert BoardViews(board).overview() == {"samples": []}


def test_boards_without_an_assigned_read_give_a_report():
    assert '["overview"],{"samples":[]}' in html_report(board_of(taxa=[]))
    assert '"name":"s1"' in html_report(board_of(window({}), profile({}, sample="blank", control=True), taxa=[]))


def test_the_benchmark_runs():
    assert "overview, every sample changed" in measure(samples=2, species=30, minutes=3)
