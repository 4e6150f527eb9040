"""The batch stage: it accumulates each sample's hit sets, and re-clusters the samples that grew."""

import itertools
import logging
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from cladecast.core.assigner import Assigner
from cladecast.core.base.arrays import Ints, offsets_of
from cladecast.core.calls import Reason
from cladecast.core.hitsets import HitSets
from cladecast.core.methods.recluster import fit
from cladecast.core.profile import Profile as Counts
from cladecast.core.taxa.index import Index
from cladecast.messages.models import Sample
from cladecast.messages.reads import Reads
from cladecast.messages.refinement import Alert
from cladecast.settings import FilterSettings, MethodSettings
from cladecast.stages.refine import alerts
from cladecast.stages.refine.batches import (
    BATCH_READS,
    METHODS,
    UNPUBLISHED,
    Answers,
    Batches,
    SampleDeletedError,
    SampleMethod,
    batch_blobs,
    merge_small_batches,
)
from cladecast.stages.refine.store import PUBLISHED, Arrival, Part, Store, StoredSample
from cladecast.stages.refine.updates import Changes, SampleProfile, Update
from cladecast.stages.refine.watchlist import Watchlist

_TOKEN = f"{PUBLISHED}token"
_REVISION = "revision"
_UPDATE_BYTES = 2 << 20
_Result = Changes | SampleProfile | Alert | Part

log = logging.getLogger(__name__)


class _InterruptedError(Exception):
    pass


class RefineStage:
    """`add` and `updates` may run at the same time, each in one thread.

    It publishes the samples that it `owns`. It also keeps the others' negative controls, which its alerts need.
    """

    def __init__(
        self,
        store: Store,
        index: Index,
        methods: Sequence[SampleMethod] = METHODS,
        watchlist: Watchlist | None = None,
        owns: Callable[[Sample], bool] = lambda _: True,
    ) -> None:
        self.store, self.index, self.methods, self.owns = store, index, methods, owns
        self._watchlist = watchlist or Watchlist(index.taxonomy, [])
        filters = {name: value for name, value in store.settings.items() if name in FilterSettings.model_fields}
        self.assigners = {method: Assigner(index, MethodSettings(method=method, **filters)) for method in METHODS}
        self._revision = int(store.notes(_REVISION).get(_REVISION, 0))
        self._interrupted = threading.Event()
        self._alerts_current = False

    def add(self, reads: Reads | None, notes: Mapping[str, bytes] | None = None) -> None:
        """The reads and the notes are stored together or not at all."""
        self.store.append([] if reads is None else list(self._arrivals(reads)), notes or {})

    def updates(self) -> Iterator[Update]:
        """One round. An update counts as published once the next is asked for."""
        due, current, self._alerts_current = self.due(), self._alerts_current, False
        small = [stored for stored in due if stored.reads < BATCH_READS]
        # Small samples share their updates, and none waits for a large one.
        groups = [small] * bool(small or not current) + [[stored] for stored in due[len(small) :]]
        try:
            for group in groups:
                yield from self._gathered(itertools.chain.from_iterable(map(self._results, group)))
                changed = alerts.changes(self.store, self._watchlist, self._question, self.owns, self._next_revision)
                yield from self._gathered(changed)
        except _InterruptedError:
            return
        self._alerts_current = True

    def due(self) -> list[StoredSample]:
        """The samples whose published results are out of date, smallest first."""
        done = alerts.summaries(self.store)
        due = [
            stored
            for stored in self.store.samples()
            if stored.reads and (stored.id not in done or not done[stored.id].describes(stored, self._question))
        ]
        return sorted(due, key=lambda stored: stored.reads)

    def interrupt(self) -> None:
        """End the round at its next batch, and every later round at once."""
        self._interrupted.set()

    def resume(self, token: str, revision: int) -> bool:
        """Take up from the last update that subscribers have, and say whether it was this store's."""
        self._revision, self._alerts_current = max(self._revision, revision), False
        if self.store.notes(_TOKEN, staged=True).get(_TOKEN) == token.encode():
            self.store.promote()
        return self.store.notes(_TOKEN).get(_TOKEN) == token.encode()

    def start_over(self, standing: Iterable[Alert]) -> None:
        """Another store has published since this one did: publish every result afresh, and take over its alerts."""
        self.store.forget(PUBLISHED, instead=map(alerts.note, standing))

    def profiles(self) -> list[SampleProfile]:
        samples = self.store.samples()
        return [
            SampleProfile.from_part(stored.sample, method, parts[stored.id])
            for method in self.methods
            for parts in [self.store.first_parts(SampleProfile.kind(method))]
            for stored in samples
            if stored.id in parts
        ]

    def alerts(self) -> list[Alert]:
        """The latest of each listed taxon in each stored sample."""
        samples, listed = {stored.sample for stored in self.store.samples()}, self._watchlist.names
        latest = alerts.standing(self.store).items()
        return [alert for (sample, taxid), alert in latest if sample in samples and taxid in listed]

    @property
    def _question(self) -> str:
        return f"{sorted(self.methods)} {self._watchlist.digest}"

    def _arrivals(self, reads: Reads) -> Iterator[Arrival]:
        sets = {method: assigner.hit_sets(reads.batch)[0] for method, assigner in self.assigners.items()}
        hosts = sets["posterior"].reasons == Reason.HOST
        order = np.argsort(reads.sample_of, kind="stable")
        offsets = offsets_of(np.bincount(reads.sample_of, minlength=len(reads.samples)))
        for sample, own in zip(reads.samples, np.split(order, offsets[1:-1]), strict=False):
            control = sample in reads.controls
            if control:
                yield Arrival(sample, control, 0, {})
            if control or self.owns(sample):
                for first in range(0, len(own), BATCH_READS):
                    rows = own[first : first + BATCH_READS]
                    taken = sets if len(rows) == len(reads) else {m: whole.take(rows) for m, whole in sets.items()}
                    blobs = batch_blobs(reads.batch.reads.take(rows), reads.times[rows], hosts[rows], taken)
                    yield Arrival(sample, control, len(rows), blobs)

    def _gathered(self, results: Iterable[_Result]) -> Iterator[Update]:
        """A result is always followed by the part that records it, so an update may end after any part."""
        update, parts, size = Update(), [], 0
        for result in results:
            match result:
                case Changes():
                    update.changes.append(result)
                    size += 200 * result.reads.size
                case SampleProfile():
                    update.profiles.append(result)
                case Alert():
                    update.alerts.append(result)
                case Part():
                    parts.append(result)
                    if (size := size + len(result.data)) >= _UPDATE_BYTES:
                        yield from self._publish(update, parts)
                        update, parts, size = Update(), [], 0
        if parts:
            yield from self._publish(update, parts)

    def _publish(self, update: Update, parts: list[Part]) -> Iterator[Update]:
        """Staged first, so that `resume` can finish the job if we die just after the update has gone out."""
        update.token, update.revision = uuid.uuid4().hex, self._revision
        notes = Part.note(_TOKEN, update.token.encode()), Part.note(_REVISION, b"%d" % update.revision)
        self.store.stage([*parts, *notes])
        yield update
        self.store.promote()

    def _next_revision(self) -> int:
        self._revision += 1
        return self._revision

    def _results(self, listed: StoredSample) -> Iterator[_Result]:
        merge_small_batches(self.store, listed.id)
        batches, evidence = Batches(self.store, listed.id), self._watchlist.no_evidence()
        for stored in self.store.samples(listed.id):
            try:
                for method in self.methods if self.owns(stored.sample) else METHODS[:1]:
                    yield from self._reclustered(stored, batches, method, evidence)
            except SampleDeletedError:
                log.info("%s was deleted while it was being re-clustered", stored.sample.name)
            else:
                found = self._watchlist.by_taxid(evidence)
                yield alerts.Summary(self._question, batches.reads, stored.control, found).part(stored.id)

    def _reclustered(
        self, stored: StoredSample, batches: Batches, method: SampleMethod, evidence: Ints
    ) -> Iterator[_Result]:
        def replay() -> Iterator[HitSets]:
            for sets in batches.all_sets(method):
                if self._interrupted.is_set():
                    raise _InterruptedError
                yield sets

        model, revision, owned = fit(method, self.index, replay), self._next_revision(), self.owns(stored.sample)
        # While reads keep coming, nearly every confidence shifts a little. Those wait for a round that is up to date.
        settled = all(now.reads == batches.reads for now in self.store.samples(stored.id))
        counts, reasons = Counts.total([]), np.zeros(len(Reason), np.int64)
        for span, sets in zip(batches.spans, replay(), strict=True):
            calls = model.calls(sets)
            if method == "posterior":
                evidence += self._watchlist.evidence(sets, calls)
            if not owned:
                continue
            counts = Counts.total([counts, Counts.of(calls.nodes, sets.lengths)])
            reasons += calls.reason_counts()
            old, new = batches.answers(method, span), Answers.of(calls)
            moved = old.nodes != new.nodes
            changed = moved | (old.reasons != new.reasons) | (settled & (old.confidences != new.confidences))
            if len(rows := np.flatnonzero(changed & (calls.reasons != Reason.HOST))):
                names, times = batches.names(span)
                count = int(np.count_nonzero(moved & (old.nodes != UNPUBLISHED)))
                yield Changes(stored.sample, method, revision, names.take(rows), times[rows], calls.take(rows), count)
            if changed.any():
                kept = new._replace(confidences=np.where(changed, new.confidences, old.confidences))
                yield batches.answers_part(method, span, kept)
        profile = SampleProfile(stored.sample, method, revision, stored.control, counts, reasons)
        published = self.store.part(stored.id, profile.kind(method), 0)
        if owned and not (published and profile.repeats(published)):
            yield profile
            yield profile.part(stored.id)
