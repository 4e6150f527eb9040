"""Taxonomic assignment of sequencing reads, live from Kafka or from files.

The names of `cladecast.api` are loaded on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cladecast.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            api = importlib.import_module("cladecast.api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'cladecast' has no attribute {name!r}")
