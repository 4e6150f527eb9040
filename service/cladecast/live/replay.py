"""A finished hits file, played as if it were being sequenced now."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cladecast.messages.models import now_ms
from cladecast.sequencer.settings import SourceSettings
from cladecast.sequencer.source import Piece, Source

_STEPS_PER_SECOND = 2


class Replay(Source):
    """Each file is a sample, and all of them grow together. They are held in memory."""

    def __init__(self, paths: Sequence[Path], seconds: float) -> None:
        super().__init__(paths, SourceSettings())
        self._steps = max(round(seconds * _STEPS_PER_SECOND), 1)

    def pieces(self) -> Iterator[Piece]:
        whole, self.run_ended = list(super().pieces()), False
        for step in range(self._steps):
            for piece in whole:
                rows = np.arange(step, len(piece.reads), self._steps)
                reads = replace(piece.reads.take(rows), times=np.full(len(rows), now_ms()))
                yield Piece(reads, piece.path, piece.ids[rows])
            time.sleep(1 / _STEPS_PER_SECOND)
        self.run_ended = True
