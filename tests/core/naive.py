"""Hit sets, LCA and TANGO as their definitions read. A tree maps each taxid to its parent; the root, 1, is its own."""

from fractions import Fraction
from itertools import combinations


def lineage(tree, taxon):
    return [taxon] if tree[taxon] == taxon else [*lineage(tree, tree[taxon]), taxon]


def under(tree, top, taxa):
    return {taxon for taxon in taxa if top in lineage(tree, taxon)}


def lca(tree, taxa):
    first, *others = taxa
    return [node for node in lineage(tree, first) if all(node in lineage(tree, other) for other in others)][-1]


def hit_set(tree, hits, window, min_score=None, min_identity=None, max_hits=None, ignore=()):
    """A hit is a taxid, a score and a percent identity. Gives each kept taxon's score, or why there is none."""
    resolved = [hit for hit in hits if hit[0] in tree]
    passed = [
        (taxon, score)
        for taxon, score, identity in resolved
        if (min_score is None or score >= min_score) and (min_identity is None or identity >= min_identity)
    ]
    if not passed:
        return "filtered" if resolved else "unknown-references" if hits else "no-hits"
    scores = {taxon: max(score for other, score in passed if other == taxon) for taxon, _ in passed}
    floor = max(scores.values()) * (1 - Fraction(window) / 100)
    scores = {taxon: score for taxon, score in scores.items() if score >= floor}
    if max_hits:
        last = sorted(scores.values(), reverse=True)[:max_hits][-1]
        scores = {taxon: score for taxon, score in scores.items() if score >= last}
    others = {taxon: score for taxon, score in scores.items() if not set(ignore) & set(lineage(tree, taxon))}
    return others or scores


def tango(tree, referenced, scores, q):
    """Gives the optima, and those of them between which only the hash of the read's name can choose."""
    hits = set(scores)
    leaves = hits | (referenced or set(tree) - {parent for child, parent in tree.items() if child != parent})
    candidates = hits | {lca(tree, pair) for pair in combinations(hits, 2)}

    def size(node):
        return len(under(tree, node, leaves))

    def penalty(node, q):
        found = len(under(tree, node, hits))
        return (q * (len(hits) - found) + (1 - q) * (size(node) - found)) / found

    def best(nodes, merit):
        return {node for node in nodes if merit(node) == max(map(merit, nodes))}

    def optima_at(q):
        return best(candidates, lambda node: -penalty(node, q))

    def distance(node):
        found, gap = len(under(tree, node, hits)), size(lca(tree, hits)) - size(node)
        return found * gap - (len(hits) - found) * (gap - 1)

    if q == "auto":
        optima = best(set().union(*(optima_at(Fraction(tenths, 10)) for tenths in range(11))), distance)
        optima = optima if distance(min(optima)) > 0 else {lca(tree, hits)}
    else:
        optima = optima_at(Fraction(q))
    finalists = best(optima, lambda node: (max(scores[hit] for hit in under(tree, node, hits)), -size(node)))
    return optima, finalists, None if q == "auto" else penalty(min(optima), Fraction(q))
