import asyncio
from collections import Counter
from pathlib import Path

import click

from cladecast.cli.logs import start_logging
from cladecast.cli.options import FILE_OR_PIPE, option, settings_options
from cladecast.errors import InputError
from cladecast.kafka.feed.feeder import Feeder
from cladecast.kafka.feed.rejects import feed_mended, read_rejects
from cladecast.kafka.settings import KafkaSettings

_MOST_SHOWN = 10


@click.command()
@option("--follow", is_flag=True, help="Go on writing new rejects as they come.")
@option("--feed", "mended", type=FILE_OR_PIPE, help="Send the mended lines of this file. - is standard input.")
@settings_options("kafka", KafkaSettings)
def rejects(follow: bool, mended: Path | None, kafka: KafkaSettings) -> None:
    """Write the rejected lines as JSON Lines: where each stood, its cause, and its `data`.

    Mend `data` in a copy, and give that to --feed. Each reject is sent once, however often it is given.
    """
    if follow and mended:
        raise click.UsageError("give --follow or --feed, not both")
    start_logging()
    asyncio.run(_feed(kafka, mended) if mended else _write(kafka, forever=follow))


async def _write(kafka: KafkaSettings, *, forever: bool) -> None:
    kinds: Counter[str] = Counter()
    async for found in read_rejects(kafka, forever=forever):
        click.echo("".join(f"{reject.model_dump_json()}\n" for reject in found).encode(), nl=False)
        kinds.update(reject.kind for reject in found)
    listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    click.echo(f"{kinds.total():,} rejects" + (f" ({listed})" if kinds else ""), err=True)


async def _feed(kafka: KafkaSettings, path: Path) -> None:
    bad = 0

    def complain(cause: str) -> None:
        nonlocal bad
        if (bad := bad + 1) <= _MOST_SHOWN:
            click.echo(cause, err=True)

    async with Feeder(kafka) as feeder:
        await feed_mended(path, feeder, kafka.topic("hits"), complain)
    parts = f"{feeder.sent:,} sent + {feeder.known:,} fed before + {bad:,} still bad"
    click.echo(f"{feeder.offered + bad:,} rejects = {parts}", err=True)
    if bad:
        raise InputError("mend or remove the bad lines, and give the whole file again")
