"""The page's HTML: a shell that asks the server for its data, or a report that holds everything."""

import functools
import re
import secrets
from base64 import b64encode
from importlib.metadata import distribution
from pathlib import Path
from string import Template

import orjson

from cladecast.core.taxa.taxonomy import MAJOR_RANKS
from cladecast.stages.board.state import Board
from cladecast.stages.board.views import BoardViews

STATIC = Path(__file__).parent / "static"


def assets() -> dict[str, Path]:
    """Every file that the page loads. Plotly's bundle is found without importing its Python package."""
    plotly = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return {path.name: path for path in (plotly, STATIC / "page.css", *sorted(STATIC.glob("*.js")))}


def to_json(view: object) -> bytes:
    return orjson.dumps(view, option=orjson.OPT_SERIALIZE_NUMPY)


def content_policy(nonce: str) -> str:
    """Only the document's own tags may load scripts and styles."""
    own = f"'nonce-{nonce}'"
    return f"default-src 'none'; script-src {own}; style-src {own}; img-src data:; base-uri 'none'; form-action 'none'"


def live_page(nonce: str) -> str:
    return _document(nonce, {name: f"./static/{name}" for name in assets()}, head="", answers="")


def html_report(board: Board) -> str:
    """One file that shows the board as it is now, with no server and no network."""
    views, nonce = BoardViews(board), secrets.token_urlsafe()
    answers: list[tuple[list[str], object]] = [
        (["status"], views.status()),
        (["contents"], views.contents()),
        (["taxa"], views.taxa()),
        (["overview"], views.overview()),
        *((["sample", *sample], views.sample(sample)) for sample in views.samples()),
        *(
            (["comparison", method, rank, ""], views.comparison(method, rank))
            for method in ("best", *views.methods())
            for rank in MAJOR_RANKS
        ),
    ]
    return _document(
        nonce,
        {name: _data_url(path) for name, path in assets().items()},
        head=f'<meta http-equiv="Content-Security-Policy" content="{content_policy(nonce)}">',
        answers=f'<script type="application/json" id="answers">{_script_text(answers)}</script>',
    )


def _document(nonce: str, urls: dict[str, str], head: str, answers: str) -> str:
    plotly, style = urls.pop("plotly.min.js"), urls.pop("page.css")
    modules = _script_text({"imports": {f"cladecast/{name}": url for name, url in urls.items()}})
    template = Template((STATIC / "page.html").read_text("utf-8"))
    styles = "".join(f'<style id="{name}" nonce="{nonce}"></style>' for name in _plotly_style_ids())
    return template.substitute(
        nonce=nonce, head=head, style=style, plotly=plotly, plotly_styles=styles, modules=modules, answers=answers
    )


@functools.cache
def _plotly_style_ids() -> list[str]:
    """Plotly makes these elements if they are missing, which the policy would refuse. The hashed one is for maps."""
    bundle = assets()["plotly.min.js"].read_text("utf-8")
    return ["plotly.js-style-global", *re.findall(r'getElementById\("([0-9a-f]{64})"\)', bundle)]


def _script_text(value: object) -> str:
    """With no `<`, a name cannot end the script element that holds it."""
    return to_json(value).decode().replace("<", "\\u003c")


def _data_url(path: Path) -> str:
    kind = "css" if path.suffix == ".css" else "javascript"
    return f"data:text/{kind};charset=utf-8;base64,{b64encode(path.read_bytes()).decode()}"
