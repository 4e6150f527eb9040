"""Print the tables of docs/accuracy.md. DATA holds gold/, table6/, communities/ and public/.

The held-out samples are simulated into WORK and kept there. That needs blastn and minimap2, and about twenty minutes.
"""

import functools
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from benchmarks.simulate import Recipe, write_sample
from cladecast.core.assigner import Assigner
from cladecast.core.calls import Calls
from cladecast.core.hitsets import HitSets
from cladecast.core.measures import RankMeasures, rank_measures
from cladecast.core.methods.lca import lca_calls
from cladecast.core.methods.recluster import fit
from cladecast.core.methods.sweep import sweep_q
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import MAJOR_RANKS
from cladecast.formats.hits import HitsFile
from cladecast.formats.read_tables import read_sample
from cladecast.formats.taxonomy import build_index
from cladecast.settings import MethodSettings
from cladecast.stages.files.evaluation import Scorer, read_hit_sets, sweep

COMMUNITIES = ("short-known", "short-novel", "long-known", "long-novel")
MTR_FILTERS = {"min_score": 30, "max_evalue": 1e-6, "max_hits": 50, "top_percent": 100}
LONG = {"error": 0.05, "reads": 4000}
HELD_OUT = {
    "600-known": Recipe(101, length=600, **LONG),
    "600-novel": Recipe(102, length=600, masked=24, **LONG),
    "100-novel": Recipe(107, length=100, masked=24, reads=10_000),
    "full-novel": Recipe(105, length=2000, masked=24, **LONG),
    "150-novel": Recipe(109, length=150, masked=24, reads=6000),
    "1000-novel": Recipe(103, length=1000, masked=24, **LONG),
    "100-known": Recipe(108, length=100, reads=10_000),
    "full-known": Recipe(104, length=2000, **LONG),
    "250-novel": Recipe(110, length=250, masked=24, reads=4000),
    "full-strains": Recipe(112, length=2000, masked=24, strain_distance=0.002, error_spread=0.4, **LONG),
}
REAL = {
    "nanopore": ("trana/medium_*.fastq.gz", ("-x map-ont -c", "-x map-ont", "-x map-ont -a -N 50")),
    "PacBio": ("dada2/samPB.fastq.gz", ("-x map-hifi -c", "-x map-hifi", "-x map-hifi -a -N 50")),
}


@dataclass(frozen=True)
class Sample:
    hits: Path
    index: Index

    def read(self, method: str, **filters: float):
        assigner = Assigner(self.index, MethodSettings(method=method, **filters))
        with HitsFile(self.hits) as hits:
            return assigner, *read_hit_sets(hits, assigner)

    def calls(self, method: str, sets: HitSets) -> Calls:
        return (
            lca_calls(sets, self.index.tree) if method == "lca" else fit(method, self.index, lambda: [sets]).calls(sets)
        )

    def truth(self):
        return read_sample(self.hits.with_name("truth.tsv"), self.index.taxonomy, None)

    def species(self, method: str) -> RankMeasures:
        _, reads, sets = self.read(method)
        rows = Scorer.of(reads, str(self.hits), self.truth(), self.index).by_rank(self.calls(method, sets).nodes)
        return RankMeasures(**rows[-1])


def print_table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    header = list(header)
    click.echo(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        click.echo(f"| {' | '.join(f'{cell:z.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |")


def print_tango(sample: Sample) -> None:
    assigner, reads, sets = sample.read("tango")
    rows = sweep(reads, sets, assigner, Scorer.of(reads, "hits", sample.truth(), sample.index))
    table = [[name, *(row[name] for row in rows)] for name in ("precision", "recall", "goodness", "expected_distance")]
    *fixed, auto = (calls.nodes for _, calls in sweep_q(sets, reads.hashes(), sample.index))
    # A read counts in equal parts for each q that gives it auto's answer.
    agrees = np.array(fixed) == auto
    shares = (agrees / np.maximum(agrees.sum(axis=0), 1)).sum(axis=1) / agrees.any(axis=0).sum()
    table.append(["chosen by auto", *(f"{share:.1%}" for share in shares), ""])
    print_table("TANGO", ["q", *(row["q"] for row in rows)], table)


def masked_rows(sample: Sample) -> Iterator[list[object]]:
    """The reads of the masked species alone, as a sample of their own."""
    for method, filters in ("lca", MTR_FILTERS), ("mtr", MTR_FILTERS), ("lca", {}), ("mtr", {}), ("posterior", {}):
        (_, reads, sets), truth = sample.read(method, **filters), sample.truth()
        sources = truth.nodes[truth.reads.find(reads)]
        masked = np.flatnonzero(sample.index.leaf_counts(sources) == 0)
        calls = sample.calls(method, sets.take(masked)).nodes
        measures = [rank_measures(rank, calls, sources[masked], sample.index) for rank in MAJOR_RANKS]
        cells = [f"{m.accuracy:.1%} ({m.reads:,})" if m.reads else "(0)" for m in measures[1:]]
        yield [method, "paper's" if filters else "default", *cells, measures[-2].l_divergence]


def species_row(name: str, sample: Sample) -> list[object]:
    lca, _, ours = measures = [sample.species(method) for method in ("lca", "mtr", "posterior")]
    met = ours.accuracy >= 0.97 and ours.f1 >= 0.93 and ours.false_taxa <= max(5, lca.false_taxa)
    return [name, *(f"{m.accuracy:.3f} {m.f1:.3f} {m.false_taxa}" for m in measures), "met" if met else "**missed**"]


def real_rows(data: Path, work: Path, index: Index) -> Iterator[list[object]]:
    for name, (pattern, option_lists) in REAL.items():
        for options in option_lists:
            command = [
                "minimap2",
                *options.split(),
                data / "gold/references.fasta.gz",
                *(data / "public").glob(pattern),
            ]
            sample = Sample(work / "real", index)
            sample.hits.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
            nodes = sample.calls("posterior", sample.read("posterior")[2]).nodes.tolist()
            counts = Counter(index.taxonomy.name(node) for node in nodes if index.taxonomy.rank(node) == "species")
            listed = ", ".join(f"{species} {count}" for species, count in counts.most_common())
            yield [name, f"`{options}`", f"{counts.total()} of {len(nodes)}", listed]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path), default="build/accuracy")
def main(data: Path, work: Path) -> None:
    @functools.cache
    def index_of(folder: Path) -> Index:
        return build_index(data / "gold/taxdump", [folder / "ref2taxid.tsv"])

    def sample_in(folder: Path) -> Sample:
        return Sample(next(folder.glob("hits.*")), index_of(folder))

    def held_out(name: str) -> Sample:
        if not (work / name / "truth.tsv").exists():
            write_sample(HELD_OUT[name], data / "gold", work / name)
        return sample_in(work / name)

    work.mkdir(parents=True, exist_ok=True)
    print_tango(Sample(data / "table6/hits.b6.gz", index_of(data / "gold")))
    header = ["method", "filters", *MAJOR_RANKS[1:], "L-divergence, genus"]
    print_table("Masked species", header, masked_rows(sample_in(data / "communities/short-novel")))
    header = ["sample", "lca", "mtr", "posterior", "target"]
    print_table("Given", header, (species_row(name, sample_in(data / "communities" / name)) for name in COMMUNITIES))
    print_table(
        "Real reads", ["reads", "minimap2", "at species", "species"], real_rows(data, work, index_of(data / "gold"))
    )
    print_table("Held out", header, (species_row(name, held_out(name)) for name in HELD_OUT))


if __name__ == "__main__":
    main()
