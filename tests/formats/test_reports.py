import csv
import io
import json
import re
import shutil
import subprocess
from collections import Counter
from decimal import Decimal

import biom
import numpy as np
import pytest
from biom.cli.table_validator import TableValidator
from hypothesis import given
from hypothesis import strategies as st

from cladecast.cli.reports import ReportSettings, write_reports
from cladecast.core.profile import Profile
from cladecast.errors import InputError
from cladecast.formats.reports import biom_table, cami_profiles, kraken_report, krona_text, taxa_table
from cladecast.formats.taxonomy import build_index
from tests.conftest import TOY

TAXONOMY = build_index(TOY).taxonomy
READS = [0, 1, 51, 511, 511, 61, 61, 61, 61, 92]
SAMPLES = st.lists(st.tuples(st.sampled_from([0, *TAXONOMY.taxids.tolist()]), st.integers(1, 10**6)), max_size=30)


def profile_of(taxids, lengths=None, taxonomy=TAXONOMY):
    nodes = taxonomy.nodes_of(np.array(taxids, np.int64))
    return Profile.of(nodes, None if lengths is None else np.array(lengths, np.int64))


def cells_of(report):
    return [line.split("\t") for line in report.decode().splitlines() if line and line[0] not in "#@"]


def test_kraken_report():
    assert kraken_report(profile_of(READS), TAXONOMY).decode().splitlines() == [
        " 10.00\t1\t1\tU\t0\tunclassified",
        " 90.00\t9\t1\tR\t1\troot",
        " 70.00\t7\t0\tR1\t10\t  cellular organisms",
        " 70.00\t7\t0\tD\t20\t    Bacteria",
        " 70.00\t7\t0\tP\t30\t      Ludota",
        " 70.00\t7\t0\tF\t40\t        Toyaceae",
        " 40.00\t4\t0\tG\t60\t          Bus",
        " 40.00\t4\t4\tS\t61\t            Bus primus",
        " 30.00\t3\t0\tG\t50\t          Aus",
        " 30.00\t3\t1\tS\t51\t            Aus primus",
        " 20.00\t2\t2\tS1\t511\t              Aus primus K1",
        " 10.00\t1\t0\tD\t90\t  Viruses",
        " 10.00\t1\t0\tD1\t91\t    Toyviria",
        " 10.00\t1\t1\tS\t92\t      Toy virus",
    ]


@given(SAMPLES, st.sampled_from(["reads", "bases"]))
def test_every_report_accounts_for_every_read(reads, by):
    profile = profile_of([taxid for taxid, _ in reads], [length for _, length in reads])
    direct, clades = Counter(), Counter()
    for taxid, length in reads:
        direct[taxid] += (amount := length if by == "bases" else 1)
        lineage = TAXONOMY.taxids[TAXONOMY.tree.lineage(TAXONOMY.find(taxid))].tolist() if taxid else [0]
        clades.update(dict.fromkeys(lineage, amount))

    kraken = cells_of(kraken_report(profile, TAXONOMY, by))
    assert {int(row[4]): (int(row[1]), int(row[2])) for row in kraken} == {t: (clades[t], direct[t]) for t in clades}
    assert sum(int(row[0]) for row in cells_of(krona_text(profile, TAXONOMY, by))) == direct.total()
    assert Counter({int(r[0]): int(r[4]) for r in cells_of(taxa_table({"s": profile}, TAXONOMY, by))[1:]}) == direct
    table = biom.Table.from_json(json.loads(biom_table({"s": profile}, TAXONOMY, by)))
    assert Counter(dict(zip(map(int, table.ids("observation")), table.sum("observation"), strict=True))) == direct
    for taxid, *_, percent in cells_of(cami_profiles({"s": profile}, TAXONOMY, by)):
        assert 0 <= Decimal(100 * clades[int(taxid)]) / direct.total() - Decimal(percent) < Decimal("1e-6")


def test_cami_paths_and_sample_ids():
    profiles = {"a-1": profile_of(READS), "a_1": profile_of([]), "a 1": profile_of([0])}
    report = cami_profiles(profiles, TAXONOMY)
    assert re.findall(r"@SampleID:(.*)", report.decode()) == ["a_1_", "a_1", "a_1__"]
    rows = cells_of(report)
    assert ["90", "superkingdom", "90", "Viruses", "10.000000"] in rows
    assert ["50", "genus", "20|30|||40|50", "Bacteria|Ludota|||Toyaceae|Aus", "30.000000"] in rows


def test_biom_format_accepts_the_table(tmp_path):
    (path := tmp_path / "table").write_bytes(biom_table({"007": profile_of(READS), "NA": profile_of([])}, TAXONOMY))
    verdict = TableValidator().run(table=str(path), format_version=None)
    assert verdict["valid_table"], verdict
    table = biom.load_table(str(path))
    assert dict(zip(table.ids(), table.sum("sample"), strict=True)) == {"007": 10, "NA": 0}
    assert table.metadata("511", "observation")["taxonomy"][-2:] == ["g__Aus", "s__Aus primus"]


@pytest.mark.skipif(not shutil.which("ktImportText"), reason="needs KronaTools (Debian's radiant)")
def test_krona_draws_the_right_totals(tmp_path):
    (tmp_path / "text").write_bytes(krona_text(profile_of(READS), TAXONOMY))
    subprocess.run(["ktImportText", "text", "-o", "page.html"], cwd=tmp_path, check=True, capture_output=True)
    page = (tmp_path / "page.html").read_text()
    drawn = dict(re.findall(r'(?s)<node name="([^"]*)">.*?<magnitude><val>(\d+)', page))
    assert [drawn[name] for name in ("all", "unassigned", "Aus", "Viruses")] == ["10", "1", "3", "1"]


def test_the_table_runs_no_formula_and_changes_no_other_name(tmp_path):
    (tmp_path / "lineages").write_text("r\td__@A;p__=1+1\n")
    taxonomy = build_index(tmp_path / "lineages").taxonomy
    profile = profile_of(taxonomy.taxids[-1:], taxonomy=taxonomy)
    samples = dict.fromkeys(["007", "NA", "=A1", "-2", '"=A1"'], profile)
    header, _, row = csv.reader(io.StringIO(taxa_table(samples, taxonomy).decode()), delimiter="\t")
    assert header[4:] == ["007", "NA", "'=A1", "'-2", '"=A1"']
    assert row[2:4] == ["'=1+1", "'@A;'=1+1"]


def test_bases_need_every_assigned_reads_length(tmp_path):
    profiles = {"a": profile_of([51], [100]), "b": profile_of([51])}
    for kind in "report", "krona", "cami", "biom", "table":
        with pytest.raises(InputError, match="length of every read"):
            write_reports(ReportSettings(by="bases", **{kind: tmp_path / kind}), profiles, TAXONOMY)
    assert not list(tmp_path.iterdir())


def test_each_of_several_samples_gets_its_own_report(tmp_path, capsys):
    profiles = {"a": profile_of([51]), "b": profile_of([0, 0])}
    settings = ReportSettings(report=tmp_path / "run.kreport", krona=tmp_path / "{sample}.txt")
    write_reports(settings, profiles, TAXONOMY)
    assert sorted(tmp_path.iterdir()) == sorted(settings.paths(profiles))
    written = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert written == {
        "run.kreport": kraken_report(profile_of([51, 0, 0]), TAXONOMY),
        **{f"run.{sample}.kreport": kraken_report(profile, TAXONOMY) for sample, profile in profiles.items()},
        **{f"{sample}.txt": krona_text(profile, TAXONOMY) for sample, profile in profiles.items()},
    }
    assert "adds up all 2 samples" in capsys.readouterr().err
