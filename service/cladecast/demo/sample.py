"""The bundled files, laid out in a folder and assigned without a broker."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cladecast.core.assigner import Assigner
from cladecast.core.base.arrays import Ints
from cladecast.core.methods.sweep import rank_histogram, sweep_q
from cladecast.core.profile import Profile
from cladecast.core.taxa.index import Index
from cladecast.errors import InputError
from cladecast.formats.assignments import table_header
from cladecast.formats.hits import HitsFile
from cladecast.formats.index_file import open_index, save_index
from cladecast.formats.read_tables import read_sample
from cladecast.formats.streams import write_whole
from cladecast.formats.taxonomy import build_index
from cladecast.settings import Method, MethodSettings
from cladecast.stages.files.calls import assign_file
from cladecast.stages.files.evaluation import read_hit_sets

SAMPLES = ("gut", "water")
_DATA = Path(__file__).with_name("data")


@dataclass(frozen=True)
class Demo:
    folder: Path
    index: Index

    @classmethod
    def lay_out(cls, folder: Path) -> Self:
        note = folder / "README.md"
        is_ours = note.exists() and note.read_bytes().startswith(b"# The demo's sample")
        if folder.exists() and any(folder.iterdir()) and not is_ours:
            raise InputError(f"{folder} holds other files; give the demo a new or empty folder")
        for source in filter(Path.is_file, _DATA.rglob("*")):
            (target := folder / source.relative_to(_DATA)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        save_index(build_index(folder / "taxdump", [folder / "references.tsv"]), folder / "index")
        return cls(folder, open_index(folder / "index"))

    def hits(self, sample: str) -> Path:
        return self.folder / f"{sample}.tsv.xz"

    def assign(self, sample: str, method: Method) -> Profile:
        """Leaves the table of reads in the folder."""
        with write_whole(self.folder / f"{sample}.{method}.tsv") as table, HitsFile(self.hits(sample)) as hits:
            table.write(table_header(method))
            return assign_file(hits, Assigner(self.index, MethodSettings(method=method)), sample, table).profile

    def truth(self, sample: str) -> Profile:
        return Profile.of(read_sample(self.folder / "truth.tsv", self.index.taxonomy, sample).nodes)

    def histograms_by_q(self, sample: str) -> dict[str, Ints]:
        with HitsFile(self.hits(sample)) as hits:
            reads, sets = read_hit_sets(hits, Assigner(self.index, MethodSettings(method="tango")))
        swept = sweep_q(sets, reads.hashes(), self.index)
        return {q: rank_histogram(calls.nodes, self.index.taxonomy) for q, calls in swept}
