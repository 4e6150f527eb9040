"""What a sample's reads say about the taxa that must not be missed."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from cladecast.core.base.arrays import Flags, Floats, Ints, Nodes, owners_of
from cladecast.core.calls import Calls, Reason
from cladecast.core.hitsets import HitSets
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.formats.watchlist import read_watchlist
from cladecast.messages.refinement import Level

MIN_READS = 3
MIN_CONFIDENCE = 0.9
MIN_COVERAGE = 0.7
MIN_LEAD = 0.01
"""In identity. Strains of one species differ by about this much, so a smaller lead over a relative proves nothing."""
SHARE_OF_CALLED = 0.25
"""Fewer firm reads than this may be luck: sequencing errors give some of any taxon's reads a lead."""
SHARE_OF_HIT = 0.01
"""Fewer firm reads than this may be errors in the reads of a far more abundant relative."""
NEAR_BEST = 0.01
RELATED_RANKS = 2
"""A species' relatives are those of its family."""
_POINTS_PER_IDENTITY = 3
"""A mismatch costs about three times what a match scores. This stands in for hits that have no identities."""


class Evidence(NamedTuple):
    """Counts of reads, for one listed taxon and its descendants."""

    hit: int = 0
    fitting: int = 0
    """It fits them about as well as anything does, wherever they were called."""
    called: int = 0
    partial: int = 0
    """Called, but aligned over too little of their length."""
    firm: int = 0
    """Called with confidence, aligned over most of their length, and fitting it clearly better than any other taxon."""
    unmeasured: int = 0
    """Firm, for want of a coverage to hold against them."""
    ambiguous: int = 0
    """Fitting, and called just above it."""

    @property
    def level(self) -> Level:
        if self.firm >= max(MIN_READS, SHARE_OF_CALLED * self.called, SHARE_OF_HIT * self.hit):
            return "detected"
        # If most of the reads that fit it went to a relative, that relative explains the others too.
        return "possible" if self.called or self.ambiguous >= max(MIN_READS, self.fitting / 2) else "cleared"

    @property
    def reads(self) -> int:
        return self.called if self.level == "detected" else self.called + self.ambiguous

    @property
    def note(self) -> str:
        if self.level == "cleared":
            return "With more reads, the evidence no longer points to it."
        if self.level == "detected":
            aligned = "their hits give no coverage" if self.unmeasured else "they align over most of their length"
            return f"{self.firm:,} reads fit it better than any other taxon; {aligned}."
        if self.firm >= max(MIN_READS, SHARE_OF_CALLED * self.called):
            return (
                f"Only {self.firm:,} of {self.hit:,} similar reads fit it best; errors in its relatives' could do that."
            )
        if self.ambiguous or self.called > self.firm + self.partial:
            return "The reads cannot tell it from its relatives."
        if self.partial:
            return "Too few reads align over most of their length."
        return f"Fewer than {MIN_READS} reads point to it."


class Watchlist:
    def __init__(self, taxonomy: Taxonomy, nodes: Iterable[int]) -> None:
        self._taxonomy = taxonomy
        self._nodes = np.array(sorted(set(nodes)), np.int32)
        self._levels = taxonomy.major_ranks_of(self._nodes)
        self.names = {int(taxonomy.taxids[node]): taxonomy.name(node) for node in self._nodes.tolist()}
        self.digest = xxhash.xxh3_64_hexdigest(self._nodes.tobytes())

    @classmethod
    def read(cls, path: Path, taxonomy: Taxonomy) -> "Watchlist":
        return cls(taxonomy, read_watchlist(path, taxonomy))

    def no_evidence(self) -> Ints:
        return np.zeros((len(self._nodes), len(Evidence._fields)), np.int64)

    def by_taxid(self, evidence: Ints) -> dict[int, Evidence]:
        found = map(Evidence._make, evidence.tolist())
        return {taxid: counts for taxid, counts in zip(self.names, found, strict=True) if counts.reads}

    def evidence(self, sets: HitSets, calls: Calls) -> Ints:
        """A row of `Evidence` for each listed taxon, from `posterior`'s calls. These add up over batches."""
        evidence, ends = self.no_evidence(), self._taxonomy.tree.ends
        if len(self._nodes):
            order, owners = np.argsort(sets.nodes), owners_of(sets.offsets)
            firsts, stops = np.searchsorted(sets.nodes[order], [self._nodes, ends[self._nodes]])
            levels = self._taxonomy.major_ranks_of(calls.nodes)
            for row in np.flatnonzero(firsts < stops).tolist():
                reads = np.unique(owners[order[firsts[row] : stops[row]]])
                related = levels[reads] >= self._levels[row] - RELATED_RANKS
                evidence[row] = self._weigh(self._nodes[row : row + 1], sets.take(reads), calls.take(reads), related)
        return evidence

    def _weigh(self, node: Nodes, sets: HitSets, calls: Calls, related: Flags) -> Evidence:
        """Each of these reads has a hit under the one node. `related` marks those called at a rank near its own."""
        tree = self._taxonomy.tree

        def greatest(figures: Floats | None, among: Flags) -> Floats:
            """NaN for a read that has no such figure."""
            chosen = np.where(among, np.nan if figures is None else figures, np.nan)
            return np.fmax.reduceat(chosen, sets.offsets[:-1])

        inside = tree.holds(node, sets.nodes)
        own, rival = greatest(sets.scores, inside), greatest(sets.scores, ~inside)
        coverage = greatest(sets.coverages, inside)
        covered, counted = ~(coverage < MIN_COVERAGE), calls.reasons != Reason.TIE
        called = counted & tree.holds(node, calls.nodes)
        runners_up = ~inside if sets.scores is None else ~inside & ~(sets.scores < rival[owners_of(sets.offsets)])
        lead = greatest(sets.identities, inside) - greatest(sets.identities, runners_up)
        outscores = own > rival + np.abs(rival) * np.where(np.isnan(lead), _POINTS_PER_IDENTITY * MIN_LEAD, 0)
        leads = tree.holds(node, calls.lcas) | (outscores & ~(lead.round(9) < MIN_LEAD))
        assert calls.confidences is not None
        firm = called & covered & leads & (calls.confidences.round(6) >= MIN_CONFIDENCE)
        fitting = covered & ~(own < rival - np.abs(rival) * NEAR_BEST)
        ambiguous = fitting & counted & related & ~called & tree.holds(calls.nodes, node)
        kinds = fitting, called, called & ~covered, firm, firm & np.isnan(coverage), ambiguous
        return Evidence(len(sets), *(int(np.count_nonzero(kind)) for kind in kinds))
