"""The page's server. It only reads the board."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from typing import TypeVar

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from cladecast.core.taxa.taxonomy import MAJOR_RANKS
from cladecast.errors import CladecastError
from cladecast.messages.models import Sample
from cladecast.stages.board.state import METHODS, Board, FoundReads, ReadQuery
from cladecast.stages.board.views import BoardViews
from cladecast.web.access import Access, PageSettings
from cladecast.web.document import assets, content_policy, html_report, live_page, to_json
from cladecast.web.downloads import OF_ANY_SAMPLES, OF_ONE_SAMPLE, attachment, write_download

FindReads = Callable[[ReadQuery], Awaitable[FoundReads]]
_Choice = TypeVar("_Choice", bound=str)

SHOWN_READS = 200
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

log = logging.getLogger(__name__)
# aiohttp would quote a malformed request's line in the log, and that line may hold the token.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


@contextlib.asynccontextmanager
async def serving(settings: PageSettings, board: Board, find_reads: FindReads) -> AsyncIterator[str]:
    """Yields the page's URL."""
    application = _Site(Access(settings), BoardViews(board), find_reads).application()
    runner = web.AppRunner(application, logger=log, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.listen, settings.port).start()
        except OSError as error:
            where = f"{settings.listen} port {settings.port}"
            raise CladecastError(f"cannot serve the page on {where}: {error.strerror}; try --port 0") from error
        host = f"[{settings.listen}]" if ":" in settings.listen else settings.listen
        yield f"http://{host}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


class _Site:
    def __init__(self, access: Access, views: BoardViews, find_reads: FindReads) -> None:
        self._access, self._views, self._find_reads = access, views, find_reads
        self._assets = assets()
        self._instance = secrets.token_hex(8)

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard])
        application.on_response_prepare.append(_add_headers)
        routes: dict[str, Handler] = {
            "/": self._page,
            "/healthz": _health,
            "/static/{name}": self._asset,
            "/api/reads": self._reads,
            "/api/{view}": self._view,
            "/download/report.html": self._report,
            "/download/{extension}": self._download,
        }
        application.add_routes(web.get(path, handler) for path, handler in routes.items())
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path != "/healthz":
            self._access.check(request)
            self._views.board.viewed = time.monotonic()
        try:
            return await handler(request)
        except CladecastError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error

    async def _page(self, _: web.Request) -> web.Response:
        nonce = secrets.token_urlsafe()
        policy = {"Content-Security-Policy": f"{content_policy(nonce)}; connect-src 'self'; frame-ancestors 'none'"}
        return web.Response(text=live_page(nonce), content_type="text/html", headers=policy)

    async def _asset(self, request: web.Request) -> web.FileResponse:
        if (path := self._assets.get(request.match_info["name"])) is None:
            raise web.HTTPNotFound
        kind = "text/css" if path.suffix == ".css" else "text/javascript"
        return web.FileResponse(path, headers={"Cache-Control": "no-cache", hdrs.CONTENT_TYPE: kind})

    async def _view(self, request: web.Request) -> web.Response:
        views = self._views
        match request.match_info["view"]:
            case "status":
                return _json(views.status() | {"instance": self._instance})
            case "contents":
                return _json(views.contents())
            case "taxa":
                return _json(views.taxa())
            case "overview":
                return _json(views.overview())
            case "sample":
                return _json(views.sample(self._sample(request)))
            case "comparison":
                method, rank = _choice(request, "method", ("best", *METHODS)), _choice(request, "rank", MAJOR_RANKS)
                return _json(views.comparison(method, rank, request.query.get("search", "")))
        raise web.HTTPNotFound

    async def _reads(self, request: web.Request) -> web.Response:
        sample, method = self._sample(request), _choice(request, "method", METHODS)
        taxid = request.query.get("taxid", "")
        if not taxid.isdecimal() or len(taxid) > 16:
            raise web.HTTPBadRequest(text="taxid must be a whole number")
        taxids = frozenset([int(taxid)]) if "alone" in request.query else self._views.clade(int(taxid))
        found = await self._find_reads(ReadQuery(sample, method, taxids, SHOWN_READS))
        return _json({"reads": [read.model_dump() for read in found.reads], "complete": found.complete})

    async def _report(self, _: web.Request) -> web.Response:
        headers = {hdrs.CONTENT_DISPOSITION: attachment("report", "html")}
        return web.Response(text=html_report(self._views.board), content_type="text/html", headers=headers)

    async def _download(self, request: web.Request) -> web.Response:
        extension, method = request.match_info["extension"], _choice(request, "method", ("best", *METHODS))
        if extension not in {*OF_ONE_SAMPLE, *OF_ANY_SAMPLES}:
            raise web.HTTPNotFound
        profiles, stem = self._views.profiles(method), "samples"
        if extension in OF_ONE_SAMPLE or "name" in request.query:
            sample = self._sample(request)
            profiles, stem = {sample: profiles[sample]} if sample in profiles else {}, "_".join(sample)
        if not profiles:
            raise web.HTTPNotFound(text=f"There is no result by {method} yet.")
        body = await asyncio.to_thread(write_download, extension, profiles, self._views.lineages.taxonomy)
        return web.Response(body=body, headers={hdrs.CONTENT_DISPOSITION: attachment(stem, f"{method}.{extension}")})

    def _sample(self, request: web.Request) -> Sample:
        sample = Sample(request.query.get("run", ""), request.query.get("name", ""))
        if sample not in self._views.board.entries:
            raise web.HTTPNotFound(text="There is no such sample.")
        return sample


def _choice(request: web.Request, name: str, choices: Collection[_Choice]) -> _Choice:
    for choice in choices:
        if choice == request.query.get(name):
            return choice
    raise web.HTTPBadRequest(text=f"{name} must be one of {', '.join(choices)}")


def _json(view: object) -> web.Response:
    return web.Response(body=to_json(view), content_type="application/json")


async def _health(_: web.Request) -> web.Response:
    return web.Response(text="alive\n")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
