import pytest

from cladecast.core.base.strings import Strings
from cladecast.errors import InputError
from cladecast.formats.taxonomy import build_index
from tests.conftest import TOY


@pytest.fixture
def taxids_by(tmp_path):
    def taxids_by(*maps, references=("A1.1", "007", "A1.2"), taxonomy=TOY):
        paths = [tmp_path / f"map{number}" for number in range(len(maps))]
        for path, text in zip(paths, maps, strict=True):
            path.write_bytes(text.encode())
        index = build_index(taxonomy, paths)
        return index.taxonomy.taxids_of(index.references.resolve(Strings.of(references))).tolist()

    return taxids_by


@pytest.mark.parametrize(
    "text",
    [
        "A1.1\t51\n007\t52\nA1.2\t61",
        "A1.1\t51\tAus primus\n007\t52\tAus secundus\nA1.2\t61\tBus primus\n",
        "accession.version\ttaxid\nA1.1\t51\n007\t52\naccession.version\ttaxid\nA1.2\t61\n",
        "accession\taccession.version\ttaxid\tgi\nA1\tA1.1\t51\t7\n007\t007\t52\t8\nA1\tA1.2\t61\t9\n",
        "A1\tA1.1\t51\t7\n007\t007\t52\t8\nA1\tA1.2\t61\t9\n",
        "Tax ID,Reference\n51,A1.1\n52,007\n61,A1.2\n",
        '\ufeffReferences, 2026\r\n\r\n"name";"organism"\r\n"A1.1";51\r\n;\r\n"007";52\r\n"A1.2";61\r\n',
        "# made by hand\nA1.1   51\n007 52\nA1.2 61\n",
        "A1.1\t51.0\n007\t52.0\nA1.2\t61.0\n",
    ],
)
def test_every_layout_gives_the_same_taxids(taxids_by, text):
    assert taxids_by(text) == [51, 52, 61]


def test_merged_deleted_and_absent_taxids(taxids_by):
    assert taxids_by("a\t59\nb\t99\nc\tN/A\nd\t\ne\t0\n", references="abcde") == [51, 0, 0, 0, 0]


def test_a_reference_with_two_taxa_stands_for_their_lca(taxids_by):
    assert taxids_by("a\t51\nb\t61\n", "a\t52\n", references="ab") == [50, 61]


def test_a_map_may_give_the_ids_of_a_lineage_table(taxids_by, tmp_path):
    (lineages := tmp_path / "lineages").write_text("G1\td__A;p__B\nG2\td__A;p__C\n")
    contig, genome, other = taxids_by("c1\tG2\n", references=["c1", "G2", "G1"], taxonomy=lineages)
    assert 0 != contig == genome != other
    with pytest.raises(InputError, match=r"no taxid in .* is in the taxonomy"):
        taxids_by("c1\t2\n", taxonomy=lineages)


def test_numbered_columns_are_a_header_though_the_references_look_like_them(taxids_by):
    assert taxids_by("V1\tV2\nG1\t51\n", references=["G1"]) == [51]


def test_lines_are_counted_across_chunks(taxids_by):
    rows = "".join(f"reference{number}\t51\n" for number in range(200_000))
    assert taxids_by(rows, references=["reference199999"]) == [51]
    with pytest.raises(InputError, match="line 200002: the taxid is '5x'"):
        taxids_by(f"name\ttaxid\n{rows}last\t5x\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t4033464\nb\t1852433\n", "no taxid in .*map1 is in the taxonomy: column 2 starts '4033464'"),
        ("", "is empty"),
        ("a\tAus primus\n", "is no map"),
        ("a\t1,051\n", "is no map"),
        ("NC_1.1\t#DIV/0!\nNZ_22.1\t52\n", "line 1: the taxid is '#DIV/0!'"),
        ("a\t51\n\t52\n", "line 2: the row names no reference"),
    ],
)
def test_a_useless_map_is_refused_even_beside_a_good_one(taxids_by, text, message):
    with pytest.raises(InputError, match=message):
        taxids_by("a\t51\n", text)
