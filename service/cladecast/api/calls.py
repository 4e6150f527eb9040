"""Answers as Python values."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from cladecast.core.base.arrays import NO_NODE
from cladecast.core.base.strings import Strings
from cladecast.core.calls import Calls, Reason
from cladecast.core.taxa.taxonomy import Taxonomy

_REASON_LABELS = np.array([reason.label for reason in Reason], object)


class Call(NamedTuple):
    """One read's answer, as in a row of `cladecast assign`. An unassigned read has taxid 0 and a reason."""

    read: str
    taxid: int
    rank: str
    name: str
    lca: int
    hits: int
    reason: str
    penalty: float | None = None
    optima: list[int] | None = None
    confidence: float | None = None


class CallTable:
    """The answers for many reads, in the order of each read's first appearance. Iterating gives a `Call` for each."""

    def __init__(self, parts: Sequence[tuple[Strings, Calls]], taxonomy: Taxonomy) -> None:
        self._parts, self._taxonomy = parts, taxonomy

    def __len__(self) -> int:
        return sum(len(calls) for _, calls in self._parts)

    def __iter__(self) -> Iterator[Call]:
        for reads, calls in self._parts:
            yield from each_call(reads.to_list(), calls, self._taxonomy)

    def to_columns(self) -> dict[str, list[Any]]:
        """For a data frame: the fields of a `Call` that the method fills."""
        parts = [_columns(reads.to_list(), calls, self._taxonomy) for reads, calls in self._parts]
        return {name: [value for part in parts for value in part[name]] for name in parts[0]}

    def counts(self) -> dict[int, int]:
        """Reads by taxid, not summed up the tree. 0 is unassigned."""
        nodes, reads = np.unique(np.concatenate([calls.nodes for _, calls in self._parts]), return_counts=True)
        return dict(zip(self._taxonomy.taxids_of(nodes).tolist(), reads.tolist(), strict=True))


def each_call(reads: list[str], calls: Calls, taxonomy: Taxonomy) -> Iterator[Call]:
    columns = _columns(reads, calls, taxonomy)
    return map(Call, *(columns.get(name) or repeat(None, len(reads)) for name in Call._fields))


def _columns(reads: list[str], calls: Calls, taxonomy: Taxonomy) -> dict[str, list[Any]]:
    nodes = calls.nodes.tolist()
    ranks, names = ({node: describe(node) for node in set(nodes)} for describe in (taxonomy.rank, taxonomy.name))
    columns = {
        "read": reads,
        "taxid": taxonomy.taxids_of(calls.nodes).tolist(),
        "rank": list(map(ranks.get, nodes)),
        "name": list(map(names.get, nodes)),
        "lca": taxonomy.taxids_of(calls.lcas).tolist(),
        "hits": calls.hit_counts.tolist(),
        "reason": _REASON_LABELS[calls.reasons].tolist(),
    }
    for name, figures in ("penalty", calls.penalties), ("confidence", calls.confidences):
        if figures is not None:
            columns[name] = np.where(calls.nodes == NO_NODE, None, figures.astype(object)).tolist()  # type: ignore[call-overload]
    if calls.optima is not None and calls.optima_offsets is not None:
        optima = taxonomy.taxids[calls.optima].tolist()
        columns["optima"] = [optima[start:end] for start, end in pairwise(calls.optima_offsets.tolist())]
    return columns
