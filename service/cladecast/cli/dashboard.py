import asyncio
import contextlib

import click

from cladecast.cli.logs import start_logging
from cladecast.cli.options import settings_options
from cladecast.kafka.monitoring import stop_signal
from cladecast.kafka.read_search import ReadSearch
from cladecast.kafka.results import follow
from cladecast.kafka.settings import KafkaSettings
from cladecast.stages.board.state import KINDS, Board
from cladecast.web.access import PageSettings
from cladecast.web.server import serving


@click.command()
@settings_options("page", PageSettings)
@settings_options("kafka", KafkaSettings)
def dashboard(page: PageSettings, kafka: KafkaSettings) -> None:
    """Show the results of `serve` and `refine` on a live page. It needs no index, and runs until it is stopped."""
    start_logging()
    asyncio.run(_run(page, kafka))


async def _run(page: PageSettings, kafka: KafkaSettings) -> None:
    board, stopping = Board(), stop_signal()
    board.state = "loading"
    async with (
        serving(page, board, ReadSearch(kafka).find) as url,
        contextlib.aclosing(follow(kafka, list(KINDS))) as updates,
    ):
        click.echo(f"The page is at {url}", err=True)
        async for update in updates:
            if stopping.is_set():
                return
            for kind, key, message, time in update.results:
                if message is None:
                    board.remove(kind, key)
                else:
                    board.add(message, key, time)
            board.state = "following" if update.caught_up else "loading"
            board.trouble = update.trouble and f"Kafka cannot be read, so nothing new is shown: {update.trouble}"
