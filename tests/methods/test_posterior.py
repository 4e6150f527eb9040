import math

import numpy as np
import pytest
from xopen import xopen

from cladecast.core.calls import Reason
from cladecast.core.methods.posterior.evidence import MAX_DEFICIT
from cladecast.core.methods.posterior.mixture import CONFIDENCE
from cladecast.core.methods.recluster import fit
from cladecast.formats.index_file import open_index
from tests.conftest import rows_of, run_cladecast
from tests.methods.samples import batch_of, calls_of, hit_sets_of, index_of

FAMILY, GENERA = 2, (10, 20, 30)
SPECIES = [genus + number for genus in GENERA for number in range(1, 5)]
INDEX = index_of(
    {1: (1, "no rank"), FAMILY: (1, "family")}
    | dict.fromkeys(GENERA, (FAMILY, "genus"))
    | {species: (species // 10 * 10, "species") for species in SPECIES}
)
TREE = INDEX.tree


def taxids(calls):
    return INDEX.taxonomy.taxids_of(calls.nodes).tolist()


def reads_from(species, count, random, distance=0.0, error=0.01, length=500):
    """The source is `distance` from this species, and 2% further from the others of its genus."""
    relatives = [other for other in SPECIES if other // 10 == species // 10 and other != species]
    reads = []
    for _ in range(count):
        own = random.binomial(length, error + distance)
        edits = {species: own} | {other: own + random.binomial(length, 0.02) for other in relatives}
        reads.append([(taxid, 1.85 * length - 5.5 * n, 1 - n / length) for taxid, n in edits.items()])
    return reads


def random_reads(random):
    chosen = (random.choice(SPECIES, random.integers(0, 6), replace=False) for _ in range(60))
    return [[(taxid, random.integers(255, 270), random.uniform(0.9, 1)) for taxid in read] for read in chosen]


@pytest.mark.parametrize("seed", range(20))
def test_a_read_goes_to_the_lowest_node_that_holds_enough_of_its_mass(seed):
    sets = hit_sets_of("posterior", INDEX, batch_of(random_reads(np.random.default_rng(seed))))
    model, nodes = fit("posterior", INDEX, lambda: [sets]), np.arange(TREE.size, dtype=np.int32)
    calls = model.calls(sets)
    for read in np.flatnonzero(calls.hit_counts):
        masses = model.masses(sets.take(np.array([read])), nodes)
        lowest = max(nodes[masses >= CONFIDENCE], key=lambda node: len(TREE.lineage(node)))
        assert calls.nodes[read] == lowest
        assert calls.confidences[read] == pytest.approx(masses[lowest])
        assert masses[0] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(10))
def test_without_identities_a_species_mass_follows_its_weight_and_its_score(seed):
    reads = [[hit[:2] for hit in read] for read in random_reads(np.random.default_rng(seed)) if len(read) > 1]
    sets = hit_sets_of("posterior", INDEX, batch_of(reads))
    model = fit("posterior", INDEX, lambda: [sets])
    known = INDEX.taxonomy.taxids[model.candidates.nodes].tolist()
    weights, presence = dict(zip(known, model.mixture.weights.reshape(-1, 2), strict=True)), model.places.presence
    for row, read in enumerate(reads):
        behind = {taxid: min(max(score for _, score in read) - score, MAX_DEFICIT) for taxid, score in read}
        itself = {taxid: weights[taxid][0] * math.exp(-0.5 * bits) for taxid, bits in behind.items()}
        expected = np.array([mass * presence[known.index(taxid)] for taxid, mass in itself.items()])
        masses = model.masses(sets.take(np.array([row])), INDEX.taxonomy.nodes_of(np.array(list(itself))))
        assert masses / masses.sum() == pytest.approx(expected / expected.sum())


@pytest.mark.parametrize("seed", range(10))
def test_order_and_batches_make_no_difference(seed):
    random = np.random.default_rng(seed)
    sets = hit_sets_of("posterior", INDEX, batch_of(random_reads(random)))
    parts = [sets.take(rows) for rows in np.array_split(random.permutation(len(sets)), 7)]
    whole, parted = (fit("posterior", INDEX, batches).calls(sets) for batches in (lambda: [sets], lambda: parts))
    assert (whole.nodes.tolist(), whole.confidences.tolist()) == (parted.nodes.tolist(), parted.confidences.tolist())


@pytest.mark.parametrize("count", [10, 1000])
@pytest.mark.parametrize("error", [0.001, 0.01, 0.05])
def test_a_pure_culture_is_its_species(count, error):
    reads = reads_from(11, count, np.random.default_rng(1), error=error)
    assert set(taxids(calls_of("posterior", INDEX, batch_of(reads)))) == {11}


def test_a_relative_without_a_reference_is_lifted_to_its_genus():
    random = np.random.default_rng(2)
    reads = reads_from(11, 200, random) + reads_from(21, 200, random) + reads_from(31, 200, random, distance=0.025)
    calls = calls_of("posterior", INDEX, batch_of(reads))
    assert set(taxids(calls)[:400]) == {11, 21}
    assert set(taxids(calls)[400:]) <= {30, FAMILY}
    assert set(calls.reasons[400:]) == {Reason.NOVEL}


def test_a_sample_with_no_known_species_names_none():
    random = np.random.default_rng(3)
    reads = [read for n, each in enumerate((11, 21, 31)) for read in reads_from(each, 100, random, 0.16 + n / 50)]
    assert not set(taxids(calls_of("posterior", INDEX, batch_of(reads)))) & set(SPECIES)


@pytest.mark.parametrize("figures", [1, 2])
def test_without_identities_or_scores_the_sample_still_settles_a_tie(figures):
    reads = [[(11, 200)]] * 100 + [[(11, 200), (12, 200)]] * 20 + [[(21, 200), (22, 200)]] * 20 + [[]]
    calls = calls_of("posterior", INDEX, batch_of([[hit[:figures] for hit in read] for read in reads]))
    assert taxids(calls) == [11] * 120 + [20] * 20 + [0]


def test_protein_hits_stay_on_the_true_lineage(shared, tmp_path):
    data, index = shared / "data/public/woltka", tmp_path / "index"
    run_cladecast("index", data / "taxonomy", "--map", data / "taxonomy/taxid.map", "-o", index)
    hits, truth = next(data.glob("align/diamond/S01.*")), next(data.glob("align/truth/S01.*"))
    calls = rows_of(run_cladecast("assign", hits, "--index", index, "--method", "posterior").stdout)
    taxonomy = open_index(index).taxonomy
    with xopen(truth) as lines:
        sources = {cells[0]: int(cells[2]) for cells in map(str.split, lines)}
    called, true = np.array([(int(row["taxid"]), sources[row["read"]]) for row in calls]).T
    assert taxonomy.tree.holds(taxonomy.nodes_of(called), taxonomy.nodes_of(true)).mean() > 0.99
    assert np.mean([row["rank"] == "species" for row in calls]) > 0.8


@pytest.mark.parametrize("community", ["short-known", "short-novel", "long-known", "long-novel"])
def test_the_target_is_met_on_the_communities(shared, gold_index_path, community):
    folder, index, species = shared / "data/communities" / community, ("--index", gold_index_path(community)), {}
    for method in "lca", "posterior":
        table = run_cladecast("assign", next(folder.glob("hits.*")), *index, "--method", method).stdout
        scores = run_cladecast("evaluate", "-", "--truth", folder / "truth.tsv", *index, input=table).stdout
        species[method] = rows_of(scores.split("\n\n")[0])[-1]
    assert float(species["posterior"]["accuracy"]) >= 0.97
    assert float(species["posterior"]["f1"]) >= 0.93
    assert int(species["posterior"]["false_taxa"]) <= max(5, int(species["lca"]["false_taxa"]))
