"""Why a read got its answer, in words, with a note for each taxon that the method weighed."""

from typing import NamedTuple

import numpy as np

from cladecast.core.assigner import Assigner
from cladecast.core.base.arrays import NO_NODE
from cladecast.core.calls import Reason
from cladecast.core.methods.mtr import MtrModel
from cladecast.core.methods.posterior.model import PosteriorModel
from cladecast.core.methods.sweep import sweep_q
from cladecast.core.taxa.index import Index
from cladecast.stages.files.explain import Case

_UNASSIGNED = {
    Reason.NO_HITS: "The read has no hits.",
    Reason.UNKNOWN_REFERENCES: "The index knows none of the read's references. Was it built with the right map?",
    Reason.FILTERED: "No hit passed the filters.",
}


class Reasoning(NamedTuple):
    notes: dict[int, str]
    """By node."""
    why: str


def reasoning_of(case: Case, assigner: Assigner) -> Reasoning:
    if case.calls.nodes[0] == NO_NODE:
        return Reasoning({}, _UNASSIGNED[Reason(case.calls.reasons[0])])
    if isinstance(case.model, MtrModel):
        return _mtr(case, case.model, assigner.index)
    if isinstance(case.model, PosteriorModel):
        return _posterior(case, case.model, assigner.index)
    if len(case.sets.nodes) == 1:
        return Reasoning({}, "It is the only taxon that was kept.")
    if assigner.settings.method == "tango":
        return _tango(case, assigner)
    return Reasoning({}, f"It is the lowest taxon that holds the {len(case.sets.nodes)} taxa that were kept.")


def _tango(case: Case, assigner: Assigner) -> Reasoning:
    index, q, taxa, notes = assigner.index, assigner.settings.q, case.sets.nodes, {}
    without_reference = index.leaves_before[taxa + 1] == index.leaves_before[taxa]
    optima = {label: calls.optima for label, calls in sweep_q(case.sets, case.batch.reads.hashes(), index)}
    del optima["auto"]
    all_leaves = 0
    for node in case.relevant_nodes(index.tree):
        held = index.tree.holds(node, taxa)
        leaves = int(index.leaf_counts(np.array([node], np.int32))[0] + without_reference[held].sum())
        tp, fn, fp, all_leaves = int(held.sum()), int((~held).sum()), leaves - int(held.sum()), all_leaves or leaves
        notes[node] = f"TP {tp}, FN {fn}, FP {fp}"
        if q != "auto":
            notes[node] += f", penalty {float((q * fn + (1 - q) * fp) / tp):.4g}"
        elif at := [label for label, nodes in optima.items() if nodes is not None and node in nodes]:
            span, outside = "-".join(dict.fromkeys((at[0], at[-1]))), all_leaves - leaves
            distance = tp * outside - fn * (outside - 1)
            notes[node] += f", optimal at q {span}, distance {distance}"

    why = "TP and FN count the kept taxa inside and outside a node; FP, its other taxa that have a reference. "
    if q == "auto":
        why += "Of the nodes with the least penalty, (q FN + (1 - q) FP) / TP, at some q, those with the greatest "
        why += "expected distance from the LCA win; if none has a positive one, the LCA does."
    else:
        why += f"The least penalty, (q FN + (1 - q) FP) / TP, wins; q is {q}."
    assert case.calls.optima is not None
    if (tied := len(case.calls.optima)) > 1:
        if assigner.settings.ties == "lca":
            why += f" {tied} nodes tie, and --ties lca takes their LCA."
        elif case.calls.reasons[0] == Reason.TIE:
            why += f" {tied} nodes tie, and neither score nor size settles it, so the read's name decided by chance."
        else:
            why += f" {tied} nodes tie; the answer holds the best score, and of those that do it has the fewest leaves."
    return Reasoning(notes, why)


def _mtr(case: Case, model: MtrModel, index: Index) -> Reasoning:
    lca, answer, notes = int(case.calls.lcas[0]), int(case.calls.nodes[0]), {}
    for rank in model.ranks:
        of_read = np.isin(rank.nodes, index.tree.with_ancestors(case.sets.nodes)) & (rank.nodes >= min(lca, answer))
        for node, size in zip(rank.nodes[of_read].tolist(), rank.sizes[of_read].tolist(), strict=True):
            notes[node] = f"cluster of {size:,}" if size else "cluster not chosen"
    return Reasoning(
        notes,
        "At each rank from domain to species, a greedy cover chooses few clusters that hold all the sample's reads. "
        "This read moved down to the largest chosen cluster under its taxon so far, until none was left. "
        "So the answer rests on the sample's other reads, and may be deeper than this read's hits can tell.",
    )


def _posterior(case: Case, model: PosteriorModel, index: Index) -> Reasoning:
    shown = list({*case.relevant_nodes(index.tree), int(case.calls.nodes[0])})
    masses = model.masses(case.sets, np.array(shown, np.int32))
    notes = {node: f"mass {mass:.3f}" for node, mass in zip(shown, masses, strict=True)}
    assert case.calls.confidences is not None
    why = "A taxon's mass weighs the score of its hit by how common the taxon is in this sample. "
    if case.calls.reasons[0] == Reason.NOVEL:
        why += "The reads of the likeliest taxon match it worse than the run's errors explain. They seem to come from "
        why += "a relative that has no reference, so the answer was lifted above it."
    else:
        why += "The answer is the lowest taxon that holds enough of the mass."
    return Reasoning(notes, f"{why} Its confidence is {case.calls.confidences[0]:.3f}.")
