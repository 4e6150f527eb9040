import itertools
import random
from collections import Counter

import pytest

from cladecast.messages.models import Sample
from cladecast.settings import FilterSettings
from cladecast.stages.refine import batches
from cladecast.stages.refine import stage as refine
from cladecast.stages.refine.results import reads_of, table
from cladecast.stages.refine.stage import RefineStage
from cladecast.stages.refine.store import Store
from tests.stages.refining import Subscriber, decoded, expected_answers, latest_answers, random_reads, read

S = Sample("", "s")


@pytest.fixture
def stage(tmp_path, toy_index):
    with Store.claim(tmp_path / "store", toy_index, FilterSettings()) as store:
        yield RefineStage(store, toy_index)


@pytest.fixture
def subscriber(toy_index):
    return Subscriber(toy_index)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(refine, "BATCH_READS", 30)
    monkeypatch.setattr(refine, "_UPDATE_BYTES", 5000)
    monkeypatch.setattr(batches, "_MERGED_READS", 20)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("filters", [{}, {"top_percent": 100, "max_hits": 2}, {"min_score": 195, "ignore": ("Bus",)}])
def test_the_last_answers_are_those_of_one_pass_however_the_reads_arrive(tmp_path, toy_index, subscriber, filters):
    messages = random_reads(250, samples=("s", "t")) + random_reads(60, seed=1, run="other")
    rng, rest = random.Random(1), messages
    with Store.claim(tmp_path, toy_index, FilterSettings(**filters)) as store:
        stage = RefineStage(store, toy_index)
        while rest:
            size = rng.choice([1, 2, 9, 70])
            stage.add(decoded(rest[:size]))
            rest = rest[size:]
            if not rest or rng.random() < 0.5:
                subscriber.follow(stage)
        assert list(stage.updates()) == []
    expected = expected_answers(toy_index, messages, **filters)
    assert latest_answers(subscriber.refined) == expected
    assert len(subscriber.refined) > len(expected)
    for key, profile in {(each.method, each.run, each.sample): each for each in subscriber.profiles}.items():
        assert profile.taxa == Counter(answer["taxid"] for read_key, answer in expected.items() if read_key[:3] == key)
        assert profile.bases == {taxid: 100 * reads for taxid, reads in profile.taxa.items()}


def test_each_method_has_its_own_default_window(stage, subscriber):
    subscriber.follow(stage, [read("r", {"A1.1": 200, "B1.1": 190})])
    assert {answer["method"]: answer["hits"] for answer in subscriber.refined} == {"mtr": 1, "posterior": 2}


def test_only_the_samples_that_grew_are_published_again(stage, subscriber):
    subscriber.follow(stage, random_reads(20, samples=("s", "t")))
    subscriber.profiles.clear()
    subscriber.follow(stage, [read("late", {}, "t")])
    assert [profile.sample for profile in subscriber.profiles] == ["t", "t"]


def test_confidences_that_were_held_back_while_reads_arrived_are_published_in_the_end(
    stage, subscriber, toy_index, monkeypatch
):
    messages = random_reads(90)
    subscriber.follow(stage, messages[:30])
    fit, late = refine.fit, [messages[89:]]

    def fit_while_reads_arrive(*arguments):
        if late:
            stage.add(decoded(late.pop()))
        return fit(*arguments)

    monkeypatch.setattr(refine, "fit", fit_while_reads_arrive)
    subscriber.follow(stage, messages[30:89])
    assert subscriber.profiles[-1].reads == 89
    subscriber.follow(stage)
    assert latest_answers(subscriber.refined) == expected_answers(toy_index, messages)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("went_out", [False, True])
def test_dying_at_every_update_loses_and_repeats_nothing(tmp_path, toy_index, subscriber, went_out):
    messages, deaths = random_reads(150), 0
    for part in messages[:50], messages[50:]:
        for life in itertools.count():
            with Store.claim(tmp_path, toy_index, FilterSettings()) as store:
                stage = RefineStage(store, toy_index)
                assert stage.resume(subscriber.token, subscriber.revision) or not subscriber.token
                if life == 0:
                    stage.add(decoded(part))
                taken = []
                for update in itertools.islice(stage.updates(), 2):
                    taken.append(update)
                    if went_out or len(taken) == 1:
                        subscriber.take(update)
            deaths += 1
            if not taken:
                break
    assert deaths > 6
    assert latest_answers(subscriber.refined) == expected_answers(toy_index, messages)
    assert [profile.reads for profile in subscriber.profiles if profile.method == "mtr"][-1] == 150
    assert len(subscriber.profiles) == 4


def test_a_store_that_was_not_the_last_to_publish_says_everything_again(tmp_path, stage, toy_index, subscriber):
    messages = random_reads(60)
    subscriber.follow(stage, messages)
    with Store.claim(tmp_path / "other", toy_index, FilterSettings()) as store:
        other = RefineStage(store, toy_index)
        assert not other.resume(subscriber.token, subscriber.revision)
        subscriber.follow(other, messages[:20])
    assert not stage.resume(subscriber.token, subscriber.revision)
    stage.start_over([])
    subscriber.follow(stage)
    assert latest_answers(subscriber.refined, repeats=True) == expected_answers(toy_index, messages)


@pytest.mark.usefixtures("small_batches")
def test_a_sample_deleted_in_mid_round_returns_with_greater_revisions(stage, subscriber):
    stage.add(decoded(random_reads(200)))
    for update in stage.updates():
        subscriber.take(update)
        for stored in stage.store.samples():
            Store(stage.store.folder).delete(stored.id)
    assert subscriber.refined
    assert subscriber.profiles == stage.profiles() == []
    subscriber.follow(stage, random_reads(5))
    assert [profile.reads for profile in subscriber.profiles] == [5, 5]
    latest_answers(subscriber.refined, repeats=True)


def test_a_hosts_reads_are_counted_but_never_named(stage, subscriber, toy_index):
    subscriber.follow(stage, [read("patient-read", {"A1.1": 200}, host=True), read("r", {})])
    assert [(profile.reads, profile.unassigned) for profile in subscriber.profiles] == [
        (2, {"no-hits": 1, "host": 1})
    ] * 2
    assert {answer["read"] for answer in subscriber.refined} == {"r"}
    assert [found.read for found in reads_of(stage.store, toy_index, S, "posterior", {0}, 9)] == ["r"]
    assert b"".join(table(stage.store, toy_index, S, "mtr")).count(b"\n") == 1
    assert not any(b"patient-read" in path.read_bytes() for path in stage.store.folder.iterdir())


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("method", ["posterior", "mtr"])
def test_the_reads_behind_a_taxon(stage, subscriber, toy_index, method):
    subscriber.follow(stage, messages := random_reads(100))
    stage.add(decoded([read("unpublished", {"A2.1": 200})]))
    answers = expected_answers(toy_index, messages, [method]).values()
    expected = [answer for answer in answers if answer["taxid"] in (52, 61)]
    for limit in 25, 1000:
        found = reads_of(stage.store, toy_index, S, method, {52, 61}, limit)
        assert [each.model_dump(exclude_none=True) for each in found] == expected[:limit]


def test_a_trickle_of_reads_is_merged_unseen_by_a_reader(stage, subscriber):
    for message in random_reads(40):
        stage.add(decoded([message]))
    (stored,) = stage.store.samples()
    before = batches.Batches(stage.store, stored.id)
    sets = [before.sets("mtr", span).nodes.tolist() for span in before.spans]
    subscriber.follow(stage)
    assert batches.Batches(stage.store, stored.id).spans == [(0, 40)]
    assert [before.sets("mtr", span).nodes.tolist() for span in before.spans] == sets
    assert [before.names(span)[0].to_list() for span in before.spans] == [[f"r0-{i}"] for i in range(40)]


def test_profiles_outlast_a_restart_and_an_interrupted_round(stage, subscriber, toy_index):
    subscriber.follow(stage, random_reads(20, control=True))
    stage.interrupt()
    subscriber.follow(stage, random_reads(5, seed=1))
    again = RefineStage(stage.store, toy_index)
    assert [profile.message(toy_index) for profile in again.profiles()] == subscriber.profiles
    subscriber.follow(again)
    assert [(profile.reads, profile.control) for profile in again.profiles()] == [(25, True)] * 2
