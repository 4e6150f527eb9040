from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladecast.core.assigner import Assigner
from cladecast.core.base.arrays import offsets_of
from cladecast.core.base.strings import Strings
from cladecast.core.calls import Reason
from cladecast.core.hits import HitBatch
from cladecast.core.taxa.index import Index
from cladecast.core.taxa.taxonomy import Taxonomy, TaxonRows
from cladecast.settings import MethodSettings
from tests.core import naive

QS = ["0", "0.1", "0.25", "0.5", "0.9", "1", "0.333333333", "auto"]


def index_of(tree, referenced=(), names=None):
    none, names = np.empty(0, np.int64), Strings.of((names or {}).get(taxon, str(taxon)) for taxon in tree)
    rows = TaxonRows(
        np.array(list(tree)), np.array(list(tree.values())), Strings.of([""] * len(tree)), names, none, none
    )
    taxonomy = Taxonomy.from_rows(rows)
    return Index.build(taxonomy, Strings.of(map(str, referenced)), taxonomy.nodes_of(np.array(list(referenced), int)))


def batch_of(reads):
    taxids, scores, identities = np.array([hit for read in reads for hit in read], float).reshape(-1, 3).T.copy()
    names, sizes = Strings.of(f"r{i}" for i in range(len(reads))), np.array([len(read) for read in reads], int)
    refs = Strings.of([""] * len(taxids))
    return HitBatch(names, offsets_of(sizes), refs, taxids.astype(int), scores, identities=identities / 100)


def check_against_definition(tree, referenced, reads, qs, window=100, **filters):
    index, batch = index_of(tree, referenced), batch_of(reads)
    taxids = index.taxonomy.taxids_of
    options = filters | {"top_percent": window, "ignore": [str(taxon) for taxon in filters.get("ignore", ())]}
    expected = [naive.hit_set(tree, read, window, **filters) for read in reads]
    lcas = [0 if isinstance(scores, str) else naive.lca(tree, list(scores)) for scores in expected]

    calls = Assigner(index, MethodSettings(**options)).assign(batch)[0]
    assert taxids(calls.nodes).tolist() == lcas
    assert calls.hit_counts.tolist() == [0 if isinstance(scores, str) else len(scores) for scores in expected]
    assert [Reason(code).label for code in calls.reasons] == [s if isinstance(s, str) else "" for s in expected]

    for q in qs:
        calls = Assigner(index, MethodSettings(method="tango", q=q, **options)).assign(batch)[0]
        careful = Assigner(index, MethodSettings(method="tango", q=q, ties="lca", **options)).assign(batch)[0]
        assert taxids(calls.lcas).tolist() == lcas
        for read, scores in enumerate(expected):
            found = taxids(calls.optima[calls.optima_offsets[read] : calls.optima_offsets[read + 1]]).tolist()
            if isinstance(scores, str):
                assert (found, taxids(calls.nodes)[read]) == ([], 0)
                continue
            optima, finalists, penalty = naive.tango(tree, set(referenced), scores, q)
            assert sorted(found) == sorted(optima)
            assert taxids(calls.nodes)[read] in finalists
            assert (calls.reasons[read] == Reason.TIE) == (len(finalists) > 1)
            assert penalty is None or calls.penalties[read] == pytest.approx(float(penalty))
            assert taxids(careful.nodes)[read] == naive.lca(tree, list(optima))
            assert careful.reasons[read] == Reason.NONE


def all_trees(size):
    """Every rooted shape, chains included, in each order of siblings."""
    for parents in product(*(range(1, taxon) for taxon in range(2, size + 1))):
        if list(parents) == sorted(parents):
            yield dict(enumerate((1, *parents), 1))


@pytest.mark.parametrize("size", range(1, 7))
def test_every_small_tree_with_every_set_of_hits(size):
    for tree in all_trees(size):
        subsets = [subset for count in range(size + 1) for subset in combinations(tree, count)]
        reads = [[(taxon, 100, 100) for taxon in subset] for subset in subsets]
        check_against_definition(tree, (), reads, ["0", "0.3", "0.5", "1", "auto"])


@st.composite
def trees(draw, most=40):
    """Shallow and deep ones, with taxids in no order."""
    size, reach = draw(st.integers(1, most)), draw(st.sampled_from([2, 5, most]))
    taxids = [1, *draw(st.permutations(range(2, size + 1)))]
    return {taxid: taxids[draw(st.integers(max(0, at - reach), max(0, at - 1)))] for at, taxid in enumerate(taxids)}


@given(trees(), st.data())
def test_random_trees_references_and_filters(tree, data):
    taxa = st.sampled_from(sorted(tree))
    hit = st.tuples(taxa | st.just(999), st.sampled_from([45, 50, 90, 98, 99, 100]), st.sampled_from([80, 97.3, 100]))
    optional = {
        "min_score": st.sampled_from([50, 99]),
        "min_identity": st.just(97.3),
        "max_hits": st.integers(1, 4),
        "ignore": st.lists(taxa, max_size=2),
    }
    check_against_definition(
        tree,
        data.draw(st.sets(taxa)),
        data.draw(st.lists(st.lists(hit, max_size=12), max_size=6)),
        [data.draw(st.sampled_from(QS)), "auto"],
        data.draw(st.sampled_from([0, 2, 10, 50, 100])),
        **data.draw(st.fixed_dictionaries({}, optional=optional)),
    )


def random_tree(size, reach, random):
    return {taxon: int(random.integers(max(1, taxon - reach), max(2, taxon))) for taxon in range(1, size + 1)}


@pytest.mark.parametrize("reach", [20, 3000])
def test_lca_of_far_pairs_in_a_large_tree(reach):
    random = np.random.default_rng(reach)
    tree = random_tree(3000, reach, random)
    taxonomy, pairs = index_of(tree).taxonomy, random.integers(1, 3001, (2, 150))
    found = taxonomy.tree.lca(*map(taxonomy.nodes_of, pairs))
    assert taxonomy.taxids_of(found).tolist() == [naive.lca(tree, pair) for pair in pairs.T.tolist()]


def test_reads_with_many_hits():
    random = np.random.default_rng(1)
    tree = random_tree(70, 70, random)
    reads = [[(taxon, random.integers(90, 101), 100) for taxon in random.integers(1, 71, size)] for size in (33, 200)]
    check_against_definition(tree, (), reads, ["0.4"], window=5)


def test_order_of_hits_and_duplicates_change_nothing():
    random = np.random.default_rng(2)
    tree = random_tree(200, 200, random)
    reads = [[(taxon, random.integers(97, 101), 100) for taxon in random.integers(1, 201, 8)] for _ in range(200)]
    assigner = Assigner(index_of(tree), MethodSettings(method="tango", q="0"))
    first, second = (assigner.assign(batch_of(given))[0] for given in (reads, [read[::-1] + read for read in reads]))
    assert first.nodes.tolist() == second.nodes.tolist()
    assert first.optima.tolist() == second.optima.tolist()


def test_ties_favour_no_taxon():
    index = index_of(dict.fromkeys(range(1, 30), 1))
    reads = [[(2, 100, 100), (3, 100, 100), (4, 100, 100)]] * 3000
    calls = Assigner(index, MethodSettings(method="tango", q="0")).assign(batch_of(reads))[0]
    assert all(900 < count < 1100 for count in Counter(calls.nodes.tolist()).values())


@pytest.mark.parametrize(("name", "expected"), [("other sequences", 2), ("Some genus", 1)])
def test_a_taxon_is_ignored_by_default_only_if_id_and_name_match(name, expected):
    index = index_of({1: 1, 2: 1, 28384: 1}, names={28384: name})
    calls = Assigner(index, MethodSettings()).assign(batch_of([[(2, 100, 100), (28384, 100, 100)]]))[0]
    assert index.taxonomy.taxids_of(calls.nodes).tolist() == [expected]
