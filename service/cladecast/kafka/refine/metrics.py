"""What `refine` tells Prometheus. Counters move only after a commit, and no label comes from a message."""

import logging
import threading
import time
from collections import Counter as Tally

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from cladecast.stages.refine.stage import RefineStage
from cladecast.stages.refine.updates import SampleProfile, Update

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)
_RAISED = ("detected", "possible")

log = logging.getLogger(__name__)


class RefineMetrics:
    def __init__(self, registry: CollectorRegistry, stage: RefineStage) -> None:
        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"cladecast_refine_{name}", about, labels, registry=registry)

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(f"cladecast_refine_{name}", about, labels, registry=registry)

        self._stage, self._lock = stage, threading.Lock()
        self._profiled = time.monotonic()
        self._waiting_since = [time.monotonic()] if stage.due() else []
        """When reads were first stored: before the round in hand began, and after."""
        self._round_began, self._worked = 0.0, True
        self._stored = counter("stored_reads", "Reads taken in.")
        self._published = counter("published_reads", "First and changed answers.", "method")
        self._moved = counter("moved_reads", "Reads whose taxon changed after it had been published.", "method")
        self._covered = gauge("covered_reads", "Reads in the latest profiles of the stored samples.", "method")
        self._alerts = gauge("alerts", "Standing watchlist alerts.", "level")
        self._samples = gauge("samples", "Samples in the store.")
        about = "Of the rounds that had something to do, publishing included."
        self._duration = Histogram("cladecast_refine_duration_seconds", about, buckets=_SECONDS, registry=registry)
        gauge("store_bytes", "The store's size on disk.").set_function(lambda: stage.store.size)
        about = "Since the newest profile, or since the start. It also grows while nothing arrives."
        gauge("profile_age_seconds", about).set_function(lambda: time.monotonic() - self._profiled)
        about = "How long the oldest stored read has waited for a profile; 0 if none waits."
        gauge("unpublished_age_seconds", about).set_function(self._longest_wait)
        about = "When a watchlist alert last rose to `detected`; 0 if none has since the start."
        self._detected = gauge("last_detection_timestamp_seconds", about)
        for method in stage.methods:
            self._published.labels(method)  # A series that first appears at 1 shows no increase.
            self._moved.labels(method)
        self._take_stock()

    def stored(self, reads: int) -> None:
        self._stored.inc(reads)
        with self._lock:
            if reads and (not self._waiting_since or self._waiting_since[-1] < self._round_began):
                self._waiting_since.append(time.monotonic())

    def begin_round(self) -> None:
        self._round_began, self._worked = time.monotonic(), False

    def published(self, update: Update) -> None:
        self._worked = True
        for changes in update.changes:
            self._published.labels(changes.method).inc(changes.reads.size)
            self._moved.labels(changes.method).inc(changes.moved)
        for profile in update.profiles:
            self._profiled = time.monotonic()
            facts = {"run": profile.sample.run, "sample": profile.sample.name, "revision": profile.revision}
            log.info("%s: %s of %s reads", profile.sample.name, profile.method, f"{profile.reads:,}", extra=facts)
        for alert in update.alerts:
            if alert.level != alert.previous:
                if alert.level == "detected":
                    self._detected.set_to_current_time()
                log.warning(
                    "%s: %s %s. %s", alert.sample, alert.name, alert.level, alert.note, extra={"run": alert.run}
                )

    def end_round(self) -> None:
        with self._lock:
            self._waiting_since = [since for since in self._waiting_since if since >= self._round_began]
        if self._worked:
            self._duration.observe(time.monotonic() - self._round_began)
        self._take_stock()

    def _longest_wait(self) -> float:
        return max((time.monotonic() - since for since in self._waiting_since), default=0)

    def _take_stock(self) -> None:
        self._samples.set(len(self._stage.store.samples()))
        levels = Tally[str](alert.level for alert in self._stage.alerts())
        for level in _RAISED:
            self._alerts.labels(level).set(levels[level])
        for method in self._stage.methods:
            parts = self._stage.store.first_parts(SampleProfile.kind(method))
            self._covered.labels(method).set(sum(part.stop for part in parts.values()))
