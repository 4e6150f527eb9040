from pathlib import Path

import click

from cladecast.cli.options import EXISTING_FILE, option
from cladecast.formats.index_file import save_index
from cladecast.formats.taxonomy import build_index


@click.command()
@click.argument("taxonomy", type=click.Path(exists=True, path_type=Path))
@option("--map", "maps", type=EXISTING_FILE, multiple=True, help="A table of references and their taxids. Repeatable.")
@option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The index to write.")
def index(taxonomy: Path, maps: tuple[Path, ...], output: Path) -> None:
    """Preprocess TAXONOMY: an NCBI taxdump (folder or archive) or a lineage table."""
    built = build_index(taxonomy, maps)
    fingerprint = save_index(built, output)
    click.echo(f"{output}: {built.tree.size:,} taxa, {built.references.keys.size:,} references, {fingerprint}", err=True)
