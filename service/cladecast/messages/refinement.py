"""The messages of the batch stage."""

from typing import Literal

from pydantic import Field

from cladecast.messages.models import Assignment, Fingerprint, Message, Run, SampleName, TaxonCounts, Time, Whole
from cladecast.settings import Method


class Refined(Assignment):
    """The batch stage's first answer for a read, or a later change to it."""

    revision: int = Field(description="Only grows: the greatest is a read's current answer.")


class Profile(Message):
    """A sample's latest whole profile."""

    run: Run
    sample: SampleName
    method: Method
    revision: int
    reads: int
    taxa: TaxonCounts
    index: Fingerprint


class Alert(Message):
    """A change in the evidence for a taxon on the watchlist."""

    run: Run
    sample: SampleName
    taxid: Whole
    name: str
    reads: int
    level: Literal["detected", "possible", "cleared"]
    time: Time
