"""Reads on the toy taxonomy, and a subscriber's view of the batch stage."""

import json
import random

import numpy as np

from cladecast.core.assigner import Assigner
from cladecast.core.base.strings import Strings
from cladecast.core.methods.recluster import fit
from cladecast.messages.decoding import decode_hits
from cladecast.messages.encoding import encode_assignments
from cladecast.messages.reads import Polled
from cladecast.settings import MethodSettings

REFS = ["A1.1", "A1K.1", "A2.1", "AG.1", "B1.1", "V1.1", "unknown"]


def read(name, hits, sample="s", **more):
    """`hits` maps a reference to its score, or to its score, identity and coverage."""
    figures = [hit if isinstance(hit, tuple) else (hit, 0.99, 1.0) for hit in hits.values()]
    lists = {key: [hit[i] for hit in figures] for i, key in enumerate(["scores", "identities", "coverages"])}
    return {"sample": sample, "read": name, "refs": list(hits), "length": 100, "time": 7, **lists, **more}


def random_reads(count, seed=0, samples=("s",), **more):
    """The favoured species changes halfway, so that early reads have to move."""
    rng, reads = random.Random(seed), []
    for i in range(count):
        hits = {ref: rng.choice([170, 190, 198, 200]) for ref in rng.sample(REFS, rng.randrange(4))}
        if rng.random() < 0.7:
            hits["A1.1" if 3 * i < count else "A2.1"] = 200
        reads.append(read(f"r{seed}-{i}", hits, rng.choice(samples), **more))
    return reads


def decoded(messages):
    zero = np.zeros(1, np.int64)
    (piece,) = decode_hits(Polled(0, Strings.of(["\n".join(map(json.dumps, messages))]), zero, zero, 1))
    assert len(piece.reads) == len(messages)
    return piece.reads


def key_of(message):
    return message["method"], message["run"], message["sample"], message["read"]


def expected_answers(index, messages, methods=("mtr", "posterior"), **filters):
    """What each method says of each sample when it has all the reads at once."""
    answers = {}
    for sample in {(message.get("run"), message["sample"]) for message in messages}:
        reads = decoded([message for message in messages if (message.get("run"), message["sample"]) == sample])
        for method in methods:
            sets = Assigner(index, MethodSettings(method=method, **filters)).hit_sets(reads.batch)[0]
            calls = fit(method, index, lambda sets=sets: [sets]).calls(sets)
            for value in encode_assignments(reads, calls, index, method).values.to_bytes():
                answer = json.loads(value)
                answers[key_of(answer)] = answer
    return answers


def latest_answers(refined, repeats=False):
    """Checks on the way that revisions grow and, unless `repeats`, that nothing is said twice."""
    answers, revisions = {}, {}
    for message in map(dict, refined):
        key, revision = key_of(message), message.pop("revision")
        assert revision > revisions.get(key, 0)
        assert repeats or message != answers.get(key)
        answers[key], revisions[key] = message, revision
    return answers


class Subscriber:
    def __init__(self, index):
        self.index, self.refined, self.profiles, self.alerts = index, [], [], []
        self.token, self.revision = "", 0

    def take(self, update):
        for changes in update.changes:
            self.refined += map(json.loads, changes.records(self.index).values.to_bytes())
        self.profiles += [profile.message(self.index) for profile in update.profiles]
        self.alerts += update.alerts
        self.token, self.revision = update.token, update.revision

    def follow(self, stage, messages=()):
        """Add the reads and run a round. Returns the round's alerts."""
        before = len(self.alerts)
        if messages:
            stage.add(decoded(messages))
        for update in stage.updates():
            self.take(update)
        return self.alerts[before:]
