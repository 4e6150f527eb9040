import bz2
import gzip
import lzma
import os
import random
import re
import threading
from pathlib import Path

import numpy as np
import pysam
import pytest

from cladecast.errors import InputError
from cladecast.formats import streams
from cladecast.formats.hits import HitsFile, ReadingSettings, regroup, sample_names

ROWS = [
    "007 A1.1 99.3 150 1 0 1 150 11 160 1e-70 273",
    "007 A2.1 98.0 150 3 0 150 1 11 160 2.5e-65 262.5",
    "NA B1.1 100 150 0 0 1 150 11 160 0.0 278",
]
BLAST = "".join(row.replace(" ", "\t") + "\n" for row in ROWS)
EXPECTED = {"007": [("A1.1", 273, 0.993), ("A2.1", 262.5, 0.98)], "NA": [("B1.1", 278, 1)]}
KEYS = "qseqid sseqid pident length mismatch gapopen qstart qend sstart send evalue bitscore".replace(" ", "\t") + "\n"
LABELS = "query acc.ver, subject acc.ver, % identity, alignment length, mismatches, gap opens, q. start, q. end, s. start, s. end, evalue, bit score"  # noqa: E501
DIAMOND_LABELS = "Query Seq - id, Subject Seq - id, Percentage of identical matches, Alignment length, Number of mismatches, Number of gap openings, Start of alignment in query, End of alignment in query, Start of alignment in subject, End of alignment in subject, Expect value, Bit score"  # noqa: E501
MMSEQS_KEYS = "query target fident alnlen mismatch gapopen qstart qend tstart tend evalue bits".replace(" ", "\t")


def tabbed(*rows):
    return "".join(row.replace(" ", "\t") + "\n" for row in rows)


def reads_of(path, figures=("scores", "identities"), **reading):
    found = {}
    with HitsFile(path, ReadingSettings(**reading)) as hits:
        for batch in hits.batches():
            columns = [getattr(batch, name) for name in figures]
            columns = [[None] * batch.refs.size if values is None else values.round(4).tolist() for values in columns]
            listed = list(zip(batch.refs.to_list(), *columns, strict=True))
            for name, start, end in zip(batch.reads.to_list(), batch.offsets, batch.offsets[1:], strict=False):
                assert name not in found
                found[name] = listed[start:end]
    return found


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, *figures, **reading):
        path = tmp_path / "hits"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reads_of(path, *[figures] if figures else [], **reading)

    return write_and_read


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 256)
    monkeypatch.setattr(regroup, "_PILE_HITS", 100)
    monkeypatch.setattr(regroup, "_HELD_HITS", 200)


SPELLINGS = {
    "plain": BLAST,
    "gzip": gzip.compress(BLAST.encode()),
    "bzip2": bz2.compress(BLAST.encode()),
    "xz": lzma.compress(BLAST.encode()),
    "windows": "\ufeff" + BLAST.replace("\n", "\r\n"),
    "old mac": BLAST.replace("\n", "\r"),
    "no last newline": BLAST[:-1],
    "empty rows": "\n" + BLAST.replace("\n", "\n\n\t\t\t\n"),
    "title": "Hits of run 12\nExported\t2026-03-01\n\n" + BLAST,
    "title and header": "Hits\t\t\t\n" + KEYS.upper() + BLAST,
    "header twice": KEYS + BLAST.replace("NA", KEYS + "NA"),
    "commented header": "#" + KEYS + BLAST,
    "header of one's own": "Read\tHit\t%id\tlen\tmm\tgaps?\tqs\tqe\tss\tse\tE\tbit-score\n" + BLAST,
    "diamond verbose": f"# DIAMOND v2\n# Fields: {DIAMOND_LABELS}\n{BLAST}",
    "mmseqs": MMSEQS_KEYS + "\n" + BLAST.replace("99.3", "0.993").replace("98.0", "0.980").replace("\t100", "\t1.000"),
    "more columns": BLAST.replace("\n", "\t150\tsome title\n"),
    "commas": BLAST.replace("\t", ","),
    "spaces": BLAST.replace("\t", "   "),
    "quotes": "".join('"' + row.replace(" ", '"\t"') + '"\n' for row in ROWS),
    "european": KEYS.replace("\t", ";") + re.sub(r"\.([035])", r",\1", BLAST.replace("\t", ";")),
    "columns reversed": "".join("\t".join(row.split("\t")[::-1]) + "\n" for row in (KEYS + BLAST).splitlines()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(read, spelling):
    assert read(SPELLINGS[spelling]) == EXPECTED


@pytest.mark.parametrize("content", ["", "\n\n", KEYS, "@HD\tVN:1.6\n", gzip.compress(b"", mtime=0), "# DIAMOND v2\n"])
def test_no_hits_is_no_error(read, content):
    assert read(content) == {}


def blast_7(*, complete=True):
    first, second, third = BLAST.splitlines(keepends=True)
    blocks = [("none", ""), ("007", first + second), ("nor this", ""), ("NA", third)]
    return "".join(
        f"# BLASTN 2.12.0+\n# Query: {name}\n# Database: db\n"
        + (f"# Fields: {LABELS}\n" if rows else "")
        + f"# {rows.count(chr(10))} hits found\n{rows}"
        for name, rows in blocks
    ) + ("# BLAST processed 4 queries\n" if complete else "")


@pytest.mark.usefixtures("small_chunks")
def test_format_7_keeps_the_reads_without_hits(read):
    assert list(read(blast_7()).items()) == [
        ("none", []),
        ("007", EXPECTED["007"]),
        ("nor", []),
        ("NA", EXPECTED["NA"]),
    ]


def test_diamonds_unaligned_rows_and_lists_of_taxids(read):
    rows = tabbed("a * -1 *", "b X 200 51;52", "b Y 100 N/A", "c Z 90 ")
    assert read(rows, "taxids", "scores", columns="qseqid sseqid bitscore staxids") == {
        "a": [],
        "b": [("X", 51, 200), ("X", 52, 200), ("Y", 0, 100)],
        "c": [("Z", 0, 90)],
    }


def test_columns_may_be_pasted_from_blasts_command(read):
    found = read(BLAST.replace("\n", "\t300\n"), "coverages", columns="6 std qlen")
    assert found["007"] == [("A1.1", 0.5), ("A2.1", 0.5)]


def test_paf_with_and_without_base_alignment(read):
    aligned = tabbed("a 200 0 100 + A 900 0 100 90 100 0 NM:i:10 AS:i:140 s1:i:70", "b 80 0 0 * * 0 0 0 0 0 0 rl:i:0")
    assert read(aligned, "scores", "identities", "coverages") == {"a": [("A", 140, 0.9, 0.5)], "b": []}
    assert read(tabbed("a 200 0 100 + A 900 0 100 40 100 0 tp:A:P s1:i:70 dv:f:0.03")) == {"a": [("A", 70, 0.97)]}
    assert read(tabbed("a 200 0 100 + A 900 0 100 40 100 0 tp:A:P s1:i:70")) == {"a": [("A", 70, None)]}


SAM = tabbed(
    "@SQ SN:A LN:900",
    "@SQ SN:B LN:900",
    "p 65 A 1 60 90M10S * 0 0 * * AS:i:80 NM:i:2 XA:Z:B,-5,90M10S,3;",
    "p 129 A 1 60 50M2D50M * 0 0 * * AS:i:90 NM:i:2",
    "p 2113 B 1 60 90H10M * 0 0 * * AS:i:10 NM:i:0",
    "u 4 A 1 0 * * 0 0 ACGT IIII",
    "e 0 A 1 1 100M * 0 0 * * AS:i:0 NM:i:0",
    "e 256 B 1 1 100M * 0 0 * * AS:i:-6 NM:i:1",
)
SAM_READS = {
    "p/1": [("A", 80, 0.9778, 0.9), ("B", 75, 0.9667, 0.9), ("B", 10, 1, 0.1)],
    "p/2": [("A", 90, 0.9804, 1)],
    "u": [],
    "e": [("A", 200, 1, 1), ("B", 194, 0.99, 1)],
}


def bam_of(sam, folder):
    (folder / "source.sam").write_text(sam)
    return pysam.view("-b", str(folder / "source.sam"))


def test_sam_and_bam(read, tmp_path):
    for content in SAM, SAM[SAM.index("p\t") :], bam_of(SAM, tmp_path):
        assert read(content, "scores", "identities", "coverages") == SAM_READS


def test_joined_mates_are_one_read_of_both_lengths(tmp_path):
    (tmp_path / "hits").write_text(SAM)
    with HitsFile(tmp_path / "hits", ReadingSettings(join_mates=True)) as hits:
        (batch,) = hits.batches()
    assert batch.reads.to_list() == ["p", "u", "e"]
    assert (np.diff(batch.offsets).tolist(), batch.lengths.tolist()) == ([4, 0, 2], [200, 4, 100])


def many_rows(seed):
    rng = random.Random(seed)
    return [
        (f"r{read}/{mate}", f"ref{hit}") for read in range(300) for mate in (1, 2) for hit in range(rng.randint(1, 9))
    ]


def grouped(rows, name=lambda read: read):
    expected = {}
    for read, ref in rows:
        expected.setdefault(name(read), []).append((ref, None))
    return expected


@pytest.mark.usefixtures("small_chunks")
def test_scattered_rows_are_one_read_in_order_of_first_appearance(read):
    rows = many_rows(1)
    random.Random(1).shuffle(rows)
    content = tabbed(*map(" ".join, rows))
    assert list(read(content, "scores").items()) == list(grouped(rows).items())
    joined = [(name, sorted(hits)) for name, hits in read(content, "scores", join_mates=True).items()]
    assert joined == [(name, sorted(hits)) for name, hits in grouped(rows, lambda read: read[:-2]).items()]


def piped(content, tmp_path, until=None):
    def write():
        with open(path, "wb", buffering=0) as pipe:  # noqa: PTH123
            pipe.write(content.encode() if isinstance(content, str) else content)
            if until:
                until.wait(60)

    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=write, daemon=True).start()
    return path


@pytest.mark.usefixtures("small_chunks")
def test_a_pipe_is_never_cut_within_a_read(tmp_path):
    rows = many_rows(2)
    content = tabbed(*map(" ".join, rows)).replace("ref3\n", "ref3\n\n")
    assert reads_of(piped(content, tmp_path), ["scores"]) == grouped(rows)


@pytest.mark.usefixtures("small_chunks")
def test_a_read_that_returns_in_a_pipe_is_an_error(tmp_path):
    with pytest.raises(InputError, match="returns to the read 'r0/1'"):
        reads_of(piped(tabbed(*map(" ".join, many_rows(3)), "r0/1 late"), tmp_path))


def test_a_coordinate_sorted_bam_is_regrouped_even_from_a_pipe(tmp_path):
    (tmp_path / "hits.sam").write_text(SAM)
    pysam.sort("-o", str(tmp_path / "hits.bam"), str(tmp_path / "hits.sam"))
    found = reads_of(piped((tmp_path / "hits.bam").read_bytes(), tmp_path), ["scores", "identities", "coverages"])
    assert found == SAM_READS


def test_a_stalled_pipe_gives_the_reads_that_are_whole(tmp_path):
    arrived = threading.Event()
    with HitsFile(piped(BLAST, tmp_path, until=arrived)) as hits:
        batches = hits.batches()
        assert next(batches).reads.to_list() == ["007"]
        arrived.set()
        assert next(batches).reads.to_list() == ["NA"]


PAF_ROW = "a 200 0 100 + A 900 0 100 90 100 0 NM:i:10 AS:i:140 rl:i:0"
FAULTS = {
    "line 31: the row has 4 columns.*truncated": BLAST * 10 + "r\tA\t99\t15",
    "line 2: the file is truncated: it ends within the bit score": BLAST[: BLAST.index("2.5\n")],
    "line 2: the file is truncated": tabbed(PAF_ROW, PAF_ROW)[:-9],
    "line 8: the row has 6 columns where SAM has 11": SAM[: SAM.rindex("\t*\t0\t0")],
    "BLAST processed": blast_7(complete=False),
    "truncated or damaged": gzip.compress(BLAST.encode() * 50)[:-20],
    "line 1: .*BURST.*--columns": tabbed("a A 98.0 150 3 0 1 150 9 158 3 95", "b A 100 150 0 0 1 150 9 158 0 96"),
    "columns 11 and 12": tabbed("a A 98.0 150 3 0 1 150 9 158 250 1e-60"),
    "line 1: the row has 4 columns, not BLAST's 12.*--columns": tabbed("a A 200 51"),
    "line 301: the bitscore is 'x'": BLAST * 100 + BLAST.replace("273", "x"),
    "line 3: the read's name is not UTF-8": BLAST.replace("NA", "né").encode("latin-1"),
    "line 3: the read has no name": BLAST.replace("NA", ""),
    "line 7: '100Q' is not a CIGAR": SAM.replace("100M", "100Q"),
    "holds reads": "@r1\nACGT\n+\nIIII\n",
    "BLAST report": "BLASTN 2.12.0+\n\n",
    "not UTF-8 text": BLAST.encode("utf-16"),
    "is CRAM": b"CRAM\3\0",
    "no row of a BLAST table": "Hello\n",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_with_its_file(read, message):
    with pytest.raises(InputError, match=f"hits.*{message}"):
        read(FAULTS[message])


@pytest.mark.parametrize("lost", [28, 60])
def test_a_truncated_bam_is_an_error(read, tmp_path, lost):
    with pytest.raises(InputError, match="truncated"):
        read(bam_of(SAM, tmp_path)[:-lost])


@pytest.mark.parametrize("sample", [BLAST, KEYS + BLAST, SPELLINGS["european"], blast_7(), SAM, tabbed(PAF_ROW) * 3])
def test_damage_gives_reads_or_a_clear_error(read, sample):
    rng, refused = random.Random(sample), 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", "150"))):
        data = bytearray(sample.encode())
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(data) + 1)
            pieces = [b"", b"\t", b"\n", b'"', b"*", b";", b",", b"-", b"#", b"@", b"\0", b"1e999", b"9" * 30, b" "]
            data[at : at + rng.choice([0, 1, 1, 5, 40, 999])] = rng.choice(pieces)
        try:
            read(bytes(data), "scores", "evalues", "identities", "coverages")
        except InputError:
            refused += 1
    assert refused


def test_sample_names():
    assert sample_names([Path("a/007.b6.gz"), Path("S1.rep2.sam"), Path("-")]) == ["007", "S1.rep2", "stdin"]
    with pytest.raises(InputError, match="both be the sample 'S1'"):
        sample_names([Path("a/S1.b6"), Path("b/S1.paf")])
