"""The batch stage's durable memory: one SQLite file of blobs, each covering a range of one sample's reads.

A sample's reads are numbered as they arrive and never change. Any thread, and any process, may use a store at any time.
"""

import contextlib
import fcntl
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson

from cladecast.core.taxa.index import Index
from cladecast.errors import CladecastError, InputError
from cladecast.messages.models import Sample
from cladecast.settings import FilterSettings

FORMAT_VERSION = 1
_FILE = "store.sqlite"
_NO_SAMPLE = 0
_PART = "sample INTEGER, kind TEXT, start INTEGER, stop INTEGER, data BLOB, PRIMARY KEY (sample, kind, start)"
_SCHEMA = f"""
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE samples (id INTEGER PRIMARY KEY AUTOINCREMENT, run, name, control, reads, UNIQUE (run, name));
    CREATE TABLE parts ({_PART});
    CREATE TABLE staged ({_PART});
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
_PRAGMAS = "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 16000000"
_LIVING = f"(sample = {_NO_SAMPLE} OR sample IN (SELECT id FROM samples))"
_LOCK_SECONDS = 600

PUBLISHED = "published/"
"""The start of each kind of part that says what subscribers have been told."""


class StoredSample(NamedTuple):
    id: int
    """Never used again, also if the sample is deleted and returns."""
    sample: Sample
    control: bool
    reads: int


class Part(NamedTuple):
    """What is known of one kind about the reads start:stop of a sample."""

    sample: int
    kind: str
    start: int
    stop: int
    data: bytes

    @classmethod
    def note(cls, key: str, value: bytes) -> "Part":
        return cls(_NO_SAMPLE, key, 0, 0, value)


class Arrival(NamedTuple):
    sample: Sample
    control: bool
    reads: int
    blobs: dict[str, bytes]


class Store:
    def __init__(self, folder: Path) -> None:
        """Open a store that exists, whether or not a process has claimed it."""
        self.folder = folder
        self._writing = threading.Lock()  # Fairer than SQLite's polling.
        if not (folder / _FILE).is_file():
            raise InputError(f"{folder} holds no store; give the folder that `cladecast refine` has as --store")
        with _connect(self.folder) as db:
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
                raise InputError(f"{folder} has store format {version}, and this cladecast reads {FORMAT_VERSION}")

    @classmethod
    @contextlib.contextmanager
    def claim(cls, folder: Path, index: Index, filters: FilterSettings, **more: Any) -> Iterator[Self]:
        """Open or create a store as the one process that adds to it. It keeps the settings that it was made with."""
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CladecastError(f"another process is using the store {folder}; stop it, or give another") from None
            # While this connection is open, the short-lived ones need not each fold the log back into the file.
            with _connect(folder) as keeper:
                if not keeper.execute("SELECT 1 FROM sqlite_master").fetchall():
                    keeper.executescript(_SCHEMA)
                store = cls(folder)
                chosen = filters.model_dump(mode="json", include=set(FilterSettings.model_fields))
                store._pin({"index": index.fingerprint, **chosen, **more})
                store._sweep()
                yield store

    @property
    def settings(self) -> dict[str, Any]:
        return dict(orjson.loads(self.notes("settings").get("settings", b"{}")))

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(path.stat().st_size for path in (self.folder / _FILE, self.folder / f"{_FILE}-wal") if path.exists())

    def samples(self, only: int | None = None) -> list[StoredSample]:
        rows = self._query(
            "SELECT * FROM samples WHERE id BETWEEN ? AND ? ORDER BY run, name", only or 0, only or 2**62
        )
        return [StoredSample(id_, Sample(run, name), bool(control), reads) for id_, run, name, control, reads in rows]

    def notes(self, prefix: str, *, staged: bool = False) -> dict[str, bytes]:
        query = f"SELECT kind, data FROM {'staged' if staged else 'parts'} WHERE sample = ? AND kind >= ? AND kind < ?"
        return dict(self._query(query, _NO_SAMPLE, prefix, prefix + "\U0010ffff"))

    def part(self, sample: int, kind: str, read: int) -> Part | None:
        """The one that covers this read."""
        query = "SELECT * FROM parts WHERE sample = ? AND kind = ? AND start <= ? ORDER BY start DESC LIMIT 1"
        return next((Part(*row) for row in self._query(query, sample, kind, read) if row[3] > read), None)

    def first_parts(self, kind: str) -> dict[int, Part]:
        """By sample."""
        query = "SELECT parts.* FROM samples CROSS JOIN parts ON sample = id AND kind = ? AND start = 0"
        return {row[0]: Part(*row) for row in self._query(query, kind)}

    def ranges(self, sample: int, kind: str) -> list[tuple[int, int, int]]:
        """The start, stop and bytes of each part."""
        query = "SELECT start, stop, length(data) FROM parts WHERE sample = ? AND kind = ? ORDER BY start"
        return self._query(query, sample, kind)

    def parts(self, sample: int, kind: str, start: int, stop: int) -> list[Part]:
        query = "SELECT * FROM parts WHERE sample = ? AND kind = ? AND start >= ? AND start < ? ORDER BY start"
        return [Part(*row) for row in self._query(query, sample, kind, start, stop)]

    def append(self, arrivals: Iterable[Arrival], notes: Mapping[str, bytes]) -> None:
        """All or nothing."""
        with self._transaction() as db:
            for sample, control, reads, blobs in arrivals:
                db.execute("INSERT OR IGNORE INTO samples VALUES (NULL, ?, ?, 0, 0)", sample)
                grow = "UPDATE samples SET control = control OR ?, reads = reads + ? WHERE run = ? AND name = ?"
                db.execute(grow, (control, reads, *sample))
                id_, stop = db.execute("SELECT id, reads FROM samples WHERE run = ? AND name = ?", sample).fetchone()
                _put(db, "parts", (Part(id_, kind, stop - reads, stop, blob) for kind, blob in blobs.items()))
            _put(db, "parts", (Part.note(*note) for note in notes.items()))

    def replace(self, old: Iterable[Part], new: Iterable[Part]) -> None:
        with self._transaction() as db:
            db.executemany("DELETE FROM parts WHERE sample = ? AND kind = ? AND start = ?", (part[:3] for part in old))
            _put(db, "parts", new)

    def stage(self, parts: Iterable[Part]) -> None:
        """Keep parts aside, in place of any others, until it is known whether they were published."""
        with self._transaction() as db:
            db.execute("DELETE FROM staged")
            _put(db, "staged", parts)

    def promote(self) -> None:
        with self._transaction() as db:
            db.execute(f"INSERT OR REPLACE INTO parts SELECT * FROM staged WHERE {_LIVING}")
            db.execute("DELETE FROM staged")

    def forget(self, prefix: str, instead: Iterable[Part]) -> None:
        """Drop the parts and notes whose kind starts with `prefix`."""
        with self._transaction() as db:
            db.execute("DELETE FROM parts WHERE instr(kind, ?) = 1", (prefix,))
            _put(db, "parts", instead)

    def delete(self, sample: int) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM samples WHERE id = ?", (sample,))
        self._sweep()

    def _sweep(self) -> None:
        """Drop the parts of deleted samples a few at a time, which needs little room and holds nobody up."""
        while rows := self._query(f"SELECT rowid FROM parts WHERE NOT {_LIVING} ORDER BY rowid DESC"):
            for first in range(0, len(rows), 8):
                with self._transaction() as db:
                    db.executemany(f"DELETE FROM parts WHERE rowid = ? AND NOT {_LIVING}", rows[first : first + 8])

    def _pin(self, settings: dict[str, Any]) -> None:
        if not (stored := self.settings):
            self.append([], {"settings": orjson.dumps(settings)})
        elif changed := [name for name in stored | settings if stored.get(name) != settings.get(name)]:
            listed = "; ".join(
                f"--{name.replace('_', '-')} was {_shown(stored.get(name))} and is now {_shown(settings.get(name))}"
                for name in changed
            )
            raise InputError(
                f"the store {self.folder} was made with other settings: {listed}. "
                "Start with the old ones, or give a new folder to work through the reads again"
            )

    def _query(self, query: str, *arguments: Any) -> list[Any]:
        with _connect(self.folder) as db:
            return db.execute(query, arguments).fetchall()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing, _connect(self.folder) as db:
            db.executescript(f"{_PRAGMAS}; BEGIN IMMEDIATE")
            yield db
            db.commit()


@contextlib.contextmanager
def _connect(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(folder / _FILE, _LOCK_SECONDS, isolation_level=None)) as db:
            yield db
    except sqlite3.OperationalError as error:
        raise CladecastError(
            f"cannot use the store {folder}: {error}. Nothing is lost. "
            "Make room on its disk (`cladecast samples delete` frees some) or mend it, then start again"
        ) from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"the store {folder} is damaged ({error}); give a new folder to rebuild it") from error


def _put(db: sqlite3.Connection, table: str, parts: Iterable[Part]) -> None:
    db.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?, ?)", parts)


def _shown(value: object) -> str:
    return "not set" if value is None else str(value)
