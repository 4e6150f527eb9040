"""The log of a long-running command: readable on a terminal, and JSON Lines elsewhere."""

import logging
import sys
from datetime import UTC, datetime

import orjson

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        entry |= {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(entry, default=str).decode()


def start_logging() -> None:
    """To standard error. Fields given as `extra` become keys of the JSON."""
    handler = logging.StreamHandler()
    readable = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S")
    handler.setFormatter(readable if sys.stderr.isatty() else _JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("cladecast").setLevel(logging.INFO)
    # aiokafka logs each retry, many times a second in an outage. What it cannot mend reaches us as an error.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    # It also leaves copies of that error in futures that nothing awaits.
    logging.getLogger("asyncio").addFilter(lambda record: not _is_from_aiokafka(record))


def _is_from_aiokafka(record: logging.LogRecord) -> bool:
    return type(record.exc_info and record.exc_info[1]).__module__.startswith("aiokafka")
