"""What a method says about a batch of reads."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from cladecast.core.base.arrays import Bytes, Floats, Ints, Nodes, take_groups, take_optional
from cladecast.core.base.numbers import format_numbers
from cladecast.core.base.strings import Strings
from cladecast.core.taxa.taxonomy import Taxonomy

DECIMALS = 6
"""Of a penalty or a confidence, in a table and in a message alike."""


class Reason(IntEnum):
    """Why a read has no taxon, or why its taxon needs care. The numbers are stored, so they never change."""

    NONE = 0
    NO_HITS = 1
    UNKNOWN_REFERENCES = 2
    FILTERED = 3
    HOST = 4
    TIE = 5
    NOVEL = 6

    @property
    def label(self) -> str:
        return "" if self is Reason.NONE else self.name.lower().replace("_", "-")


UNASSIGNED_REASONS = (Reason.NO_HITS, Reason.UNKNOWN_REFERENCES, Reason.FILTERED, Reason.HOST)


@dataclass(frozen=True)
class Calls:
    """One entry per read. An unassigned read has NO_NODE, and 0 as its penalty or confidence."""

    nodes: Nodes
    lcas: Nodes
    hit_counts: Ints
    reasons: Bytes
    penalties: Floats | None = None
    optima: Nodes | None = None
    """Read i's are optima[optima_offsets[i]:optima_offsets[i + 1]]."""
    optima_offsets: Ints | None = None
    confidences: Floats | None = None

    def __len__(self) -> int:
        return len(self.nodes)

    def take(self, reads: Ints) -> "Calls":
        columns = {name: take_optional(column, reads) for name, column in vars(self).items() if "optima" not in name}
        if self.optima is not None and self.optima_offsets is not None:
            columns["optima_offsets"], places = take_groups(self.optima_offsets, reads)
            columns["optima"] = self.optima[places]
        return Calls(**columns)  # type: ignore[arg-type]

    def optima_lists(self, taxonomy: Taxonomy) -> Strings:
        """Each read's optimal taxids, joined by commas."""
        assert self.optima is not None and self.optima_offsets is not None  # noqa: PT018
        return format_numbers(taxonomy.taxids[self.optima]).spanning(self.optima_offsets)

    def reason_counts(self) -> Ints:
        """Indexed by `Reason`."""
        return np.bincount(self.reasons, minlength=len(Reason))
