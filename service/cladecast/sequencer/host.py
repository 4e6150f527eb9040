"""Telling a host's reads from the others. They may be a patient's, so in doubt a read is the host's."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cladecast.core.base.arrays import Flags, Floats, offsets_of, owners_of, take_optional
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HIT_COLUMNS, HitBatch
from cladecast.core.taxa.index import Index
from cladecast.errors import InputError
from cladecast.formats.sequences import Sequence
from cladecast.sequencer.aligner import Aligner


class Host:
    """A read is the host's if no other hit scores more than its best hit on the host."""

    def __init__(self, hosts: tuple[str, ...], index: Index | None, threads: int) -> None:
        self.aligners = [Aligner(Path(host), threads) for host in hosts if Path(host).is_file()]
        self.taxa = [_taxon(host, index) for host in hosts if not Path(host).is_file()]
        self._index = index

    def among_hits(self, batch: HitBatch) -> HitBatch:
        """For an aligner's output, where the host's FASTA only says which references are its own."""
        if not self.aligners and not self.taxa:
            return batch
        on_host = self._under_taxa(batch) | (self._names.find(batch.refs) >= 0)
        return _marked(batch, _best(batch, on_host))

    def among_reads(self, batch: HitBatch, reads: list[Sequence], pool: Executor) -> HitBatch:
        if not self.aligners and not self.taxa:
            return batch
        scores = [_best(aligner.align(reads, pool)) for aligner in self.aligners]
        return _marked(batch, np.max([_best(batch, self._under_taxa(batch)), *scores], axis=0))

    @cached_property
    def _names(self) -> Strings:
        return Strings.of(name for aligner in self.aligners for name in aligner.names())

    def _under_taxa(self, batch: HitBatch) -> Flags:
        under = np.zeros(batch.refs.size, np.bool_)
        if self.taxa and self._index:
            nodes = self._index.resolve(batch)
            for taxon in self.taxa:
                under |= self._index.tree.holds(taxon, nodes)
        return under


def without_host_names(batch: HitBatch) -> HitBatch:
    if batch.hosts is None or not batch.hosts.any():
        return batch
    digits = np.frombuffer(batch.reads.hashes().tobytes().hex().encode(), np.uint8)
    stand_ins = Strings.from_offsets(digits, np.arange(0, len(digits) + 1, 16))
    rows = np.arange(len(batch)) + len(batch) * batch.hosts
    return replace(batch, reads=Strings.concatenate([batch.reads, stand_ins]).take(rows).packed())


def _taxon(host: str, index: Index | None) -> int:
    if index is None:
        raise InputError(f"--host {host!r} is no file; to name a taxon, also give --index")
    try:
        return index.taxonomy.find(host)
    except InputError as error:
        raise InputError(f"--host {host!r} is no file, and {error}") from None


def _best(batch: HitBatch, chosen: Flags | slice = slice(None)) -> Floats:
    """Each read's best score among the chosen hits. Hits without scores are all equally good."""
    scores = np.zeros(batch.refs.size) if batch.scores is None else np.nan_to_num(batch.scores, nan=np.inf)
    best = np.full(len(batch), -np.inf)
    np.maximum.at(best, owners_of(batch.offsets)[chosen], scores[chosen])
    return best


def _marked(batch: HitBatch, host_scores: Floats) -> HitBatch:
    hosts = (host_scores > -np.inf) & (host_scores >= _best(batch))
    kept = ~hosts[owners_of(batch.offsets)]
    rows = np.flatnonzero(kept)
    columns: dict[str, Any] = {name: take_optional(getattr(batch, name), rows) for name in HIT_COLUMNS}
    return replace(batch, offsets=offsets_of(kept)[batch.offsets], refs=batch.refs.take(rows), hosts=hosts, **columns)
