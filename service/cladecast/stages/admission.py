"""A cap on distinct samples, against a producer that puts something else, such as the read's name, in `sample`."""

from collections import OrderedDict

import numpy as np

from cladecast.core.base.arrays import Flags
from cladecast.messages.decoding import Decoded
from cladecast.messages.models import Sample, now_ms
from cladecast.messages.reads import Reads

MOST_SAMPLES = 10_000
QUIET_MS = 10 * 60 * 1000
ENOUGH_READS = 10
_TOO_MANY_SAMPLES = (
    f"this partition has had {MOST_SAMPLES:,} other samples within {QUIET_MS // 60_000} minutes; "
    "does `sample` or `run` hold something that differs for each read?"
)


class SampleGate:
    """When it is full, a new sample takes the place of the one that has been quiet longest: if that has been quiet for
    a while, or if the new one brings several reads at once. So a flood of names never shuts out real samples for long.
    """

    def __init__(self) -> None:
        self._last_seen: OrderedDict[Sample, int] = OrderedDict()

    def screen(self, decoded: Decoded) -> Decoded:
        """With the reads that are not admitted turned into rejects."""
        sent = min(int(decoded.sent.max(initial=0)), now_ms())
        return decoded.without(~self.admit(decoded.reads, sent), "samples", _TOO_MANY_SAMPLES)

    def admit(self, reads: Reads, sent_ms: int) -> Flags:
        """For each read. `sent_ms` is when the reads were sent, so that a backlog is judged as it arrived."""
        seen, admitted = self._last_seen, np.zeros(len(reads.samples), np.bool_)
        for i, (sample, count) in enumerate(zip(reads.samples, np.bincount(reads.sample_of).tolist(), strict=False)):
            if sample not in seen and len(seen) >= MOST_SAMPLES:
                if count < ENOUGH_READS and sent_ms - next(iter(seen.values())) < QUIET_MS:
                    continue
                seen.popitem(last=False)
            seen[sample], admitted[i] = sent_ms, True
            seen.move_to_end(sample)
        return admitted[reads.sample_of]
