import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cladecast.core.base.arrays import offsets_of
from cladecast.core.base.tally import Tally, distinct_rows
from cladecast.core.methods.mtr import greedy_cover
from tests.methods.samples import batch_of, calls_of, index_of

RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")


def naive_cover(clusters):
    chosen, uncovered = [], set().union(*clusters.values())
    while uncovered:
        chosen.append(min(clusters, key=lambda taxon: (-len(clusters[taxon] & uncovered), taxon)))
        uncovered -= clusters[chosen[-1]]
    return chosen


def naive_mtr(taxa, reads):
    def lineage(taxon):
        return [taxon] if taxa[taxon][0] == taxon else [*lineage(taxa[taxon][0]), taxon]

    def at_rank(taxon, rank):
        names = ("domain", "superkingdom", "acellular root") if rank == "domain" else (rank,)
        return next((above for above in lineage(taxon) if taxa[above][1] in names), None)

    current = {i: lineage(hits[0])[0] for i, hits in enumerate(reads) if hits}
    active = set(current)
    for rank in RANKS:
        playing = {i for i in active if any(current[i] in lineage(hit) and at_rank(hit, rank) for hit in reads[i])}
        clusters = {}
        for i in playing:
            for taxon in {at_rank(hit, rank) for hit in reads[i]} - {None}:
                clusters.setdefault(taxon, set()).add(i)
        chosen = naive_cover(clusters)
        for i in playing:
            if options := [taxon for taxon in chosen if i in clusters[taxon] and current[i] in lineage(taxon)]:
                current[i] = min(options, key=lambda taxon: (-len(clusters[taxon]), taxon))
            else:
                active.remove(i)
    return [current.get(i, 0) for i in range(len(reads))]


def random_taxa(rng, *, ranks_in_order):
    """Ranks are skipped and unranked nodes come between them. Taxids do not follow the tree's order."""
    taxids = rng.permutation(np.arange(1, rng.integers(3, 40))).tolist()
    taxa, levels = {taxids[0]: (taxids[0], "no rank")}, {taxids[0]: -1}
    for taxid in taxids[1:]:
        parent = int(rng.choice(list(taxa)[-8:]))
        level = levels[taxid] = levels[parent] + rng.choice([0, 1, 1, 2, 3]) if ranks_in_order else rng.integers(8)
        rank = RANKS[level] if levels[parent] != level < len(RANKS) else "no rank"
        taxa[taxid] = (parent, rng.choice(["domain", "superkingdom", "acellular root"]) if rank == "domain" else rank)
    return taxa


def mtr(taxa, reads):
    index = index_of(taxa)
    calls = calls_of("mtr", index, batch_of([[(taxid,) for taxid in read] for read in reads]))
    return index.taxonomy.taxids_of(calls.nodes).tolist()


@settings(max_examples=300)
@given(st.integers(0, 2**32), st.booleans())
def test_mtr_follows_its_definition(seed, ranks_in_order):
    rng = np.random.default_rng(seed)
    taxa = random_taxa(rng, ranks_in_order=ranks_in_order)
    kinds = [rng.choice(list(taxa), rng.integers(5)).tolist() for _ in range(rng.integers(1, 25))]
    reads = [kinds[i] for i in rng.integers(len(kinds), size=rng.integers(60))]
    assert mtr(taxa, reads) == naive_mtr(taxa, reads)


def test_a_read_stops_where_no_chosen_cluster_lies_under_its_taxon():
    taxa = {1: (1, "no rank"), 2: (1, "genus"), 3: (1, "genus")}
    taxa |= {20: (2, "species"), 21: (2, "species"), 22: (2, "species"), 30: (3, "species")}
    reads = [[20], [20], [21], [21], [22, 30], [30]]
    assert mtr(taxa, reads) == [20, 20, 21, 21, 2, 30]


@given(st.lists(st.tuples(st.sets(st.integers(0, 11)), st.integers(1, 40))))
def test_the_cover_counts_a_row_as_often_as_its_weight(rows):
    reads = [members for members, weight in rows for _ in range(weight)]
    clusters = {j: {i for i, members in enumerate(reads) if j in members} for j in range(12)}
    chosen = naive_cover(clusters)
    tally = Tally(
        offsets_of(np.array([len(members) for members, _ in rows], np.int64)),
        np.array([j for members, _ in rows for j in members], np.int32),
        np.array([weight for _, weight in rows], np.int64),
    )
    assert greedy_cover(tally, 12).tolist() == [len(clusters[j]) * (j in chosen) for j in range(12)]


def test_rows_are_counted_across_merges():
    batches = [np.arange(first, first + 700_000, dtype=np.int32) for first in range(0, 400_000, 100_000)]
    tally = distinct_rows((np.arange(len(values) + 1), values) for values in batches)
    assert np.array_equal(tally.weights[np.argsort(tally.values)], np.bincount(np.concatenate(batches)))
