"""The assign stage: reads in; their calls, window counts and newly met taxa out."""

import itertools
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from cladecast.core.assigner import Assigner, Resolution
from cladecast.core.calls import Calls
from cladecast.messages.models import Taxon
from cladecast.messages.reads import Reads, Records
from cladecast.messages.taxa import TaxonAnnouncer
from cladecast.messages.windows import encode_windows
from cladecast.settings import Settings
from cladecast.stages.assign.windows import Windows


class WindowSettings(Settings):
    window: float = Field(60, ge=0.001, le=366 * 24 * 3600, description="The length of a window, in seconds.")

    @property
    def length_ms(self) -> int:
        return round(self.window * 1000)


@dataclass(frozen=True)
class Assigned:
    calls: Calls
    resolution: Resolution
    taxa: list[Taxon]
    """Those that this stage has not described before, each after its parent."""
    windows: Records
    """`Window` messages. Each replaces the earlier ones of its key."""


class AssignStage:
    """Its results build on one another: if some may have been lost, start a new stage."""

    def __init__(self, assigner: Assigner, settings: WindowSettings, announcer: TaxonAnnouncer | None = None) -> None:
        """Stages whose results are lost or kept together may share an announcer."""
        self._assigner = assigner
        self._announcer = announcer or TaxonAnnouncer(assigner.index.taxonomy)
        self._windows = Windows(settings.length_ms)
        self._batches = itertools.count()

    def process(self, reads: Reads, part: str | None = None) -> Assigned:
        """`part` goes into the keys of the windows that these reads open. No two batches may share it."""
        calls, resolution = self._assigner.assign(reads.batch)
        counts = self._windows.add(reads, calls, part or str(next(self._batches)))
        named = [nodes for nodes in (calls.nodes, calls.lcas, calls.optima) if nodes is not None]
        windows = encode_windows(counts, self._assigner.index, self._assigner.settings.method)
        return Assigned(calls, resolution, self._announcer.announce(np.concatenate(named)), windows)
