"""The commands that work on files, beside MMseqs2 or the least that the job could take."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import polars
import pysam

from benchmarks.timing import Command, Row, Timing, cladecast, python, shell, time_in_turn, time_once
from benchmarks.workload import Shape, write_hits, write_map
from cladecast.formats.index_file import open_index
from cladecast.formats.taxonomy import build_index

METHODS = {"tango --q 0.5": 1.5, "tango": 2, "mtr": 3, "posterior": 3}
"""With the most that each may take, as a multiple of lca's time."""
SHAPES = {
    "another seed": Shape(seed=3),
    "100,000 source species": Shape(species=100_000),
    "1 hit a read": Shape(reads=10_000_000, hits=1),
    "5,000 hits a read": Shape(reads=2000, hits=5000),
    "read names of 100 bytes": Shape(name_prefix="m64011_190830_220126/" * 4 + "run=7f3a9c:"),
    "scattered rows": Shape(scattered=True),
}
_PARSE = (
    "import polars, sys; polars.read_csv(sys.argv[1], separator='\\t', has_header=False, quote_char=None, "
    "comment_prefix='@', columns=[int(column) for column in sys.argv[2].split()])"
)
_NEEDED_COLUMNS = {"b6": "0 1 11", "paf": "0 1 5 14", "sam": "0 1 2 5 12"}
_PARSE_BAM = (
    "import pysam, sys\n"
    "for hit in pysam.AlignmentFile(sys.argv[1], threads=2): hit.query_name, hit.reference_id, hit.get_tag('AS')"
)


class Files:
    def __init__(self, workload: Path, scratch: Path) -> None:
        """`workload` holds a taxdump. Its ref2taxid.tsv and hits.b6 are used if it has them, and made otherwise."""
        self.workload, self.scratch, self.index = workload, scratch, scratch / "index"
        self.map, self.hits, self.table = workload / "ref2taxid.tsv", workload / "hits.b6", scratch / "table.tsv"
        if not self.map.exists():
            self.map = scratch / self.map.name
            write_map(build_index(workload).taxonomy, self.map)
        time_once(cladecast("index", workload, "--map", self.map, "-o", self.index))
        if not self.hits.exists():
            self.hits = self.made("hits.b6", Shape())
        self.few = self.made("few.b6", Shape(reads=100))
        for method in METHODS:  # Compiles the kernels.
            time_once(self.assign(self.few, f"--method {method}"))

    def made(self, name: str, shape: Shape) -> Path:
        return write_hits(shape, open_index(self.index), self.scratch / name)

    def assign(self, hits: Path, options: str = "") -> Command:
        return cladecast("assign", hits, "--index", self.index, "-o", self.table, *options.split())

    def peer(self) -> Iterator[Row]:
        """MMseqs2 starts from its own databases, whose making is not timed. It has no score window."""
        (folder := self.scratch / "mmseqs").mkdir()
        references = polars.read_csv(self.map, separator="\t", has_header=False, new_columns=["ref", "taxid"])
        (folder / "refs.fa").write_text("".join(f">{name}\nACGT\n" for name in references["ref"]))
        time_once(shell("cd $1; mmseqs createdb refs.fa refs --shuffle 0 --dbtype 1", folder))
        taxonomy = "mmseqs createtaxdb refs tmp --ncbi-tax-dump $2 --tax-mapping-file $3"
        ours, theirs = time_in_turn(
            cladecast("index", self.workload, "--map", self.map, "-o", self.index),
            shell(f"cd $1; rm -f refs_taxonomy refs_mapping; {taxonomy}", folder, self.workload, self.map),
        )
        yield Row("`index`", ours, "`mmseqs createtaxdb`", theirs, 0.5)

        hits = polars.read_csv(self.hits, separator="\t", has_header=False, columns=[0, 1, 2, 10, 11])
        read, ref, identity, evalue, bits = (polars.col(name) for name in hits.columns)
        keys = ref.replace_strict(references["ref"], range(len(references)))
        spans = (polars.lit(value).alias(str(at)) for at, value in enumerate((0, 149, 150, 0, 149, 1500)))
        hits.select(read.rle_id(), keys, bits, identity / 100, evalue, *spans).write_csv(
            folder / "hits.tsv", separator="\t", include_header=False
        )
        time_once(shell("cd $1; mmseqs tsv2db hits.tsv hits --output-dbtype 5; rm hits.tsv", folder))
        lca = "cd $1; rm -f out*; mmseqs lca refs hits out --blacklist ''; mmseqs prefixid out out.tsv --tsv"
        ours, theirs = time_in_turn(
            self.assign(self.hits, "--top-percent 100 --ignore none"), shell(lca, folder), rounds=7
        )
        answers = polars.read_csv(folder / "out.tsv", separator="\t", has_header=False, quote_char=None, columns=[0, 1])
        taxids = polars.read_csv(self.table, separator="\t", quote_char=None, columns=["taxid"])["taxid"]
        if not taxids.equals(answers.sort(answers.columns[0])[answers.columns[1]]):
            raise click.ClickException("MMseqs2 and cladecast disagree")
        shutil.rmtree(folder)
        yield Row("`assign`, same answers", ours, "`mmseqs lca` and `prefixid`", theirs, 0.5)

    def start(self) -> Iterator[Row]:
        helping, few = time_in_turn(cladecast("--help"), self.assign(self.few), rounds=5)
        yield Row("`--help`", helping, "limit", Timing(0.2), 1)
        yield Row("`assign`, 100 reads", few, "limit", Timing(1), 1)
        with tempfile.TemporaryDirectory() as empty:
            yield Row(
                "the same, nothing compiled", time_once(["env", f"NUMBA_CACHE_DIR={empty}", *self.assign(self.few)])
            )

    def methods(self) -> Iterator[Row]:
        for name, hits in ("100 reads", self.few), ("1 million", self.hits):
            yield from self._methods(name, hits, rounds=3)

    def large(self) -> Iterator[Row]:
        hits = self.made("large.b6", Shape(reads=10_000_000))
        yield from self._methods("10 million", hits, rounds=1)
        hits.unlink()

    def shapes(self) -> Iterator[Row]:
        """Each has 10 million hits."""
        for name, shape in SHAPES.items():
            hits = self.made("shape.b6", shape)
            yield from self._methods(name, hits, rounds=1, methods=("tango", "mtr", "posterior"))
        samples = [self.made(f"barcode{seed}.b6", Shape(reads=10_400, seed=seed)) for seed in range(96)]
        for method in "lca", "posterior":
            yield Row(f"{method}, 96 samples", time_once(self.assign(samples[0], f"--method {method}") + samples[1:]))

    def _methods(self, name: str, hits: Path, rounds: int, methods: tuple[str, ...] = tuple(METHODS)) -> Iterator[Row]:
        os.sync()
        lca, *others = time_in_turn(*(self.assign(hits, f"--method {m}") for m in ("lca", *methods)), rounds=rounds)
        yield Row(f"lca, {name}", lca)
        yield from (Row(f"{m}, {name}", own, "lca", lca, METHODS[m]) for m, own in zip(methods, others, strict=True))

    def formats(self) -> Iterator[Row]:
        shape = Shape(reads=500_000)
        paths = [self.made(f"format.{kind}", shape) for kind in _NEEDED_COLUMNS]
        subprocess.run(["gzip", "-1", "--keep", paths[0]], check=True)
        subprocess.run(["zstd", "--quiet", paths[0]], check=True)
        pysam.view("-1", "-@", "2", "-o", str(bam := self.scratch / "format.bam"), str(paths[2]), catch_stdout=False)
        for path in *paths, *self.scratch.glob("format.b6.*"), bam:
            kind = path.suffixes[0][1:]
            floor = python(_PARSE_BAM, path) if path == bam else python(_PARSE, path, _NEEDED_COLUMNS[kind])
            ours, theirs = time_in_turn(self.assign(path), floor)
            yield Row("".join(path.suffixes), ours, "pysam parsing" if path == bam else "polars parsing", theirs, 1.5)

    def commands(self) -> Iterator[Row]:
        reports = " ".join(f"--{kind} {self.scratch / kind}" for kind in ("report", "cami", "biom", "krona", "table"))
        for name, hits in ("100 reads", self.few), ("1 million", self.hits):
            with_reports, alone = time_in_turn(self.assign(hits, reports), self.assign(hits))
            yield Row(f"all five reports, {name}", with_reports, "none", alone)
            for command, *arguments in (
                ("explain", hits, "r99"),
                ("extract", self.table, "--taxon", "1"),
                ("evaluate", self.table, "--truth", self.table),
            ):
                (timing,) = time_in_turn(cladecast(command, *arguments, "--index", self.index))
                yield Row(f"`{command}`, {name}", timing)
