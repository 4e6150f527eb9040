"""Reads as sequencers write them: FASTQ, FASTA, and unaligned BAM or SAM."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from xopen import xopen

from cladecast.errors import InputError
from cladecast.formats.streams import MAX_UNCUT_BYTES, plain_name

TEXT_SUFFIXES = (".fastq", ".fq", ".fasta", ".fa", ".fna")
SAM_SUFFIXES = (".bam", ".ubam", ".sam")

_ILLUMINA_MATE = re.compile(r"([12]):[YN]:")
_KEPT_TAGS = ("RG", "st", "BC")
_GROUP_TAGS = ("SM", "al", "LB", "PU")


class Sequence(NamedTuple):
    name: str
    """A mate's ends in /1 or /2."""
    comment: str
    """The rest of the header. For BAM, the tags that say where the read is from, as Dorado puts them in FASTQ."""
    bases: str
    qualities: str | None

    def text(self) -> str:
        header = f"{self.name} {self.comment}".rstrip()
        if self.qualities is None:
            return f">{header}\n{self.bases}\n"
        return f"@{header}\n{self.bases}\n+\n{self.qualities}\n"


def suffix_of(path: Path) -> str:
    return Path(plain_name(path)).suffix.lower()


def read_sequences(path: Path) -> Iterator[Sequence]:
    """The fault of a file that is cut short is raised only after the reads before it."""
    try:
        yield from _sam_sequences(path) if suffix_of(path) in SAM_SUFFIXES else _text_sequences(path)
    except Exception as error:  # Each decompressor and parser has error types of its own.
        raise InputError(f"{path} is not a whole FASTQ, FASTA or BAM file: {error}") from error


def is_unaligned(path: Path) -> bool:
    """Whether the file holds reads, rather than an aligner's output."""
    if not path.is_file():
        return False  # A look would use up a pipe.
    if suffix_of(path) not in SAM_SUFFIXES:
        return suffix_of(path) in TEXT_SUFFIXES
    import pysam

    try:
        with pysam.AlignmentFile(str(path), check_sq=False) as file:
            return not file.nreferences and all(record.is_unmapped for record in file.head(100, False))
    except (OSError, ValueError):
        return False


def _text_sequences(path: Path) -> Iterator[Sequence]:
    """The FASTQ libraries either let a cut-off file pass, or refuse a blank last line and a non-ASCII header."""
    with path.open("rb") as raw, xopen(raw, "rt", threads=0, encoding="utf-8-sig", errors="replace") as text:
        lines = map(str.rstrip, iter(partial(text.readline, MAX_UNCUT_BYTES), ""))
        first = next(filter(None, lines), "")
        records = _fasta_records if first.startswith(">") else _fastq_records
        for header, bases, qualities in records(chain([first], lines)):
            name, comment = [*header[1:].split(None, 1), "", ""][:2]
            if not name:
                raise ValueError("a read has no name")
            if (mate := _ILLUMINA_MATE.match(comment)) and not name.endswith(f"/{mate[1]}"):
                name = f"{name}/{mate[1]}"
            yield Sequence(name, comment, bases, qualities)


def _fastq_records(lines: Iterator[str]) -> Iterator[tuple[str, str, str | None]]:
    for number, header in enumerate(filter(None, lines), 1):
        bases, divider, qualities = next(lines, ""), next(lines, ""), next(lines, "")
        if header[0] != "@" or divider[:1] != "+" or len(bases) != len(qualities):
            raise ValueError(f"read {number:,} is not four lines: @name, bases, + and as many qualities")
        yield header, bases, qualities


def _fasta_records(lines: Iterator[str]) -> Iterator[tuple[str, str, str | None]]:
    header, bases = next(lines), list[str]()
    for line in chain(lines, [">"]):
        if line.startswith(">"):
            yield header, "".join(bases), None
            header, bases = line, []
        else:
            bases.append(line)


def _sam_sequences(path: Path) -> Iterator[Sequence]:
    import pysam  # It takes a while to load, and most runs have no BAM.

    pysam.set_verbosity(0)
    with pysam.AlignmentFile(str(path), check_sq=False) as file:
        groups = {
            group["ID"]: [f"{tag}:Z:{group[tag]}" for tag in _GROUP_TAGS if tag in group]
            for group in file.header.to_dict().get("RG", [])
        }
        barcoded = any("barcode" in group for group in groups)
        for record in file.fetch(until_eof=True):
            if record.is_secondary or record.is_supplementary:
                continue
            own = {tag: record.get_tag(tag) for tag in _KEPT_TAGS if record.has_tag(tag)}
            tags = [f"{tag}:Z:{value}" for tag, value in own.items()] + groups.get(own.get("RG"), [])
            if barcoded and not any("barcode" in tag for tag in tags):
                tags.append("BC:Z:unclassified")
            mate = "/1" if record.is_read1 else "/2" if record.is_read2 else ""
            bases, qualities = record.query_sequence or "", record.query_qualities_str
            if record.is_reverse:  # An aligner has turned the read round.
                bases, qualities = record.get_forward_sequence() or "", qualities and qualities[::-1]
            yield Sequence(f"{record.query_name}{mate}", "\t".join(tags), bases, qualities)
