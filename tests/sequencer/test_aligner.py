import random
import shutil
import subprocess

import numpy as np
import pytest

from cladecast.core.hits import HitBatch
from cladecast.errors import InputError
from cladecast.formats.sequences import Sequence
from cladecast.sequencer.aligner import preset_for
from tests.runs import GENOMES, fastq, mutated, put, reads_of, write_fasta


@pytest.mark.parametrize(
    ("name", "length", "quality", "preset"),
    [
        ("d59beea9-9053-4dfb-ad77-eb3637331a0c", 200, "I", "map-ont"),
        ("m54026_161022_123437/4194492/ccs", 1500, "~", "map-hifi"),
        ("m84011_220902_175841_s1/4194492/0_9000", 9000, "!", "map-pb"),
        ("M00123:45:000000000-A1B2C:1:1101:15589:1331/1", 250, "+", "sr"),
        ("SRR1.1", 150, "I", "sr"),
        ("SRR1.1", 150, "", "sr"),
        ("SRR1.1", 400, "+", "map-ont"),
        ("SRR1.1", 1500, "I", "map-ont"),
    ],
)
def test_the_preset_follows_the_read(name, length, quality, preset):
    assert preset_for(Sequence(name, "", "A" * length, quality * length or None)).name == preset


@pytest.mark.skipif(not shutil.which("minimap2"), reason="needs minimap2")
@pytest.mark.parametrize(
    ("preset", "name", "rate"),
    [("map-ont", "r{}", 0.06), ("map-hifi", "m1_2/{}/ccs", 0.01), ("sr", "M:1:F:1:1:1:{}", 0.02)],
)
def test_figures_are_those_of_minimap2(run, take, preset, name, rate):
    rng, genome = random.Random(1), GENOMES["A2.1"]
    references = write_fasta(run / "references.fasta", {"A2.1": f"{genome[:400]}NN{genome[402:]}"})
    template = genome[:250] if preset == "sr" else genome[:700] + genome[740:]
    path = put(run / "a.fastq", fastq([(name.format(n), mutated(template, rate, rng)) for n in range(30)], ""))
    paf = subprocess.run(["minimap2", "-cx", preset, references, path], capture_output=True, text=True, check=True)
    rows = [line.split("\t") for line in paf.stdout.splitlines()]
    batch = take(path, reference=references)[0].reads.batch
    scores = np.array([int(cell[5:]) for row in rows for cell in row if cell.startswith("AS:i:")])
    assert len(rows) == 30
    identities = [int(row[9]) / int(row[10]) for row in rows]
    coverages = [(int(row[3]) - int(row[2])) / int(row[1]) for row in rows]
    # Another release of minimap2 aligns the odd read differently.
    assert np.mean((batch.scores == scores) & (batch.identities == identities) & (batch.coverages == coverages)) > 0.8
    assert batch.lengths.tolist() == [int(row[1]) for row in rows]
    assert batch.raw_scores.all()


@pytest.mark.parametrize("length", [150, 1500])
def test_every_equally_good_reference_is_kept(run, take, length):
    references = write_fasta(run / "many.fasta", {f"copy{number}": GENOMES["A2.1"] for number in range(120)})
    (piece,) = take(write_fasta(run / "a.fasta", {"r": GENOMES["A2.1"][:length]}), reference=references)
    assert len(set(piece.reads.batch.refs.to_list())) == 120


def test_reads_without_hits_are_kept(run, take):
    (piece,) = take(put(run / "a.fastq", fastq([*reads_of("nowhere", 1), ("empty", ""), *reads_of("A2.1", 1)])))
    assert np.diff(piece.reads.batch.offsets).tolist() == [0, 0, 1]


def test_hits_do_not_depend_on_order_or_threads(run, take):
    def scores(reads, threads):
        batch = take(put(run / "a.fastq", fastq(reads, "")), threads=threads)[0].reads.batch
        return dict(zip(batch.reads.to_list(), batch.scores, strict=True))

    reads = [("M:1:F:1:1:1:1", GENOMES["B1.1"][:150]), *reads_of("A2.1", 40)]
    assert scores(reads, 1) == scores(reads[::-1], 4)


def test_a_hosts_reads_lose_their_names_and_hits(run, take):
    host, others = reads_of("chr1", 2), reads_of("A2.1", 1) + reads_of("nowhere", 1)
    # One reference is contaminated with a part of the host, and the host with a part of another.
    references = write_fasta(run / "r.fasta", {"A2.1": GENOMES["A2.1"], "B1.1": GENOMES["chr1"][:900]})
    genome = write_fasta(run / "host.fasta", {"chr1": GENOMES["chr1"], "chr2": GENOMES["A2.1"][:600]})
    (piece,) = take(put(run / "a.fastq", fastq(host + others)), reference=references, host=(str(genome),))
    batch = piece.reads.batch
    assert batch.hosts.tolist() == [True, True, False, False]
    assert batch.refs.to_list() == ["A2.1"]
    assert batch.reads.to_list()[2:] == [*dict(others)]
    assert not any(name.encode() in batch.reads.data.tobytes() for name in dict(host))


def test_a_host_may_be_a_taxon(run, take, toy_index):
    path = put(run / "a.fastq", fastq(reads_of("B1.1", 1) + reads_of("A2.1", 1)))
    assert take(path, index=toy_index, host=("bus",))[0].reads.batch.hosts.tolist() == [True, False]
    with pytest.raises(InputError, match="give --index"):
        take(path, host=("Bus",))
    with pytest.raises(InputError, match=r"'human\.fa' is no file"):
        take(path, index=toy_index, host=("human.fa",))


def test_hosts_in_an_aligners_output(run, take, toy_index):
    rows = ["best chr1 90", "best A2.1 80", "tie A2.1 90", "tie B1.1 90", "worse chr1 80", "worse A2.1 90"]
    path = put(run / "hits.tsv", "".join(row.replace(" ", "\t") + "\n" for row in rows))
    hosts = str(write_fasta(run / "host.fasta", {"chr1": "ACGT"})), "61"
    pieces = take(path, index=toy_index, host=hosts, columns="qseqid sseqid bitscore")
    batch = HitBatch.concatenate([piece.reads.batch for piece in pieces])
    assert batch.hosts.tolist() == [True, True, False]
    assert batch.offsets.tolist() == [0, 0, 0, 2]


def test_wrong_references_are_refused_before_any_read_comes(run, open_source, toy_index):
    with pytest.raises(InputError, match="give --reference"):
        open_source(run, reference=None)
    with pytest.raises(InputError, match="is not FASTA"):
        open_source(run, reference=put(run / "map.tsv", "A2.1\t52\n"))
    with pytest.raises(InputError, match=r"does not know the references .* 'chr1'"):
        open_source(run, index=toy_index, reference=write_fasta(run / "other.fasta", {"chr1": GENOMES["chr1"]}))
