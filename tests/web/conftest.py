import asyncio
import contextlib
import http.client
import threading
from urllib.parse import urlsplit

import pytest

from cladecast.stages.board.state import FoundReads
from cladecast.web.access import TOKEN_VARIABLE, PageSettings
from cladecast.web.server import serving
from tests.web.messages import assignment


class Site:
    """A board, served from a thread. The reads behind a taxon are named after the taxids that were asked for."""

    def __init__(self, loop, board, **settings):
        self._loop, self.board, self._stack = loop, board, contextlib.AsyncExitStack()
        server = serving(PageSettings(**{"port": 0} | settings), board, self._find_reads)
        self.url = self._wait(self._stack.enter_async_context(server))
        self.port = urlsplit(self.url).port

    async def _find_reads(self, query):
        return FoundReads([assignment(f"{query.method}-{taxid}", taxid) for taxid in sorted(query.taxids)])

    def _wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def add(self, *arguments):
        self._loop.call_soon_threadsafe(self.board.add, *arguments)

    def stop(self):
        self._wait(self._stack.aclose())

    def get(self, path, method="GET", **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            response.body = response.read()
            return response


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    loop, sites = asyncio.new_event_loop(), []
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def start(board, **settings):
        sites.append(Site(loop, board, **settings))
        return sites[-1]

    yield start
    for site in sites:
        site.stop()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
