"""The batch of reads and hits that every reader yields and every method starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cladecast.core.base.arrays import Flags, Floats, Ints, offsets_of, take_groups, take_optional
from cladecast.core.base.strings import Strings

HIT_COLUMNS = {"taxids": 0, "scores": np.nan, "evalues": np.nan, "identities": np.nan, "coverages": np.nan}
READ_COLUMNS = {"lengths": 0, "raw_scores": False, "times": -1, "hosts": False}
"""The optional columns, each with the value that stands for "not given"."""


@dataclass(frozen=True)
class HitBatch:
    """Read i has the hits offsets[i]:offsets[i + 1]. A column that no row has is `None`."""

    reads: Strings
    offsets: Ints
    refs: Strings
    taxids: Ints | None = None
    """Where one is above 0, it stands in for the reference."""
    scores: Floats | None = None
    evalues: Floats | None = None
    identities: Floats | None = None
    """From 0 to 1, as are coverages."""
    coverages: Floats | None = None
    lengths: Ints | None = None
    raw_scores: Flags | None = None
    """Set for a read scored on its aligner's own scale, and not in bits."""
    times: Ints | None = None
    """Milliseconds since 1970."""
    hosts: Flags | None = None
    """Set for a host's read: it is counted, and appears in no per-read result."""

    def __len__(self) -> int:
        return self.reads.size

    def take(self, reads: Ints) -> "HitBatch":
        offsets, hits = take_groups(self.offsets, reads)
        columns = {name: take_optional(getattr(self, name), hits) for name in HIT_COLUMNS}
        columns |= {name: take_optional(getattr(self, name), reads) for name in READ_COLUMNS}
        return HitBatch(self.reads.take(reads), offsets, self.refs.take(hits), **columns)

    def packed(self) -> "HitBatch":
        """A copy that no longer holds on to the text that it was read from."""
        return replace(self, reads=self.reads.packed(), refs=self.refs.packed())

    @classmethod
    def concatenate(cls, parts: Sequence["HitBatch"]) -> "HitBatch":
        return cls(
            Strings.concatenate([part.reads for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            Strings.concatenate([part.refs for part in parts]),
            **concatenate_columns(parts, HIT_COLUMNS, [part.refs.size for part in parts]),
            **concatenate_columns(parts, READ_COLUMNS, [len(part) for part in parts]),
        )


def concatenate_columns(parts: Sequence[object], missing: dict[str, Any], sizes: Sequence[int]) -> dict[str, Any]:
    """The optional columns that any part has, with `missing` filled in for the other parts."""
    joined = {}
    for name, filler in missing.items():
        columns = [getattr(part, name) for part in parts]
        if any(column is not None for column in columns):
            pairs = zip(columns, sizes, strict=True)
            joined[name] = np.concatenate([np.full(size, filler) if got is None else got for got, size in pairs])
    return joined
