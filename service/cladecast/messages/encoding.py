"""Whole batches to JSON, a column at a time."""

from collections.abc import Iterable, Sequence

import numpy as np
import orjson

from cladecast.core.base.arrays import Flags, Floats, Ints, offsets_of
from cladecast.core.base.numbers import format_numbers
from cladecast.core.base.strings import Strings, join
from cladecast.core.calls import DECIMALS, Calls, Reason
from cladecast.core.taxa.index import Index
from cladecast.messages.models import Reject, Sample
from cladecast.messages.reads import Reads, Records, key_of

Pieces = list[Strings | bytes]

_PACKED_BYTES = 450_000
"""Half of what a topic with Kafka's defaults takes, since a record's last line may run over."""
_REASONS = Strings.of(f',"reason":"{reason.label}"' for reason in Reason)


def encode_hits(reads: Reads, pack: int = 1) -> Records:
    """`Hits` with all that the batch holds, at most `pack` to a record."""
    batch, rows = reads.batch, len(reads)
    refs = join([b'"', escaped(batch.refs), b'",'], batch.refs.size)
    pieces = [*_read_fields(reads), b',"refs":[', listed(refs, batch.offsets), b"]"]
    for name in "taxids", "scores", "evalues", "identities", "coverages":
        if (column := getattr(batch, name)) is not None:
            # Some aligners' figures run a little over 100%, which no filter can tell from 100%.
            column = column.clip(0, 1) if name in ("identities", "coverages") else column
            pieces += f',"{name}":['.encode(), format_numbers(column).spanning(batch.offsets), b"]"
    if batch.lengths is not None:
        pieces += b',"length":', format_numbers(batch.lengths)
    controls = np.array([sample in reads.controls for sample in reads.samples], np.bool_)[reads.sample_of]
    flags = {',"score_kind":"raw"': batch.raw_scores, ',"host":true': batch.hosts, ',"control":true': controls}
    pieces += [_where(flagged, text) for text, flagged in flags.items() if flagged is not None and flagged.any()]
    return _packed(join([*pieces, b"}\n"], rows), pack)


def encode_assignments(
    reads: Reads, calls: Calls, index: Index, method: str, pack: int = 1, revision: int | None = None
) -> Records:
    """`Assignment`, or `Refined` if there is a revision. A host's reads are left out."""
    taxonomy, rows = index.taxonomy, len(calls)
    nodes, node_of = np.unique(calls.nodes, return_inverse=True)
    taxa: Pieces = [b',"taxid":', format_numbers(taxonomy.taxids_of(nodes))]
    taxa += b',"rank":"', escaped(taxonomy.ranks_of(nodes)), b'","name":"', escaped(taxonomy.names_of(nodes))
    pieces = [*_read_fields(reads), join([*taxa, b'","lca":'], len(nodes)).take(node_of)]
    pieces += format_numbers(taxonomy.taxids_of(calls.lcas)), b',"hits":', format_numbers(calls.hit_counts)
    pieces.append(_REASONS.take(calls.reasons.astype(np.int64)))
    if calls.penalties is not None:
        pieces += b',"penalty":', _figures(calls.penalties, calls), b',"optima":[', calls.optima_lists(taxonomy), b"]"
    if calls.confidences is not None:
        pieces += b',"confidence":', _figures(calls.confidences, calls)
    same = {"method": method, "index": index.fingerprint} | ({} if revision is None else {"revision": revision})
    shown = calls.reasons != Reason.HOST
    lines = join([*pieces, b"," + orjson.dumps(same)[1:] + b"\n"], rows).take(shown)
    if pack > 1:
        return _packed(lines if shown.all() else lines.packed(), pack)
    opening = key_openings(reads.samples, *([] if revision is None else [method])).take(reads.sample_of)
    keys = join([opening, b'"', escaped(reads.batch.reads), b'"]'], rows)
    return Records(keys.take(shown), lines._replace(ends=lines.ends - 1))


def encode_rejects(rejects: Iterable[Reject]) -> Records:
    return Records.of((key_of(r.partition, r.offset, r.line), r.model_dump_json().encode()) for r in rejects)


def escaped(texts: Strings) -> Strings:
    """As they stand between quotes in JSON. Only an entry that is not plain ASCII costs a Python call."""
    texts = texts.packed()
    special = np.flatnonzero((texts.data == ord('"')) | (texts.data == ord("\\")) | (texts.data.view(np.int8) < 0x20))
    if len(special) == 0:
        return texts
    rows, order = np.unique(np.searchsorted(texts.ends, special, "right")), np.arange(texts.size)
    order[rows] = texts.size + np.arange(len(rows))
    mended = Strings.of(orjson.dumps(text.decode(errors="replace"))[1:-1] for text in texts.take(rows).to_bytes())
    return Strings.concatenate([texts, mended]).take(order)


def listed(entries: Strings, offsets: Ints) -> Strings:
    """Each group's entries without the last one's separator. They must be packed, and each end in that one byte."""
    return entries._replace(ends=entries.ends - 1).spanning(offsets)


def sample_openings(samples: Sequence[Sample]) -> Strings:
    """The start of a message about each sample, up to its next field."""
    return Strings.of(orjson.dumps({"run": run, "sample": name})[:-1] + b"," for run, name in samples)


def key_openings(samples: Sequence[Sample], *before: str) -> Strings:
    """The start of a key about each sample, up to its next part."""
    return Strings.of(key_of(*before, *sample)[:-1] + b"," for sample in samples)


def _read_fields(reads: Reads) -> Pieces:
    opening = sample_openings(reads.samples).take(reads.sample_of)
    return [opening, b'"read":"', escaped(reads.batch.reads), b'","time":', format_numbers(reads.times)]


def _where(flagged: Flags, text: str) -> Strings:
    return Strings.of(["", text]).take(flagged.astype(np.int64))


def _figures(figures: Floats, calls: Calls) -> Strings:
    return format_numbers(np.where(calls.nodes < 0, np.nan, figures.round(DECIMALS)))


def _packed(lines: Strings, pack: int) -> Records:
    """`lines` lie end to end, each with its newline. A long line gets a record to itself."""
    opens = (np.arange(lines.size) % pack == 0) | (lines.sizes > _PACKED_BYTES)
    opens |= np.diff(offsets_of(lines.sizes)[:-1] // _PACKED_BYTES, prepend=-1) > 0
    values = listed(lines, np.append(np.flatnonzero(opens), lines.size))
    return Records(values._replace(ends=values.starts), values)
