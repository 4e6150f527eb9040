"""Simulate a community from reference sequences, and align its reads with blastn or minimap2.

The output folder gets truth.tsv, ref2taxid.tsv (without the masked species), and hits.b6.gz or hits.paf.gz.
"""

import gzip
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import mappy
import numpy as np

BASES = np.frombuffer(b"ACGT", np.uint8)
LONGEST_SHORT_READ = 400
# Substitutions, insertions and deletions, as shares of all errors.
SHORT_READ_ERRORS, LONG_READ_ERRORS = (0.8, 0.1, 0.1), (0.4, 0.24, 0.36)


@dataclass(frozen=True)
class Recipe:
    seed: int = 1
    species: int = 80
    masked: int = 0
    """How many of the species lose their references."""
    reads: int = 20_000
    length: int = 100
    """A read is the whole reference if that is shorter."""
    error: float = 0.01
    error_spread: float = 0.0
    """The standard deviation, from read to read, of the error rate's logarithm."""
    strain_distance: float = 0.0
    """The mean share of bases at which a species' strain differs from its reference."""

    @property
    def is_long(self) -> bool:
        return self.length > LONGEST_SHORT_READ


@dataclass(frozen=True)
class Community:
    reads: list[str]
    sources: list[int]
    """Each read's taxid."""
    masked: set[int]


def read_references(folder: Path) -> tuple[dict[str, str], dict[str, int]]:
    """Each reference's sequence and taxid."""
    sequences = {name: sequence for name, sequence, _ in mappy.fastx_read(str(folder / "references.fasta.gz"))}
    rows = map(str.split, (folder / "ref2taxid.tsv").read_text().splitlines())
    return sequences, {name: int(taxid) for name, taxid in rows}


def simulate(recipe: Recipe, sequences: dict[str, str], taxids: dict[str, int]) -> Community:
    rng = np.random.default_rng(recipe.seed)
    by_species = defaultdict(list)
    for name, taxid in taxids.items():
        by_species[taxid].append(sequences[name])
    species = rng.choice(sorted(by_species), recipe.species, replace=False).tolist()
    strains = {
        taxid: _mutate(rng.choice(by_species[taxid]), rng.exponential(recipe.strain_distance), (1, 0, 0), rng)
        for taxid in species
    }
    shares = rng.lognormal(0, 1.5, recipe.species)
    sources = rng.choice(species, recipe.reads, p=shares / shares.sum()).tolist()
    return Community([_read(strains[taxid], recipe, rng) for taxid in sources], sources, set(species[: recipe.masked]))


def _read(strain: str, recipe: Recipe, rng: np.random.Generator) -> str:
    start = rng.integers(max(len(strain) - recipe.length, 0) + 1)
    rate = recipe.error * rng.lognormal(-(recipe.error_spread**2) / 2, recipe.error_spread)
    read = _mutate(
        strain[start : start + recipe.length], rate, LONG_READ_ERRORS if recipe.is_long else SHORT_READ_ERRORS, rng
    )
    return mappy.revcomp(read) if rng.random() < 0.5 else read


def _mutate(sequence: str, rate: float, kinds: tuple[float, float, float], rng: np.random.Generator) -> str:
    bases = np.frombuffer(sequence.encode(), np.uint8).copy()
    events = np.searchsorted(np.cumsum(kinds) * rate, rng.random(len(bases)))
    swapped = np.flatnonzero(events == 0)
    bases[swapped] = BASES[(np.searchsorted(BASES, bases[swapped]) + rng.integers(1, 4, len(swapped))) % 4]
    inserted = np.flatnonzero(events == 1)
    bases = np.insert(bases, inserted, rng.choice(BASES, len(inserted)))
    return bases[np.insert(events, inserted, 1) != 2].tobytes().decode()


def write_sample(recipe: Recipe, references: Path, out: Path) -> None:
    sequences, taxids = read_references(references)
    community = simulate(recipe, sequences, taxids)
    kept = {name: taxid for name, taxid in taxids.items() if taxid not in community.masked}
    hits = _align(recipe, {name: sequences[name] for name in kept}, community.reads)
    out.mkdir(parents=True, exist_ok=True)
    (out / ("hits.paf.gz" if recipe.is_long else "hits.b6.gz")).write_bytes(gzip.compress(hits, 1))
    (out / "ref2taxid.tsv").write_text("".join(f"{name}\t{taxid}\n" for name, taxid in kept.items()))
    rows = (f"r{i}\t{taxid}\t{taxid in community.masked:d}\n" for i, taxid in enumerate(community.sources))
    (out / "truth.tsv").write_text("read\ttaxid\tmasked\n" + "".join(rows))


def _align(recipe: Recipe, references: dict[str, str], reads: list[str]) -> bytes:
    commands = (
        ["minimap2 -c -x map-ont -N 50 -t 1 references.fa reads.fa"]
        if recipe.is_long
        else [
            "makeblastdb -dbtype nucl -in references.fa",
            "blastn -db references.fa -query reads.fa -outfmt 6 -evalue 1e-6 -max_target_seqs 50",
        ]
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "references.fa").write_text("".join(_fasta(references.items())))
        Path(folder, "reads.fa").write_text("".join(_fasta((f"r{i}", read) for i, read in enumerate(reads))))
        runs = [subprocess.run(command.split(), cwd=folder, check=True, capture_output=True) for command in commands]
    return runs[-1].stdout


def _fasta(records: Iterable[tuple[str, str]]) -> Iterator[str]:
    return (f">{name}\n{sequence}\n" for name, sequence in records)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("references", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
def main(references: Path, out: Path, **recipe: float) -> None:
    write_sample(Recipe(**recipe), references, out)


main.params += [
    click.Option([f"--{name.replace('_', '-')}"], default=default) for name, default in vars(Recipe()).items()
]

if __name__ == "__main__":
    main()
