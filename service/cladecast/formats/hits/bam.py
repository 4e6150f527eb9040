"""BAM, which pysam's samtools turns into SAM in a process of its own, and so on a core of its own."""

import contextlib
import io
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from typing import BinaryIO, cast

from cladecast.errors import InputError
from cladecast.formats.hits.sam import TAGS
from cladecast.formats.streams import CHUNK_BYTES

END_BLOCK = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_VIEW = "import pysam, sys; pysam.view(*sys.argv[1:], catch_stdout=False)"
_OPTIONS = ("--with-header", "--no-PG", "--keep-tag", ",".join(TAGS), "-o", "/dev/stdout", "-")


def is_bam(raw: io.BufferedReader) -> bool:
    with contextlib.suppress(zlib.error):
        return zlib.decompressobj(wbits=31).decompress(raw.peek(), 4) == b"BAM\1"
    return False


@contextlib.contextmanager
def as_sam(raw: io.BufferedReader, source: str) -> Iterator[BinaryIO]:
    tail = bytearray()

    def pump(target: BinaryIO) -> None:
        with contextlib.suppress(OSError, ValueError), target:  # The reader of the SAM may stop early.
            while piece := raw.read1(CHUNK_BYTES):
                tail[:] = (tail + piece[-len(END_BLOCK) :])[-len(END_BLOCK) :]
                target.write(piece)

    command = [sys.executable, "-P", "-c", _VIEW, *_OPTIONS]
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=complaints) as viewer,
    ):
        target, viewer.stdin = viewer.stdin, None
        pumping = threading.Thread(target=pump, args=[target])
        pumping.start()
        try:
            yield cast(BinaryIO, viewer.stdout)
            viewer.wait()
        finally:
            viewer.kill()
            pumping.join()
        if viewer.returncode:
            complaints.seek(0)
            cause = complaints.readline().decode(errors="replace").partition("] ")[2].strip()
            raise InputError(f"{source} is a truncated or damaged BAM: {cause or 'samtools cannot read it'}")
        if tail != END_BLOCK:
            raise InputError(f"{source} is truncated: it lacks the block that ends every BAM")
