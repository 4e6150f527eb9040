"""What the batch stage has to say."""

from dataclasses import dataclass, field, replace

import numpy as np

from cladecast.core.base.arrays import Ints
from cladecast.core.base.strings import Strings
from cladecast.core.calls import UNASSIGNED_REASONS, Calls
from cladecast.core.hits import HitBatch
from cladecast.core.profile import Profile as Counts
from cladecast.core.taxa.index import Index
from cladecast.formats.blob import pack_arrays, unpack_arrays
from cladecast.messages.encoding import encode_assignments
from cladecast.messages.models import Sample
from cladecast.messages.reads import Reads, Records
from cladecast.messages.refinement import Alert, Profile
from cladecast.settings import Method
from cladecast.stages.refine.batches import SampleMethod
from cladecast.stages.refine.store import PUBLISHED, Part


@dataclass(frozen=True)
class Changes:
    """Reads whose answer is new or has changed. None is a host's."""

    sample: Sample
    method: Method
    revision: int
    reads: Strings
    times: Ints
    calls: Calls
    moved: int = 0
    """How many had another taxon before."""

    def records(self, index: Index) -> Records:
        size = self.reads.size
        names = HitBatch(self.reads, np.zeros(size + 1, np.int64), Strings.of([]))
        reads = Reads(names, [self.sample], np.zeros(size, np.int64), self.times)
        return encode_assignments(reads, self.calls, index, self.method, revision=self.revision)


@dataclass(frozen=True)
class SampleProfile:
    sample: Sample
    method: SampleMethod
    revision: int
    control: bool
    counts: Counts
    reasons: Ints
    """The reads of each `Reason`."""

    @staticmethod
    def kind(method: SampleMethod) -> str:
        return f"{PUBLISHED}profile/{method}"

    @classmethod
    def from_part(cls, sample: Sample, method: SampleMethod, part: Part) -> "SampleProfile":
        arrays = unpack_arrays(part.data)
        (revision, control), reasons = arrays.pop("head").tolist(), arrays.pop("reasons")
        return cls(sample, method, revision, bool(control), Counts(**arrays), reasons)

    def part(self, sample: int) -> Part:
        arrays = vars(self.counts) | {"head": np.array([self.revision, self.control]), "reasons": self.reasons}
        return Part(sample, self.kind(self.method), 0, self.reads, pack_arrays(arrays))

    def repeats(self, part: Part) -> bool:
        stored = self.from_part(self.sample, self.method, part)
        return replace(self, revision=stored.revision).part(part.sample) == part

    @property
    def reads(self) -> int:
        return int(self.counts.reads.sum())

    @property
    def unassigned(self) -> dict[str, int]:
        return {reason.label: int(self.reasons[reason]) for reason in UNASSIGNED_REASONS if self.reasons[reason]}

    def message(self, index: Index) -> Profile:
        taxids = index.taxonomy.taxids_of(self.counts.nodes).tolist()
        return Profile(
            run=self.sample.run,
            sample=self.sample.name,
            method=self.method,
            revision=self.revision,
            reads=self.reads,
            taxa=dict(zip(taxids, self.counts.reads.tolist(), strict=True)),
            bases={taxid: bases for taxid, bases in zip(taxids, self.counts.bases.tolist(), strict=True) if bases},
            unassigned=self.unassigned,
            control=self.control,
            index=index.fingerprint,
        )


@dataclass
class Update:
    """To be published whole or not at all."""

    changes: list[Changes] = field(default_factory=list)
    profiles: list[SampleProfile] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    token: str = ""
    """Names this update and no other."""
    revision: int = 0
    """No result so far has a greater one."""
