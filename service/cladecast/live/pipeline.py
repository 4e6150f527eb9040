"""The stages, joined directly. One thread takes in reads while another re-clusters them."""

import threading
from collections.abc import Callable

import numpy as np

from cladecast.core.assigner import Assigner, Resolution
from cladecast.core.taxa.index import Index
from cladecast.errors import InputError
from cladecast.formats.streams import display_name
from cladecast.live.output import Output
from cladecast.live.settings import LiveSettings
from cladecast.messages.models import Assignment, Message, Sample
from cladecast.messages.reads import Records
from cladecast.messages.refinement import Alert
from cladecast.messages.taxa import TaxonAnnouncer
from cladecast.sequencer.source import Piece
from cladecast.settings import MethodSettings
from cladecast.stages.admission import MOST_SAMPLES
from cladecast.stages.assign.stage import AssignStage
from cladecast.stages.board.state import ReadQuery
from cladecast.stages.files.calls import require_filtered_figures
from cladecast.stages.refine.results import reads_of
from cladecast.stages.refine.stage import RefineStage
from cladecast.stages.refine.store import Store
from cladecast.stages.refine.updates import SampleProfile
from cladecast.stages.refine.watchlist import Watchlist

Show = Callable[[list[Message], Records], object]
"""Takes messages and windows for the page, from any thread."""

_NO_WINDOWS = Records.of([])


class Pipeline:
    def __init__(
        self, index: Index, method: MethodSettings, settings: LiveSettings, store: Store, output: Output, show: Show
    ) -> None:
        self.resolution = Resolution()
        self.profiles: dict[Sample, SampleProfile] = {}
        """By `posterior`."""
        self._index, self._method, self._settings, self._output, self._show = index, method, settings, output, show
        # mtr and posterior always run, in the batch stage.
        at_once = method if method.method == "tango" else method.model_copy(update={"method": "lca"})
        self._assign = AssignStage(Assigner(index, at_once), settings)
        watchlist = Watchlist.read(settings.watchlist, index.taxonomy) if settings.watchlist else None
        self._refine = RefineStage(store, index, watchlist=watchlist)
        self._announcer = TaxonAnnouncer(index.taxonomy)
        self._samples: set[Sample] = set()
        self._grown, self._adding, self._closed = threading.Event(), threading.Lock(), False
        earlier = output.earlier_alerts()
        self._refine.resume("", max((alert.revision for alert in earlier), default=0))
        self._refine.start_over(earlier)
        self._standing = [alert for alert in earlier if watchlist and alert.taxid in watchlist.names]

    def add(self, piece: Piece) -> None:
        with self._adding:
            if self._closed:
                return
            require_filtered_figures(piece.reads.batch, self._method, display_name(piece.path))
            self._samples.update(piece.reads.samples)
            if len(self._samples) > MOST_SAMPLES:
                raise InputError(f"{piece.path} brings the samples past {MOST_SAMPLES:,}; is each read in its own?")
            if len(piece.reads):
                assigned = self._assign.process(piece.reads)
                self.resolution += assigned.resolution
                if not self._settings.allow_unknown:
                    self.resolution.require_known(more_to_come=True)
                self._show([*assigned.taxa], assigned.windows)
            self._refine.add(piece.reads)
            self._grown.set()

    def close(self) -> None:
        """Later pieces are dropped."""
        with self._adding:
            self._closed = True

    def refine(self) -> bool:
        """Bring the page, the reports and the alerts up to date. False if they were."""
        if not self._grown.is_set():
            return False
        self._grown.clear()
        for update in self._refine.updates():
            posteriors = {profile.sample: profile for profile in update.profiles if profile.method == "posterior"}
            self._output.add_alerts(update.alerts)
            self._output.add_profiles({sample: profile.counts for sample, profile in posteriors.items()})
            # An alert from before a restart is not logged again, but the page has yet to hear of it.
            alerts = [
                alert
                for alert in self._standing
                if (sample := Sample(alert.run, alert.sample)) in posteriors and sample not in self.profiles
            ]
            self.profiles |= posteriors
            self._show(self._messages(update.profiles, alerts + update.alerts), _NO_WINDOWS)
        return True

    def conclude(self) -> None:
        if not self._settings.allow_unknown:
            self.resolution.require_known()
        self.refine()

    def write_final_results(self) -> None:
        self._output.finish(self._refine.store)

    def summary(self) -> str:
        lines = []
        for sample, profile in sorted(self.profiles.items()):
            lost = "".join(f", {reads:,} {reason}" for reason, reads in profile.unassigned.items())
            assigned = profile.reads - sum(profile.unassigned.values())
            lines.append(f"{self._output.stems[sample]}: {profile.reads:,} reads ({assigned:,} assigned{lost})")
        for alert in self._refine.alerts():
            if alert.level != "cleared":
                stem = self._output.stems[Sample(alert.run, alert.sample)]
                lines.append(f"{alert.level.upper()} in {stem}: {alert.name}. {alert.note}")
        return "\n".join([*lines, str(self.resolution)] if self.resolution.unknown else lines) or "No reads."

    def find_reads(self, query: ReadQuery) -> list[Assignment]:
        return reads_of(self._refine.store, self._index, *query)

    def _messages(self, profiles: list[SampleProfile], alerts: list[Alert]) -> list[Message]:
        alerted = self._index.taxonomy.nodes_of(np.array([alert.taxid for alert in alerts], np.int64))
        taxa = self._announcer.announce(np.concatenate([alerted, *(profile.counts.nodes for profile in profiles)]))
        return [*taxa, *(profile.message(self._index) for profile in profiles), *alerts]
