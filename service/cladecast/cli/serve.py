import asyncio
from pathlib import Path

import click

from cladecast.cli.logs import start_logging
from cladecast.cli.options import index_option, settings_options
from cladecast.core.assigner import Assigner
from cladecast.formats.index_file import open_index
from cladecast.kafka.serve.server import Server, ServeSettings
from cladecast.kafka.settings import KafkaSettings
from cladecast.settings import MethodSettings


@click.command()
@index_option
@settings_options("method", MethodSettings)
@settings_options("settings", ServeSettings)
@settings_options("kafka", KafkaSettings)
def serve(index_path: Path, method: MethodSettings, settings: ServeSettings, kafka: KafkaSettings) -> None:
    """Assign the reads of the hits topic by lca or tango, and count them in windows, each exactly once.

    Instances with the same --prefix share the partitions. SIGTERM or Ctrl-C stops one cleanly.
    """
    if method.method not in ("lca", "tango"):
        raise click.UsageError(f"{method.method} needs a whole sample, so it is run by `cladecast refine`")
    start_logging()
    asyncio.run(Server(kafka, Assigner(open_index(index_path), method), settings).run())
