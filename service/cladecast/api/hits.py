"""Hits from a caller or a file, checked once, so that the kernels can trust them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from cladecast.api.checks import checked
from cladecast.api.columns import COLUMNS, batch_of_columns
from cladecast.core.base.arrays import offsets_of
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HIT_COLUMNS, HitBatch
from cladecast.errors import InputError
from cladecast.formats.hits import HitsFile, ReadingSettings
from cladecast.messages.models import Hits


class Frame(Protocol):
    """A data frame of pandas or polars."""

    @property
    def columns(self) -> Iterable[Any]: ...

    def __getitem__(self, name: str, /) -> Any: ...


class HitTable:
    """Reads with their hits. Its length is the number of reads."""

    def __init__(self, columns: Frame | Mapping[str, Any], *, score_kind: Literal["bits", "raw"] = "bits") -> None:
        """From one row per hit: `read`, `ref` or `taxid`, and any of `score`, `evalue`, `identity` and `coverage` (both
        0 to 1) and `read_length`. BLAST's names for these work too."""
        if score_kind not in ("bits", "raw"):
            raise InputError(f"score_kind is {score_kind!r}; expected 'bits' or 'raw'")
        if not _has_columns(columns):
            raise InputError(f"expected a data frame or a dict of columns, and got {type(columns).__name__}")
        self._batch = batch_of_columns(columns, score_kind == "raw")

    @classmethod
    def _of(cls, batch: HitBatch) -> Self:
        table = cls.__new__(cls)
        table._batch = batch
        return table

    def __len__(self) -> int:
        return len(self._batch)

    def to_columns(self) -> dict[str, list[str] | NDArray[Any]]:
        """One row per hit, for a data frame. A read without hits has a row with an empty `ref`."""
        batch, sizes = self._batch, np.diff(self._batch.offsets)
        owners = np.repeat(np.arange(len(batch)), np.maximum(sizes, 1))
        hits = np.where(sizes[owners] > 0, np.cumsum(sizes[owners] > 0) - 1, -1)
        columns: dict[str, list[str] | NDArray[Any]] = {
            "read": batch.reads.take(owners).to_list(),
            "ref": Strings.concatenate([batch.refs, Strings.of([""])]).take(hits).to_list(),
        }
        for name, field in COLUMNS.items():
            if name not in columns and (column := getattr(batch, field)) is not None:
                columns[name] = np.append(column, HIT_COLUMNS[field])[hits] if field in HIT_COLUMNS else column[owners]
        return columns


AnyHits = HitTable | Frame | Mapping[str, Any] | Iterable[HitTable] | Iterable[Mapping[str, Any]]
"""A table, columns to make one of, several tables, or a dict for each read as the hits topic has it."""


def read_hits(path: str | PathLike[str], *, columns: str | None = None, join_mates: bool = False) -> Iterator[HitTable]:
    """Any file that `cladecast assign` takes, in pieces of bounded size. No read is parted."""
    reading = checked(ReadingSettings, {"columns": columns, "join_mates": join_mates})
    with HitsFile(Path(path), reading) as hits:
        yield from (HitTable._of(batch.packed()) for batch in hits.batches())


def batches_of(hits: AnyHits) -> Iterator[HitBatch]:
    """At least one batch."""
    if isinstance(hits, HitTable) or _has_columns(hits):
        yield (hits if isinstance(hits, HitTable) else HitTable(hits))._batch  # type: ignore[arg-type]
        return
    if isinstance(hits, str | bytes) or not isinstance(hits, Iterable):
        raise InputError(f"expected columns, tables or reads, and got {type(hits).__name__}; a file needs read_hits()")
    messages, any_table = [], False
    for number, item in enumerate(hits):
        if isinstance(item, HitTable):
            any_table = True
            yield item._batch
            continue
        try:
            messages.append(checked(Hits, item))
        except InputError as error:
            raise InputError(f"read {number}: {error}") from None
    if len({(message.run, message.sample) for message in messages}) > 1:
        raise InputError("the reads belong to several samples; give one sample at a time")
    if messages or not any_table:
        yield batch_of_messages(messages)


def batch_of_messages(messages: Sequence[Hits]) -> HitBatch:
    sizes = [len(message.refs or message.taxids or ()) for message in messages]

    def per_hit(name: str, missing: object) -> list[Any]:
        lists = (getattr(message, name) or [missing] * size for message, size in zip(messages, sizes, strict=True))
        return [value for values in lists for value in values]

    return HitBatch(
        Strings.of([message.read for message in messages]),
        offsets_of(np.array(sizes, np.int64)),
        Strings.of(per_hit("refs", "")),
        lengths=np.array([message.length or 0 for message in messages], np.int64),
        raw_scores=np.array([message.score_kind == "raw" for message in messages], np.bool_),
        times=np.array([-1 if message.time is None else message.time for message in messages], np.int64),
        hosts=np.array([message.host for message in messages]) if any(message.host for message in messages) else None,
        **{
            name: np.array(per_hit(name, missing), type(missing))
            for name, missing in HIT_COLUMNS.items()
            if any(getattr(message, name) for message in messages)
        },
    )


def _has_columns(hits: object) -> bool:
    return isinstance(hits, Mapping) or hasattr(hits, "columns")
