import gzip
import io
import random
import re
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

from cladecast.core.base.strings import Strings
from cladecast.errors import InputError
from cladecast.formats.taxonomy import build_index
from tests.conftest import TOY

LINEAGES = {
    "007": "d__Bacteria;p__Ludota;c__Cia;o__Oales;f__Faceae;g__Aus;s__Aus primus",
    "NA": "d__Bacteria;p__Ludota;c__Cia;o__Oales;f__Faceae;g__Aus;s__",
    "r3": "d__Bacteria;p__Ludota;c__;o__;f__;g__Bus;s__Bus primus",
    "r4": "d__Archaea;p__Nugota;c__;o__;f__;g__Aus;s__Aus primus",
}
RANKS = ["domain", "phylum", "class", "order", "family", "genus", "species"]
BARE = {name: re.sub(r"\w__", "", lineage) for name, lineage in LINEAGES.items()}


def table(lineages=LINEAGES, form="{}\t{}\n"):
    return "".join(form.format(*pair) for pair in lineages.items())


def rank_columns(separator="\t", order=range(7), empty=""):
    rows = [("id", RANKS), *((name, lineage.split(";")) for name, lineage in BARE.items())]
    return "".join(separator.join([name, *(cells[at] or empty for at in order)]) + "\n" for name, cells in rows)


SPELLINGS = {
    "gtdb": table(),
    "qiime": "Feature ID\tTaxon\tConfidence\n#q2:types\tcategorical\n" + table(form="{}\t{}\t0.9\n").replace(";", "; "),
    "k for the domain": table().replace("d__", "k__"),
    "no prefixes": table(BARE, "{}\t{};\n"),
    "under a root": table(BARE, "{}\tRoot;{}\n"),
    "numbered prefixes": re.sub(r"\w__", "D_0__", table()),
    "leaf first": table({name: ";".join(lineage.split(";")[::-1]) for name, lineage in BARE.items()}),
    "no-break spaces": table().replace(";", "; ").replace(" ", "\xa0"),
    "bars": table().replace(";", "|"),
    "from a spreadsheet": "\ufeffMy references\r\n\r\nid,lineage\r\n" + table(form='{},"{}"\r\n') + ",\r\n",
    "semicolons, quoted": "Feature ID;Taxon\n" + table(form='{};"{}"\n'),
    "semicolons, bare": table(BARE, "{};{}\n"),
    "spaces": table(form="{}  {}\n").replace(";", "; "),
    "joined files": "".join(f"id\tlineage\n{line}" for line in table().splitlines(keepends=True)),
    "rank columns": rank_columns(),
    "rank columns, shuffled": rank_columns(",", [6, 0, 3, 5, 1, 2, 4]),
    "rank columns from R": rank_columns(empty="NA").removeprefix("id\t"),
    "silva fasta": table(BARE, ">{} {}\nACGT\nAC\n"),
    "gtdb fasta": table(form=">{} {} [location=1..9] [ssu_len=9]\nACGT\n"),
}


@pytest.fixture
def build(tmp_path):
    def build(text, *maps):
        paths = [tmp_path / f"file{number}" for number in range(1 + len(maps))]
        for path, content in zip(paths, (text, *maps), strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return build_index(paths[0], paths[1:])

    return build


@pytest.fixture
def dump(tmp_path):
    return shutil.copytree(TOY, tmp_path / "dump")


def taxa_of(index):
    taxonomy = index.taxonomy
    parents = taxonomy.taxids[index.tree.parents].tolist()
    return {
        taxid: (parents[node], taxonomy.rank(node), taxonomy.name(node))
        for node, taxid in enumerate(taxonomy.taxids.tolist())
    }


def path_of(index, reference):
    (node,) = index.references.resolve(Strings.of([reference]))
    return [f"{index.taxonomy.rank(n)} {index.taxonomy.name(n)}" for n in index.tree.lineage(node)[1:]]


def edit(path, change):
    path.write_text(change(path.read_text()))


def test_a_lineage_table_leaves_out_empty_levels_and_keeps_homonyms_apart(build):
    index = build(table())
    assert path_of(index, "r3") == ["domain Bacteria", "phylum Ludota", "genus Bus", "species Bus primus"]
    assert path_of(index, "NA")[-1] == "genus Aus"
    assert (index.taxonomy.name(0), index.taxonomy.taxids[0], index.tree.size) == ("root", 1, 14)
    with pytest.raises(InputError, match=r"(?s)2 taxa are named 'Aus'.*genus in Faceae"):
        index.taxonomy.find("Aus")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_lineage_table_gives_the_same_index(build, spelling):
    clean, index = build(table()), build(SPELLINGS[spelling])
    assert taxa_of(index) == taxa_of(clean)
    assert sorted(index.references.keys.to_list()) == sorted(LINEAGES)
    assert index.references.nodes.tolist() == clean.references.nodes.tolist()


def test_invented_taxids_ignore_order_and_other_rows_and_are_never_ncbis(build):
    whole = taxa_of(build(table()))
    assert taxa_of(build(table(dict(reversed(LINEAGES.items()))))) == whole
    assert taxa_of(build(table({"r3": LINEAGES["r3"]}))).items() < whole.items()
    assert sorted(whole)[1] >= 10**9


def test_taxids_stay_distinct_when_their_hashes_collide(build):
    lines = [f"r{number}\td__Bacteria;s__S{number}\n" for number in range(100_000)]  # About four collisions.
    forwards, backwards = build("".join(lines)), build("".join(reversed(lines)))
    assert forwards.tree.size == 100_002
    assert np.array_equal(forwards.taxonomy.names.data, backwards.taxonomy.names.data)


@pytest.mark.parametrize(
    ("header", "reference"),
    [
        ("Bacteria;Ludota;", "Bacteria;Ludota;"),
        ("Aus|A1|SH1|reps|k__Bacteria;p__Ludota", "Aus|A1|SH1|reps|k__Bacteria;p__Ludota"),
        ("A1;tax=d:Bacteria,p:Ludota;", "A1;tax=d:Bacteria,p:Ludota;"),
    ],
)
def test_a_fasta_name_may_hold_the_lineage(build, header, reference):
    assert path_of(build(f">{header}\nACGT\n"), reference) == ["domain Bacteria", "phylum Ludota"]


def test_no_rank_is_guessed_under_a_domain_whose_depth_varies(build):
    index = build("e\tEukaryota;A;B;C;D;E;F;G;H\nb\tBacteria;Ludota\n")
    assert path_of(index, "e")[:2] == ["domain Eukaryota", "no rank A"]
    assert path_of(index, "b") == ["domain Bacteria", "phylum Ludota"]


def test_silvas_list_of_taxa_keeps_its_ids_and_ranks_and_takes_its_own_map(build):
    taxa = "Eukaryota;\t4\tdomain\t\t\nEukaryota;Opis;\t7\tsuperkingdom\t\t138\nEukaryota;Opis;Aus;\t9\tgenus\t\t138\n"
    index = build(taxa, "primaryAccession\tstart\tstop\tpath\torganism_name\ttaxid\nAB1\t1\t1500\tEukaryota;\tx\t9\n")
    assert path_of(index, "AB1.1.1500") == ["domain Eukaryota", "superkingdom Opis", "genus Aus"]
    assert taxa_of(index)[9] == (7, "genus", "Aus")


def test_a_taxid_column_gives_the_taxids(build):
    index = build("tax_id\tspecies\tgenus\n1\tAus primus\tAus\n5\t\tAus\n9\tAus primus\tAus\n", "r\t9\n")
    assert taxa_of(index)[1] == (5, "species", "Aus primus")
    assert path_of(index, "r") == ["genus Aus", "species Aus primus"]


@pytest.mark.parametrize(
    "text",
    [
        "51\t50\tspecies\tAus primus\n1\t0\tno rank\troot\n50\t1\tgenus\tAus\n",
        "id,parent,rank,name\n51,50.0,species,Aus primus\n50,1.0,genus,Aus\n1,,,root\n",
        "51\t50\tAus primus\tspecies\n50\t1\tAus\tgenus\n",
        "Name,Parent ID,Rank,Tax ID\nAus primus,50,species,51\nAus,1,genus,50\nroot,,,1\n",
    ],
)
def test_a_table_of_parents(build, text):
    expected = {1: (1, "no rank", "root"), 50: (1, "genus", "Aus"), 51: (50, "species", "Aus primus")}
    assert taxa_of(build(text)) == expected


def test_a_table_of_parents_with_ids_of_text(build):
    text = "a1\tAus\tspecies\nAus\tlife\tgenus\nBus\tlife\tgenus\n"
    assert path_of(build(text), "a1") == ["genus Aus", "species a1"]
    assert path_of(build(text, "r\tAus\n"), "r") == ["genus Aus"]
    assert taxa_of(build("GCF_1\t562\tassembly\n562\t1\tspecies\n"))[562] == (1, "species", "562")


@pytest.mark.parametrize("kind", ["tar.gz", "zip"])
@pytest.mark.parametrize(("folder", "suffix"), [("", ""), ("./taxdump/", ".gz")])
def test_a_dump_in_an_archive(tmp_path, kind, folder, suffix):
    pack = gzip.compress if suffix else bytes
    members = {f"{folder}{path.name}{suffix}": pack(path.read_bytes()) for path in sorted(TOY.iterdir())}
    members[f"{folder}._nodes.dmp"] = b"\0\5\x16\7"
    path = tmp_path / "download"
    with zipfile.ZipFile(path, "w") if kind == "zip" else tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            if kind == "zip":
                archive.writestr(name, content)
            else:
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    index = build_index(path)
    assert taxa_of(index) == taxa_of(build_index(TOY))
    assert index.taxonomy.find(59) == index.taxonomy.find(51)

    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="truncated"):
        build_index(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.rstrip("\t|\n"),
        lambda text: re.sub(r"(?m)^1\t\|\t(1|root)\t.*\n", "", text),
        lambda text: text.replace("\t|\t\t|\tscientific name", ""),
        lambda text: text.replace("\t|\t", "\t").replace("\t|", ""),
        lambda text: text.replace("\t", " "),
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: "".join(reversed(text.splitlines(keepends=True))) * 2,
    ],
    ids=["no final newline", "no root", "two columns of names", "no bars", "no tabs", "windows", "repeated rows"],
)
def test_a_home_made_dump(dump, change):
    for name in "nodes.dmp", "names.dmp":
        edit(dump / name, change)
    (dump / "merged.dmp").unlink()
    assert taxa_of(build_index(dump)) == taxa_of(build_index(TOY))


def test_a_dump_is_found_from_above_or_from_one_of_its_files(dump):
    assert taxa_of(build_index(dump.parent)) == taxa_of(build_index(dump / "names.dmp")) == taxa_of(build_index(TOY))


def test_only_scientific_names_count_and_a_missing_one_is_reported(dump, caplog):
    edit(dump / "names.dmp", lambda text: "50\t|\tOld\t|\t\t|\tsynonym\t|\n" + text.replace("61\t|", "999\t|"))
    taxa = taxa_of(build_index(dump))
    assert (taxa[50][2], taxa[61][2]) == ("Aus", "61")
    assert "such as 61, have no scientific name" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("40\t|\t30", "40\t|\t51", "cycle.*51 -> 50"),
        ("60\t|\t40", "60\t|\t60", "both their own parent"),
        ("60\t|\t40", "60\t|\t77", "taxid 60 is an orphan: its parent 77"),
        ("61\t|\t60", "51\t|\t60", "taxid 51 more than once"),
        ("61\t|\t60", "61\t|\tsixty", "nodes.dmp, line 11: the parent's taxid is 'sixty'"),
    ],
)
def test_a_broken_dump_is_refused(dump, old, new, message):
    edit(dump / "nodes.dmp", lambda text: text.replace(old, new))
    with pytest.raises(InputError, match=message):
        build_index(dump)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("A1\t51\nA2\t52\n", "goes with --map"),
        (">A1 Aus primus\nACGT\n", "headers hold no lineages"),
        ("a\tb\tgenus\nb\ta\tgenus\n", "cycle"),
        ("a\t\tgenus\nb\tc\tspecies\n", "the parent 'c' has no row"),
        ("taxid\tgenus\tspecies\n5\tAus\tprimus\n5\tBus\tprimus\n", "taxid 5 has two lineages"),
        ("genus\tspecies\nAus\tprimus\n", "none for the references"),
        ("a\td__A;p__B\n\td__A;p__C\n", "line 2: the row has no id"),
        ("a\td__A;p__B\nb\td__A;p__é\n".encode("latin-1"), "line 2: the text is not UTF-8"),
        ("a\t" + "A;" * 2000, "2,000 levels deep"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_broken_table_is_refused(build, content, message):
    with pytest.raises(InputError, match=message):
        build(content)


def test_damage_gives_an_index_or_a_clear_error(tmp_path, dump):
    chance = random.Random(1)
    scraps = [*(bytes([byte]) for byte in b'\t\n\r;|,"#> _0\xff\0'), b"-1", b"9" * 30, b"1e5", b"genus", b"parent"]
    tables = [
        *SPELLINGS.values(),
        "51\t50\tspecies\tA\n50\t1\tgenus\tB\n",
        "id,parent\na,b\nb,\n",
        "Archaea;\t2\tdomain\n",
    ]
    tables.append("tax_id\tgenus\tspecies\n5\tAus\tprimus\n6\t7\t8\n")

    def damaged(data):
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data) + 1)
            data = data[:at] + chance.choice([b"", *scraps]) + data[at + chance.choice([0, 0, 1, 1, 5, 40, 9999]) :]
        return data

    outcomes = set()
    for turn in range(900):
        if turn % 3:
            victim = tmp_path / "table"
            original, arguments = chance.choice(tables).encode(), [victim]
        else:
            victim = dump / chance.choice(["nodes.dmp", "names.dmp", "merged.dmp", "map.tsv"])
            original, arguments = victim.read_bytes(), [dump, [dump / "map.tsv"]]
        victim.write_bytes(damaged(original))
        try:
            outcomes.add(len(build_index(*arguments).taxonomy.names.to_list()) > 0)
        except InputError:
            outcomes.add("refused")
        victim.write_bytes(original)
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    ("files", "taxa", "reference", "last"),
    [
        ("../gold/taxdump ../gold/ref2taxid.tsv", 6424, "7000004128189528", "species Acidothermus cellulolyticus"),
        ("../gold/lineages.tsv", 6424, "7000004128189528", "species Acidothermus cellulolyticus"),
        ("woltka/taxonomy woltka/taxonomy/nucl/nucl2tid.txt", 486, "NC_000853", "no rank Thermotoga maritima MSB8"),
        ("woltka/taxonomy/lineages.txt woltka/taxonomy/nucl/nucl2g.txt", 320, "NC_002505", "species Vibrio cholerae"),
        ("woltka/taxonomy/rank_names.tsv", 320, "G000006745", "species Vibrio cholerae"),
        ("woltka/taxonomy/rank_tids.tsv", 320, "G000006745", "species 666"),
        ("diamond diamond/nr_10k.taxids.tsv", 13966, "2VGF_A", "species Homo sapiens"),
        ("emu/example_customdb emu/example_customdb/ex_seq2tax.map", 37, "Bacillus_subtilis_16S_1", "genus Bacillus"),
        ("emu/example_customdb/ex-taxonomy.tsv", 35, "1386", "genus Bacillus"),
        ("emu/example_customdb/ex-taxonomy2.tsv", 33, "1386", "genus Bacillus"),
        ("emu/emu_database/taxonomy.tsv", 21815, "562", "species Escherichia coli"),
        ("emu/silva_database/taxonomy.tsv", 19276, "1", "species amygdali"),
        ("dada2/example_train_set.fa.gz", 184, "Bacteria;Parcubacteria;", "phylum Parcubacteria"),
        ("ngslca ngslca/acc2taxid.map.gz", 152066, "NW_025544888.1", "species s__Histoplasma capsulatum"),
        ("multitax/gg.txt.gz", 34, "179180", "genus Synechococcus"),
        ("multitax/gtdb_ar.tsv.gz", 30, "GB_GCA_000341715.1", "species Methanosarcina mazei"),
        ("multitax/custom2.tsv.gz", 12, "GCF_018853795.1", "assembly Acidithiobacillus thiooxidans"),
        ("multitax/custom_unit_test.tsv.gz", 14, "5.1", "rank-5 Node5.1"),
        ("multitax/custom.tsv.gz", 22, None, None),
        ("multitax/silva.txt.gz", 30, None, None),
        ("multitax/ncbi.tar.gz", 54, None, None),
    ],
)
def test_published_files(shared, files, taxa, reference, last):
    source, *maps = (shared / "data/public" / name for name in files.split())
    index = build_index(source, maps)
    assert index.tree.size == taxa
    assert path_of(index, reference)[-1] == last if reference else index.references.keys.size == 0
