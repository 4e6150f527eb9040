"""A seeded taxonomy and reads on it. Read n is named rn, in whichever sample it is."""

import numpy as np

COLUMNS = "qseqid sseqid pident bitscore"
_RANKS = ("domain", "phylum", "family", "genus", "species")
_CHILDREN = 4
_SPECIES = _CHILDREN ** len(_RANKS)
_MISSES = 8


def write_taxonomy(folder):
    """A full tree whose taxids count up level by level, with a reference for all but a few species."""
    folder.mkdir()
    nodes, level = [(1, 1, "no rank")], [1]
    for rank in _RANKS:
        new = [(len(nodes) + 1 + n, level[n // _CHILDREN], rank) for n in range(len(level) * _CHILDREN)]
        nodes, level = nodes + new, [taxid for taxid, _, _ in new]
    (folder / "nodes.dmp").write_text("".join(f"{t}\t|\t{parent}\t|\t{rank}\t|\n" for t, parent, rank in nodes))
    names = (f"{t}\t|\t{rank.title()} t{t}\t|\t\t|\tscientific name\t|\n" for t, _, rank in nodes)
    (folder / "names.dmp").write_text("".join(names))
    (folder / "map.tsv").write_text("".join(f"ref{n}\t{taxid}\n" for n, taxid in enumerate(level) if n % 50))


class Community:
    def __init__(self, seed):
        self._random = np.random.default_rng(seed)
        self._species, shares = self._random.choice(_SPECIES, 60), self._random.lognormal(0, 1.5, 60)
        self._shares = shares / shares.sum()

    def hits(self, first, count):
        """Each hit's read, reference, percent identity and score. A read has 1 to 5, on its species and near it."""
        random = self._random
        reads = np.repeat(np.arange(count), random.integers(1, 6, count))
        own = np.diff(reads, prepend=-1) > 0
        near = np.where(own, 0, random.normal(0, 3, len(reads)).astype(int))
        references = (random.choice(self._species, count, p=self._shares)[reads] + near) % _SPECIES
        misses = random.integers(0, np.where(own, 3, _MISSES))
        columns = first + reads, references, 100 - 1.5625 * misses, 280 - 6 * misses
        return [(f"r{n}", f"ref{r}", *rest) for n, r, *rest in zip(*(each.tolist() for each in columns), strict=True)]


def table_of(hits):
    return "".join([f"{read}\t{reference}\t{identity}\t{score}\n" for read, reference, identity, score in hits])


def message_of(hits):
    """Of one read."""
    reads, references, identities, scores = zip(*hits, strict=True)
    return {"read": reads[0], "refs": references, "scores": scores, "identities": [each / 100 for each in identities]}
