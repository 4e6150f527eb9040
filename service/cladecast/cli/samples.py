from pathlib import Path

import click

from cladecast.cli.options import NEW_FILE, index_option, option
from cladecast.errors import InputError
from cladecast.formats.assignments import table_header
from cladecast.formats.index_file import open_index
from cladecast.formats.streams import write_whole
from cladecast.stages.refine.batches import METHODS, SampleMethod
from cladecast.stages.refine.results import table
from cladecast.stages.refine.store import Store, StoredSample

_store_option = option(
    "--store",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The folder that `cladecast refine` was given.",
)
_run_option = option("--run", help="The sample's run. Needed if several runs have a sample of this name.")


@click.group()
def samples() -> None:
    """List, export or delete the samples of a refine store. `refine` may keep running."""


@samples.command("list")
@_store_option
def list_samples(folder: Path) -> None:
    """Write a table of the samples."""
    listed = Store(folder).samples()
    click.echo("run\tsample\treads\tcontrol")
    for stored in listed:
        click.echo(f"{stored.sample.run}\t{stored.sample.name}\t{stored.reads}\t{'yes' if stored.control else 'no'}")


@samples.command()
@click.argument("sample")
@_run_option
@_store_option
@index_option
@option("--method", type=click.Choice(METHODS, case_sensitive=False), default="posterior", help="Default: posterior.")
@option("-o", "--output", type=NEW_FILE, default="-", help="Default: standard output.")
def export(sample: str, run: str | None, folder: Path, index_path: Path, method: SampleMethod, output: Path) -> None:
    """Write the table that `assign` would for SAMPLE's reads, with the store's filters."""
    store, index = Store(folder), open_index(index_path)
    if (made_with := store.settings.get("index")) != index.fingerprint:
        raise InputError(f"the store was made with the index {made_with}, and {index_path} is {index.fingerprint}")
    stored = _find(store, sample, run)
    with write_whole(output) as file:
        file.write(table_header(method))
        file.writelines(rows.data for rows in table(store, index, stored.sample, method))


@samples.command()
@click.argument("sample")
@_run_option
@_store_option
def delete(sample: str, run: str | None, folder: Path) -> None:
    """Remove SAMPLE's reads from the store. What was published stays on the topics."""
    store = Store(folder)
    stored = _find(store, sample, run)
    store.delete(stored.id)
    click.echo(f"deleted {sample} of run {stored.sample.run!r}: {stored.reads:,} reads", err=True)


def _find(store: Store, name: str, run: str | None) -> StoredSample:
    found = [stored for stored in store.samples() if stored.sample.name == name and run in (None, stored.sample.run)]
    if not found:
        where = "" if run is None else f" in run {run!r}"
        raise InputError(f"{store.folder} has no sample {name!r}{where}; see `cladecast samples list`")
    if len(found) > 1:
        runs = ", ".join(repr(stored.sample.run) for stored in found)
        raise InputError(f"{len(found)} runs have a sample {name!r}; choose one with --run: {runs}")
    return found[0]
