from collections.abc import Sequence
from pathlib import Path

import click

from cladecast.cli.options import FILE_OR_PIPE, NEW_FILE, index_option, option, refuse_overwriting, settings_options
from cladecast.cli.progress import progress_bar
from cladecast.cli.reports import ReportSettings, write_reports
from cladecast.core.assigner import Assigner, Resolution
from cladecast.core.calls import UNASSIGNED_REASONS
from cladecast.formats.assignments import table_header
from cladecast.formats.hits import HitsFile, ReadingSettings, sample_names
from cladecast.formats.index_file import open_index
from cladecast.formats.streams import write_whole
from cladecast.settings import MethodSettings
from cladecast.stages.files.calls import Totals, assign_file


@click.command()
@click.argument("hits", nargs=-1, required=True, type=FILE_OR_PIPE)
@index_option
@option("-o", "--output", type=NEW_FILE, default="-", help="The table of reads. Default: standard output.")
@settings_options("method", MethodSettings)
@settings_options("reading", ReadingSettings)
@settings_options("reports", ReportSettings)
@option("--allow-unknown", is_flag=True, help="Go on even if the index does not know most of the references.")
def assign(
    hits: tuple[Path, ...],
    index_path: Path,
    output: Path,
    method: MethodSettings,
    reading: ReadingSettings,
    reports: ReportSettings,
    allow_unknown: bool,
) -> None:
    """Write one row for each read of HITS: BLAST, DIAMOND or MMseqs2 tables, PAF, SAM or BAM. - is standard input.

    Each file is a sample, named after it.
    """
    samples = dict(zip(sample_names(hits), hits, strict=True))
    report_paths = reports.paths(list(samples))
    refuse_overwriting([output, *report_paths], [*hits, index_path])
    assigner, totals = Assigner(open_index(index_path), method), {}
    with write_whole(output) as table:
        table.write(table_header(method.method))
        with progress_bar(hits) as advance:
            for sample, path in samples.items():
                with HitsFile(path, reading, advance) as file:
                    totals[sample] = assign_file(file, assigner, sample, table, profiled=bool(report_paths))
                if not allow_unknown:
                    totals[sample].resolution.require_known(f"{file.source}: ", more_to_come=True)
        if not allow_unknown:
            sum((part.resolution for part in totals.values()), Resolution()).require_known()
        write_reports(reports, {sample: part.profile for sample, part in totals.items()}, assigner.index.taxonomy)
    click.echo(_summary(list(totals.values())), err=True)


def _summary(totals: Sequence[Totals]) -> str:
    reasons = sum((part.reasons for part in totals), Totals().reasons)
    resolution = sum((part.resolution for part in totals), Resolution())
    reads, unassigned = int(reasons.sum()), {reason.label: int(reasons[reason]) for reason in UNASSIGNED_REASONS}
    lost = sum(unassigned.values())
    causes = ", ".join(f"{count:,} {label}" for label, count in unassigned.items() if count)
    summary = f"{reads:,} reads = {reads - lost:,} assigned + {lost:,} unassigned" + (f" ({causes})" if lost else "")
    return f"{summary}\n{resolution}" if resolution.unknown else summary
