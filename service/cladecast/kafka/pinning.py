"""The settings that a prefix's results were made with, so that no instance adds results made with others."""

from collections.abc import Mapping
from decimal import Decimal

import orjson

from cladecast.core.assigner import Assigner
from cladecast.errors import CladecastError
from cladecast.kafka.client.reader import read_latest
from cladecast.kafka.client.writer import Writer
from cladecast.kafka.settings import KafkaSettings
from cladecast.messages.reads import Records, key_of

FORMAT_VERSION = 1


def answer_settings(assigner: Assigner) -> dict[str, object]:
    """All that decides a read's answer, by option. Two spellings of the same thing give the same values."""
    settings, taxonomy = assigner.settings, assigner.index.taxonomy
    values = settings.model_dump(exclude=None if settings.method == "tango" else {"q", "ties"})
    values |= {"top_percent": settings.window, "ignore": sorted({int(taxonomy.taxids[n]) for n in assigner.ignored})}
    options = {
        f"--{name.replace('_', '-')}": float(value) if isinstance(value, Decimal) else value
        for name, value in values.items()
    }
    return {"--index": assigner.index.fingerprint} | options


async def pin_settings(kafka: KafkaSettings, command: str, settings: Mapping[str, object]) -> None:
    """The first instance of `command` stores its settings, by option. Any other must have the same."""
    key = key_of(command)
    ours = orjson.dumps({"format": FORMAT_VERSION, "--hits-topic": kafka.topic("hits"), **settings}, default=str)
    stored = (await read_latest(kafka, "settings", [key])).get(key)
    if stored is None:
        # Instances that start together share this id, so only one of them can look and then write.
        async with Writer(kafka, f"{kafka.prefix}.{command}.settings") as writer:
            if (stored := (await read_latest(kafka, "settings", [key])).get(key)) is None:
                await writer.begin()
                await writer.send("settings", 0, Records.of([(key, ours)]))
                await writer.commit()
                return
    theirs, mine = orjson.loads(stored), orjson.loads(ours)
    differences = [
        f"\n  {name}: {_shown(theirs.get(name))} there, {_shown(mine.get(name))} here"
        for name in mine | theirs
        if theirs.get(name) != mine.get(name)
    ]
    if differences:
        raise CladecastError(
            f"the results under the prefix {kafka.prefix!r} come from other settings, and counts must not be mixed:"
            f"{''.join(differences)}\nGo back to those settings, or replay the reads under a new prefix: "
            f"cladecast {command} --prefix {kafka.prefix}-2 --hits-topic {kafka.topic('hits')} ..."
        )


def _shown(value: object) -> str:
    return "not set" if value is None else str(value)
