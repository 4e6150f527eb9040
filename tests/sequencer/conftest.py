import pytest

from cladecast.sequencer.settings import SourceSettings
from cladecast.sequencer.source import Source
from tests.runs import write_references


@pytest.fixture
def run(tmp_path):
    (tmp_path / "run").mkdir()
    return tmp_path / "run"


@pytest.fixture
def open_source(tmp_path):
    references = write_references(tmp_path)

    def open_source(*paths, index=None, fed=None, output=None, **settings):
        settings = SourceSettings(**{"reference": references, "once": True, "threads": 2} | settings)
        return Source(paths, settings, index, fed=fed, output=output)

    return open_source


@pytest.fixture
def take(open_source):
    """Gives all the pieces of one pass."""
    return lambda *paths, **settings: list(open_source(*paths, **settings).pieces())
