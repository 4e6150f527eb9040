"""`Hits` over columns: which lines are sound, and their reads. A property test holds this and the model together."""

from typing import Any

import numpy as np

from cladecast.core.base.arrays import Flags, Ints, offsets_of
from cladecast.core.base.numbers import parse_numbers, parse_whole_numbers
from cladecast.core.base.strings import Strings, join
from cladecast.core.hits import HitBatch
from cladecast.messages.models import (
    DEFAULT_SAMPLE,
    HIT_LISTS,
    MAX_AHEAD_MS,
    MAX_HITS,
    MAX_NAME,
    MAX_SAMPLE_NAME,
    Sample,
    now_ms,
)
from cladecast.messages.reads import Reads
from cladecast.messages.scanner import DECIMAL, FLAG, INTEGER, NULL, TEXT, Rule, Scan, scan

_RANGES = {"scores": (-np.inf, np.inf), "evalues": (0, np.inf), "identities": (0, 1), "coverages": (0, 1)}
_FIELDS = {
    "read": Rule(TEXT, MAX_NAME),
    "sample": Rule(TEXT, MAX_SAMPLE_NAME),
    "run": Rule(TEXT, MAX_SAMPLE_NAME),
    "refs": Rule(TEXT, MAX_NAME, is_list=True, nullable=True),
    "taxids": Rule(INTEGER, is_list=True, nullable=True),
    **dict.fromkeys(_RANGES, Rule(INTEGER | DECIMAL | NULL, is_list=True, nullable=True)),
    "length": Rule(INTEGER, nullable=True),
    "time": Rule(INTEGER, nullable=True),
    "score_kind": Rule(TEXT, len("bits")),
    "host": Rule(FLAG),
    "control": Rule(FLAG),
}


def reads_of(lines: Strings, sent: Ints) -> tuple[Reads, Flags]:
    """The reads of the lines that are surely sound, and which lines those are. `sent` are their default times."""
    found, each = scan(lines, _FIELDS), np.arange(lines.size + 1)
    given = {name: found.counts(name) >= 0 for name in _FIELDS}
    single = {name: found.values(name, each) for name, rule in _FIELDS.items() if not rule.is_list}
    lengths, times = parse_whole_numbers(single["length"]), parse_whole_numbers(single["time"])
    raw_scores = single["score_kind"].equals("raw")

    offsets, columns, sound = _hit_columns(found)
    sound &= single["read"].sizes > 0
    sound &= ~given["sample"] | (single["sample"].sizes > 0)
    sound &= ~given["score_kind"] | raw_scores | single["score_kind"].equals("bits")
    sound &= ~given["length"] | (lengths >= 0)
    sound &= ~given["time"] | ((times >= 0) & (times <= now_ms() + MAX_AHEAD_MS))

    of_reads = {"lengths": lengths.clip(0), "raw_scores": raw_scores, "hosts": single["host"].sizes == len("true")}
    columns |= {name: column for name, column in of_reads.items() if column.any()}
    batch = HitBatch(single["read"], offsets, found.values("refs", offsets), **columns)
    rows = np.flatnonzero(sound)
    samples, sample_of = _samples(single["run"].take(rows), single["sample"].take(rows))
    controls = frozenset(samples[i] for i in np.unique(sample_of[single["control"].sizes[rows] == len("true")]))
    times = np.where(given["time"], times, sent)[rows]
    return Reads(batch if sound.all() else batch.take(rows), samples, sample_of, times, controls), sound


def _hit_columns(found: Scan) -> tuple[Ints, dict[str, Any], Flags]:
    counts = {name: found.counts(name) for name in HIT_LISTS}
    hits = np.maximum(counts["refs"], counts["taxids"])
    sound = (hits >= 0) & (hits <= MAX_HITS)
    for count in counts.values():
        sound &= (count < 0) | (count == hits)
    offsets, columns = offsets_of(hits * sound), {}
    for name in "taxids", *_RANGES:
        if counts[name].max(initial=0) > 0:
            texts = found.values(name, offsets)
            values = parse_whole_numbers(texts) if name == "taxids" else parse_numbers(texts)
            least, most = _RANGES.get(name, (0, np.inf))
            wrong = np.flatnonzero(~((values >= least) & (values <= most)))
            wrong = wrong[texts.take(wrong).sizes > 0]
            sound[np.searchsorted(offsets, wrong, "right") - 1] = False
            columns[name] = values.clip(0) if name == "taxids" else values
    return offsets, columns, sound


def _samples(runs: Strings, names: Strings) -> tuple[list[Sample], Ints]:
    firsts = join([runs, b"\n", names], runs.size).first_rows()
    distinct = np.flatnonzero(firsts == np.arange(runs.size))
    numbers: dict[Sample, int] = {}
    codes = np.zeros(runs.size, np.int64)
    codes[distinct] = [
        numbers.setdefault(Sample(run, name or DEFAULT_SAMPLE), len(numbers))
        for run, name in zip(runs.take(distinct).to_list(), names.take(distinct).to_list(), strict=True)
    ]
    return list(numbers), codes[firsts]
