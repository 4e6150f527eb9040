"""Real reads of two mock communities, dropped file by file into a folder, with and without Kafka."""

import gzip
import json

import pytest

from cladecast.formats.index_file import open_index
from tests.following import Command, Live
from tests.runs import direct_counts, put

ZYMO = {
    "Bacillus subtilis",
    "Enterococcus faecalis",
    "Escherichia coli",
    "Lactobacillus fermentum",
    "Listeria monocytogenes",
    "Pseudomonas aeruginosa",
    "Salmonella enterica",
    "Staphylococcus aureus",
}
SAMPLES = {
    "barcode01": ("trana/medium_Mock_dil_1_2_BC1.fastq.gz", 100),
    "barcode03": ("trana/medium_Mock_dil_1_2_BC3.fastq.gz", 100),
    "pacbio": ("dada2/samPB.fastq.gz", 500),
}
READS_PER_FILE = 50


def drop_files(shared, run, order):
    """Yields the reads so far after each file."""
    files = []
    for sample, (name, _) in SAMPLES.items():
        lines = gzip.decompress((shared / "data/public" / name).read_bytes()).decode().splitlines(keepends=True)
        for start in range(0, len(lines), 4 * READS_PER_FILE):
            files.append((run / "fastq_pass" / sample / f"{start}.fastq.gz", lines[start : start + 4 * READS_PER_FILE]))
    for number, (path, lines) in enumerate(order(files), 1):
        put(path, "".join(lines))
        yield number * READS_PER_FILE


@pytest.fixture(scope="module")
def watchlist(tmp_path_factory):
    return put(tmp_path_factory.mktemp("watchlist") / "taxa.txt", "Bacillus anthracis\nStreptococcus agalactiae\n")


@pytest.fixture(scope="module")
def output(shared, gold_index_path, watchlist, tmp_path_factory):
    run, output = tmp_path_factory.mktemp("run"), tmp_path_factory.mktemp("output")
    options = "--reference", shared / "data/gold/references.fasta.gz", "--watchlist", watchlist
    with Live(run, "--index", gold_index_path(), "-o", output, *options) as live:
        for reads in drop_files(shared, run, list):
            live.until(lambda n=reads: sum(sum(direct_counts(path).values()) for path in output.glob("*.kreport")) == n)
        live.stop()
    return output


def test_the_pacbio_mock_has_its_eight_species_and_no_other(output):
    rows = [line.split("\t") for line in (output / "pacbio.kreport").read_text().splitlines()]
    species = {row[5].strip(): int(row[1]) for row in rows if row[3] == "S"}
    assert set(species) == ZYMO
    assert sum(species.values()) >= 0.95 * 500


def test_the_nanopore_mock_never_raises_a_false_alarm(output):
    alerts = [json.loads(line) for line in (output / "alerts.jsonl").read_text().splitlines()]
    assert not [alert for alert in alerts if (alert["name"], alert["level"]) == ("Bacillus anthracis", "detected")]
    latest = {alert["sample"]: alert["level"] for alert in alerts if alert["name"] == "Streptococcus agalactiae"}
    assert latest == {"barcode01": "detected", "barcode03": "detected"}


def test_kafka_gives_the_same(shared, gold_index_path, watchlist, output, topics, tmp_path):
    def profiles():
        return {each["sample"]: each for each in topics.latest("profiles") if each["method"] == "posterior"}

    def levels(alerts):
        latest = {(alert["sample"], alert["taxid"]): (alert["level"], alert["reads"]) for alert in alerts}
        return {key: state for key, state in latest.items() if state[0] != "cleared"}

    (run := tmp_path / "run").mkdir()
    refining = "--index", gold_index_path(), "--store", tmp_path / "store", "--watchlist", watchlist, "--every", 1
    expected = levels(map(json.loads, (output / "alerts.jsonl").read_text().splitlines()))
    with (
        Command("feed", run, "--reference", shared / "data/gold/references.fasta.gz", *topics.options) as feed,
        Command("refine", *refining, "--metrics-port", 0, *topics.options) as refine,
    ):
        for reads in drop_files(shared, run, reversed):
            feed.until(lambda n=reads: len(topics.messages("hits")) == n)
        refine.until(lambda: sum(profile["reads"] for profile in profiles().values()) == reads)
        refine.until(lambda: levels(topics.messages("alerts")) == expected)
    taxonomy = open_index(gold_index_path()).taxonomy
    for sample, (_, reads) in SAMPLES.items():
        taxa = profiles()[sample]["taxa"].items()
        named = {taxonomy.name(taxonomy.find(taxid)) if int(taxid) else "unclassified": n for taxid, n in taxa}
        assert named == direct_counts(output / f"{sample}.kreport")
        assert sum(named.values()) == reads
