"""The command, as a user runs it."""

import json

import pytest

from cladecast.live import session
from cladecast.live.replay import Replay
from cladecast.live.settings import LiveSettings
from cladecast.settings import MethodSettings
from cladecast.web.access import PageSettings
from tests.conftest import rows_of, run_cladecast
from tests.following import Live
from tests.runs import GENOMES, RUN, direct_counts, fastq, put, put_summary, reads_of, write_fasta, write_references

COLUMNS = ("--columns", "qseqid sseqid bitscore")


def alerts_in(output):
    return [json.loads(line) for line in (output / "alerts.jsonl").read_text().splitlines()]


def hits(reference, names):
    return "".join(f"r{name}\t{reference}\t200\n" for name in names)


@pytest.fixture
def options(tmp_path, toy_index_path):
    watchlist = put(tmp_path / "watchlist.txt", "Bus\n")
    return "--index", toy_index_path, "--reference", write_references(tmp_path), "--watchlist", watchlist


def test_a_run_is_followed_through_a_kill_to_its_end(tmp_path, options):
    run, host = tmp_path / "run", reads_of("chr1", 3)
    output, reads = run / "results", reads_of("A2.1", 6) + reads_of("nowhere", 1) + host
    put(run / "sample_sheet.csv", "barcode,alias,type\nbarcode01,../ann,test_sample\nbarcode02,water,negative_control")
    report = output / "%2E.%2Fann.kreport"
    arguments = run, *options, "-o", output, "--host", write_fasta(tmp_path / "host.fa", {"chr1": GENOMES["chr1"]})

    with Live(*arguments) as live:
        assert live.view("overview") == {"samples": []}
        put(run / "fastq_pass/barcode01/0.fastq.gz", fastq(reads))
        live.until(lambda: direct_counts(report) == {"unclassified": 4, "Aus secundus": 6})
        put(run / "fastq_pass/barcode01/1.fastq.gz", fastq(reads_of("B1.1", 8)))
        (alert,) = live.until(lambda: live.view("contents")["alerts"])
        assert (alert["sample"], alert["name"], alert["level"], alert["reads"]) == ("../ann", "Bus", "detected", 8)
        found = live.view("reads", run=RUN, name="../ann", method="posterior", taxid=0)["reads"]
        assert [read["read"] for read in found] == [reads[6].name]

    with (output / "alerts.jsonl").open("a") as torn:
        torn.write('{"run": "')
    with Live(*arguments) as live:
        assert live.until(lambda: live.view("contents")["alerts"]) == alerts_in(output) == [alert]
        put_summary(run, files=3)
        live.until((output / "report.html").exists)
        put(run / "fastq_pass/barcode02/0.fastq.gz", fastq(reads_of("B1.1", 2)))
        live.until(lambda: (output / "water.reads.tsv").exists() and live.view("status")["state"] == "ended")
        live.stop()

    assert direct_counts(report) == {"unclassified": 4, "Aus secundus": 6, "Bus primus": 8}
    assert [(a["reads"], a["control_reads"]) for a in alerts_in(output) if a["sample"] == "../ann"] == [(8, 0), (8, 2)]
    assert len(rows_of((output / "%2E.%2Fann.reads.tsv").read_text())) == 15
    assert "water" in (output / "report.html").read_text()
    everything = b"".join(path.read_bytes() for path in output.rglob("*") if path.is_file())
    assert not any(name.encode() in everything for name in dict(host))


def test_a_damaged_file_fails_the_command_after_the_rest_is_reported(tmp_path, options):
    run, output = tmp_path / "run", tmp_path / "out"
    put(run / "fastq_pass/barcode01/0.fastq.gz", fastq(reads_of("A2.1", 3)))
    put(run / "fastq_pass/barcode01/1.fastq", "not reads\n")
    put_summary(run, files=2)
    assert "1.fastq is not a whole" in run_cladecast("live", run, *options, "-o", output, "--once", status=1).stderr
    assert direct_counts(output / "barcode01.kreport") == {"Aus secundus": 3}
    assert "Files left out: 1" in (output / "report.html").read_text()


def test_aligner_output_gives_what_assign_gives(tmp_path, toy_index_path):
    path = put(tmp_path / "soil.tsv", hits("A2.1", range(9)) + hits("B1.1", range(7, 12)))
    common = path, "--index", toy_index_path, *COLUMNS
    table = run_cladecast("assign", *common, "--method", "posterior", "--report", tmp_path / "expected").stdout
    run_cladecast("live", *common, "-o", tmp_path / "out", "--once")
    assert (tmp_path / "out/soil.kreport").read_text() == (tmp_path / "expected").read_text()
    assert (tmp_path / "out/soil.reads.tsv").read_text() == table
    assert alerts_in(tmp_path / "out") == []


def test_a_pipe_shows_as_it_comes_and_can_be_stopped_while_silent(tmp_path, toy_index_path):
    with Live("-", "--index", toy_index_path, *COLUMNS, "--sample", "soil", "-o", tmp_path) as live:
        live.process.stdin.write(hits("A2.1", range(50)).encode())
        live.process.stdin.flush()
        live.until(lambda: direct_counts(tmp_path / "soil.kreport"))
        live.stop()
    assert (tmp_path / "report.html").exists()


def test_hits_on_other_references_are_refused(tmp_path, toy_index_path):
    arguments = "live", "-", "--index", toy_index_path, *COLUMNS, "-o", tmp_path, "--once"
    assert "does not know" in run_cladecast(*arguments, input=hits("X9.1", range(5)), status=1).stderr


def test_a_replay_ends_by_itself(tmp_path, toy_index, monkeypatch):
    monkeypatch.setattr(session, "UNWATCHED_SECONDS", 0)
    path = put(tmp_path / "soil.b6", hits("A2.1\t100\t100\t0\t0\t1\t100\t1\t100\t1e-50", range(7)))
    said, settings = [], (MethodSettings(), LiveSettings(), PageSettings(port=0))
    session.run_live(Replay([path], seconds=1), toy_index, tmp_path / "out", *settings, said.append)
    assert direct_counts(tmp_path / "out/soil.kreport") == {"Aus secundus": 7}
    assert "soil: 7 reads" in said[-1]
