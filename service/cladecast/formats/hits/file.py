"""One hits file, read in chunks on several threads."""

import contextlib
import os
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self, TypeVar, cast

import numpy as np
from pydantic import Field

from cladecast.core.base.arrays import Hashes
from cladecast.core.base.seen import SeenHashes
from cladecast.core.base.strings import Strings
from cladecast.core.base.threads import map_in_order
from cladecast.core.hits import HitBatch
from cladecast.errors import InputError
from cladecast.formats.hits.bam import as_sam, is_bam
from cladecast.formats.hits.columns import parse_columns
from cladecast.formats.hits.recognise import Layout, recognise
from cladecast.formats.hits.regroup import regrouped
from cladecast.formats.hits.rows import FIGURES, merged, on_positive_scale, without_mate_numbers
from cladecast.formats.streams import PIPE, TextStream, display_name, open_raw, plain_name
from cladecast.formats.table import excerpt, map_tables, with_tabs
from cladecast.settings import Settings

_Result = TypeVar("_Result")
_BINARY_FORMATS = {
    b"CRAM": "CRAM; pipe it through `samtools view -h`",
    bytes.fromhex("6b3ee36d47530e3c"): "DIAMOND's own format; pipe it through `diamond view`",
}


class ReadingSettings(Settings):
    columns: str | None = Field(
        None, description='The columns of a custom table, in BLAST\'s words: "qseqid sseqid bitscore staxids".'
    )
    join_mates: bool = Field(False, description="Make one read of NAME/1 and NAME/2, with the hits of both.")


class ScatteredRowsError(InputError):
    """A read came back after other reads. A file, unlike a pipe, regroups its rows when it is read again."""


def sample_names(paths: Sequence[Path]) -> list[str]:
    """A file's name without its compression and its last suffix."""
    named: dict[str, Path] = {}
    for path in paths:
        name = "stdin" if path == PIPE else Path(plain_name(path)).stem
        if not name.isprintable():
            raise InputError(f"the name of {str(path)!r} cannot name a sample, since it is not printable text")
        if name in named:
            raise InputError(f"{named[name]} and {path} would both be the sample {name!r}; rename one, or join them")
        named[name] = path
    return list(named)


class HitsFile:
    def __init__(
        self, path: Path, reading: ReadingSettings | None = None, advance: Callable[[int], object] = lambda _: None
    ) -> None:
        """`advance` is told of the bytes read since its last call; they are negative when the reading starts again."""
        self._advance = advance
        self.source = display_name(path)
        self._path, self._reading = path, reading or ReadingSettings()
        self._columns = parse_columns(self._reading.columns) if self._reading.columns else None
        self._scattered = False
        self._closing = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._raw = self._closing.enter_context(open_raw(self._path))
        self.size = os.fstat(self._raw.fileno()).st_size if self._raw.seekable() else None
        """None for a pipe."""
        self._start = self._told = self.bytes_read
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    @property
    def bytes_read(self) -> int:
        return 0 if self.size is None else os.lseek(self._raw.fileno(), 0, os.SEEK_CUR)

    def batches(self) -> Iterator[HitBatch]:
        """With every figure that the file has. A file is checked to its end before the first batch comes."""
        if self.size is not None:
            with contextlib.suppress(ScatteredRowsError):
                for _ in self.map(len, FIGURES):
                    pass
        return self.map(lambda batch: batch, FIGURES)

    def map(self, work: Callable[[HitBatch], _Result], wanted: Collection[str]) -> Iterator[_Result]:
        """Work on each batch in the thread that parsed it. After a ScatteredRowsError, the results so far are void."""
        results = self._results(work, wanted)
        return self._closing.enter_context(contextlib.closing(results))

    def _results(self, work: Callable[[HitBatch], _Result], wanted: Collection[str]) -> Generator[_Result, None, None]:
        with self._text() as text:
            layout = recognise(text, self._columns)
            if self._scattered or layout.dialect.scattered:
                entries = self._map_entries(text, layout, wanted, lambda batch: (batch, self._hashes(batch.reads)))
                yield from map_in_order(lambda batch: work(self._finished(batch)), regrouped(entries))
                return

            def finish_and_work(entries: HitBatch) -> tuple[Strings, Hashes, _Result | None]:
                batch = self._finished(entries)
                return batch.reads, batch.reads.hashes(), work(batch) if len(batch) else None

            seen = SeenHashes()
            for reads, hashes, result in self._map_entries(text, layout, wanted, finish_and_work):
                if (repeated := seen.add(hashes)).any():
                    self._scattered = True
                    raise ScatteredRowsError(
                        f"{self.source} returns to the read {excerpt(reads.text(int(np.argmax(repeated))))} after "
                        "other reads, and a pipe cannot be read again; save it to a file first, or sort it by read"
                    )
                if reads.size:
                    yield cast(_Result, result)

    @contextlib.contextmanager
    def _text(self) -> Iterator[TextStream]:
        if self.size is not None:
            self._raw.seek(self._start)
        for magic, what in _BINARY_FORMATS.items():
            if self._raw.peek().startswith(magic):
                raise InputError(f"{self.source} is {what}")
        with as_sam(self._raw, self.source) if is_bam(self._raw) else contextlib.nullcontext(self._raw) as raw:
            yield TextStream(raw, self.source)

    def _hashes(self, reads: Strings) -> Hashes:
        return (without_mate_numbers(reads) if self._reading.join_mates else reads).hashes()

    def _finished(self, entries: HitBatch) -> HitBatch:
        batch = on_positive_scale(merged(entries))
        if self._reading.join_mates:
            return merged(replace(batch, reads=without_mate_numbers(batch.reads)), np.add)
        return batch

    def _map_entries(
        self, text: TextStream, layout: Layout, wanted: Collection[str], work: Callable[[HitBatch], _Result]
    ) -> Iterator[_Result]:
        dialect, separator = layout
        for result in map_tables(
            lambda table: work(dialect.parse(table, wanted)),
            text.chunks(lambda data: dialect.cut(data, separator.encode())),
            lambda chunk: dialect.tidy(with_tabs(chunk, separator)),
        ):
            told, self._told = self._told, self.bytes_read
            self._advance(self._told - told)
            yield result
