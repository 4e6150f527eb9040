from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from cladecast.cli.options import FILE_OR_PIPE, index_option, settings_options
from cladecast.core.assigner import Assigner
from cladecast.core.base.arrays import NO_NODE
from cladecast.core.hits import HitBatch
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.formats.hits import HitsFile, ReadingSettings
from cladecast.formats.index_file import open_index
from cladecast.settings import MethodSettings
from cladecast.stages.files.explain import KEPT, Case, find_cases
from cladecast.stages.files.reasoning import reasoning_of

_FIGURES = {
    "scores": "score {:g}",
    "evalues": "e-value {:.2g}",
    "identities": "identity {:.1%}",
    "coverages": "coverage {:.0%}",
}


@click.command()
@click.argument("hits", type=FILE_OR_PIPE)
@click.argument("reads", metavar="READ...", nargs=-1, required=True)
@index_option
@settings_options("method", MethodSettings)
@settings_options("reading", ReadingSettings)
def explain(
    hits: Path, reads: tuple[str, ...], index_path: Path, method: MethodSettings, reading: ReadingSettings
) -> None:
    """Show the hits of each READ in HITS as a tree, with the ones that were dropped and why the answer won.

    Give the options that you gave to `assign`.
    """
    assigner = Assigner(open_index(index_path), method)
    with HitsFile(hits, reading) as file:
        click.echo("\n\n".join("\n".join(_lines(case, assigner)) for case in find_cases(file, reads, assigner)))


def _lines(case: Case, assigner: Assigner) -> Iterator[str]:
    taxonomy, answer = assigner.index.taxonomy, int(case.calls.nodes[0])
    notes, why = reasoning_of(case, assigner)
    title = f"{case.batch.reads.text(0)}: {_taxon(answer, taxonomy)}, by {assigner.settings.method}"
    yield click.style(title, bold=True) + "\n"
    if answer != NO_NODE:
        yield from _tree(case, notes, taxonomy)
        yield ""
    yield click.wrap_text(why, 110)
    for fate, count in Counter(fate for fate in case.fates if fate != KEPT).items():
        yield f"\nDropped {count} of {len(case.fates)} hits: {fate}"
        for hit in (hit for hit, own in enumerate(case.fates) if own == fate):
            node = int(case.nodes[hit])
            yield f"  {_hit(case.batch, hit)}" + ("" if node == NO_NODE else f"  {_taxon(node, taxonomy)}")


def _tree(case: Case, notes: dict[int, str], taxonomy: Taxonomy) -> Iterator[str]:
    """The taxa that were kept, those where their lineages meet, and those with a note."""
    tree, answer, lca = taxonomy.tree, int(case.calls.nodes[0]), int(case.calls.lcas[0])
    hits = {int(case.nodes[hit]): hit for hit, fate in enumerate(case.fates) if fate == KEPT}
    top, *others = sorted({*case.relevant_nodes(tree), *notes, answer})
    children, path = defaultdict(list), [top]
    for node in others:
        while node >= tree.ends[path[-1]]:
            path.pop()
        children[path[-1]].append(node)
        path.append(node)

    if above := tree.lineage(top)[1:-1]:
        yield " > ".join(map(taxonomy.name, above))
    stack = [(top, "", "")]
    while stack:
        node, branch, indent = stack.pop()
        marks = {"LCA": node == lca, click.style("<== answer", bold=True): node == answer}
        remarks = [notes.get(node, ""), *(mark for mark, applies in marks.items() if applies)]
        yield "  ".join([branch + _taxon(node, taxonomy), *filter(None, remarks)])
        if node in hits:
            yield f"{indent}{'│' if children[node] else ' '}  hit {_hit(case.batch, hits[node])}"
        for position, child in enumerate(reversed(children[node])):
            stack.append((child, indent + ("├─ " if position else "└─ "), indent + ("│  " if position else "   ")))


def _taxon(node: int, taxonomy: Taxonomy) -> str:
    return taxonomy.name(node) + ("" if node == NO_NODE else f" ({taxonomy.rank(node)}, {taxonomy.taxids[node]})")


def _hit(batch: HitBatch, hit: int) -> str:
    columns = ((getattr(batch, name), form) for name, form in _FIGURES.items())
    figures = [form.format(column[hit]) for column, form in columns if column is not None and not np.isnan(column[hit])]
    taxid = f"taxid {batch.taxids[hit]}" if batch.taxids is not None and batch.taxids[hit] > 0 else ""
    return ", ".join(filter(None, [batch.refs.text(hit), taxid, *figures]))
