from functools import partial
from pathlib import Path

import click

from cladecast.cli.logs import start_logging
from cladecast.cli.options import index_option, option, refuse_overwriting, settings_options
from cladecast.formats.index_file import open_index
from cladecast.live.output import shared_files
from cladecast.live.session import run_live
from cladecast.live.settings import LiveSettings
from cladecast.sequencer.settings import SourceSettings
from cladecast.sequencer.source import Source
from cladecast.settings import MethodSettings
from cladecast.web.access import PageSettings


@click.command()
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path))
@index_option
@option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="For the results.")
@settings_options("reading", SourceSettings)
@settings_options("settings", LiveSettings)
@settings_options("page", PageSettings)
@settings_options("method", MethodSettings)
def live(
    sources: tuple[Path, ...],
    index_path: Path,
    output: Path,
    reading: SourceSettings,
    settings: LiveSettings,
    page: PageSettings,
    method: MethodSettings,
) -> None:
    """Follow SOURCES and show them on a page: a run folder or reads with --reference, or aligner output (- is a pipe).

    OUTPUT/<sample>.kreport (by posterior) and OUTPUT/alerts.jsonl stay current. The other reports and report.html are
    written when the run ends, or at Ctrl-C. With --once there is no page. The same command resumes a stopped run.
    """
    start_logging()
    refuse_overwriting(shared_files(output), [*sources, *filter(None, (reading.sample_sheet, settings.watchlist))])
    index = open_index(index_path)
    source = Source(sources, reading, index, output=output)
    run_live(source, index, output, method, settings, None if reading.once else page, partial(click.echo, err=True))
