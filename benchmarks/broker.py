"""The broker that the Kafka benchmarks run on."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.broker import Cluster


@contextlib.contextmanager
def broker_at(bootstrap: str | None) -> Iterator[str]:
    """Yields the given address, or else that of a broker which it starts."""
    if bootstrap is not None:
        yield bootstrap
        return
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), java_options=["-Xmx1g"]) as cluster:
        yield cluster.bootstrap()
