import contextlib
import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import click

from cladecast.cli.options import (
    EXISTING_FILE,
    FILE_OR_PIPE,
    NEW_FILE,
    CommaSeparatedInEnvironment,
    index_option,
    option,
    refuse_overwriting,
)
from cladecast.core.base.strings import Strings, join
from cladecast.errors import InputError
from cladecast.formats.index_file import open_index
from cladecast.formats.streams import write_whole
from cladecast.formats.table import excerpt
from cladecast.stages.files.extract import Picker, names_under


@click.command()
@click.argument("assignments", type=FILE_OR_PIPE)
@click.argument("reads", nargs=-1, type=EXISTING_FILE)
@index_option
@option(
    "--taxon",
    "taxa",
    multiple=True,
    required=True,
    type=CommaSeparatedInEnvironment(),
    help="A taxid, a name or `unassigned`. Repeatable.",
)
@option("--exact", is_flag=True, help="Leave out the reads of the taxon's descendants.")
@option("--sample", help="Needed if the table has several.")
@option("-o", "--output", type=NEW_FILE, default="-", help="Compressed if it ends in .gz. Default: standard output.")
def extract(
    assignments: Path,
    reads: tuple[Path, ...],
    index_path: Path,
    taxa: tuple[str, ...],
    exact: bool,
    sample: str | None,
    output: Path,
) -> None:
    """List the reads that the table ASSIGNMENTS puts at or under a taxon.

    With READS (FASTQ, FASTA or BAM), write their records instead, as FASTQ or FASTA.
    """
    refuse_overwriting([output], [assignments, *reads, index_path])
    names = names_under(assignments, taxa, open_index(index_path).taxonomy, sample, exact=exact)
    with _writing(output) as file:
        if reads:
            _write_records(names, reads, file)
        else:
            file.write(join([names, b"\n"], names.size).data.data)
    click.echo(f"{names.size:,} {'read' if names.size == 1 else 'reads'} in {', '.join(taxa)}", err=True)


def _write_records(names: Strings, paths: tuple[Path, ...], file: IO[bytes] | gzip.GzipFile) -> None:
    picker = Picker(name.decode(errors="replace") for name in names.to_bytes())
    records = 0
    for path in paths:
        for record in picker.records(path):
            file.write(record.text().encode())
            records += 1
    if picker.missing:
        lack = f"{len(picker.missing):,} of the reads, such as {excerpt(min(picker.missing))}, are not in "
        lack += ", ".join(map(str, paths))
        if records == 0:
            raise InputError(f"{lack}; are these the reads that were aligned?")
        click.echo(lack, err=True)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    compress = path.suffix == ".gz"
    with write_whole(path) as file, gzip.open(file, "wb", 4) if compress else contextlib.nullcontext(file) as stream:
        yield stream
