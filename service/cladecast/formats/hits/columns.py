"""What BLAST, DIAMOND and MMseqs2 call their columns."""

import re
from collections.abc import Sequence

from cladecast.errors import InputError

STANDARD = ("qseqid", "sseqid", "pident", "length", "mismatch", "gapopen")
STANDARD += ("qstart", "qend", "sstart", "send", "evalue", "bitscore")  # type: ignore[assignment]
READ_COLUMNS = ("qseqid", "qacc")
SUBJECT_COLUMNS = ("sseqid", "saccver", "sacc", "sallseqid")
"""In order of preference."""
NUMERIC = {*STANDARD[2:], "fident", "nident", "score", "qlen", "qcovhsp", "qcovs", "qcov"}

_SPELLINGS = {
    "qseqid": "qaccver, query, query id, query acc.ver, Query Seq - id, query name, qid, read, read id, read name",
    "qacc": "query acc.",
    "sseqid": "subject, subject id, Subject Seq - id, target, target id, sid, reference, ref",
    "saccver": "subject acc.ver",
    "sacc": "subject acc., subject accession",
    "sallseqid": "subject ids, sallacc, subject accs., All subject Seq - id(s)",
    "staxids": "staxid, subject tax id, subject tax ids, Subject Taxonomy IDs, taxid, taxids",
    "pident": "% identity, percent identity, Percentage of identical matches, per. ident",
    "fident": "",
    "nident": "identical, Number of identical matches",
    "length": "alignment length, alnlen",
    "mismatch": "mismatches, Number of mismatches",
    "gapopen": "gap opens, gap openings, Number of gap openings",
    "qstart": "query start, Start of alignment in query",
    "qend": "query end, End of alignment in query",
    "sstart": "tstart, subject start, Start of alignment in subject",
    "send": "tend, subject end, End of alignment in subject",
    "evalue": "Expect value, Expected value, expect",
    "bitscore": "bits",
    "score": "raw, Raw score",
    "qlen": "query length, Query sequence length",
    "qcovhsp": "% query coverage per hsp, % hsp coverage, Query coverage per HSP (%)",
    "qcovs": "% query coverage per subject, % subject coverage",
    "qcov": "",
}
_NOT_USED = (
    "qgi sgi sallgi slen qseq sseq positive gaps ppos frames qframe sframe btop ssciname sscinames scomname scomnames "
    "sblastname sblastnames sskingdom sskingdoms skingdoms sphylums slineages stitle salltitles sstrand qcovus qtitle "
    "fullqseq fullsseq qqual fullqqual qstrand cigar scovhsp qseqtranslated qseqgapped sseqgapped approxpident "
    "correctedbitscore qnum snum hspnum tlen tcov tseq qheader theader qaln taln tframe qset qsetid tset tsetid "
    "taxname taxlineage empty skip"
)


def _plain(label: str) -> str:
    return re.sub(r"[\W_]", "", label.lower())


_MEANINGS = {
    _plain(label): meaning for meaning, labels in _SPELLINGS.items() for label in (meaning, *labels.split(",")) if label
}


def meanings_of(labels: Sequence[str]) -> list[str]:
    """BLAST's word for each label of a header, or "" for a column that is not used."""
    meanings = [_MEANINGS.get(_plain(label), "") for label in labels]
    # A header typed over the usual twelve columns may spell some of them in a way of its own.
    pairs = list(zip(meanings, STANDARD, strict=False))
    if len(pairs) == len(STANDARD) and all(meaning in ("", usual) for meaning, usual in pairs):
        meanings[: len(STANDARD)] = [
            usual if usual not in meanings and _plain(label) not in _NOT_USED.split() else meaning
            for (meaning, usual), label in zip(pairs, labels, strict=False)
        ]
    return meanings


def is_complete(meanings: Sequence[str]) -> bool:
    return not {*READ_COLUMNS}.isdisjoint(meanings) and not {*SUBJECT_COLUMNS, "staxids"}.isdisjoint(meanings)


def parse_columns(given: str) -> list[str]:
    """The value of `--columns`, which may be pasted from BLAST's `-outfmt` or MMseqs2's `--format-output`."""
    words = re.sub(r"^\s*\d+\s", "", given).replace(",", " ").split()
    words = [part for word in words for part in (STANDARD if word.lower() == "std" else [word])]
    if unknown := [word for word in words if _plain(word) not in {*_MEANINGS, *_NOT_USED.split(), ""}]:
        raise InputError(
            f"--columns has the unknown name {unknown[0]!r}. Those that are used: {' '.join(_SPELLINGS)}. "
            "Write - for a column to skip"
        )
    if not is_complete(meanings := [_MEANINGS.get(_plain(word), "") for word in words]):
        raise InputError("--columns must name the read (qseqid), and its subject (sseqid) or taxids (staxids)")
    return meanings
