"""The options that say how a source is read, the same for `live` and `feed`."""

from pydantic import Field, FilePath

from cladecast.formats.hits import ReadingSettings
from cladecast.messages.models import Run, SampleName


class SourceSettings(ReadingSettings):
    reference: FilePath | None = Field(None, description="The FASTA to align a run folder or a reads file to.")
    sample: SampleName | None = Field(
        None, description="The sample of a file's reads; in a folder, of the reads that have no barcode."
    )
    run: Run | None = Field(None, description="The run of a file's reads; in a folder, of the reads that name none.")
    sample_sheet: FilePath | None = Field(
        None, description="A table of barcode, alias and type. Default: the run folder's own."
    )
    host: tuple[str, ...] = Field(
        (), description="A host's FASTA, or its taxon. Its reads are counted and never listed. Repeatable."
    )
    failed: bool = Field(False, description="Also take the reads that failed the sequencer's quality filter.")
    once: bool = Field(False, description="Take what a folder holds now, and do not wait for the run to end.")
    threads: int | None = Field(None, ge=1, le=1024, description="For alignment. Default: one for each core.")
