import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from cladecast.cli.main import cladecast
from tests.conftest import TOY, rows_of


@pytest.fixture
def run(toy_index_path, tmp_path):
    def run(command, *arguments, hits=None, status=0):
        path = TOY / "hits.b6"
        if hits is not None:
            (path := tmp_path / "hits").write_text(hits)
            arguments += ("--columns", "qseqid sseqid bitscore pident")
        result = CliRunner().invoke(cladecast, [command, str(path), *arguments, "--index", str(toy_index_path)])
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return run


def test_the_documented_example(run):
    assert f"{run('explain', 'r1')}```" in (Path(__file__).parents[2] / "docs/results.md").read_text()


def test_each_dropped_hit_stands_under_its_cause(run):
    rows = ["B1.1 150 99", "A1.1 200 99", "OLD.1 199 99", "VEC.1 200 99", "A2.1 190 99", "AG.1 10 99", "V1.1 300 80"]
    hits = "".join(f"r\t{row}\n".replace(" ", "\t") for row in [*rows, "GONE.1 400 99"])
    text = run("explain", "r", "--min-score", "50", "--min-identity", "90", "--max-hits", "2", hits=hits)
    assert text.startswith("r: Aus primus (species, 51), by lca")
    assert "hit A1.1, score 200, identity 99.0%" in text
    assert dict(re.findall(r"Dropped 1 of 8 hits: (.*)\n  (\S+),", text)) == {
        "not in the index": "GONE.1",
        "below --min-identity 90": "V1.1",
        "below --min-score 50": "AG.1",
        "outside --top-percent 10": "B1.1",
        "beyond --max-hits 2": "A2.1",
        "set aside by --ignore": "VEC.1",
        "the taxon has another that is as good or better": "OLD.1",
    }


@pytest.mark.parametrize(
    ("options", "note"),
    [
        (["--method", "lca"], r"Aus \(genus, 50\)  LCA"),
        (["--method", "tango", "--q", "0.2"], r"Aus \(genus, 50\)  TP 2, FN 0, FP 2, penalty 0.8"),
        (["--method", "tango"], r"Aus secundus \(species, 52\)  TP 1, FN 1, FP 0, optimal at q 0.0-0.5, distance 1"),
        (["--method", "mtr"], r"Aus primus \(species, 51\)  cluster of 3  <== answer"),
        (["--method", "posterior"], r"Aus \(genus, 50\)  mass 1.000"),
    ],
)
def test_every_method_explains_the_answer_that_assign_gives(run, options, note):
    text = run("explain", "r1", "r2", "r3", "r4", *options)
    assert re.findall(r"(?m)^r\d: .*, (\d+)\), by", text) == [row["taxid"] for row in rows_of(run("assign", *options))]
    assert re.search(note, text)


def test_a_call_made_by_chance_says_so(run):
    text = run("explain", "r", "--method", "tango", "--q", "0", hits="r\tA2.1\t9\t99\nr\tV1.1\t9\t99\n")
    assert "decided by chance" in " ".join(text.split())


def test_a_pairs_name_shows_both_mates_also_if_unassigned(run):
    text = run("explain", "r", "--min-score", "5", hits="r/1\tnew\t9\t99\nr/2\tA1.1\t1\t99\n")
    assert re.search(r"(?s)r/1: unassigned.*knows none.*r/2: unassigned.*No hit passed", text)


def test_a_missing_read_is_an_error(run):
    assert "no read 'r9'. Its reads have names like 'r1'" in run("explain", "r1", "r9", status=1)
