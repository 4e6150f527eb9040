"""Kraken 2's report of one sample."""

from collections import defaultdict

from cladecast.core.base.arrays import NO_NODE
from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import MAJOR_RANKS, Taxonomy
from cladecast.core.taxa.tree import ROOT
from cladecast.formats.reports.clades import Measure, amounts_of, clade_amounts, labels_of

_LETTERS = {rank: rank[0].upper() for rank in ("kingdom", *MAJOR_RANKS[1:])}


def kraken_report(profile: Profile, taxonomy: Taxonomy, by: Measure = "reads") -> bytes:
    amounts = amounts_of(profile, by)
    whole, unassigned = int(amounts.sum()), int(amounts[profile.nodes == NO_NODE].sum())
    lines = [_line(whole, unassigned, unassigned, "U", 0, "unclassified")] if unassigned else []

    nodes, totals, directs = clade_amounts(profile, by, taxonomy.tree)
    labels, is_domain = labels_of(nodes, taxonomy), taxonomy.ancestors_at("domain", nodes) == nodes
    children = defaultdict(list)
    for row in (-totals).argsort(kind="stable").tolist():
        if nodes[row] != ROOT:
            children[taxonomy.tree.parents[nodes[row]]].append(row)

    stack = [(0, 0, "R", 0)] if len(nodes) else []
    while stack:
        row, depth, letter, distance = stack.pop()
        code, taxid = f"{letter}{distance or ''}", taxonomy.taxids[nodes[row]]
        lines.append(_line(whole, totals[row], directs[row], code, taxid, "  " * depth + labels[row]))
        for child in reversed(children[nodes[row]]):
            own = "D" if is_domain[child] else _LETTERS.get(taxonomy.rank(nodes[child]))
            stack.append((child, depth + 1, own or letter, 0 if own else distance + 1))
    return "".join(lines).encode()


def _line(whole: int, total: int, direct: int, code: str, taxid: int, name: str) -> str:
    return f"{100 * total / whole:6.2f}\t{total}\t{direct}\t{code}\t{taxid}\t{name}\n"
