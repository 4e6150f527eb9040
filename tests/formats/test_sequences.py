import lzma

import pytest

from cladecast.errors import InputError
from cladecast.formats.sequences import Sequence, is_unaligned, read_sequences
from tests.runs import put, put_bam

FASTQ = "@r1\tsample_id=Zoë\nACGT\n+\n@555\n@r2 2:N:0:AC\nAC\n+r2\n55\n"
READS = [Sequence("r1", "sample_id=Zoë", "ACGT", "@555"), Sequence("r2/2", "2:N:0:AC", "AC", "55")]


@pytest.mark.parametrize(
    "content",
    [
        FASTQ,
        FASTQ.rstrip(),
        f"\ufeff{FASTQ}\n \n",
        FASTQ.replace("\n", " \r\n"),
        lzma.compress(FASTQ.encode()),
        "".join(read.text() for read in READS),
    ],
)
def test_fastq_however_it_was_saved(tmp_path, content):
    assert list(read_sequences(put(tmp_path / "a.fastq", content))) == READS


def test_fasta_over_several_lines(tmp_path):
    reads = read_sequences(put(tmp_path / "a.fa.gz", "\n>r1 one\nAC\nGT\n\n>r2\n>r3\nA"))
    assert list(reads) == [("r1", "one", "ACGT", None), ("r2", "", "", None), ("r3", "", "A", None)]


def test_a_fastq_that_ends_within_a_read_is_refused(tmp_path):
    for size in range(FASTQ.index("@r2") + 1, len(FASTQ) - 1):
        with pytest.raises(InputError, match="read 2 is not four lines"):
            list(read_sequences(put(tmp_path / "a.fastq", FASTQ[:size])))


def test_reads_are_told_from_an_aligners_output(tmp_path):
    assert is_unaligned(put_bam(tmp_path / "reads.bam", [("r1", "ACGT")], "barcode01"))
    assert is_unaligned(put(tmp_path / "reads.FQ.gz", FASTQ))
    assert not is_unaligned(put(tmp_path / "hits.sam", "@SQ\tSN:a\tLN:9\nr1\t4\t*\t0\t0\t*\t*\t0\t0\t*\t*\n"))
    assert not is_unaligned(put(tmp_path / "headerless.sam", "r1\t0\ta\t1\t0\t4M\t*\t0\t0\t*\t*\n"))
