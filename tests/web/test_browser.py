"""The page in a real Chromium. Any error in its console, a breach of the content policy included, fails the test."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.page import large_board
from cladecast.messages.models import Taxon, now_ms
from cladecast.stages.board.state import Board
from cladecast.web.document import html_report
from tests.web.messages import TAXA, alert, board_of, profile, window

SAMPLE = "#view=sample&run=r&name=s1"
MARKUP = '</script><img src=x><a href="#x">&amp; %{y} $nonce'

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        message = "NOT TESTED IN A BROWSER: install chromium to run this test"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1300, "height": 1400}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    page.close()
    assert [error for error in errors if "net::ERR_" not in str(error)] == []


@pytest.fixture
def board():
    return board_of(
        window({0: 20, 50: 350, 61: 150}),
        window({50: 350, 61: 150}, minute=1),
        profile({0: 20, 511: 500, 52: 200, 61: 300}, unassigned={"no-hits": 15, "host": 5}),
        profile({0: 20, 51: 700, 61: 300}, "mtr"),
        profile({61: 4}, sample="blank", control=True),
        alert(52, "possible", note="The reads cannot tell it from its relatives."),
        alert(61, "detected", reads=300, control_reads=4),
        alert(51, "cleared"),
    )


def taxa_of(page):
    return page.locator("#taxa tbody th a")


def click_on(page, locator):
    """Plotly's labels let the mouse through to their sectors."""
    box = locator.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_the_overview_puts_alerts_first(page, serve, board):
    page.goto(serve(board).url)
    expect(page.locator("h1")).to_have_text("1,024 reads in 2 samples. Enough data in 1 of 1.")
    expect(page.locator("h2")).to_have_text(["Alerts", "Samples"])
    detected, possible = page.locator("#alerts > ul > li").all_inner_texts()
    assert all(part in detected for part in ("Detected", "Bus primus", "300 reads", "4 reads in the negative controls"))
    assert all(part in possible for part in ("Possible", "cannot tell it from its relatives"))
    expect(page.locator("#alerts summary")).to_have_text("1 cleared by later reads")
    expect(page.locator("#samples td.verdict")).to_have_text(["Negative control", "✓ Enough data"])
    page.get_by_role("button", name="Reads").click()
    expect(page.locator("#samples tbody th a")).to_have_text(["s1", "blank"])

    page.get_by_role("link", name="Aus secundus in s1").click()
    expect(taxa_of(page)).to_have_text(["Aus primus", "Aus secundus", "Aus"])
    expect(page.locator("#taxa .chosen th")).to_have_text("Aus secundus◆ Possible")

    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#comparison tbody th")).to_have_text(["Bus primus", "Aus primus", "Aus secundus"])
    page.get_by_label("Rank").select_option("genus")
    page.get_by_role("searchbox").fill("aus")
    expect(page.locator("#comparison tbody td")).to_have_text(["·", "70.0%700"])


def test_an_update_keeps_zoom_sort_search_and_focus(page, serve, board):
    site = serve(board)
    page.goto(site.url + SAMPLE)
    expect(page.locator("#taxa thead th")).to_have_text(["Taxon", "Rank", "Posterior", "MTR", "LCA"])
    counts = page.locator("#taxa td.number").evaluate_all("cells => cells.map((cell) => cell.childNodes[1].data)")
    assert " ".join(counts) == "500 700 0 300 300 300 200 0 0 0 0 700"
    expect(page.locator("#ranks .legendtext")).to_have_text(["Species", "Genus", "Unassigned or host"])
    expect(page.locator("#curve .js-line")).to_be_attached()

    labels = page.locator("#sunburst text.slicetext")
    genus = labels.filter(has_text=re.compile("^Aus$"))
    click_on(page, genus)
    expect(taxa_of(page)).to_have_text(["Aus primus", "Aus secundus", "Aus"])
    page.locator("#taxon-52").focus()
    site.add(profile({511: 500, 52: 900, 61: 300}, revision=2))
    expect(taxa_of(page)).to_have_text(["Aus secundus", "Aus primus", "Aus"])
    expect(page.locator("#taxon-52")).to_be_focused()
    expect(labels).to_have_count(4)

    page.get_by_role("button", name="Taxon").click()
    page.get_by_role("searchbox").press_sequentially("prim")
    site.add(Taxon(taxid=62, parent=60, rank="species", name="Bus primulus"))
    site.add(profile({51: 500, 52: 900, 61: 300, 62: 999}, revision=3))
    expect(taxa_of(page)).to_have_text(["Aus primus", "Bus primulus", "Bus primus"])
    page.keyboard.type("ul")
    expect(taxa_of(page)).to_have_text(["Bus primulus"])
    expect(page.locator(".trail a")).to_have_text(["All", "Bacteria", "Toyaceae", "Aus"])
    click_on(page, genus)
    expect(page.locator(".trail a")).to_have_text(["All", "Bacteria", "Toyaceae"])


def test_the_keyboard_reaches_the_reads_on_a_narrow_screen(page, serve, board):
    def press_on(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                assert page.evaluate("document.documentElement.scrollWidth") == 360
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {selector}")

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(serve(board).url)
    page.locator("#samples").wait_for()
    press_on("#samples tr:last-child a")
    page.locator("#sunburst text").first.wait_for(state="attached")
    press_on("#reads-51")
    expect(page.locator("dialog .read")).to_have_text(["posterior-51", "posterior-511"])
    page.keyboard.press("Escape")
    expect(page.locator("#reads-51")).to_be_focused()
    with page.expect_download() as saved:
        press_on("a[href*=kreport]")
    assert saved.value.suggested_filename == "r_s1.posterior.kreport"


def test_it_says_when_what_it_shows_is_not_current(page, serve, board):
    site, status, warning = serve(Board()), page.locator("#status"), page.locator("#warning")
    page.goto(site.url)
    expect(status).to_have_text("Waiting for reads")
    site.add(*window({51: 1}), now_ms() - 600_000)
    expect(status).to_contain_text("No new reads for 1")
    expect(warning).to_contain_text("No reads have arrived since")
    site.add(*window({51: 2}))
    expect(status).to_contain_text("Live")
    expect(warning).to_be_empty()
    site.board.trouble = "a.fastq is damaged"
    expect(warning).to_have_text("a.fastq is damaged")

    site.stop()
    expect(status).to_have_text("Connection lost")
    expect(page.locator("h1")).to_contain_text("2 reads")
    board.state = "ended"
    serve(board, port=site.port)
    expect(status).to_have_text("The run has ended")
    expect(page.locator("h1")).to_contain_text("1,024 reads")


@pytest.mark.parametrize("source", ["server", "report"])
def test_names_stay_text(page, serve, tmp_path, source):
    whose = {"run": MARKUP, "sample": MARKUP}
    taxa = [*TAXA, Taxon(taxid=53, parent=50, rank="species", name=MARKUP)]
    found = alert(53, "detected", name=MARKUP, note=MARKUP, **whose)
    board = board_of(window({53: 9}, **whose), profile({53: 9}, **whose), found, taxa=taxa)
    (report := tmp_path / "report.html").write_text(html_report(board), "utf-8")
    url, requested = serve(board).url if source == "server" else report.as_uri(), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)

    expect(page.locator("#alerts li b")).to_have_text(MARKUP)
    page.locator("#samples tbody a").click()
    expect(taxa_of(page)).to_have_text([MARKUP])
    expect(page.locator("#sunburst text.slicetext")).to_contain_text([MARKUP.replace(" ", "", 1)])
    box = page.locator("#sunburst").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.1)
    expect(page.locator("#sunburst .hovertext")).to_contain_text(MARKUP)
    expect(page.locator("img, svg a")).to_have_count(0)
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#comparison tbody th")).to_have_text([MARKUP])
    assert all(address.startswith((url, "data:")) for address in requested)


def test_a_large_board_draws_no_more_than_a_screen_can_show(page, serve):
    page.goto(serve(large_board(samples=96, species=10_000, minutes=2)).url)
    expect(page.locator("#samples tbody tr")).to_have_count(96)
    page.get_by_role("link", name="barcode96").click()
    expect(page.locator("#taxa .note")).to_contain_text("20 of 10,000 taxa")
    expect(page.locator("#sunburst .slice").first).to_be_attached()
    assert page.locator("#sunburst .slice").count() < 500
    page.get_by_role("searchbox").fill("species 9999")
    expect(taxa_of(page)).to_have_text(["Species 9999"])
