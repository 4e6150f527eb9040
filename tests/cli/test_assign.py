import json
import os
import pty
import subprocess
import sys
from collections import Counter

import pytest
from click.testing import CliRunner

from cladecast.cli.main import cladecast
from cladecast.errors import InputError
from cladecast.formats.hits import HitsFile, ReadingSettings
from tests.conftest import rows_of, run_cladecast


def blast(*hits):
    return "".join(f"{read}\t{ref}\t99.0\t100\t1\t0\t1\t100\t1\t100\t1e-40\t{score}\n" for read, ref, score in hits)


HITS = blast(("a", "A1.1", 200), ("a", "A2.1", 190), ("b", "X", 200), ("c", "B1.1", 50), ("d", "A1.1", 200))


def test_the_table_and_the_summary(toy_index_path):
    done = run_cladecast("assign", "-", "--index", toy_index_path, "--min-score", "60", input=HITS)
    assert done.stdout.splitlines() == [
        "sample\tread\ttaxid\trank\tname\tlca\thits\treason",
        "stdin\ta\t50\tgenus\tAus\t50\t2\t",
        "stdin\tb\t0\tunassigned\tunassigned\t0\t0\tunknown-references",
        "stdin\tc\t0\tunassigned\tunassigned\t0\t0\tfiltered",
        "stdin\td\t51\tspecies\tAus primus\t51\t1\t",
    ]
    assert done.stderr.startswith("4 reads = 2 assigned + 2 unassigned (1 unknown-references, 1 filtered)")


@pytest.mark.parametrize(("method", "last"), [("tango", "optima"), ("mtr", "reason"), ("posterior", "confidence")])
def test_each_method_on_several_samples(toy_index_path, tmp_path, method, last):
    for name, content in ("full.b6", HITS), ("empty.b6", ""):
        (tmp_path / name).write_text(content)
    done = run_cladecast("assign", *sorted(tmp_path.iterdir()), "--index", toy_index_path, "--method", method)
    rows = rows_of(done.stdout)
    assert [(row["sample"], row["read"], list(row)[-1]) for row in rows] == [("full", read, last) for read in "abcd"]
    assert rows[3]["lca"] == "51"


@pytest.mark.parametrize("method", ["lca", "mtr"])
def test_a_read_that_returns_megabytes_later_has_one_row(toy_index_path, tmp_path, method):
    hits = [("first", "A1.1", 200), *((f"r{i}", "B1.1", 200) for i in range(100_000)), ("first", "B1.1", 200)]
    (tmp_path / "a.b6").write_text(HITS)
    (tmp_path / "b.b6").write_text(blast(*hits))
    files = sorted(tmp_path.iterdir())
    rows = rows_of(run_cladecast("assign", *files, "--index", toy_index_path, "--method", method).stdout)
    assert len(rows) == 4 + 100_001
    assert (rows[4]["read"], rows[4]["lca"], rows[4]["hits"]) == ("first", "40", "2")


def test_mostly_unknown_references_fail_unless_allowed(toy_index_path):
    hits = blast(*(("a", ref, 200) for ref in ("W", "X", "Y", "Z", "A1.1")))
    done = run_cladecast("assign", "-", "--index", toy_index_path, input=hits, status=1)
    assert "'W', 'X', 'Y'" in done.stderr
    assert done.stdout == ""
    done = run_cladecast("assign", "-", "--index", toy_index_path, "--allow-unknown", input=hits)
    assert rows_of(done.stdout)[0]["taxid"] == "51"


def test_a_failure_leaves_the_old_output(toy_index_path, tmp_path):
    (output := tmp_path / "out.tsv").write_text("old")
    run_cladecast("assign", "-", "--index", toy_index_path, "-o", output, input=HITS * 20_000 + "a\tA1.1\t9", status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_input_is_never_overwritten(toy_index_path, tmp_path):
    (hits := tmp_path / "hits.b6").write_text(HITS)
    run_cladecast("assign", hits, "--index", toy_index_path, "-o", hits, status=2)
    assert hits.read_text() == HITS


def test_a_filter_without_its_column_is_an_error(toy_index_path):
    done = run_cladecast("assign", "-", "--index", toy_index_path, "--min-coverage", "80", input=HITS, status=1)
    assert "gives no coverages" in done.stderr


def test_options_come_from_the_environment_too(toy_index_path):
    environment = os.environ | {"CLADECAST_INDEX": str(toy_index_path), "CLADECAST_TOP_PERCENT": "1"}
    assert rows_of(run_cladecast("assign", "-", input=HITS, env=environment).stdout)[0]["taxid"] == "51"
    assert "--q" in run_cladecast("assign", "-", "--q", "2", input=HITS, env=environment, status=2).stderr


def test_a_terminal_gets_a_progress_bar(toy_index_path, tmp_path):
    (hits := tmp_path / "hits.b6").write_text(HITS)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "cladecast", "assign", hits, "--index", toy_index_path, "-o", tmp_path / "out"]
    subprocess.run(command, stderr=terminal, check=True)
    assert b"0%|" in os.read(screen, 4096)


def test_the_shared_cases(shared, tmp_path, monkeypatch):
    specs = {path.parent: json.loads(path.read_text()) for path in sorted(shared.glob("cases/*/case.json"))}
    assert specs
    for folder, spec in specs.items():
        monkeypatch.chdir(folder)
        index = str(tmp_path / folder.name)
        CliRunner().invoke(cladecast, ["index", *spec["index"], "-o", index])
        done = CliRunner().invoke(cladecast, ["assign", *spec["assign"], "--index", index])
        assert done.exit_code == 0, done.stderr
        rows = rows_of(done.stdout)
        named = isinstance(next(iter(spec["expect"].values()), 0), str)
        assert {row["read"]: row["name"] if named else int(row["taxid"]) for row in rows} == spec["expect"], folder.name


@pytest.mark.parametrize("aligner", ["diamond", "bowtie2"])
def test_woltkas_published_table(shared, tmp_path, aligner):
    woltka = shared / "data/public/woltka"
    run_cladecast("index", woltka / "taxonomy", "--map", woltka / "taxonomy/taxid.map", "-o", tmp_path / "index")
    files = sorted((woltka / "align" / aligner).iterdir())
    rows = rows_of(run_cladecast("assign", *files, "--index", tmp_path / "index", "--top-percent", "100").stdout)
    published = rows_of((woltka / f"output/{aligner}.free.tsv").read_text())
    cells = {(sample, row["#FeatureID"]): int(row[sample]) for row in published for sample in list(row)[1:]}
    assert Counter((row["sample"], row["taxid"]) for row in rows) == +Counter(cells)


PUBLIC_FILES = {
    "woltka/align/bt2sho/*": (8009, None),
    "woltka/align/blastn/*": (9921, 28445),
    "woltka/align/minimap2/*": (10000, 10030),
    "diamond/blastx-nanopore.out": (107, 1000),
    "diamond/galaxy_7.out": (1, None),
    "emu/zymo_2020/*.sam": (10, 1487),
    "ontime/test.sam": (10, 0),
    "biopython/tab_2226_tblastn_001.txt": (2, 12),
    "biopython/tab_2226_tblastn_002.txt": (0, 0),
    "biopython/tab_2226_tblastn_005.txt": (3, 12),
    "biopython/tab_2226_tblastn_006.txt": (1, 0),
    "biopython/tab_2226_tblastn_009.txt": (2, 12),
    "biopython/tab_2226_tblastn_010.txt": (3, 12),
    "biopython/tab_2226_tblastn_011.txt": (3, 12),
}


def counts_of(paths, **reading):
    reads = hits = 0
    for path in paths:
        with HitsFile(path, ReadingSettings(**reading)) as file:
            for batch in file.batches():
                reads, hits = reads + len(batch), hits + batch.refs.size
    return reads, hits


@pytest.mark.parametrize("pattern", PUBLIC_FILES)
def test_public_files_have_their_known_counts(shared, pattern):
    reads, hits = counts_of(shared.glob(f"data/public/{pattern}"))
    assert (reads, hits if PUBLIC_FILES[pattern][1] is not None else None) == PUBLIC_FILES[pattern]


def test_public_tables_with_other_columns_need_their_names(shared):
    burst, diamond = sorted(shared.glob("data/public/woltka/align/burst/*")), shared / "data/public/diamond"
    for path in burst[0], diamond / "blastp_nr10k.out", shared / "data/public/biopython/tab_2226_tblastn_013.txt":
        with pytest.raises(InputError, match="--columns"):
            counts_of([path])
    assert counts_of(burst, columns="qseqid sseqid pident") == (8017, 8017)
    assert counts_of([diamond / "blastp_nr10k.out"], columns="qseqid sseqid evalue staxids")[0] == 9989
