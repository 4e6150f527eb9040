"""Time every command beside its peer or floor, on an otherwise idle machine. Prints Markdown.

WORKLOAD is a folder with NCBI's taxdump. If it also holds ref2taxid.tsv and hits.b6, they are the main workload.
"""

import importlib
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click

from benchmarks.files import Files
from benchmarks.timing import HEADER

FILE_PARTS = ("peer", "start", "methods", "formats", "shapes", "commands", "large")
OTHER_PARTS = ("api", "stream", "feed", "refine", "live", "page")


@click.command(help=__doc__)
@click.argument("workload", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--only", type=click.Choice(FILE_PARTS + OTHER_PARTS), multiple=True, help="Repeatable. Default: all.")
def main(workload: Path, only: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files, rows = Files(workload, Path(scratch)), []
        given = files.hits, files.index
        arguments = {"feed": (files.hits,), "refine": (*given, 10_000_000), "live": (), "page": ()}
        for part in only or FILE_PARTS + OTHER_PARTS:
            click.echo(f"\n## {part}\n")
            if part in FILE_PARTS:
                click.echo(HEADER)
                for row in getattr(files, part)():
                    click.echo(row)
                    rows.append(row)
                continue
            measure = importlib.import_module(f"benchmarks.{part}").measure
            with ProcessPoolExecutor(1, get_context("spawn")) as alone:
                for case, figures in alone.submit(measure, *arguments.get(part, given)).result().items():
                    click.echo(f"- {case}: {json.dumps(figures)}")
    if missed := sorted((row for row in rows if row.gap > 1), key=lambda row: -row.gap):
        click.echo("\n".join(["\n## Missed, worst first\n", HEADER, *map(str, missed)]))


if __name__ == "__main__":
    main()
