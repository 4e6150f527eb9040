"""All that a read_committed subscriber sees through librdkafka, against `cladecast assign` on the same reads."""

import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import orjson

from tests.faults.inputs import RUN
from tests.faults.run import WINDOW_SECONDS
from tests.faults.workload import COLUMNS

_SAMPLE_METHODS = ("mtr", "posterior")
_CONFIDENCE_ERROR = 2e-6
"""One step of the rounding to six decimals."""


class Offline:
    """One method's table. Read n has the answer `answers[codes[n]]`."""

    def __init__(self, run, method, size):
        paths = [*run.pipes.paths, run.third_party.path]
        command = ["assign", *paths, "--index", run.index, "--columns", COLUMNS, "--method", method]
        self.code_of, self.codes, self.confidences = {}, np.full(size, -1), np.zeros(size)
        with subprocess.Popen(
            [sys.executable, "-m", "cladecast", *command], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as assign:
            next(assign.stdout)
            for line in assign.stdout:
                sample, read, taxid, rank, name, lca, hits, reason, *confidence = line[:-1].split("\t")
                answer, number = (RUN, sample, int(taxid), rank, name, int(lca), int(hits), reason), int(read[1:])
                self.codes[number] = self.code_of.setdefault(answer, len(self.code_of))
                if confidence and confidence[0]:
                    self.confidences[number] = float(confidence[0])
            assert assign.wait() == 0, assign.stderr.read()
        assert (self.codes >= 0).all()
        self.answers = list(self.code_of)

    def profiles(self):
        taxa = defaultdict(Counter)
        for (_, sample, taxid, *_), reads in zip(self.answers, np.bincount(self.codes).tolist(), strict=True):
            taxa[sample][str(taxid)] += reads
        return taxa


class Seen:
    """Each read's latest message by one method."""

    def __init__(self, offline):
        self.offline, size = offline, len(offline.codes)
        self.codes, self.confidences = np.full(size, -2), np.zeros(size)
        self.revisions, self.times = np.full(size, -1), np.full(size, -1)
        self.repeats = 0

    def add(self, m):
        """A repeat has no newer revision, or nothing new to say."""
        answer = m["run"], m["sample"], m["taxid"], m["rank"], m["name"], m["lca"], m["hits"], m["reason"]
        n, revision, confidence = int(m["read"][1:]), m.get("revision", 0), m.get("confidence") or 0
        code = self.offline.code_of.setdefault(answer, len(self.offline.code_of))
        if revision <= self.revisions[n] or (code == self.codes[n] and confidence == self.confidences[n]):
            self.repeats += 1
        self.codes[n], self.confidences[n], self.revisions[n], self.times[n] = code, confidence, revision, m["time"]

    def faults(self, what):
        lost = self.revisions < 0
        wrong = (self.codes != self.offline.codes) | (
            abs(self.confidences - self.offline.confidences) > _CONFIDENCE_ERROR
        )
        return {f"{what} lost": lost.sum(), f"{what} twice": self.repeats, f"{what} wrong": (wrong & ~lost).sum()}


def compare(run):
    """The number of messages on each topic, and the number of faults of each kind that has any."""
    size, counts = run.reads + len(run.third_party.times), Counter()

    def messages(topic):
        for record in run.topics.stream(topic):
            counts[topic] += 1
            yield orjson.loads(record.value())

    seen = {method: Seen(Offline(run, method, size)) for method in ("lca", *_SAMPLE_METHODS)}
    for topic in "assignments", "refined":
        for message in messages(topic):
            seen[message["method"]].add(message)
    times = seen["lca"].times
    faults = seen["lca"].faults("assignments")
    faults["times wrong"] = sum(times[n] not in (time, -1) for n, time in run.third_party.times.items())
    for method in _SAMPLE_METHODS:
        faults |= seen[method].faults(f"{method} answers")
        faults["times wrong"] += ((seen[method].times != times) & (seen[method].times >= 0) & (times >= 0)).sum()
    windows = run.topics.latest("windows")
    counts["windows"] = len(windows)
    faults |= _differences("reads in windows", _expected_windows(seen), _added_windows(windows))
    faults |= _profile_faults(messages("profiles"), seen)
    faults |= _differences(
        "rejects", Counter(run.third_party.bad_lines), Counter(m["data"] for m in messages("rejects"))
    )
    return counts, {kind: int(count) for kind, count in faults.items() if count}


def _differences(what, expected, found):
    return {f"{what} lost": (expected - found).total(), f"{what} twice": (found - expected).total()}


def _expected_windows(seen):
    """A read that feed sends takes the time of its sending, which only the messages about it can tell."""
    offline, length, expected = seen["lca"].offline, 1000 * WINDOW_SECONDS, Counter()
    starts = np.maximum(seen["lca"].times, seen["mtr"].times) // length
    for cell, reads in zip(*np.unique(starts * len(offline.answers) + offline.codes, return_counts=True), strict=True):
        start, code = divmod(int(cell), len(offline.answers))
        run, sample, taxid, rank, *_ = offline.answers[code]
        for count in "all", str(taxid), rank if taxid else "unassigned":
            expected[run, sample, start * length, count] += int(reads)
    return expected


def _added_windows(windows):
    found = Counter()
    for window in windows:
        for count, reads in ({"all": window["reads"]} | window["taxa"] | window["ranks"]).items():
            found[window["run"], window["sample"], window["start"], count] += reads
    return found


def _profile_faults(profiles, seen):
    latest, backwards = {}, 0
    for profile in profiles:
        before = latest.get(key := (profile["method"], profile["sample"]), {"revision": -1, "reads": 0})
        backwards += profile["revision"] <= before["revision"] or profile["reads"] < before["reads"]
        latest[key] = profile
    found = {key: (profile["reads"], profile["taxa"]) for key, profile in latest.items()}
    expected = {
        (method, sample): (taxa.total(), taxa)
        for method in _SAMPLE_METHODS
        for sample, taxa in seen[method].offline.profiles().items()
    }
    wrong = sum(found.get(key) != expected.get(key) for key in found | expected)
    return {"profiles twice or backwards": backwards, "profiles wrong": wrong}
