import math
from xml.etree import ElementTree

import numpy as np
import pytest

from cladecast.core.measures import expected_distance, l_divergence, leaf_measures, rank_measures
from cladecast.errors import InputError
from cladecast.formats.read_tables import read_sample
from tests.conftest import rows_of, run_cladecast
from tests.methods.samples import batch_of, hit_sets_of, index_of

TAXA = {1: (1, "no rank"), 2: (1, "genus"), 3: (1, "genus")}
TAXA |= {20: (2, "species"), 21: (2, "species"), 30: (3, "species"), 31: (3, "species"), 32: (3, "species")}
INDEX = index_of(TAXA)


def nodes(*taxids):
    return INDEX.taxonomy.nodes_of(np.array(taxids, np.int64))


def test_measures_at_a_rank():
    calls, sources = nodes(20, 20, 21, 31, 3, 0), nodes(20, 20, 20, 30, 30, 32)
    species, genus = (rank_measures(rank, calls, sources, INDEX) for rank in ("species", "genus"))
    assert (species.reads, species.accuracy, species.taxa, species.false_taxa) == (4, 0.5, 3, 2)
    assert (species.recall, species.f1) == pytest.approx((1 / 3, 0.4))
    assert (species.taxon_accuracy, species.taxon_sensitivity) == pytest.approx((1 / 3, 1 / 3))
    assert species.l_divergence == pytest.approx(1)
    assert (genus.reads, genus.accuracy, genus.recall) == (5, 1, 5 / 6)
    assert math.isnan(rank_measures("order", calls, sources, INDEX).accuracy)


def test_l_divergence_runs_from_0_to_2():
    assert l_divergence(np.array([1, 3]), np.array([2, 6])) == 0
    assert l_divergence(np.array([1, 0]), np.array([0, 6])) == 2


def test_measures_by_leaves():
    measures = leaf_measures(nodes(2, 20, 1, 0), nodes(1, 1, 1, 0), nodes(21, 30, 30, 30), INDEX)
    assert (measures.recall, measures.precision) == pytest.approx((2 / 4, (1 / 2 + 1 / 5) / 4))
    assert measures.goodness == pytest.approx(((5 - 2) / 4 - (5 - 1 - 1) / 4 + 0) / 3 / math.sqrt(2))
    sets = hit_sets_of("tango", INDEX, batch_of([[(20,), (21,), (30,)]]))
    assert expected_distance(nodes(2), sets, INDEX) == pytest.approx((2 / 3 * 3 / 4 - 1 / 3 * 2 / 4) / math.sqrt(2))


@pytest.mark.parametrize(
    "text",
    [
        "read\ttaxid\na\t20\nb\t0\n",
        '\ufeffMock community\r\n\r\n"Tax ID","note","Read"\r\n20,"x, y",a\r\n,,\r\n0,,b',
        "#read;taxid\na;20\nb;0\na;20\n",
        "read  taxid\na     20\nread  taxid\nb     0\n",
    ],
)
def test_a_truth_table_as_people_save_it(tmp_path, text):
    (tmp_path / "truth").write_bytes(text.encode())
    rows = read_sample(tmp_path / "truth", INDEX.taxonomy, None)
    assert (rows.reads.to_list(), rows.nodes.tolist()) == (["a", "b"], nodes(20, 0).tolist())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("a\t20\n", "needs a header"),
        ("read\ttaxid\na\t20\nb\t99\n", "line 3: the index has no taxid 99"),
        ("read\ttaxid\na\tE. coli\n", "line 2: the taxid is 'E. coli'"),
        ("read\ttaxid\na\t20\na\t21\n", "'a' two different taxids"),
        ("sample\tread\ttaxid\nx\ta\t20\ny\ta\t21\n", "'x', 'y'; choose one with --sample"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "truth").write_text(text)
    with pytest.raises(InputError, match=message):
        read_sample(tmp_path / "truth", INDEX.taxonomy, None)


def test_one_sample_of_several(tmp_path):
    (tmp_path / "calls").write_text("sample\tread\ttaxid\tlca\nx\ta\t20\t2\ny\ta\t21\t1\n")
    rows = read_sample(tmp_path / "calls", INDEX.taxonomy, "y")
    assert (rows.nodes.tolist(), rows.lcas.tolist()) == (nodes(21).tolist(), nodes(1).tolist())


def test_tables_of_other_reads_are_refused(tmp_path, toy_index_path):
    (tmp_path / "calls").write_text("read\ttaxid\na/1\t1\n")
    (tmp_path / "truth").write_text("read\ttaxid\na\t1\n")
    done = run_cladecast("evaluate", "calls", "--truth", "truth", "--index", toy_index_path, cwd=tmp_path, status=1)
    assert "no read in common: the first names are 'a/1' and 'a'" in done.stderr


def test_the_sweep_gives_the_figures_of_table_6(shared, gold_index_path, tmp_path):
    hits, truth = shared / "data/table6/hits.b6.gz", shared / "data/table6/truth.tsv"
    calls, figure, index = tmp_path / "calls.tsv", tmp_path / "ranks.svg", ("--index", gold_index_path())
    run_cladecast("assign", hits, *index, "--method", "tango", "-o", calls)
    done = run_cladecast("evaluate", calls, "--truth", truth, *index, "--hits", hits, "--figure", figure)
    ranks, (whole,), swept = map(rows_of, done.stdout.split("\n\n"))
    by_q = {row["q"]: row for row in swept}
    expected = {"0.0": (0.190, 0.190), "0.1": (0.190, 0.459), "0.5": (0.168, 0.692), "0.9": (0.113, 0.879)}
    for q, (precision, recall) in (expected | {"1.0": (0.057, 1)}).items():
        assert float(by_q[q]["precision"]) == pytest.approx(precision, abs=0.01)
        assert float(by_q[q]["recall"]) == pytest.approx(recall, abs=0.02)
    assert whole.items() <= by_q["auto"].items()
    assert max(swept, key=lambda row: float(row["goodness"]))["q"] == "auto"
    assert ranks[-1]["reads"] == by_q["auto"]["species"]
    assert f" 0.0 {'s' * 60}\n" in done.stderr
    assert "3,852 reads at species" in "".join(ElementTree.parse(figure).getroot().itertext())
