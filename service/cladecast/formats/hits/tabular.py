"""The tables of BLAST (formats 6, 7 and 10), DIAMOND and MMseqs2."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cladecast.core.base.arrays import Floats, Ints, owners_of
from cladecast.core.base.numbers import parse_whole_numbers
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.formats.hits.columns import NUMERIC, READ_COLUMNS, SUBJECT_COLUMNS
from cladecast.formats.hits.rows import Dialect, batch_of_rows
from cladecast.formats.streams import Chunk
from cladecast.formats.table import RowError, Table, excerpt

_SEMICOLON = ord(";")
_NO_TAXID = ("", "N/A", "n/a", "NA", "*")
_BLOCK_WITHOUT_HITS = re.compile(rb"# Query: *(\S+).*((?:\n# (?:Database|RID):.*)*\n# (?:0 hits|T?BLAST))")


class Tabular(Dialect):
    def __init__(self, meanings: Sequence[str], header: Sequence[str] = (), decimal_mark: str = ".") -> None:
        self.columns = {meaning: meanings.index(meaning) for meaning in meanings if meaning}
        self.header, self.decimal_mark = header, decimal_mark
        self.read_column = next(self.columns[name] for name in READ_COLUMNS if name in self.columns)
        self.subject = next((name for name in SUBJECT_COLUMNS if name in self.columns), "staxids")
        # An empty last cell may have lost its tab, but a missing number is a fault.
        self.width = 1 + max(self.columns[name] for name in self.columns.keys() & {*NUMERIC, *READ_COLUMNS})

    def parse(self, table: Table, wanted: Collection[str]) -> HitBatch:
        if self.header:  # Files that were joined have it again.
            again = [table.column(at).equals(self.header[at]) for at in (self.read_column, self.columns[self.subject])]
            table = table.take(~(again[0] & again[1]))
        refs = table.column(self.columns[self.subject])
        aligned, rows = table, None
        if (unaligned := refs.equals("*")).any():
            rows = np.flatnonzero(~unaligned)
            aligned, refs = table.take(rows), refs.take(rows)
        aligned.require_width(self.width, "this table")
        if "staxids" not in self.columns:
            aligned.refuse(refs.starts == refs.ends, lambda _: "the row names no subject; is the file truncated?")
        figures = self._figures(aligned, wanted)
        if table.chunk.unterminated:
            self._refuse_cut_score(aligned)
        taxids = None
        if "staxids" in self.columns or self.subject == "sallseqid":
            owners, refs, taxids = self._one_hit_per_entry(aligned, refs)
            rows = owners if rows is None else rows[owners]
            figures = {name: values[owners] for name, values in figures.items()}
        return batch_of_rows(
            table,
            table.column(self.read_column),
            rows,
            refs,
            row_lengths=self._lengths(table) if "lengths" in wanted else None,
            raw_rows=np.ones(len(table), np.bool_) if self._score_column == "score" else None,
            taxids=taxids,
            **figures,
        )

    @property
    def _score_column(self) -> str | None:
        return next((name for name in ("bitscore", "score") if name in self.columns), None)

    def numbers(self, table: Table, name: str, most: float = math.inf) -> Floats:
        values = table.numbers(self.columns[name], name, self.decimal_mark)
        if name not in ("bitscore", "score"):
            table.refuse(
                (values < 0) | (values > most),
                lambda row: f"{values[row]:g} cannot be the {name}; if the columns differ, name them with --columns",
            )
        return values

    def _has(self, *names: str) -> bool:
        return all(name in self.columns for name in names)

    def _figures(self, table: Table, wanted: Collection[str]) -> dict[str, Floats]:
        figures = {
            "scores": self.numbers(table, self._score_column) if self._score_column else None,
            "evalues": self.numbers(table, "evalue") if "evalues" in wanted and self._has("evalue") else None,
            "identities": self._identities(table) if "identities" in wanted else None,
            "coverages": self._coverages(table) if "coverages" in wanted else None,
        }
        return {name: values for name, values in figures.items() if values is not None}

    def _identities(self, table: Table) -> Floats | None:
        if name := next(filter(self._has, ("pident", "fident")), None):
            values = self.numbers(table, name, 100)
            # No aligner reports a hit of 1% identity, so such a value is MMseqs2's fraction.
            return np.where(values > 1, (values / 100).round(10), values)
        if self._has("nident", "length"):
            return np.minimum(self.numbers(table, "nident") / np.maximum(self.numbers(table, "length"), 1), 1)
        return None

    def _coverages(self, table: Table) -> Floats | None:
        if self._has("qstart", "qend", "qlen"):
            covered: Floats = np.abs(self.numbers(table, "qend") - self.numbers(table, "qstart")) + 1
            return np.minimum(covered / np.maximum(self.numbers(table, "qlen"), 1), 1)
        for name, whole in ("qcovhsp", 100), ("qcov", 1), ("qcovs", 100):
            if self._has(name):
                return self.numbers(table, name, whole) / whole
        return None

    def _lengths(self, table: Table) -> Ints | None:
        return np.maximum(parse_whole_numbers(table.column(self.columns["qlen"])), 0) if self._has("qlen") else None

    def _one_hit_per_entry(self, table: Table, refs: Strings) -> tuple[Ints, Strings, Ints | None]:
        """A cell that lists several taxids or subjects is a hit on each."""
        if not self._has("staxids"):
            refs, offsets = refs.split(_SEMICOLON)
            return owners_of(offsets), refs, None
        entries, offsets = table.column(self.columns["staxids"]).split(_SEMICOLON)
        owners, taxids = owners_of(offsets), parse_whole_numbers(entries)
        odd = np.flatnonzero(taxids < 0)
        if len(odd := odd[Strings.of(_NO_TAXID).find(entries.take(odd)) < 0]):
            table.fail(owners[odd[0]], f"the taxid is {excerpt(entries.text(odd[0]))}, which is not a whole number")
        return owners, refs.take(owners), np.maximum(taxids, 0)

    def _refuse_cut_score(self, table: Table) -> None:
        """A file may lack its last newline, or end within a number. An e-value is never below 2^-bits."""
        if len(table) < 2 or not self._has("evalue", "bitscore") or self.columns["bitscore"] != table.widths[-1] - 1:
            return
        evalues = self.numbers(table, "evalue")
        too_low = self.numbers(table, "bitscore") < -np.log2(np.where(evalues > 0, evalues, 1)) / 2
        if too_low[-1] and not too_low[:-1].any():
            table.fail(len(table) - 1, "the file is truncated: it ends within the bit score")


class Commented(Tabular):
    """BLAST's format 7, whose comments also name the reads without hits."""

    fields = b""
    has_trailer = False

    def cut(self, data: bytearray, separator: bytes) -> int:
        return data.rfind(b"\n# Query:") + 1

    def tidy(self, chunk: Chunk) -> Chunk:
        data = bytes(chunk.data)
        if self.has_trailer and chunk.last and b"# BLAST processed" not in data[data.rfind(b"# Query:") :]:
            raise RowError(
                data.count(b"\n"), "the file is truncated: BLAST's last line, `# BLAST processed`, is absent"
            )
        if data.count(b"# Fields:") != data.count(self.fields) and self.fields:
            line = data.replace(self.fields, b"").partition(b"# Fields:")[0].count(b"\n") + 1
            raise RowError(line, "the fields change here; give each of the joined files by itself")
        cells = [b"*"] * (1 + max(self.read_column, self.columns[self.subject]))
        cells[self.read_column] = rb"\1"
        return replace(chunk, data=_BLOCK_WITHOUT_HITS.sub(b"\t".join(cells) + rb"\2", data))
