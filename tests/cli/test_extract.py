import gzip

import pysam
import pytest
from click.testing import CliRunner

from cladecast.cli.main import cladecast

TABLE = "sample\tread\ttaxid\na\t007\t51\na\tNA\t50\na\tp/1\t511\na\tp/2\t61\na\tlost\t0\n"


@pytest.fixture
def extract(toy_index_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def extract(*arguments, table=TABLE, status=0):
        (tmp_path / "table").write_text(table)
        result = CliRunner().invoke(cladecast, ["extract", "table", *arguments, "--index", str(toy_index_path)])
        assert result.exit_code == status, result.output
        return result

    return extract


def fastq(*names):
    return "".join(f"@{name}\nAACG\n+\nABCD\n" for name in names)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--taxon", "aus"], "007 NA p/1"),
        (["--taxon", "50", "--exact"], "NA"),
        (["--taxon", "59", "--taxon", "Bus"], "007 p/1 p/2"),
        (["--taxon", "unassigned"], "lost"),
        (["--taxon", "root"], "007 NA p/1 p/2"),
        (["--taxon", "Viruses"], ""),
    ],
)
def test_listing(extract, options, names):
    assert extract(*options).stdout.split() == names.split()


def test_samples_are_never_mixed(extract):
    table = TABLE + "b\tother\t52\n"
    assert extract("--taxon", "Aus", "--sample", "b", table=table).stdout == "other\n"
    for options in [], ["--sample", "c"]:
        assert "'a', 'b'; choose one" in extract("--taxon", "Bus", *options, table=table, status=1).stderr


def test_records_come_out_as_they_went_in(extract, tmp_path):
    (tmp_path / "reads.fq").write_text(fastq("lost", "007 ch=5", "p/1", "p/2"))
    result = extract("reads.fq", "--taxon", "Aus", "-o", "out.fq.gz")
    assert gzip.decompress((tmp_path / "out.fq.gz").read_bytes()).decode() == fastq("007 ch=5", "p/1")
    assert "1 of the reads, such as 'NA', are not in reads.fq" in result.stderr


def test_either_side_may_lack_the_mates_numbers(extract, tmp_path):
    (tmp_path / "reads.fa").write_text(">p\nAC\n>007/1\nGT\n>007/2\nTT\n>lost\nAA\n")
    assert extract("reads.fa", "--taxon", "51").stdout == ">p\nAC\n>007/1\nGT\n>007/2\nTT\n"


def test_an_aligned_read_comes_out_once_and_in_its_own_direction(extract, tmp_path):
    header = pysam.AlignmentHeader.from_references(["A1.1"], [100])
    with pysam.AlignmentFile(tmp_path / "reads.bam", "wb", header=header) as bam:
        for flag in 16, 256:
            bam.write(pysam.AlignedSegment.fromstring(f"NA\t{flag}\tA1.1\t1\t9\t4M\t*\t0\t0\tCGTT\tDCBA", header))
    assert extract("reads.bam", "--taxon", "Aus", "--exact").stdout == fastq("NA")


def test_the_wrong_reads_file_is_an_error_and_leaves_no_output(extract, tmp_path):
    (tmp_path / "reads.fq").write_text(fastq("stranger"))
    assert "reads that were aligned" in extract("reads.fq", "--taxon", "Aus", "-o", "out", status=1).stderr
    assert not (tmp_path / "out").exists()
    extract("reads.fq", "--taxon", "Aus", "-o", "reads.fq", status=2)
