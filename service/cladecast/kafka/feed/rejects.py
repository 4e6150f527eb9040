"""Reading the rejects topic, and sending mended lines back to the hits topic, each once."""

import base64
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from pydantic import ValidationError

from cladecast.core.base.strings import Strings
from cladecast.errors import InputError
from cladecast.formats.streams import open_text
from cladecast.kafka.client.cluster import prepare_now
from cladecast.kafka.feed.feeder import Feeder
from cladecast.kafka.feed.notes import NOTE
from cladecast.kafka.results import follow
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.models import Hits, Reject, describe_faults
from cladecast.messages.reads import Records, key_of


class _Mended(Reject):
    data: str | dict[str, Any] | list[dict[str, Any]]  # type: ignore[assignment]
    """An object is easier to edit than its text, and a list serves a line in which several reads ran together."""

    def reads(self) -> list[Hits]:
        if isinstance(self.data, str):
            texts = [base64.b64decode(self.data) if self.encoding == "base64" else self.data.encode()]
        else:
            texts = [orjson.dumps(read) for read in (self.data if isinstance(self.data, list) else [self.data])]
        reads = map(Hits.model_validate_json, texts)
        # The read belongs in the window of the record that first held it.
        return [read.model_copy(update={"time": self.time}) if read.time is None else read for read in reads]


async def read_rejects(kafka: KafkaSettings, *, forever: bool) -> AsyncIterator[list[Reject]]:
    await prepare_now(kafka)
    async with contextlib.aclosing(follow(kafka, ["rejects"])) as updates:
        async for update in updates:
            yield [result.message for result in update.results if isinstance(result.message, Reject)]
            if update.caught_up and not forever:
                return


async def feed_mended(path: Path, feeder: Feeder, hits_topic: str, complain: Callable[[str], None]) -> None:
    """A reject is known by where it stood. One that is still bad is not sent, and can be mended later."""
    number = 0
    with open_text(path) as text:
        for chunk in text.chunks():
            places, values = [], []
            for line in bytes(chunk.data).splitlines():
                number += 1
                try:
                    if line.strip():
                        place, value = _mended(line, hits_topic)
                        places.append(place)
                        values.append(value)
                except (ValueError, orjson.JSONEncodeError, InputError) as error:
                    cause = describe_faults(error) if isinstance(error, ValidationError) else error
                    complain(f"{chunk.source}, line {number}: {cause}")
            notes = np.zeros(len(places), NOTE)
            notes["id"] = Strings.of(places).hashes()
            await feeder.send_lines(key_of("rejects"), notes, Records.of((b"", value) for value in values))


def _mended(line: bytes, hits_topic: str) -> tuple[bytes, bytes]:
    try:
        mended = _Mended.model_validate_json(line)
    except ValidationError as error:
        raise InputError(f"expected a line of `cladecast rejects` ({describe_faults(error)})") from None
    if mended.topic != hits_topic:
        raise InputError(f"it was rejected from {mended.topic}, and this would send it to {hits_topic}")
    if not (reads := mended.reads()):
        raise InputError("data holds no read")
    value = "\n".join(read.model_dump_json(exclude_defaults=True) for read in reads)
    return key_of(mended.partition, mended.offset, mended.line), value.encode()
