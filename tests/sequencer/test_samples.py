"""Which run, sample and time a read gets."""

import codecs

import pytest

from cladecast.errors import InputError
from cladecast.messages.models import Sample, now_ms
from cladecast.sequencer.headers import Header
from cladecast.sequencer.samples import Place, Samples
from cladecast.sequencer.settings import SourceSettings
from cladecast.sequencer.sheet import SampleSheet
from tests.runs import RUN, START, START_MS, fastq, put, put_bam, reads_by_name, reads_by_sample, reads_of

SHEET = "barcode,alias,type\nbarcode01,ann,test_sample\nbarcode02,water,negative_control\n"


@pytest.mark.parametrize(
    ("path", "comment", "run_name", "name"),
    [
        ("fastq_pass/barcode01/a.fastq.gz", "runid=r1 barcode=barcode01", "r1", "barcode01"),
        ("fastq_pass/ann/a.fastq.gz", "barcode=barcode01 barcode_alias=ann", "run", "ann"),
        ("fastq_pass/unclassified/a.fastq.gz", "", "run", "unclassified"),
        ("fastq_pass/a.fastq.gz", "runid=r1 sample_id=soil", "r1", "soil"),
        ("fastq_pass/a.fastq.gz", "runid=r1 sample_id=no_sample", "r1", "run"),
        ("calls.fastq", "RG:Z:r1_dna_sup@v5\tSM:Z:barcode07\tal:Z:bob", "r1", "bob"),
        ("calls.fastq", "RG:Z:r1_dna_sup@v5\tSM:Z:barcode07", "r1", "barcode07"),
        ("FAO1_pass_my_ann_0a1b2c3d_e8323b08_12.fastq.gz", "", "run", "my_ann"),
        ("FAO1_pass_0a1b2c3d_e8323b08_12.fastq.gz", "", "run", "run"),
        ("monday/fastq_pass/barcode01/a.fastq", "", "monday", "barcode01"),
        ("lab/tuesday/barcode01/a.fastq", "", "lab/tuesday", "barcode01"),
        ("ann/0.fastq", "", "run", "ann"),
        ("patient_1.fastq.gz", "", "run", "patient_1"),
        ("mock.part_003.fq.gz", "", "run", "mock"),
        ("ann_S3_L002_R2_001.fastq.gz", "2:N:0:ACGT", "run", "ann"),
    ],
)
def test_the_sample_of_a_read_in_a_folder(run, path, comment, run_name, name):
    origin = Samples(SourceSettings()).origin(Place.of(run / path, run), Header.parse(comment))
    assert origin.sample == Sample(run_name, name)


def test_options_name_a_file_but_never_pool_a_folders_barcodes(run):
    samples, header = Samples(SourceSettings(sample="all", run="mine")), Header.parse("runid=r1 barcode=barcode01")
    assert samples.origin(Place.of(run / "a.fastq"), header).sample == ("mine", "all")
    assert samples.origin(Place.of(run / "a.fastq", run), header).sample == ("r1", "barcode01")
    assert samples.origin(Place.of(run / "a.fastq", run), Header.parse("")).sample == ("mine", "all")


def test_each_run_has_its_own_barcodes(run, take):
    reads = reads_of("A2.1", 3)
    put(run / "monday/fastq_pass/barcode01/0.fastq", fastq(reads, "runid=r1"))
    put(run / "tuesday/fastq_pass/barcode01/0.fastq", fastq(reads[:2], "runid=r2"))
    assert reads_by_sample(take(run)) == {("r1", "barcode01"): 3, ("r2", "barcode01"): 2}


def test_mates_are_two_reads(run, take):
    pair = [("M1:5:FC:1:1:10:20", reads_of("A2.1", 1)[0].bases[:150])]
    put(run / "ann_R1.fastq", fastq(pair, "1:N:0:ACGT"))
    put(run / "ann_R2.fastq", fastq(pair, ""))
    pieces = take(run)
    assert sorted(piece.reads.batch.reads.text(0)[-5:] for piece in pieces) == [":20/1", ":20/2"]
    assert reads_by_name(pieces) == {"ann": 2}


@pytest.mark.parametrize(
    ("comment", "time"),
    [
        (f"ch=5 start_time={START}", START_MS),
        ("start_time=2024-03-01T12:00:00.357928+02:00 read=3", START_MS + 357),
        ("DT:Z:2024-02-01T00:00:00Z\tst:Z:2024-03-01T10:00:00.160+00:00\tch:i:4", START_MS + 160),
        ("start_time=2024-03-01T10:00:00", START_MS),
        ("start_time=yesterday", -1),
        ("start_time=9999-01-01T00:00:00Z", -1),
        ("start_time=0001-01-01T00:00:00+14:00", -1),
        ("", -1),
    ],
)
def test_start_times(comment, time):
    assert Header.parse(comment).time == time


def test_a_read_without_a_time_gets_the_present(run, take):
    before = now_ms()
    (piece,) = take(put(run / "a.fastq", fastq(reads_of("A2.1", 1)) + fastq(reads_of("A2.1", 1), "")))
    assert piece.reads.times[0] == START_MS
    assert before <= piece.reads.times[1] <= now_ms()


def test_bam_gives_alias_run_and_time(run, take):
    (piece,) = take(put_bam(run / "calls.bam", reads_of("A2.1", 2), "barcode01", alias="ann"))
    assert reads_by_sample([piece]) == {(RUN, "ann"): 2}
    assert piece.reads.times.tolist() == [START_MS] * 2


def test_real_minknow_headers(shared, take):
    (piece,) = take(shared / "data/public/nanotest/reads-mixed-timestamp.fastq")
    assert piece.reads.times.tolist() == [1_694_558_207_000, 1_694_607_432_357]
    assert piece.reads.samples == [("9ff0fede59c6669aa7f0d860aa73a4f0959d4b99", "reads-mixed-timestamp")]


def test_real_dorado_sam(shared, take):
    path = shared / "data/public/ontime/test.sam"
    records = [line for line in path.read_text().splitlines() if not line.startswith("@")]
    (piece,) = take(path)
    names = [piece.reads.samples[number].name for number in piece.reads.sample_of]
    assert names == ["unclassified", *(line.split("BC:Z:SQK-RBK114-96_")[1][:9] for line in records[1:])]
    assert {sample.run for sample in piece.reads.samples} == {"14d2b999e7ec57947da0a64223c902f9ec513575"}
    assert piece.reads.times[0] == 1_695_484_970_388


@pytest.mark.parametrize("folders", [("barcode01", "barcode02"), ("ann", "water")])
def test_a_sheet_names_samples_and_marks_controls(run, take, folders):
    put(run / "sample_sheet_FAO42657.csv", SHEET)
    for folder in *folders, "barcode03":
        put(run / "fastq_pass" / folder / "0.fastq", fastq(reads_of("A2.1", 1)))
    pieces = take(run)
    assert reads_by_name(pieces) == {"ann": 1, "water": 1, "barcode03": 1}
    assert {sample for piece in pieces for sample in piece.reads.controls} == {(RUN, "water")}


def test_a_sheet_holds_only_for_its_own_run(run, take):
    put(run / "monday/sample_sheet.csv", SHEET)
    for day in "monday", "tuesday":
        put(run / day / "fastq_pass/barcode01/0.fastq", fastq(reads_of("A2.1", 1), ""))
    assert set(reads_by_sample(take(run))) == {("monday", "ann"), ("tuesday", "barcode01")}


def test_a_late_sheet_marks_the_control_and_splits_no_sample(run):
    samples, read = Samples(SourceSettings()), (Place.of(run / "barcode02/0.fastq", run), Header.parse(""))
    first = samples.origin(*read)
    assert samples.add_sheet(put(run / "sample_sheet.csv", SHEET)) == {first.sample}
    assert samples.origin(*read) == first


@pytest.mark.parametrize(
    "text",
    [
        codecs.BOM_UTF8.decode() + SHEET.replace("\n", "\r\n"),
        SHEET.replace(",", ";"),
        SHEET.replace(",", "\t"),
        "Run 12, March\n\n" + SHEET.replace("\n", "\n,,\n"),
        '"Type", "Sample name", "Barcode"\n"", "ann", "NB01"\n"Negative control", "water ", "2"\n',
        "kit,flow_cell_id,barcode,alias,type\nk,,Barcode1,ann,na\nk,,BC02,water,no_template_control",
    ],
)
def test_sheets_as_people_save_them(run, text):
    clean = SampleSheet.read(put(run / "clean.csv", SHEET))
    assert SampleSheet.read(put(run / "sheet.csv", text)).entries == clean.entries
    assert len(clean.entries) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHEET + "barcode03,ann,na\n", "line 4: 'ann' is listed twice"),
        (SHEET + "barcode01,bob,na\n", "line 4: 'barcode01' is listed twice"),
        (SHEET + "barcode03,bob,control\n", "line 4: the type 'control' is unknown"),
        (SHEET + "barcode03,barcode04,na\n", "line 4: barcode03 cannot have the alias"),
        ("barcode01,ann\n", "no header line"),
        (SHEET.encode("utf-16"), "UTF-8"),
        (SHEET.replace("ann", "Zoë").encode("cp1252"), "UTF-8"),
    ],
)
def test_a_doubtful_sheet_is_refused(run, content, message):
    with pytest.raises(InputError, match=message):
        SampleSheet.read(put(run / "sheet.csv", content))


def test_a_sheet_for_several_flow_cells(run):
    sheet = SampleSheet.read(put(run / "s.csv", "flow_cell_id,barcode,alias\nFA1,barcode01,ann\nFA2,barcode01,bob\n"))
    assert sheet.find("barcode01", "FA2").alias == "bob"
    assert sheet.find("barcode01", "FA3") is None
    with pytest.raises(InputError, match="several flow cells"):
        sheet.find("barcode01", "")


def test_minknows_sheet_of_a_run_without_one(run):
    text = (
        "protocol_run_id,position_id,flow_cell_id,sample_id,experiment_id,flow_cell_product_code,kit\n1,2,3,4,5,6,7\n"
    )
    assert not SampleSheet.read(put(run / "sheet.csv", text)).entries
