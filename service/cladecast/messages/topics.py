"""Every topic: what it holds, and how it is kept."""

from dataclasses import dataclass, field

from cladecast.messages.models import Assignment, Hits, Message, Reject, Taxon, Window
from cladecast.messages.refinement import Alert, Profile, Refined

_DAY_MS = 24 * 3600 * 1000


@dataclass(frozen=True)
class Topic:
    model: type[Message] | None
    """None for a command's own notes, which are no part of the interface."""
    key: str = ""
    config: dict[str, str | int] = field(default_factory=dict)
    single: bool = False
    """One partition, whatever the others have."""


def _kept(days: int) -> dict[str, str | int]:
    return {"cleanup.policy": "delete", "retention.ms": days * _DAY_MS}


# Only closed segments are compacted, so small ones keep a new reader's catching up short.
_COMPACTED: dict[str, str | int] = {"cleanup.policy": "compact", "segment.bytes": 2**24, "segment.ms": _DAY_MS // 24}

TOPICS = {
    "hits": Topic(Hits, "any", _kept(14)),
    "assignments": Topic(Assignment, "[run, sample, read]; none when packed", _kept(14)),
    "windows": Topic(Window, "[run, sample, start, part]", _COMPACTED),
    "taxa": Topic(Taxon, "[taxid]", _COMPACTED, single=True),
    "rejects": Topic(Reject, "[partition, offset, line]", _kept(30), single=True),
    "refined": Topic(Refined, "[method, run, sample, read]", _kept(14)),
    "profiles": Topic(Profile, "[method, run, sample]", _COMPACTED),
    "alerts": Topic(Alert, "[run, sample, taxid]", _kept(365), single=True),
    "settings": Topic(None, config=_COMPACTED, single=True),
    "state": Topic(None, config=_COMPACTED | {"delete.retention.ms": _DAY_MS // 24}, single=True),
    "receipts": Topic(None, config=_COMPACTED, single=True),
    "feeds": Topic(None, config=_COMPACTED, single=True),
    "fed": Topic(None, config={"cleanup.policy": "delete", "retention.ms": -1, "retention.bytes": -1}, single=True),
}
