"""Made-up genomes for the toy taxonomy, and run folders of reads from them."""

import gzip
import random
import uuid
from collections import Counter
from typing import NamedTuple

import pysam

RUN = "e8323b0866a11ab130154477f2cd1ca4b59df802"
START = "2024-03-01T10:00:00Z"
START_MS = 1_709_287_200_000

_random = random.Random(6)
GENOMES = {name: "".join(_random.choices("ACGT", k=1500)) for name in ("A2.1", "B1.1", "V1.1", "chr1", "nowhere")}


def write_fasta(path, sequences):
    return put(path, "".join(f">{name} a description\n{bases}\n" for name, bases in sequences.items()))


def write_references(folder):
    return write_fasta(folder / "references.fasta", {name: GENOMES[name] for name in ("A2.1", "B1.1", "V1.1")})


def mutated(bases, rate, rng):
    """As many substitutions as insertions and deletions."""
    errors = (lambda b: rng.choice("ACGT".replace(b, "")),) * 2 + (lambda b: "", lambda b: b + rng.choice("ACGT"))
    return "".join(rng.choice(errors)(base) if rng.random() < rate else base for base in bases)


class Read(NamedTuple):
    name: str
    bases: str


def reads_of(genome, count):
    return [
        Read(str(uuid.UUID(int=_random.getrandbits(128))), mutated(GENOMES[genome], 0.02, _random))
        for _ in range(count)
    ]


def fastq(reads, comment=f"runid={RUN} start_time={START}"):
    return "".join(f"@{f'{name} {comment}'.strip()}\n{bases}\n+\n{'5' * len(bases)}\n" for name, bases in reads)


def put(path, content):
    """Text is compressed if the name says so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        content = gzip.compress(content.encode(), 1) if path.suffix == ".gz" else content.encode()
    path.write_bytes(content)
    return path


def put_bam(path, reads, barcode, alias=None):
    """As MinKNOW and Dorado write it."""
    group = f"{RUN}_dna_r10.4.1_sup@v5.0.0_{barcode}"
    header = pysam.AlignmentHeader.from_text(f"@RG\tID:{group}\tSM:{barcode}\tal:{alias or barcode}\tLB:library\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    with pysam.AlignmentFile(path, "wb", header=header) as file:
        for name, bases in reads:
            line = f"{name}\t4\t*\t0\t0\t*\t*\t0\t0\t{bases}\t{'5' * len(bases)}\tst:Z:{START}\tRG:Z:{group}"
            file.write(pysam.AlignedSegment.fromstring(line, header))
    return path


def put_summary(folder, files):
    return put(folder / "final_summary_FAO42657_e8323b08.txt", f"instrument=MN1\nfastq_files_in_final_dest={files}")


def reads_by_sample(pieces):
    return Counter(piece.reads.samples[number] for piece in pieces for number in piece.reads.sample_of)


def reads_by_name(pieces):
    return {sample.name: reads for sample, reads in reads_by_sample(pieces).items()}


def direct_counts(kreport):
    """Reads by taxon name; nothing if the report is not there yet."""
    rows = [line.split("\t") for line in kreport.read_text().splitlines()] if kreport.exists() else []
    return {row[5].strip(): int(row[2]) for row in rows if int(row[2])}
