"""PAF, from minimap2 with or without base alignment, and from DIAMOND."""

from collections.abc import Collection

import numpy as np

from cladecast.core.base.numbers import parse_whole_numbers
from cladecast.core.hits import HitBatch
from cladecast.formats.hits.rows import Dialect, batch_of_rows
from cladecast.formats.hits.tags import Tags, first_given, if_any
from cladecast.formats.table import Table

_LENGTH, _START, _END, _TARGET, _MATCHES, _BLOCK, _WIDTH = 1, 2, 3, 5, 9, 10, 12


class Paf(Dialect):
    def parse(self, table: Table, wanted: Collection[str]) -> HitBatch:
        rows = np.flatnonzero(~table.column(_TARGET).equals("*"))
        aligned = table.take(rows)
        aligned.require_width(_WIDTH, "PAF")
        tags = Tags(aligned, _WIDTH, ("AS", "s1", "NM", "dv", "ZE"))
        matches, alignment_scores = aligned.numbers(_MATCHES, "number of matches"), tags.numbers("AS")
        lengths = np.maximum(parse_whole_numbers(table.column(_LENGTH)), 0)
        figures = {}
        if "evalues" in wanted:
            figures["evalues"] = if_any(tags.numbers("ZE"))
        if "identities" in wanted:
            # Without base alignment, the matches are only those of the seeds.
            only_chained = (tags.texts["s1"].ends > 0) & np.isnan(alignment_scores) & (tags.texts["NM"].ends == 0)
            counted = matches / np.maximum(aligned.numbers(_BLOCK, "block length"), 1)
            estimated = first_given(1 - tags.numbers("dv"), np.where(only_chained, np.nan, counted))
            figures["identities"] = if_any(np.where(np.isnan(alignment_scores), estimated, counted).clip(0, 1))
        if "coverages" in wanted:
            covered = np.abs(aligned.numbers(_END, "query end") - aligned.numbers(_START, "query start"))
            figures["coverages"] = np.minimum(covered / np.maximum(lengths[rows], 1), 1)
        raw_rows = np.zeros(len(table), np.bool_)
        raw_rows[rows] = tags.texts["ZE"].ends == 0  # DIAMOND's AS is in bits.
        return batch_of_rows(
            table,
            table.column(0),
            rows,
            aligned.column(_TARGET),
            row_lengths=np.where(table.widths < _WIDTH, 0, lengths),  # DIAMOND's unaligned rows have no length.
            raw_rows=raw_rows,
            scores=first_given(alignment_scores, tags.numbers("s1"), matches),
            **figures,
        )
