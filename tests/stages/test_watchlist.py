import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from cladecast.core.assigner import Assigner
from cladecast.core.calls import Reason
from cladecast.core.methods.lca import lca_calls
from cladecast.errors import InputError
from cladecast.formats.hits import HitsFile, ReadingSettings
from cladecast.formats.index_file import open_index
from cladecast.messages.models import Sample
from cladecast.messages.reads import Reads
from cladecast.settings import FilterSettings, MethodSettings
from cladecast.stages.refine.stage import RefineStage
from cladecast.stages.refine.store import Store
from cladecast.stages.refine.watchlist import Watchlist
from tests.stages.refining import Subscriber, decoded, read

PRIMUS = {"A1.1": (200, 0.99, 1.0), "A2.1": (182, 0.96, 1.0)}
SECUNDUS = {"A1.1": (182, 0.96, 1.0), "A2.1": (200, 0.99, 1.0)}
EITHER = {"A1.1": 200, "A2.1": 200}


def reads(count, hits, sample="s", **more):
    return [read(f"r{i}", hits, sample, **more) for i in range(count)]


def watching(index, *taxa):
    return Watchlist(index.taxonomy, map(index.taxonomy.find, taxa))


@pytest.fixture
def stage(tmp_path, toy_index):
    with Store.claim(tmp_path, toy_index, FilterSettings()) as store:
        yield RefineStage(store, toy_index, watchlist=watching(toy_index, "Aus primus"))


@pytest.fixture
def subscriber(toy_index):
    return Subscriber(toy_index)


@pytest.mark.parametrize(
    ("messages", "level", "note"),
    [
        (reads(20, PRIMUS), "detected", "most of their length"),
        (reads(20, {"A1K.1": 200}), "detected", "20 reads"),
        (reads(20, {"A1.1": (200, 0.99, None)}), "detected", "no coverage"),
        (reads(20, {"A1.1": (200, 0.99, 0.3)}), "possible", "most of their length"),
        (reads(2, PRIMUS), "possible", "Fewer than 3"),
        (reads(20, EITHER), "possible", "cannot tell it from its relatives"),
        (reads(20, {"A1.1": (2000, 0.99, 1.0), "A2.1": (1970, 0.985, 1.0)}), "possible", "cannot tell"),
        (reads(20, {"A1.1": (2000, None, 1.0), "A2.1": (1970, None, 1.0)}), "possible", "cannot tell"),
        (reads(20, SECUNDUS), None, ""),
        (reads(20, {"A1.1": 200, "V1.1": 200}), None, ""),
        (reads(20, PRIMUS, host=True), None, ""),
    ],
)
def test_levels(stage, subscriber, messages, level, note):
    alerts = subscriber.follow(stage, messages)
    assert [(alert.name, alert.level, alert.reads) for alert in alerts] == [
        ("Aus primus", level, len(messages))
    ] * bool(level)
    assert all(note in alert.note for alert in alerts)


@pytest.mark.parametrize(
    ("reason", "confidence", "relatives", "level"),
    [
        (Reason.NONE, 0.9, 0, "detected"),
        (Reason.NONE, 0.89, 0, "possible"),
        (Reason.NONE, 1.0, 1000, "possible"),
        (Reason.TIE, 1.0, 0, None),
    ],
)
def test_doubtful_calls_detect_nothing(toy_index, reason, confidence, relatives, level):
    batch = decoded(reads(5, {"A1.1": 200}) + reads(relatives, SECUNDUS)).batch
    sets = Assigner(toy_index, MethodSettings()).hit_sets(batch)[0]
    calls = lca_calls(sets, toy_index.tree)
    calls.nodes[5:] = toy_index.taxonomy.find(52)
    calls = replace(calls, reasons=np.full(len(sets), reason, np.uint8), confidences=np.full(len(sets), confidence))
    watchlist = watching(toy_index, 51)
    assert [each.level for each in watchlist.by_taxid(watchlist.evidence(sets, calls)).values()] == [level] * bool(
        level
    )


def test_an_alert_is_cleared_once_and_its_state_outlasts_a_restart(stage, subscriber, toy_index):
    subscriber.follow(stage, reads(5, EITHER))
    stage = RefineStage(stage.store, toy_index, watchlist=watching(toy_index, 51))
    assert subscriber.follow(stage, reads(1, {"B1.1": 200})) == []
    assert stage.alerts() == subscriber.alerts
    subscriber.follow(stage, reads(300, SECUNDUS))
    subscriber.follow(stage, reads(5, SECUNDUS))
    assert [(alert.previous, alert.level) for alert in subscriber.alerts] == [
        (None, "possible"),
        ("possible", "cleared"),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_taxon_in_a_control_of_the_same_run_is_flagged_and_kept(stage, subscriber, order):
    for messages in [
        reads(20, PRIMUS, run="a"),
        reads(20, PRIMUS, run="b"),
        reads(30, PRIMUS, "blank", run="a", control=True),
    ][::order]:
        subscriber.follow(stage, messages)
    latest = {(alert.run, alert.sample): alert for alert in subscriber.alerts}
    assert {key: (alert.level, alert.reads, alert.control_reads, alert.control) for key, alert in latest.items()} == {
        ("a", "s"): ("detected", 20, 30, False),
        ("a", "blank"): ("detected", 30, 0, True),
        ("b", "s"): ("detected", 20, 0, False),
    }
    assert "30 reads there, 20 here" in latest["a", "s"].note


def test_a_shard_weighs_the_controls_of_others_without_publishing_them(stage, subscriber):
    stage.owns = lambda sample: sample.name == "s"
    messages = reads(20, PRIMUS) + reads(9, PRIMUS, "blank", control=True) + reads(9, PRIMUS, "elsewhere")
    assert [(alert.sample, alert.control_reads) for alert in subscriber.follow(stage, messages)] == [("s", 9)]
    assert (
        {profile.sample for profile in subscriber.profiles} == {each["sample"] for each in subscriber.refined} == {"s"}
    )


def test_a_new_watchlist_applies_to_stored_samples(stage, subscriber, toy_index):
    subscriber.follow(stage, reads(20, PRIMUS) + reads(20, {"B1.1": 200}))
    stage = RefineStage(stage.store, toy_index, watchlist=watching(toy_index, "Bus"))
    assert [(alert.name, alert.level) for alert in subscriber.follow(stage)] == [("Bus", "detected")]
    assert [alert.name for alert in stage.alerts()] == ["Bus"]


@pytest.mark.parametrize(
    "text",
    [
        "Aus primus\n60\n",
        '\ufeff"aus  PRIMUS" \r\n\r\n,,\r\n60.0\r\n',
        "# Ours\nAus_primus # since May\ntaxid:60",
        "59\nBus\nBus\n",
        "Select agents, 2026\nTier;Scientific name;NCBI taxid\n1;Aus primus;51\n2;;60\n",
        "Aus\N{NO-BREAK SPACE}primus\t51\tnotify the lab\n60,Bus\n",
    ],
)
def test_a_watchlist_as_people_keep_it(tmp_path, toy_index, text):
    (tmp_path / "list").write_bytes(text.encode())
    assert Watchlist.read(tmp_path / "list", toy_index.taxonomy).names == {51: "Aus primus", 60: "Bus"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Aus primas\nBus\n", "line 1: the index has no taxon 'Aus primas'"),
        (b"Bus\n99\n", "line 2"),
        (b"Aus primus, Bus\n", "one taxon on each line"),
        (b"# nothing\n", "lists no taxon"),
        (b"PK\3\4\0\0", "workbook"),
        (b"Bus\n" * 10_001, "more than 10,000 lines"),
    ],
    ids=range(6),
)
def test_no_line_of_a_watchlist_is_skipped_in_silence(tmp_path, toy_index, data, cause):
    (tmp_path / "list").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        Watchlist.read(tmp_path / "list", toy_index.taxonomy)


@pytest.mark.skipif(not shutil.which("minimap2"), reason="needs minimap2")
def test_a_real_mock_community_has_its_streptococcus_and_no_anthrax(tmp_path, shared, gold_index_path):
    index = open_index(gold_index_path())
    files = [shared / "data/gold/references.fasta.gz", *sorted((shared / "data/public/trana").glob("*.fastq.gz"))]
    command = ["minimap2", "-c", "-x", "map-ont", "-N", "50", "-t", "1", "-o", tmp_path / "hits.paf", *files]
    subprocess.run(command, check=True, capture_output=True)
    with HitsFile(tmp_path / "hits.paf", ReadingSettings()) as hits:
        (batch,) = hits.batches()
    with Store.claim(tmp_path, index, FilterSettings()) as store:
        stage = RefineStage(store, index, watchlist=watching(index, "Bacillus anthracis", "Streptococcus agalactiae"))
        subscriber = Subscriber(index)
        for rows in np.array_split(np.arange(len(batch)), 20):
            stage.add(Reads.of(batch.take(rows), Sample("", "mock")))
            subscriber.follow(stage)
    assert ("Bacillus anthracis", "detected") not in {(alert.name, alert.level) for alert in subscriber.alerts}
    assert {alert.name: alert.level for alert in stage.alerts()}["Streptococcus agalactiae"] == "detected"
