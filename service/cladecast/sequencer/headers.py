"""What a read's header says of its origin, in MinKNOW's `key=value` style or as SAM tags."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from cladecast.messages.models import MAX_AHEAD_MS, now_ms

BARCODE = re.compile(r"barcode\d+|unclassified")
_FIELD = re.compile(r"(?<!\S)(\w+)(?:=|:Z:)(\S+)")
_RUN_OF_GROUP = re.compile(r"[^_]+(?=_)")


class Header(NamedTuple):
    """Text that the header lacks is empty."""

    run: str
    flow_cell: str
    library: str
    """MinKNOW's "sample id": the name of all that is on the flow cell."""
    barcode: str
    alias: str
    time: int
    """Milliseconds since 1970, or -1."""

    @classmethod
    def parse(cls, comment: str) -> "Header":
        fields = dict(_FIELD.findall(comment))

        def first(*keys: str) -> str:
            return next((fields[key] for key in keys if key in fields), "")

        # Older Dorado has the library in SM, and the barcode behind its kit's name in BC.
        barcode = BARCODE.search(" ".join(map(first, ("barcode", "SM", "BC", "RG"))))
        library = first("sample_id", "sampleid", "LB")
        return cls(
            run=first("runid") or (group[0] if (group := _RUN_OF_GROUP.match(first("RG"))) else ""),
            flow_cell=first("flow_cell_id", "PU"),
            library="" if library.startswith("no_sample") else library,
            barcode=barcode[0] if barcode else first("barcode"),
            alias=first("barcode_alias", "al"),
            time=_milliseconds(first("start_time", "st")),
        )


def _milliseconds(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return -1
    time = round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) // 1000
    return time if 0 <= time <= now_ms() + MAX_AHEAD_MS else -1
