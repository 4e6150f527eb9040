"""Aligner output of any shape and format, on a real taxonomy. A read's hits are species near its source."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cladecast.core.base.arrays import offsets_of, owners_of
from cladecast.core.base.numbers import format_numbers
from cladecast.core.base.strings import Strings, join, rows_in_slots
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import Taxonomy

_MOST_EDITS = 12
_ROWS_AT_ONCE = 1_000_000
_BASES = "ACGTTGCAAGGCTTAACCGGATATCGCGTA" * 5
_AFTER_THE_READ = {
    "b6": (b"\t", "\t{identity:.3f}\t150\t{edits}\t0\t1\t150\t237\t386\t{evalue:.2e}\t{bits}\n"),
    "paf": (
        b"\t150\t0\t150\t+\t",
        "\t1500\t236\t386\t{matches}\t150\t0\tNM:i:{edits}\tms:i:{raw}\tAS:i:{raw}\tnn:i:0\ttp:A:S\tcm:i:20\ts1:i:120"
        "\tde:f:{divergence:.4f}\trl:i:0\tcg:Z:150M\n",
    ),
    "sam": (b"\t256\t", f"\t237\t0\t150M\t*\t0\t0\t{_BASES}\t*\tNM:i:{{edits}}\tAS:i:{{raw}}\tXS:i:200\tYT:Z:UU\n"),
}


@dataclass(frozen=True)
class Shape:
    reads: int = 1_000_000
    hits: int = 10
    """The mean for a read."""
    species: int = 500
    seed: int = 2
    name_prefix: str = "r"
    scattered: bool = False


def write_map(taxonomy: Taxonomy, path: Path) -> None:
    """A reference for every other species."""
    species = np.flatnonzero(taxonomy.ranks == taxonomy.rank_names.index("species"))[::2]
    numbers, taxids = format_numbers(np.arange(len(species)) + 10**6), format_numbers(taxonomy.taxids[species])
    path.write_bytes(join([b"NZ_CP", numbers, b".1\t", taxids, b"\n"], len(species)).data)


def write_hits(shape: Shape, index: Index, path: Path) -> Path:
    """The path's suffix is the format: b6, paf or sam."""
    kind, references = path.suffix[1:], index.references
    rows = rows_in_slots(references.slots)
    keys = references.keys.take(rows[np.lexsort((rows, references.nodes[rows]))])
    between, template = _AFTER_THE_READ[kind]
    tails = Strings.of(template.format(**_figures(edits)) for edits in range(_MOST_EDITS + 1))
    with path.open("wb") as file:
        if kind == "sam":
            used = np.unique(np.concatenate([np.unique(refs) for _, refs, _ in _hits(shape, keys.size)]))
            file.write(join([b"@SQ\tSN:", keys.take(used), b"\tLN:1500\n"], len(used)).data)
        for reads, refs, edits in _hits(shape, keys.size):
            pieces = [shape.name_prefix.encode(), format_numbers(reads), between, keys.take(refs), tails.take(edits)]
            file.write(join(pieces, len(reads)).data)
    return path


def _figures(edits: int) -> dict[str, float]:
    bits = 278 - 5 * edits
    return {
        "edits": edits,
        "matches": 150 - edits,
        "identity": 100 - edits / 1.5,
        "divergence": edits / 150,
        "bits": bits,
        "evalue": 2.0 ** (45 - bits),
        "raw": 300 - 6 * edits,
    }


def _hits(shape: Shape, references: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each row's read, reference (in the tree's order) and edits. One hit in 200 lands anywhere."""
    rng = np.random.default_rng(shape.seed)
    community, shares = rng.integers(references, size=shape.species), rng.lognormal(0, 1.5, shape.species)
    held, stride = [], max(_ROWS_AT_ONCE // shape.hits, 1)
    for first in range(0, shape.reads, stride):
        count = min(stride, shape.reads - first)
        offsets = offsets_of(np.minimum(rng.geometric(1 / shape.hits, count), 5 * shape.hits))
        owners = owners_of(offsets)
        is_relative = np.arange(len(owners)) > offsets[owners]
        sources = rng.choice(community, count, p=shares / shares.sum())[owners]
        refs = sources + is_relative * rng.integers(-10 * shape.hits, 10 * shape.hits, len(owners))
        refs = np.where(rng.random(len(owners)) < 0.005, rng.integers(references, size=len(owners)), refs % references)
        edits = rng.poisson(1.5, count)[owners] + is_relative * rng.poisson(3, len(owners))
        held.append((first + owners, refs, np.minimum(edits, _MOST_EDITS)))
        if not shape.scattered:
            yield held.pop()
    if held:
        columns = [np.concatenate(column) for column in zip(*held, strict=True)]
        for rows in np.array_split(np.argsort(columns[1], kind="stable"), len(held)):
            yield tuple(column[rows] for column in columns)
