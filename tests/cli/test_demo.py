from tests.conftest import rows_of, run_cladecast


def columns_of(output):
    """Each method's counts, as the demo prints them."""
    columns, methods = {}, []
    for line in output.split("The ranks of")[0].splitlines():
        if ": reads" in line:
            methods = line[34:].split()
        elif line:
            for method, count in zip(methods, line[34:].split(), strict=True):
                columns.setdefault(method, []).append(int(count.replace(",", "")))
    return columns


def test_the_demo_accounts_for_every_read_and_keeps_its_files(tmp_path):
    output = run_cladecast("demo", "-o", tmp_path).stdout
    columns = columns_of(output)
    assert {method: sum(counts) for method, counts in columns.items()} == dict.fromkeys(
        ["truth", "lca", "tango", "mtr", "posterior"], 3000
    )
    species_at = {line.split()[0]: line.count("s") for line in output.split("(1):\n")[1].splitlines()[:-1]}
    assert species_at["0.0"] > species_at["0.5"] > species_at["1.0"]
    again = run_cladecast("assign", tmp_path / "gut.tsv.xz", "--index", tmp_path / "index", "--method", "mtr").stdout
    assert rows_of(again) == rows_of((tmp_path / "gut.mtr.tsv").read_text())


def test_the_demo_leaves_other_files_alone(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "other files" in run_cladecast("demo", "-o", tmp_path, status=1).stderr
    assert (tmp_path / "README.md").read_text() == "mine"


def test_the_demo_gives_the_same_through_kafka(broker):
    offline = columns_of(run_cladecast("demo").stdout)
    del offline["tango"]
    assert columns_of(run_cladecast("demo", "--bootstrap", broker.bootstrap()).stdout) == offline
