import contextlib
import os
import sqlite3
from dataclasses import replace

import pytest
from click.testing import CliRunner

from cladecast.cli.main import cladecast
from cladecast.errors import CladecastError
from cladecast.messages.models import Sample
from cladecast.settings import FilterSettings
from cladecast.stages.refine import store as store_module
from cladecast.stages.refine.stage import RefineStage
from cladecast.stages.refine.store import Arrival, Store
from tests.stages.refining import decoded, random_reads


@pytest.fixture
def store(tmp_path, toy_index):
    with Store.claim(tmp_path / "store", toy_index, FilterSettings()) as claimed:
        yield claimed


def run(*arguments, status=0):
    result = CliRunner().invoke(cladecast, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def test_one_process_at_a_time(store, toy_index):
    with pytest.raises(CladecastError, match="another process"), Store.claim(store.folder, toy_index, FilterSettings()):
        pass


@pytest.mark.parametrize(
    ("fingerprint", "filters", "more", "named"),
    [
        ("other", {}, {}, "--index was [0-9a-f]{32} and is now other"),
        (None, {"min_score": 30}, {}, "--min-score was not set and is now 30"),
        (None, {}, {"shard": "1/2"}, "--shard"),
    ],
)
def test_other_settings_are_refused(tmp_path, toy_index, fingerprint, filters, more, named):
    with Store.claim(tmp_path, toy_index, FilterSettings()):
        index = replace(toy_index, fingerprint=fingerprint or toy_index.fingerprint)
    with pytest.raises(CladecastError, match=f"{named}.*new folder"):  # noqa: SIM117
        with Store.claim(tmp_path, index, FilterSettings(**filters), **more):
            pass


def test_another_format_and_damage_are_named(store, toy_index):
    stage = RefineStage(store, toy_index)
    stage.add(decoded(random_reads(5)))
    with contextlib.closing(sqlite3.connect(store.folder / "store.sqlite", isolation_level=None)) as db:
        db.execute("UPDATE parts SET data = zeroblob(99) WHERE kind = 'mtr'")
        with pytest.raises(CladecastError, match="damaged"):
            list(stage.updates())
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(CladecastError, match="store format 2"):
        Store(store.folder)


def test_a_full_disk_keeps_reads_and_position_together(store, monkeypatch):
    def append(position):
        store.append([Arrival(Sample("", "s"), False, 10, {"blob": bytes(10**5)})], {"position": b"%d" % position})

    def fill():
        for position in range(1, 100):
            append(position)

    with monkeypatch.context() as patch:
        patch.setattr(store_module, "_PRAGMAS", "PRAGMA max_page_count = 60")
        with pytest.raises(CladecastError, match=r"disk is full\. Nothing is lost"):
            fill()
    position = int(store.notes("position")["position"])
    assert store.samples()[0].reads == 10 * position > 0
    append(position + 1)
    assert len(store.ranges(store.samples()[0].id, "blob")) == position + 1


def test_deleting_gives_back_the_room_and_leaves_no_trace(tmp_path, toy_index):
    with Store.claim(tmp_path, toy_index, FilterSettings()) as store:
        for size in [10**5, 50] * 10:
            blobs = {"gone": b"private!" * size, "kept": os.urandom(100)}
            store.append([Arrival(Sample("", name), False, 1, {"blob": blob}) for name, blob in blobs.items()], {})
        run("samples", "delete", "gone", "--store", tmp_path)
        assert [(stored.sample.name, stored.reads) for stored in store.samples()] == [("kept", 20)]
    assert store.size < 10**6
    assert not any(b"private!" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("method", ["posterior", "mtr"])
def test_an_export_is_the_table_of_assign(store, toy_index, toy_index_path, tmp_path, method):
    messages = [message for message in random_reads(80) if message["refs"]]
    for first in range(0, len(messages), 7):
        RefineStage(store, toy_index).add(decoded(messages[first : first + 7]))
    (tmp_path / "s.tsv").write_text(
        "".join(
            f"{message['read']}\t{ref}\t{score}\t99\t100\n"
            for message in messages
            for ref, score in zip(message["refs"], message["scores"], strict=True)
        )
    )
    options = "--index", toy_index_path, "--method", method
    run(
        "assign",
        tmp_path / "s.tsv",
        "--columns",
        "qseqid sseqid bitscore pident qcovs",
        *options,
        "-o",
        tmp_path / "out",
    )
    assert run("samples", "export", "s", "--store", store.folder, *options) == (tmp_path / "out").read_text()


def test_a_sample_is_named_by_its_run_too(store, toy_index):
    RefineStage(store, toy_index).add(decoded(random_reads(3, run="a") + random_reads(2, run="b", control=True)))
    options = "--store", store.folder
    assert run("samples", "list", *options) == "run\tsample\treads\tcontrol\na\ts\t3\tno\nb\ts\t2\tyes\n"
    assert "choose one with --run: 'a', 'b'" in run("samples", "delete", "s", *options, status=1)
    assert "no sample 't'" in run("samples", "delete", "t", *options, status=1)
    assert "holds no store" in run("samples", "list", "--store", store.folder.parent, status=1)
    run("samples", "delete", "s", "--run", "a", *options)
    assert [stored.sample for stored in store.samples()] == [("b", "s")]
