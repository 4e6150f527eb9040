import asyncio
from pathlib import Path

import click

from cladecast.cli.logs import start_logging
from cladecast.cli.options import EXISTING_FILE, index_option, option, settings_options
from cladecast.formats.index_file import open_index
from cladecast.kafka.refine.refiner import Refiner, RefineSettings
from cladecast.kafka.settings import KafkaSettings
from cladecast.settings import FilterSettings
from cladecast.stages.refine.batches import METHODS, SampleMethod
from cladecast.stages.refine.stage import RefineStage
from cladecast.stages.refine.store import Store
from cladecast.stages.refine.watchlist import Watchlist


@click.command()
@index_option
@option(
    "--store",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder that keeps the samples' reads. It is made if it is missing.",
)
@option("--method", type=click.Choice(METHODS, case_sensitive=False), help="Only this one. Default: both.")
@option("--watchlist", type=EXISTING_FILE, help="Taxa to raise alerts for: a name or a taxid on each line.")
@settings_options("filters", FilterSettings)
@settings_options("settings", RefineSettings)
@settings_options("kafka", KafkaSettings)
def refine(
    index_path: Path,
    folder: Path,
    method: SampleMethod | None,
    watchlist: Path | None,
    filters: FilterSettings,
    settings: RefineSettings,
    kafka: KafkaSettings,
) -> None:
    """Keep each sample's reads, and re-cluster the samples that grow.

    It publishes changed reads, whole profiles and watchlist alerts, each exactly once. SIGTERM or Ctrl-C stops it.
    """
    if watchlist and method == "mtr":
        raise click.UsageError("alerts rest on posterior, so --watchlist cannot go with --method mtr")
    start_logging()
    index = open_index(index_path)
    watched = Watchlist.read(watchlist, index.taxonomy) if watchlist else None
    with Store.claim(folder, index, filters, shard=settings.shard, hits_topic=kafka.topic("hits")) as store:
        stage = RefineStage(store, index, [method] if method else METHODS, watched, settings.share.owns)
        asyncio.run(Refiner(kafka, stage, settings).run())
