import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladecast.core.profile import Profile
from cladecast.errors import CladecastError
from cladecast.live.output import Output, file_stems
from cladecast.messages.models import Sample

PARTS = st.sampled_from(["a", "A", "..", "/", "\\", "@", "%2F", "é", " ", "x" * 250, "語" * 80])
NAMES = st.lists(PARTS, min_size=1, max_size=3).map("".join)


@given(st.sets(st.builds(Sample, NAMES | st.just(""), NAMES), max_size=12))
def test_file_names_stay_inside_the_folder_and_never_collide(samples):
    stems = file_stems(samples)
    assert len({stem.casefold() for stem in stems.values()}) == len(samples)
    for stem in stems.values():
        assert not {"/", "\\"} & set(stem)
        assert not stem.startswith(".")
        assert len(f"{stem}.krona.txt".encode()) <= 255


def test_a_name_gets_its_run_once_two_runs_share_it(tmp_path, toy_index):
    output, profile = Output(tmp_path, toy_index), Profile.of(np.zeros(3, np.int32))
    output.add_profiles({Sample("r1", "barcode01"): profile, Sample("r1", "Zoë 2"): profile})
    assert {path.name for path in tmp_path.iterdir()} == {"barcode01.kreport", "Zoë 2.kreport"}
    output.add_profiles({Sample("r2", "barcode01"): profile})
    assert {path.stem for path in tmp_path.iterdir()} == {"barcode01@r1", "barcode01@r2", "Zoë 2"}


def test_one_process_to_a_folder(tmp_path, toy_index):
    with Output(tmp_path, toy_index).claimed(), pytest.raises(CladecastError, match="another `live`"):
        Output(tmp_path, toy_index).claimed().__enter__()
