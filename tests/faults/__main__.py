import shutil
import tempfile
import time
from pathlib import Path

import click

from tests.faults.harness import full_run
from tests.faults.wrapper import ORDERS


@click.command(context_settings={"show_default": True})
@click.option("--faults", default=200, help="Every kind strikes at least once, whatever this is.")
@click.option("--reads", default=10_000_000)
@click.option("--seed", default=1, help="Fixes the reads, the faults and their order; the timing is the machine's.")
@click.option("--order", type=click.Choice(ORDERS), default="right", help="Break serve's commit, to see a run fail.")
def main(faults, reads, seed, order):
    """Disturb feed, serve, refine and three brokers, and compare what a subscriber sees with an offline run."""
    folder, began = Path(tempfile.mkdtemp(prefix="cladecast-faults-")), time.monotonic()
    click.echo(f"Logs and data are in {folder}, which is kept if the run fails.")
    counts, differences = full_run(folder, faults, reads, seed, order, click.echo)
    click.echo(f"Read in all: {', '.join(f'{count:,} {topic}' for topic, count in counts.items())}.")
    if differences:
        raise click.ClickException(", ".join(f"{count:,} {kind}" for kind, count in differences.items()))
    shutil.rmtree(folder)
    click.echo(f"Nothing lost, nothing twice, nothing wrong, after {(time.monotonic() - began) / 60:.1f} minutes.")


main()
