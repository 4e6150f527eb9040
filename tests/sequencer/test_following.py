"""Whatever happens to a run's files, the counts are those of one pass over the finished folder."""

import contextlib
import gzip
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cladecast.errors import InputError
from cladecast.sequencer import folder, source
from cladecast.sequencer.aligner import Aligner
from cladecast.sequencer.folder import RunFolder
from tests.broker import wait_for
from tests.runs import fastq, put, put_bam, put_summary, reads_by_name, reads_of, write_references


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(source, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(folder, "QUIET_SECONDS", 0)


@contextlib.contextmanager
def following(followed):
    """Yields the pieces so far, and a future that is done when they have ended."""
    pieces = []
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(lambda: [pieces.append(piece) for piece in followed.pieces()])
        try:
            yield pieces, ended
        finally:
            followed.stop()
    ended.result()


def test_each_read_counts_once(run, open_source):
    barcode, reads = run / "fastq_pass/barcode01", reads_of("A2.1", 12)
    with following(open_source(run, once=False)) as (pieces, ended):
        first = put(barcode / "a_0.fastq.gz", fastq(reads[:5] + reads[:1]))
        wait_for(lambda: reads_by_name(pieces) == {"barcode01": 5})
        first.touch()
        shutil.copy(first, barcode / "a_0 (copy).fastq.gz")
        first.rename(barcode / "renamed.fastq.gz")
        put_bam(run / "bam_pass/barcode01/a_0.bam", reads[:8], "barcode01")
        put(barcode / "a_1.fastq", fastq(reads[4:]))
        put_summary(run, files=3)
        ended.result(120)
    assert sorted(name for piece in pieces for name in piece.reads.batch.reads.to_list()) == sorted(dict(reads))
    assert reads_by_name(pieces) == {"barcode01": 12}


def test_a_file_that_names_its_sample_may_be_copied_too(run, take):
    reads = [(f"r{number}", bases) for number, (_, bases) in enumerate(reads_of("A2.1", 6))]
    others = [(f"r{number}", bases) for number, (_, bases) in enumerate(reads_of("B1.1", 4))]
    os.utime(put(run / "ann.fastq", fastq(reads, "")), (1, 1))
    put(run / "copy of ann.fastq", fastq(reads, ""))
    put(run / "bob.fastq", fastq(others, ""))
    assert reads_by_name(take(run)) == {"ann": 6, "bob": 4}


@pytest.mark.parametrize("name", ["a.fastq.gz", "a.fastq", "a.bam"])
def test_no_part_of_a_file_gives_a_wrong_read(run, open_source, name):
    reads, path = reads_of("A2.1", 3), run / "barcode01" / name
    whole = (put_bam(path, reads, "barcode01") if name == "a.bam" else put(path, fastq(reads))).read_bytes()
    put(run / "barcode02/other.fastq", fastq(reads_of("B1.1", 1)))
    for content in *(whole[:size] for size in (0, 1, 20, 900, 2500, 4000, -28, -2) if size < len(whole)), bytes(999):
        put(path, content)
        opened = open_source(run)
        assert reads_by_name(opened.pieces()) == {"barcode02": 1}, len(content)
        assert not opened.problems


def test_a_half_written_file_is_taken_when_it_is_whole(run, open_source):
    zipped, text = gzip.compress(fastq(reads_of("A2.1", 5)).encode()), fastq(reads_of("B1.1", 4))
    put(run / "barcode01/a.fastq.gz", zipped[:-5])
    growing = put(run / "barcode02/a.fastq", "".join(text.splitlines(keepends=True)[:4]))
    with following(open_source(run, once=False)) as (pieces, _):
        wait_for(lambda: reads_by_name(pieces) == {"barcode02": 1})
        put(growing, text[:-700])
        put(run / "barcode01/a.fastq.gz", zipped)
        wait_for(lambda: reads_by_name(pieces) == {"barcode01": 5, "barcode02": 1})
        put(growing, text)
        wait_for(lambda: reads_by_name(pieces) == {"barcode01": 5, "barcode02": 4})


def test_a_file_still_damaged_at_the_end_is_reported_and_stops_nothing(run, open_source):
    damaged = put(run / "fastq_pass/barcode01/0.fastq.gz", b"\x1f\x8b\x08 and then nonsense")
    put(run / "fastq_pass/barcode01/1.fastq.gz", fastq(reads_of("A2.1", 3)))
    put_summary(run, files=2)
    opened = open_source(run)
    assert reads_by_name(opened.pieces()) == {"barcode01": 3}
    assert list(opened.problems) == [damaged]
    assert str(damaged) in opened.notice


def test_a_damaged_file_given_by_itself_is_an_error(run, take):
    with pytest.raises(InputError, match=r"a\.fastq is not a whole FASTQ"):
        take(put(run / "a.fastq", fastq(reads_of("A2.1", 2))[:-9]))


def caught_up(followed):
    for path in followed.poll(settled=False):
        followed.took(path)
    return followed


def test_the_summary_may_come_before_the_last_reads(run, monkeypatch):
    followed = RunFolder(run, None, failed=False)
    put(run / "fastq_pass/0.fastq", "")
    assert not caught_up(followed).ended
    put_summary(run, files=3)
    put(run / "fastq_fail/0.fastq", "")
    assert not caught_up(followed).ended
    with monkeypatch.context() as later:
        later.setattr(folder, "LATE_SECONDS", 0)
        assert followed.ended
    put(run / "fastq_pass/1.fastq", "")
    assert followed.poll(settled=True) == []
    assert not followed.ended
    assert caught_up(followed).ended


def test_every_run_in_a_folder_must_end(run):
    followed = RunFolder(run, None, failed=False)
    for name in "monday", "tuesday":
        put(run / name / "fastq_pass/0.fastq", "")
    put_summary(run / "monday", files=1)
    assert not caught_up(followed).ended
    put_summary(run / "tuesday", files=1)
    assert caught_up(followed).ended


def test_a_real_final_summary_is_read_beside_fastq_pass(run, shared, take, caplog):
    shutil.copy(shared / "data/public/qbic/final_summary_.txt", run)
    put(run / "fastq_pass/0.fastq", fastq(reads_of("A2.1", 1)))
    take(run / "fastq_pass")
    assert "counts 2188 more FASTQ files" in caplog.text


def test_a_share_that_drops_out_is_waited_for(run, open_source):
    put(run / "barcode01/0.fastq", fastq(reads_of("A2.1", 2)))
    followed = open_source(run, once=False)
    with following(followed) as (pieces, _):
        wait_for(lambda: pieces)
        away = run.rename(run.with_name("away"))
        wait_for(lambda: "cannot look into" in followed.notice)
        put(away / "barcode01/1.fastq", fastq(reads_of("A2.1", 3)))
        away.rename(run)
        wait_for(lambda: reads_by_name(pieces) == {"barcode01": 5} and not followed.notice)


def test_only_finished_files_of_passed_reads_are_taken(run, take):
    for name in (
        "fastq_pass/barcode01/0.fastq.gz",
        "fastq_fail/barcode01/0.fastq.gz",
        "FAO42657_fail_barcode01_0a1b2c3d_e8323b08_0.fastq.gz",
        "tmp/barcode01/1.fastq.gz",
        "fastq_pass/barcode01/.1.fastq.gz",
        "fastq_pass/barcode01/1.fastq.gz.partial",
        "results/extracted.fastq",
    ):
        put(run / name, fastq(reads_of("A2.1", 1)))
    write_references(run)
    (run / "fastq_pass/loop").symlink_to(run)
    assert reads_by_name(take(run, output=run / "results")) == {"barcode01": 1}
    assert reads_by_name(take(run, output=run / "results", failed=True)) == {"barcode01": 3}


def test_an_output_folder_hides_none_of_the_sequencers_files(run, take):
    put(run / "fastq_pass/barcode01/0.fastq", fastq(reads_of("A2.1", 2)))
    for output in run, run / "fastq_pass", run.parent:
        assert reads_by_name(take(run, output=output)) == {"barcode01": 2}


def test_a_folder_without_reads_is_refused(run, take):
    with pytest.raises(InputError, match="no FASTQ or BAM"):
        take(run)


@pytest.fixture
def aligned(monkeypatch):
    """The names of the reads that reach the aligner."""
    names, align = [], Aligner.align
    monkeypatch.setattr(Aligner, "align", lambda *given: names.extend(r.name for r in given[1]) or align(*given))
    return names


def test_a_restart_aligns_only_what_is_new(run, take, tmp_path, aligned):
    def hits(pieces):
        batches = [piece.reads.batch for piece in pieces]
        return sorted(
            (b.reads.to_list(), b.refs.to_list(), [*b.scores], [*b.identities], [*b.lengths]) for b in batches
        )

    output, late = tmp_path / "out", reads_of("B1.1", 2)
    put(run / "barcode01/0.fastq", fastq(reads_of("A2.1", 4)))
    take(run, output=output)
    put(run / "barcode01/1.fastq", fastq(late))
    aligned.clear()
    again = take(run, output=output)
    assert aligned == [*dict(late)]
    assert hits(again) == hits(take(run))

    for entry in (output / ".cladecast/alignments").iterdir():
        entry.write_bytes(entry.read_bytes()[:-40])
    assert hits(take(run, output=output)) == hits(again)
    other = put(tmp_path / "other.fasta", ">A2.1\nACGTACGTTGCATGCATCGATCGATCGGGATC\n")
    assert not any(piece.reads.batch.refs.size for piece in take(run, output=output, reference=other))


def test_reads_that_were_fed_are_not_aligned(run, take, aligned):
    old, new = reads_of("A2.1", 3), reads_of("A2.1", 2)
    (before,) = take(put(run / "barcode01/0.fastq", fastq(old)))
    put(run / "barcode01/0.fastq", fastq(old + new))
    aligned.clear()
    (after,) = take(run, fed=lambda _, ids: np.isin(ids, before.ids))
    assert aligned == after.reads.batch.reads.to_list() == [*dict(new)]
