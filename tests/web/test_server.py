import base64
import json
import logging
import re
import socket
from urllib.parse import urlencode

import pytest

from cladecast.errors import CladecastError
from cladecast.web.access import TOKEN_VARIABLE
from tests.conftest import rows_of, run_cladecast
from tests.web.messages import board_of, profile, window

TOKEN = "0123456789abcdef-é"
PATHS = ["/", "/static/main.js", "/api/overview", "/download/tsv?method=best", "/download/report.html"]


def basic(password):
    return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()


@pytest.fixture
def board():
    return board_of(window({0: 2, 50: 5, 61: 3}), profile({0: 2, 511: 5, 61: 3}))


def test_it_is_on_loopback_and_read_only(serve, board):
    site = serve(board)
    assert site.url.startswith("http://127.0.0.1:")
    assert {site.get(path).status for path in PATHS} == {200}
    assert {site.get(path, method).status for path in PATHS for method in ("POST", "PUT", "DELETE")} == {405}


def test_the_policy_allows_only_this_responses_own_tags(serve, board):
    site = serve(board)
    first, second = (site.get("/").getheader("Content-Security-Policy") for _ in range(2))
    assert first != second
    assert re.match(r"default-src 'none'; script-src 'nonce-[\w-]+'; style-src 'nonce-[\w-]+';", first)
    assert site.get("/api/overview").getheader("X-Content-Type-Options") == "nosniff"


def test_foreign_host_names_are_refused(serve, board):
    site = serve(board, allow_host=["Bench.example"])
    for host in "localhost", "LOCALHOST.:80", "127.0.0.1:1", "[::1]:8080", "[::1]", "bench.example:443":
        assert site.get("/api/status", Host=host).status == 200, host
    for host in (
        "other.example",
        "localhost.other.example",
        "127.0.0.1.other.example:80",
        "192.0.2.1",
        "a@localhost",
        "",
    ):
        assert site.get("/api/status", Host=host).status == 403, host
    assert {site.get(path, Host="other.example").status for path in PATHS} == {403}


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "bench.example"])
def test_any_other_address_needs_a_token(serve, board, address):
    with pytest.raises(CladecastError, match="needs a token"):
        serve(board, listen=address)


def test_the_token_guards_all_but_health(serve, board, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    site = serve(board, listen="0.0.0.0")
    assert {site.get(path).status for path in PATHS} == {401}
    assert {site.get(path, Authorization=basic(TOKEN)).status for path in PATHS} == {200}
    assert site.get("/", Authorization=f"Bearer {TOKEN}".encode(), Host="192.0.2.1:8080").status == 200
    for wrong in basic(TOKEN[:-1]), basic(""), "Bearer", "Basic é", "Basic a":
        assert site.get("/", Authorization=wrong).status == 401
    assert site.get("/", Authorization=basic(TOKEN), Host="other.example").status == 403
    assert site.get("/healthz", Host="other.example").body == b"alive\n"


def test_a_token_file_as_an_editor_saves_it_and_no_token_in_the_log(serve, board, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "token").write_text(f"{TOKEN}\r\n", "utf-8-sig")
    site = serve(board, token_file=tmp_path / "token")
    assert [site.get("/").status, site.get("/", Authorization=basic(TOKEN)).status] == [401, 200]
    with socket.create_connection(("127.0.0.1", site.port)) as connection:
        connection.sendall(f"GET / HTTP/1.1\r\nAuthorization Bearer {TOKEN}\r\n\r\n".encode())
        assert b"400" in connection.recv(100)
    site.stop()
    assert TOKEN[:16] not in caplog.text


@pytest.mark.parametrize("text", ["", "short", f"{TOKEN}\n{TOKEN}"])
def test_a_weak_token_is_refused(serve, board, tmp_path, text):
    (tmp_path / "token").write_text(text)
    with pytest.raises(CladecastError, match="at least 16"):
        serve(board, token_file=tmp_path / "token")


def test_the_command_names_a_port_that_is_taken(serve, board):
    port = serve(board).port
    done = run_cladecast("dashboard", "--port", port, "--bootstrap", f"127.0.0.1:{port}", status=1)
    assert "try --port 0" in done.stderr


def test_bad_requests_get_a_reason(serve, board):
    site = serve(board)
    for path, status in {
        "/api/sample?name=s1": 404,
        "/api/comparison?method=best&rank=tribe": 400,
        "/api/reads?run=r&name=s1&method=lca&taxid=-1": 400,
        f"/api/reads?run=r&name=s1&method=lca&taxid={'9' * 30}": 400,
        "/download/kreport?method=best": 404,
        "/download/tsv?method=mtr": 404,
        "/download/exe?method=best": 404,
        "/static/..%2Fserver.py": 404,
    }.items():
        assert site.get(path).status == status, path


def test_reads_are_asked_for_with_the_taxons_descendants(serve, board):
    site = serve(board)
    for taxid, expected in (50, [50, 51, 52, 511]), (0, [0]), ("50&alone=true", [50]):
        found = json.loads(site.get(f"/api/reads?run=r&name=s1&method=lca&taxid={taxid}").body)
        assert [read["taxid"] for read in found["reads"]] == expected


def test_downloads_hold_the_chosen_methods_counts(serve, board):
    site = serve(board)
    for method, expected in ("best", {"0": "2", "511": "5", "61": "3"}), ("lca", {"0": "2", "50": "5", "61": "3"}):
        table = rows_of(site.get(f"/download/tsv?method={method}").body.decode())
        assert {row["taxid"]: row["s1"] for row in table} == expected
    for extension in "kreport", "krona.txt", "biom", "cami.txt":
        assert b"Aus primus" in site.get(f"/download/{extension}?run=r&name=s1&method=posterior").body


def test_two_runs_samples_stay_apart_in_a_download(serve):
    board = board_of(profile({51: 1}, run="a/b", sample="c"), profile({51: 2}, run="a", sample="b/c"))
    row = rows_of(serve(board).get("/download/tsv?method=best").body.decode())[-1]
    assert (row["a%2Fb/c"], row["a/b/c"]) == ("1", "2")


@pytest.mark.parametrize(
    ("name", "saved"), [('../../x"; y=\\z', "x_y_z"), ("..", "sample"), ("prøve 1", "pr%C3%B8ve_1")]
)
def test_a_name_cannot_steer_a_download(serve, name, saved):
    site = serve(board_of(profile({51: 1}, run="", sample=name)))
    response = site.get(f"/download/kreport?{urlencode({'name': name, 'method': 'best'})}")
    assert response.getheader("Content-Disposition") == f"attachment; filename*=UTF-8''{saved}.best.kreport"
