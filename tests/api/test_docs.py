import doctest
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import TOY
from tests.serving import Serve

PAGE = Path(__file__).parents[2] / "docs/python.md"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, toy_index_path):
    shutil.copy(toy_index_path, tmp_path / "toy.idx")
    shutil.copy(TOY / "hits.b6", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_the_examples_give_what_they_show():
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False)
    assert (failed, attempted) == (0, PAGE.read_text().count("\n>>> "))


def test_the_kafka_example(topics, toy_index_path):
    (script,) = re.findall(r"(?s)```python\n(.*?)```", PAGE.read_text())
    script = script.replace("127.0.0.1:9092", topics.settings.bootstrap)
    script = script.replace('"cladecast"}', f'"{topics.settings.prefix}"}}')
    with Serve(topics, toy_index_path):
        printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=300)
    counts, *assignments = printed.splitlines()
    assert counts == "[(50, 1), (51, 2), (61, 1)]"
    assert sorted(assignments) == ["r1 Aus", "r2 Aus primus", "r3 Aus primus", "r4 Bus primus"]
