import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from cladecast.core.assigner import Assigner
from cladecast.messages.models import Window
from cladecast.settings import MethodSettings
from cladecast.stages import admission
from cladecast.stages.admission import ENOUGH_READS, QUIET_MS, SampleGate
from cladecast.stages.assign import windows
from cladecast.stages.assign.stage import AssignStage, WindowSettings
from tests.messages.test_encoding import reads_from

OUTCOMES = [
    ({"refs": ["A1.1"]}, 51, "species", ""),
    ({"refs": ["B1.1"]}, 61, "species", ""),
    ({"refs": ["A1.1", "A2.1"]}, 50, "genus", ""),
    ({"refs": ["A1.1", "V1.1"]}, 1, "no rank", ""),
    ({"refs": []}, 0, "unassigned", "no-hits"),
    ({"refs": ["?"]}, 0, "unassigned", "unknown-references"),
    ({"refs": ["A1.1"], "host": True}, 0, "unassigned", "host"),
]


@pytest.fixture
def stage(toy_index):
    return AssignStage(Assigner(toy_index, MethodSettings()), WindowSettings(window=2))


@pytest.mark.parametrize("batch", [7, 600])
@pytest.mark.parametrize("limits", [{}, {"MOST_OPEN": 3}, {"MOST_OUTCOMES": 10}, {"FULL_PART": 2}])
def test_windows_add_up_whatever_is_late_or_forgotten(stage, monkeypatch, batch, limits):
    for name, limit in limits.items():
        monkeypatch.setattr(windows, name, limit)
    chance, messages, expected = random.Random(2), [], defaultdict(Counter)
    for _ in range(600):
        hits, taxid, rank, reason = chance.choice(OUTCOMES)
        run, sample, time = chance.choice("ab"), chance.choice('c"'), chance.choice([0, 1999, 2000, 4001, 10**12])
        messages.append({"read": "r", "run": run, "sample": sample, "time": time, **hits})
        expected[run, sample, time // 2000 * 2000].update(["reads", taxid, rank, *filter(None, [reason])])

    latest = {}
    for at in range(0, len(messages), batch):
        records = stage.process(reads_from(messages[at : at + batch])).windows
        latest |= zip(records.keys.to_bytes(), records.values.to_bytes(), strict=True)
        held = [part.counts.shape[1] for part in stage._windows._open.values()]
        assert len(held) <= windows.MOST_OPEN
        assert sum(held) <= windows.MOST_OUTCOMES
    found = defaultdict(Counter)
    for window in map(Window.model_validate_json, latest.values()):
        assert window.end == window.start + 2000
        found[window.run, window.sample, window.start].update(
            {"reads": window.reads, **window.taxa, **window.ranks, **window.unassigned}
        )
    assert found == expected
    assert (len(latest) > len(expected)) == bool(limits and batch < 600)


def test_each_taxon_is_described_once_and_after_its_parent(stage):
    first = stage.process(reads_from([{"read": "r", "refs": ["A1.1", "A2.1"]}])).taxa
    assert [(taxon.taxid, taxon.parent) for taxon in first] == [(1, 1), (10, 1), (20, 10), (30, 20), (40, 30), (50, 40)]
    second = stage.process(reads_from([{"read": "r", "refs": ["A1.1"]}, {"read": "s", "refs": []}])).taxa
    assert [(taxon.name, taxon.rank) for taxon in second] == [("Aus primus", "species")]


def test_a_batch_without_reads_gives_nothing(stage):
    done = stage.process(reads_from([{"read": "r", "refs": []}]).take(np.arange(0)))
    assert (len(done.calls), done.taxa, done.windows.size) == (0, [], 0)


def test_a_flood_of_names_is_refused_and_shuts_no_real_sample_out(monkeypatch):
    monkeypatch.setattr(admission, "MOST_SAMPLES", 5)
    gate = SampleGate()

    def admitted(names, now):
        return gate.admit(reads_from([{"read": "r", "refs": [], "sample": name} for name in names]), now).tolist()

    assert admitted(["real", *"abcdefg", "real"], 0) == [True] * 5 + [False] * 3 + [True]
    assert admitted(["real", "h", "new"], 1) == [True, False, False]
    assert admitted(["new"] * ENOUGH_READS, 2) == [True] * ENOUGH_READS
    assert admitted(["new", "real", "i"], 3) == [True, True, False]
    assert admitted(["slow"], QUIET_MS) == [True]
    assert len(gate._last_seen) == 5
