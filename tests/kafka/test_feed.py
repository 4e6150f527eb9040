import asyncio
import gzip
import shutil
import signal
import socket
from collections import Counter

import numpy as np
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from hypothesis import given
from hypothesis import strategies as st

from cladecast.core.base.arrays import offsets_of
from cladecast.core.base.strings import Strings
from cladecast.core.hits import HitBatch
from cladecast.errors import CladecastError, InputError
from cladecast.kafka.client.writer import Writer
from cladecast.kafka.feed import feeder as feed_module
from cladecast.kafka.feed.feeder import Feeder, FeedSettings
from cladecast.kafka.feed.notes import NOTE, NoteTable
from cladecast.messages.models import MAX_HITS, Sample
from cladecast.messages.reads import Reads, key_of
from tests import runs
from tests.conftest import run_cladecast
from tests.following import Command

SAMPLE = Sample("", "s")


def table(numbers):
    line = "r{}\t{}\t99.5\t150\t0\t0\t1\t150\t1\t150\t1e-70\t278\n"
    return "".join(line.format(n, reference) for n in numbers for reference in ("A1.1", "A2.1"))


def reads(hits, sample=SAMPLE):
    """From references by read, or from the numbers of reads."""
    hits = hits if isinstance(hits, dict) else {f"r{n}": ["A1.1"] for n in hits}
    offsets = offsets_of(np.array([len(refs) for refs in hits.values()]))
    return Reads.of(HitBatch(Strings.of(hits), offsets, Strings.of(r for refs in hits.values() for r in refs)), sample)


def feed(topics, *batches, **settings):
    async def send():
        async with Feeder(topics.settings, FeedSettings(**settings)) as feeder:
            for batch in batches:
                await feeder.send(batch)
        return feeder.sent, feeder.known, feeder.changed

    return asyncio.run(send())


def fed(topics):
    """Reads by sample, having checked that none is there twice."""
    found = Counter((hits["run"], hits["sample"], hits["read"]) for hits in topics.messages("hits"))
    assert set(found.values()) <= {1}
    return Counter(Sample(run, sample) for run, sample, _ in found)


def test_the_same_reads_in_any_guise_are_sent_once_and_new_ones_add(topics, tmp_path):
    first = runs.put(tmp_path / "s.b6", table(range(2000)))
    assert run_cladecast("feed", first, *topics.options).stderr == "2,000 reads = 2,000 sent + 0 fed before\n"
    assert {record.partition() for record in topics.records("hits")} == {0, 1, 2, 3}
    assert len(topics.records("hits")) < 20
    moved = runs.put(tmp_path / "elsewhere" / "renamed.b6.gz", table(reversed(range(2000))).replace("\n", "\r\n"))
    more, grown = runs.put(tmp_path / "more.b6", table(range(3000, 3100))), table(range(2500))
    done = run_cladecast("feed", moved, "-", more, "--sample", "s", *topics.options, input=grown)
    assert done.stderr == "4,600 reads = 600 sent + 4,000 fed before\n"
    assert fed(topics) == {SAMPLE: 2600}


def test_equal_reads_of_other_samples_and_runs_are_all_sent(topics):
    samples = SAMPLE, Sample("", "t"), Sample("run", "s"), Sample("s", "run")
    assert feed(topics, *(reads(range(5), sample) for sample in samples * 2)) == (20, 20, 0)
    assert fed(topics) == dict.fromkeys(samples, 5)


def test_a_batch_may_mix_more_samples_than_stay_open_and_repeat_a_read(topics, monkeypatch):
    monkeypatch.setattr(feed_module, "_MOST_OPEN", 2)
    samples, twice = [Sample("", name) for name in "abc"], reads(range(6)).take(np.arange(12) % 6)
    mixed = Reads(twice.batch, samples, np.arange(12) % 3, twice.times)
    assert feed(topics, mixed, mixed) == (6, 18, 0)
    assert fed(topics) == dict.fromkeys(samples, 2)


def test_changed_hits_stop_the_feed_until_the_user_chooses(topics):
    feed(topics, reads({"a": ["A1.1", "A2.1"], "b": ["B1.1"]}))
    changed = {"a": ["A2.1", "A1.1"], "b": ["V1.1"], "c": ["B1.1"]}
    with pytest.raises(InputError, match=r"read 'b' was fed to sample 's' before.*--run.*--keep-first"):
        feed(topics, reads(changed))
    assert fed(topics) == {SAMPLE: 2}
    assert feed(topics, reads(changed), keep_first=True) == (1, 2, 1)
    assert feed(topics, reads(changed, Sample("again", "s"))) == (3, 0, 0)


def test_a_file_that_had_ended_within_a_read_may_grow(topics):
    feed(topics, reads({"a": ["A1.1"]}))
    assert feed(topics, reads({"a": ["A1.1", "A2.1"], "b": []})) == (1, 1, 1)
    assert fed(topics) == {SAMPLE: 2}


def test_a_truncated_input_can_be_mended_and_fed_again(topics, tmp_path):
    whole = table(range(60_000))
    path = runs.put(tmp_path / "s.b6.gz", gzip.compress(whole.encode(), 1)[:-2000])
    assert "truncated" in run_cladecast("feed", path, *topics.options, status=1).stderr
    assert not fed(topics)
    run_cladecast("feed", "-", "--sample", "s", *topics.options, input=whole[:-30], status=1)
    assert 0 < fed(topics)[SAMPLE] < 60_000
    assert "other hits" not in run_cladecast("feed", runs.put(path, whole), *topics.options).stderr
    assert fed(topics) == {SAMPLE: 60_000}


def test_feeds_of_one_sample_at_once_take_turns(topics):
    async def send(numbers):
        async with Feeder(topics.settings) as feeder:
            for number in numbers:
                await feeder.send(reads(range(10 * number, 10 * number + 10)))
        return feeder.sent

    async def together():
        return await asyncio.gather(send(range(8)), send(range(8)), send(range(4, 12)))

    assert sum(asyncio.run(together())) == 120
    assert fed(topics) == {SAMPLE: 120}


@pytest.mark.parametrize("landed", [True, False])
def test_a_commit_that_timed_out_counts_once_whether_or_not_it_landed(topics, monkeypatch, landed):
    async def time_out(writer, commit=Writer.commit):
        monkeypatch.undo()
        await (commit(writer) if landed else writer.confirm())
        raise TimeoutError

    monkeypatch.setattr(Writer, "commit", time_out)
    assert feed(topics, reads(range(5)), reads(range(8))) == (8, 5, 0)
    assert fed(topics) == {SAMPLE: 8}


def test_a_run_folder_is_fed_once_though_its_files_are_renamed_and_copied(topics, tmp_path):
    folder, references = tmp_path / "run" / "fastq_pass", runs.write_references(tmp_path)
    first = runs.put(folder / "barcode01" / "a.fastq", runs.fastq(runs.reads_of("A2.1", 5)))
    runs.put(folder / "barcode02" / "a.fastq.gz", runs.fastq(runs.reads_of("nowhere", 3)))
    options = "--reference", references, "--once", *topics.options
    run_cladecast("feed", folder.parent, *options)
    shutil.copy(first.rename(first.with_name("b.fastq")), first.with_name("c.fastq"))
    runs.put(first, runs.fastq(runs.reads_of("B1.1", 2)))
    assert (
        "10 reads = 2 sent + 8 fed before"
        in run_cladecast("feed", folder.parent.rename(tmp_path / "x"), *options).stderr
    )
    assert fed(topics) == {Sample(runs.RUN, "barcode01"): 7, Sample(runs.RUN, "barcode02"): 3}


def test_a_stopped_feed_says_how_far_it_came(topics):
    with Command("feed", "-", *topics.options) as command:
        command.process.stdin.write(table(range(10)).encode())
        command.process.stdin.flush()
        command.until(lambda: fed(topics))
        command.process.send_signal(signal.SIGTERM)
        assert command.process.wait(120) == 1
        assert "Error: stopped; the same command goes on from here" in command.log
        assert " sent + 0 fed before" in command.log


@pytest.mark.parametrize(
    ("refs", "message"), [(["A1.1"] * (MAX_HITS + 1), "50,001 hits"), (["A" * 1000] * 9000, "a message of 9,0")]
)
def test_a_read_too_large_for_a_message_is_named(topics, refs, message):
    with pytest.raises(InputError, match=f"read 'large' has {message}"):
        feed(topics, reads({"small": ["A1.1"], "large": refs}))
    assert feed(topics, reads({"small": ["A1.1"], "large": refs[:7000]})) == (2, 0, 0)


def test_no_broker_is_a_clear_error(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert (
            f"no broker answers at {address}"
            in run_cladecast("feed", "-", "--bootstrap", address, input="", status=1).stderr
        )


def test_notes_that_are_lost_or_of_another_format_are_not_guessed_at(topics):
    feed(topics, reads(range(3)), reads(range(3), Sample("", "t")))
    client = AdminClient(topics.config)
    for deleted in client.delete_records([TopicPartition(topics.name("hits.fed"), 0, 1)]).values():
        deleted.result()
    with pytest.raises(CladecastError, match="has lost the notes"):
        feed(topics, reads(range(3)))
    topics.produce("hits.feeds", [b"\x02\0"], key=key_of("", "t"))
    with pytest.raises(CladecastError, match="have format 2"):
        feed(topics, reads(range(3), Sample("", "t")))


@given(st.lists(st.lists(st.integers(0, 60), unique=True)))
def test_the_note_table_is_a_dictionary(batches):
    notes, plain, ids = NoteTable(), {}, np.arange(61, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for turn, batch in enumerate(batches, 1):
        new = [number for number in batch if number not in plain]
        notes.add(np.array([(ids[number], turn, 0) for number in new], NOTE))
        plain |= dict.fromkeys(new, turn)
    known, found = notes.find(ids)
    assert dict(zip(np.flatnonzero(known).tolist(), found["hits"][known].tolist(), strict=True)) == plain
