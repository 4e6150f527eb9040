import shutil

import pytest

from cladecast.errors import InputError
from cladecast.formats.index_file import open_index, save_index
from cladecast.formats.taxonomy import build_index
from tests.conftest import TOY, run_cladecast


def test_the_fingerprint_follows_the_content(tmp_path, toy_index):
    assert save_index(build_index(TOY, [TOY / "map.tsv"]), tmp_path / "same") == toy_index.fingerprint
    assert save_index(build_index(TOY), tmp_path / "other") != toy_index.fingerprint


def test_any_damage_is_refused(tmp_path, toy_index_path):
    whole, path = toy_index_path.read_bytes(), tmp_path / "index"
    places = [0, 16, 24, *range(64, len(whole), 97)]
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in places]
    for content in *flipped, *(whole[:at] for at in places), whole + b"\0":
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"damaged|index format"):
            open_index(path)


def test_the_command_reports_references_that_will_not_resolve(tmp_path):
    summary = run_cladecast("index", TOY, "--map", TOY / "map.tsv", "-o", tmp_path / "index").stderr
    assert "16 taxa, 9 references" in summary
    assert "'GONE.1'" in summary


def test_a_failed_build_harms_neither_the_old_index_nor_an_input(tmp_path, toy_index_path):
    old, wrong_map = shutil.copy(toy_index_path, tmp_path / "index"), tmp_path / "map"
    wrong_map.write_text("a\t12345\n")
    run_cladecast("index", TOY, "--map", wrong_map, "-o", old, status=1)
    run_cladecast("index", TOY, "--map", wrong_map, "-o", wrong_map, status=2)
    assert (old.read_bytes(), wrong_map.read_text()) == (toy_index_path.read_bytes(), "a\t12345\n")
    assert sorted(tmp_path.iterdir()) == [old, wrong_map]
