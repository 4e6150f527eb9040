"""The one definition of each message that `serve` reads or writes. `schemas/` is generated from these."""

import time
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic.config import JsonDict

from cladecast.core.taxa.taxonomy import MAX_TAXID
from cladecast.settings import Method

MAX_RECORD_BYTES = 8_000_000
MAX_RECORD_LINES = 100_000
MAX_HITS = 50_000
MAX_NAME = 1024
MAX_SAMPLE_NAME = 255
MAX_AHEAD_MS = 24 * 3600 * 1000
DEFAULT_SAMPLE = "default"

_PRINTABLE = r"^[^\x00-\x1f]*$"
Run = Annotated[str, Field(max_length=MAX_SAMPLE_NAME, pattern=_PRINTABLE, description="The sample's run, or empty.")]
SampleName = Annotated[str, Field(min_length=1, max_length=MAX_SAMPLE_NAME, pattern=_PRINTABLE)]
Name = Annotated[str, Field(max_length=MAX_NAME, pattern=_PRINTABLE)]
Whole = Annotated[int, Field(ge=0, le=MAX_TAXID)]
Time = Annotated[Whole, Field(description="Milliseconds since 1970.")]
Fraction = Annotated[float, Field(ge=0, le=1)]
TaxonCounts = Annotated[
    dict[Whole, Whole], Field(description="Reads by taxid, not summed up the tree; 0 is unassigned.")
]
Fingerprint = Annotated[str, Field(description="The fingerprint of the index.")]
RejectKind = Literal["json", "field", "size", "samples"]
_PER_HIT = Field(max_length=MAX_HITS, fail_fast=True)

HIT_LISTS = ("refs", "taxids", "scores", "evalues", "identities", "coverages")


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def describe_faults(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        for fault in error.errors(include_url=False, include_context=False, include_input=False)
    )


def _has_list(name: str) -> JsonDict:
    return {"required": [name], "properties": {name: {"type": "array"}}}


class Sample(NamedTuple):
    """What identifies a sample: each run has its own `barcode01`."""

    run: str
    name: str


class Message(BaseModel):
    """Unknown fields are ignored, so that later releases can add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Hits(Message):
    """One read and its hits. At least one of `refs` and `taxids` is required, and all lists have one entry per hit."""

    model_config = ConfigDict(strict=True, json_schema_extra={"anyOf": [_has_list("refs"), _has_list("taxids")]})

    run: Run = ""
    sample: SampleName = DEFAULT_SAMPLE
    read: Name = Field(min_length=1)
    refs: Annotated[list[Name], _PER_HIT] | None = Field(None, description="Reference names; empty for no hits.")
    taxids: Annotated[list[Whole], _PER_HIT] | None = Field(None, description="0 means: look the reference up.")
    scores: Annotated[list[float | None], _PER_HIT] | None = None
    evalues: Annotated[list[Annotated[float, Field(ge=0)] | None], _PER_HIT] | None = None
    identities: Annotated[list[Fraction | None], _PER_HIT] | None = None
    coverages: Annotated[list[Fraction | None], _PER_HIT] | None = Field(None, description="Of the read.")
    score_kind: Literal["bits", "raw"] = Field("bits", description="`raw` is an aligner's own scale.")
    length: Whole | None = Field(None, description="The read's length.")
    time: Time | None = Field(
        None, description="Milliseconds since 1970, up to a day ahead. Default: the record's timestamp."
    )
    host: bool = Field(False, description="A host's read is counted, and appears in no per-read result.")
    control: bool = Field(False, description="The read's sample is a negative control.")

    @field_validator("time")
    @classmethod
    def _not_far_ahead(cls, value: int | None) -> int | None:
        if value is not None and value > now_ms() + MAX_AHEAD_MS:
            raise ValueError("is more than a day ahead; expected milliseconds since 1970")
        return value

    @model_validator(mode="after")
    def _lists_run_parallel(self) -> Self:
        if self.refs is None and self.taxids is None:
            raise ValueError("refs or taxids is required; an empty list is a read without hits")
        sizes = {name: len(values) for name in HIT_LISTS if (values := getattr(self, name)) is not None}
        if len(set(sizes.values())) > 1:
            listed = ", ".join(f"{size} {name}" for name, size in sizes.items())
            raise ValueError(f"the lists need one entry per hit, but there are {listed}")
        return self


class Assignment(Message):
    """One read's answer."""

    run: Run
    sample: SampleName
    read: Name
    taxid: Whole = Field(description="0 for an unassigned read.")
    rank: str
    name: str
    lca: Whole = Field(description="The taxid of the hit set's lowest common ancestor.")
    hits: int = Field(description="The number of taxa in the hit set.")
    reason: str = Field(description="Why the read has no taxon, or why its taxon needs care; otherwise empty.")
    penalty: float | None = Field(None, description="By `tango` only.")
    optima: list[Whole] | None = Field(None, description="By `tango` only: the taxids that are equally good.")
    confidence: float | None = Field(None, description="By `posterior` only.")
    time: Time
    method: Method
    index: Fingerprint


class Window(Message):
    """Absolute counts for part of a sample's window. Keep each key's latest value, and add up the keys that share a
    run, a sample and a start."""

    run: Run
    sample: SampleName
    start: Time
    end: int = Field(description="The first millisecond after the window.")
    reads: int
    ranks: dict[str, int] = Field(description="Reads by their taxon's rank, or `unassigned`.")
    taxa: TaxonCounts
    unassigned: dict[str, int] = Field(description="The reads of taxid 0, by reason.")
    method: Method
    index: Fingerprint


class Taxon(Message):
    """A taxon that some result names, or an ancestor of one. It may be published more than once."""

    taxid: Whole
    parent: Whole = Field(description="The root is its own parent.")
    rank: str
    name: str


class Reject(Message):
    """A line of the hits topic that could not be used."""

    topic: str
    partition: int
    offset: int
    line: int = Field(description="Its place in the record, from 1.")
    kind: RejectKind
    cause: str
    size: int = Field(description="The line's length in bytes. Of a very long line, `data` holds only the start.")
    data: str = Field(description="The line's bytes.")
    encoding: Literal["utf-8", "base64"] = Field(description="`base64` if the bytes are not UTF-8.")
    time: Time = Field(description="The record's timestamp.")
