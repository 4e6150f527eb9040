from pathlib import Path

import click
import numpy as np

from cladecast.cli.options import EXISTING_FILE, option, refuse_overwriting
from cladecast.core.base.arrays import NO_NODE
from cladecast.core.taxa.references import References
from cladecast.formats.index_file import save_index
from cladecast.formats.taxonomy import build_index


@click.command()
@click.argument("taxonomy", type=click.Path(exists=True, path_type=Path))
@option("--map", "maps", type=EXISTING_FILE, multiple=True, help="A table of references and their taxids. Repeatable.")
@option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The index to write.")
def index(taxonomy: Path, maps: tuple[Path, ...], output: Path) -> None:
    """Preprocess TAXONOMY: an NCBI taxdump (folder or archive), or a table or FASTA file of lineages."""
    refuse_overwriting([output], [*(taxonomy.glob("*.dmp*") if taxonomy.is_dir() else [taxonomy]), *maps])
    built = build_index(taxonomy, maps)
    fingerprint = save_index(built, output)
    counts = f"{built.tree.size:,} taxa, {built.references.keys.size:,} references"
    click.echo(f"{output}: {counts}, fingerprint {fingerprint}", err=True)
    if warning := _warning(built.references):
        click.echo(warning, err=True)


def _warning(references: References) -> str:
    if references.keys.size == 0:
        return "Only hits that carry taxids will resolve. Add --map for hits that name references."
    if len(unknown := np.flatnonzero(references.nodes == NO_NODE)):
        examples = ", ".join(repr(references.keys.text(row)) for row in unknown[:3])
        return f"{len(unknown):,} references name no taxon of this taxonomy and will not resolve, such as {examples}"
    return ""
