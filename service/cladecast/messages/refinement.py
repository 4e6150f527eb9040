"""The messages of the batch stage."""

from typing import Annotated, Literal

from pydantic import Field

from cladecast.messages.models import Assignment, Fingerprint, Message, Run, SampleName, TaxonCounts, Time, Whole
from cladecast.settings import Method

Level = Literal["detected", "possible", "cleared"]
Revision = Annotated[int, Field(description="Only grows, with gaps: a key's greatest is its current value.")]
Control = Annotated[bool, Field(description="Whether the sample is a negative control.")]


class Refined(Assignment):
    """The batch stage's first answer for a read, or a later change to it."""

    revision: Revision


class Profile(Message):
    """A sample's latest whole profile."""

    run: Run
    sample: SampleName
    method: Method
    revision: Revision
    reads: int
    taxa: TaxonCounts
    bases: dict[int, int] = Field({}, description="Bases by taxid, of the reads whose length is known.")
    unassigned: dict[str, int] = Field({}, description="The reads of taxid 0, by reason.")
    control: Control = False
    index: Fingerprint


class Alert(Message):
    """A change in the evidence for a taxon on the watchlist, its descendants included."""

    run: Run
    sample: SampleName
    taxid: Whole
    name: str
    level: Level
    previous: Level | None = Field(None, description="The level before; the same if only the counts have changed.")
    reads: int = Field(description="The reads that the level rests on.")
    ambiguous_reads: int = Field(0, description="Reads that fit the taxon and its relatives equally well.")
    control: Control = False
    control_reads: int = Field(0, description="The taxon's reads in the run's negative controls. Above 0 is a flag.")
    note: str = Field("", description="What the level rests on, in plain words.")
    revision: Revision = 0
    time: Time
