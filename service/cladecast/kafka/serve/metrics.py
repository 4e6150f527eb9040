"""What `serve` tells Prometheus. Counters move only after a commit, and no label comes from a message."""

import logging
import time
from collections import Counter as Tally
from dataclasses import dataclass
from itertools import accumulate
from typing import get_args

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import HistogramMetricFamily

from cladecast.core.assigner import Assigner, Resolution
from cladecast.core.base.arrays import NO_NODE, Ints
from cladecast.core.calls import UNASSIGNED_REASONS, Calls
from cladecast.core.taxa.taxonomy import UNASSIGNED
from cladecast.messages.models import RejectKind, now_ms

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 3600)
_WARNING_SECONDS = 60
_RECENT_HITS = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Done:
    """What became of one piece of input."""

    calls: Calls
    resolution: Resolution
    sent: Ints
    rejects: Tally[RejectKind]


class _Latencies:
    """A histogram that takes a whole array at once."""

    def __init__(self) -> None:
        self._counts, self._sum = np.zeros(len(_SECONDS) + 1, np.int64), 0.0

    def observe(self, sent: Ints) -> None:
        seconds = (now_ms() - sent).clip(0) / 1000
        self._counts += np.bincount(np.searchsorted(_SECONDS, seconds), minlength=len(self._counts))
        self._sum += seconds.sum()

    def collect(self) -> list[HistogramMetricFamily]:
        buckets = list(zip([*map(str, map(float, _SECONDS)), "+Inf"], accumulate(self._counts.tolist()), strict=True))
        about = "For each read, from its record's timestamp to the commit of its assignment."
        return [HistogramMetricFamily("cladecast_end_to_end_seconds", about, buckets, self._sum)]


class ServeMetrics:
    def __init__(self, registry: CollectorRegistry, assigner: Assigner) -> None:
        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"cladecast_{name}", about, labels, registry=registry)

        self._taxonomy = assigner.index.taxonomy
        self._reads = counter("reads", "Reads by their taxon's rank, or `unassigned`.", "rank")
        self._unassigned = counter("unassigned_reads", "Reads without a taxon, by reason.", "reason")
        self._hits = counter("hits", "Hits, known or not.")
        self._unknown = counter("unknown_hits", "Hits whose reference or taxid the index does not know.")
        self._rejects = counter("rejects", "Lines sent to the rejects topic, by kind.", "kind")
        self._batches = Histogram(
            "cladecast_batch_seconds", "From a batch's poll to its commit.", buckets=_SECONDS, registry=registry
        )
        self._latencies = _Latencies()
        registry.register(self._latencies)
        self._committed, self._warned = time.monotonic(), -np.inf
        about = "An idle partition is committed every half minute."
        since = Gauge("cladecast_seconds_since_commit", about, registry=registry)
        since.set_function(lambda: time.monotonic() - self._committed)
        self._recent = Resolution()
        self.reads = self.rejects = 0
        # A series that first appears at 1 shows no increase.
        for kind in get_args(RejectKind):
            self._rejects.labels(kind)
        for reason in UNASSIGNED_REASONS:
            self._unassigned.labels(reason.label)
        for rank in *self._taxonomy.rank_names, UNASSIGNED:
            self._reads.labels(rank)

    def committed(self, pieces: list[Done], seconds: float) -> None:
        self._committed = time.monotonic()
        if pieces:
            self._batches.observe(seconds)
        for piece in pieces:
            self._count(piece)

    def _count(self, piece: Done) -> None:
        nodes, reasons = piece.calls.nodes, piece.calls.reason_counts()
        ranks = np.bincount(self._taxonomy.ranks[nodes[nodes != NO_NODE]])
        for rank in np.flatnonzero(ranks):
            self._reads.labels(self._taxonomy.rank_names[rank]).inc(ranks[rank])
        self._reads.labels(UNASSIGNED).inc(len(nodes) - ranks.sum())
        for reason in UNASSIGNED_REASONS:
            self._unassigned.labels(reason.label).inc(reasons[reason])
        for kind, count in piece.rejects.items():
            self._rejects.labels(kind).inc(count)
        self._hits.inc(piece.resolution.hits)
        self._unknown.inc(piece.resolution.unknown)
        self._latencies.observe(piece.sent)
        self.reads, self.rejects = self.reads + len(nodes), self.rejects + piece.rejects.total()
        self._warn_of_unknown(piece.resolution)

    def _warn_of_unknown(self, resolution: Resolution) -> None:
        """Judged over the latest hits, since a few reads alone may well be unknown."""
        self._recent += resolution
        if self._recent.mostly_unknown and self._committed - self._warned > _WARNING_SECONDS:
            self._warned = self._committed
            log.warning("%s. Was the index built with the map of this database?", self._recent)
        if (hits := self._recent.hits) > _RECENT_HITS:
            self._recent = Resolution(_RECENT_HITS, self._recent.unknown * _RECENT_HITS // hits, resolution.examples)
