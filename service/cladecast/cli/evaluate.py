import math
import sys
from pathlib import Path

import click
import numpy as np

from cladecast.cli.histogram import histogram_svg, histogram_text
from cladecast.cli.options import EXISTING_FILE, FILE_OR_PIPE, index_option, option, settings_options
from cladecast.core.assigner import Assigner
from cladecast.core.methods.sweep import LEVELS
from cladecast.formats.hits import HitsFile, ReadingSettings
from cladecast.formats.index_file import open_index
from cladecast.formats.read_tables import read_sample
from cladecast.formats.streams import display_name, write_whole
from cladecast.settings import MethodSettings
from cladecast.stages.files.evaluation import Row, Scorer, expected_distance_of, read_hit_sets, sweep


@click.command()
@click.argument("assignments", type=FILE_OR_PIPE, required=False)
@option("--truth", "truth_path", type=EXISTING_FILE, help="A table with the columns `read` and `taxid`.")
@index_option
@option("--sample", help="The sample to score, if a table holds several.")
@option("--hits", "hits_path", type=EXISTING_FILE, help="Aligner output, on which to run tango at every q.")
@option("--figure", type=click.Path(dir_okay=False, path_type=Path), help="Draw the ranks against q in this SVG file.")
@settings_options("settings", MethodSettings, without=("method", "q"))
@settings_options("reading", ReadingSettings)
def evaluate(
    assignments: Path | None,
    truth_path: Path | None,
    index_path: Path,
    sample: str | None,
    hits_path: Path | None,
    figure: Path | None,
    settings: MethodSettings,
    reading: ReadingSettings,
) -> None:
    """Score ASSIGNMENTS, a table from `assign`, by the measures of the TANGO and MTR papers.

    With --hits, also sweep q and draw the ranks against it; that alone needs neither ASSIGNMENTS nor a truth.
    The hit filters apply to the sweep.
    """
    if not (truth_path if assignments else hits_path):
        raise click.UsageError("Give ASSIGNMENTS with --truth to score them, or --hits to sweep q.")
    if figure and (not hits_path or figure.suffix.lower() != ".svg"):
        raise click.UsageError("--figure needs --hits, and a name that ends in .svg.")
    index = open_index(index_path)
    truth = read_sample(truth_path, index.taxonomy, sample) if truth_path else None
    tables: list[list[Row]] = []
    table = None
    if assignments and truth:
        table = read_sample(assignments, index.taxonomy, sample)
        scorer = Scorer.of(table.reads, display_name(assignments), truth, index)
        tables += scorer.by_rank(table.nodes), [scorer.by_leaves(table.nodes, table.lcas)]
        click.echo(
            f"{truth.reads.size:,} reads scored; {truth.reads.size - scorer.matched:,} of them have no row and count "
            f"as unassigned. {table.reads.size - scorer.matched:,} rows have no truth and are left out.",
            err=True,
        )
    if hits_path:
        assigner = Assigner(index, settings.model_copy(update={"method": "tango"}))
        with HitsFile(hits_path, reading) as hits:
            reads, sets = read_hit_sets(hits, assigner)
        if table:
            tables[-1][0]["expected_distance"] = expected_distance_of(table, reads, sets, index)
        tables.append(sweep(reads, sets, assigner, Scorer.of(reads, hits.source, truth, index) if truth else None))
    click.echo("\n\n".join(map(_table_text, tables)))
    if hits_path:
        bars = {row["q"]: np.array([row[level] for level in LEVELS]) for row in tables[-1]}
        click.echo(f"\nAssigned reads by rank, against q\n{histogram_text(bars)}", err=True)
        if figure:
            with write_whole(figure) as file:
                file.write(histogram_svg(bars).encode())


def _table_text(rows: list[Row]) -> str:
    """Aligned on a terminal, and tab-separated elsewhere."""
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    if not sys.stdout.isatty():
        return "\n".join(map("\t".join, lines))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


def _cell(value: object) -> str:
    return str(value) if not isinstance(value, float) else "NA" if math.isnan(value) else f"{value:z.4f}"
