"""cladecast from Python. `import cladecast` offers the same names."""

from cladecast.api.calls import Call, CallTable
from cladecast.api.classifier import Classifier
from cladecast.api.hits import HitTable, read_hits
from cladecast.api.topics import Counts, publish, sample_counts, subscribe, window_counts
from cladecast.core.taxa.index import Index
from cladecast.errors import CladecastError, InputError
from cladecast.formats.index_file import open_index

__all__ = [
    "Call",
    "CallTable",
    "CladecastError",
    "Classifier",
    "Counts",
    "HitTable",
    "Index",
    "InputError",
    "open_index",
    "publish",
    "read_hits",
    "sample_counts",
    "subscribe",
    "window_counts",
]
