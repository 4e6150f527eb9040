"""A taxonomy in one text file, whose separator and layout are recognised from its first rows."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from cladecast.errors import InputError
from cladecast.formats.streams import Chunk, open_text
from cladecast.formats.table import excerpt, with_tabs
from cladecast.formats.taxonomy.lineage_tables import read_level_columns, read_lineage_column, read_rank_columns
from cladecast.formats.taxonomy.lineages import starts_at_top
from cladecast.formats.taxonomy.listing import Listing
from cladecast.formats.taxonomy.parents import read_parents
from cladecast.formats.taxonomy.sheets import Sheet

_LAYOUTS = read_rank_columns, read_lineage_column, read_level_columns, read_parents
_FASTA_TITLE = re.compile(rb"\n>[ \t]*(\S+)[ \t]*(.*)")
_ANNOTATIONS = re.compile(rb" \[\w+=.*")
_SINTAX = re.compile(rb";tax=([^;]*)")


def read_taxonomy_table(path: Path, has_maps: bool) -> Listing:
    with open_text(path) as text:
        head = text.head().lstrip()
        if head.startswith(b">"):
            if listing := read_lineage_column(Sheet.of(text, _fasta_as_table), has_maps):
                return listing
            raise InputError(f"{path} is FASTA whose headers hold no lineages; give a taxdump or a lineage table")
        tabs, commas, semicolons = (partial(with_tabs, separator=separator) for separator in "\t,;")
        for tidy in tabs, commas, _tab_after_first_word, semicolons:
            sheet = Sheet.of(text, tidy)
            if tidy is _tab_after_first_word and not sheet.mostly(lambda row: starts_at_top(row.cell(1))):
                continue
            for layout in _LAYOUTS:
                if listing := layout(sheet, has_maps):
                    return listing
    first_line = head.partition(b"\n")[0].decode(errors="replace")
    raise InputError(
        f"{path} is no taxonomy that cladecast knows: it {f'starts {excerpt(first_line)}' if head else 'is empty'}. "
        "Expected a taxdump, a table of ids and lineages (A;B;C, or a column for each rank), or one of ids and "
        "parents. A table of references and taxids goes with --map"
    )


def _tab_after_first_word(chunk: Chunk) -> Chunk:
    return replace(chunk, data=re.sub(rb"(?m)^ *([^\s;]+) +", rb"\1\t", chunk.data))


def _fasta_as_table(chunk: Chunk) -> Chunk:
    """A row for each header, with the name that aligners report and the lineage."""
    titles = _FASTA_TITLE.findall(b"\n" + chunk.data)
    rows = b"".join(b"%b\t%b\n" % (name, _lineage_in(name, description)) for name, description in titles)
    return replace(chunk, data=rows + b"\n" * (chunk.data.count(b"\n") - len(titles)))


def _lineage_in(name: bytes, description: bytes) -> bytes:
    if sintax := _SINTAX.search(name + b" " + description):
        return re.sub(rb"(?:^|,)([a-z]):", rb";\1__", sintax[1]).lstrip(b";")
    if b";" not in name:  # SILVA, GTDB
        return _ANNOTATIONS.sub(b"", description)
    start = name.rfind(b"|", 0, name.index(b";")) + 1  # DADA2 has nothing but the lineage; UNITE has it last.
    return name[start:] + b" " + description
