import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cladecast.formats.index_file import open_index

pytest_plugins = ["tests.broker"]

SHARED = Path(__file__).parents[2] / "shared"
TOY = Path(__file__).parent / "data" / "toy"

# No deadline: a test's first example may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def run_cladecast(*arguments, status=0, **options):
    done = subprocess.run(
        [sys.executable, "-m", "cladecast", *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def rows_of(table):
    header, *lines = (line.split("\t") for line in table.splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def toy_index_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("toy") / "index"
    run_cladecast("index", TOY, "--map", TOY / "map.tsv", "-o", path)
    return path


@pytest.fixture(scope="session")
def toy_index(toy_index_path):
    return open_index(toy_index_path)


@pytest.fixture(scope="session")
def gold_index_path(shared, tmp_path_factory):
    """Gives the index of the gold taxonomy with all its references, or with those of the named community."""
    folder = tmp_path_factory.mktemp("gold")

    def build(community=None):
        path = folder / (community or "all")
        if not path.exists():
            references = shared / "data" / (f"communities/{community}" if community else "gold") / "ref2taxid.tsv"
            run_cladecast("index", shared / "data/gold/taxdump", "--map", references, "-o", path)
        return path

    return build
