"""One run of `live`: from the source, through the stages, to the page and the output folder."""

import asyncio
import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from cladecast.core.taxa.index import Index
from cladecast.errors import CladecastError, InputError
from cladecast.formats.streams import write_whole
from cladecast.live.output import Output
from cladecast.live.pipeline import Pipeline
from cladecast.live.settings import LiveSettings
from cladecast.messages.models import Message
from cladecast.messages.reads import Records
from cladecast.sequencer.source import Source
from cladecast.settings import FilterSettings, MethodSettings
from cladecast.stages.board.state import Board, FoundReads, ReadQuery
from cladecast.stages.refine.store import Store
from cladecast.web.access import PageSettings
from cladecast.web.document import html_report
from cladecast.web.server import serving

UNWATCHED_SECONDS = 20.0
"""After the run has ended, the page stays until nobody has had it open for this long."""
_TURN_SECONDS = 0.2
_LONGEST_REST_SECONDS = 2.0
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_live(
    source: Source,
    index: Index,
    folder: Path,
    method: MethodSettings,
    settings: LiveSettings,
    page: PageSettings | None,
    say: Callable[[str], object],
) -> None:
    """Until the source ends, or Ctrl-C. Without a page, the samples are re-clustered only at the end."""
    filters = FilterSettings(**method.model_dump(include={*FilterSettings.model_fields}))

    async def run() -> None:
        with Output(folder, index).claimed() as output, Store.claim(output.store_folder, index, filters) as store:
            screen = _Screen()
            pipeline = Pipeline(index, method, settings, store, output, screen.show)
            await _Session(source, pipeline, output, screen.board, say).run(page)

    asyncio.run(run())
    if source.problems:
        raise InputError("\n".join(["these were left out; mend them and run again:", *source.problems.values()]))


class _Screen:
    """The board belongs to the event loop, and the stages work in threads."""

    def __init__(self) -> None:
        self.board, self._loop = Board(), asyncio.get_running_loop()

    def show(self, messages: list[Message], windows: Records) -> None:
        self._loop.call_soon_threadsafe(self._apply, messages, windows)

    def _apply(self, messages: list[Message], windows: Records) -> None:
        for message in messages:
            self.board.add(message)
        self.board.add_records("windows", windows)


class _Session:
    def __init__(
        self, source: Source, pipeline: Pipeline, output: Output, board: Board, say: Callable[[str], object]
    ) -> None:
        self._source, self._pipeline, self._output, self._board, self._say = source, pipeline, output, board, say
        self._stopping = asyncio.Event()
        self._finished = False

    async def run(self, page: PageSettings | None) -> None:
        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        async with contextlib.AsyncExitStack() as stack:
            if page:
                url = await stack.enter_async_context(serving(page, self._board, self._find_reads))
                self._say(f"The page is at {url} (Ctrl-C stops)")
                self._board.viewed = time.monotonic()
            try:
                await self._follow(watched=bool(page))
            finally:
                self._source.stop()
                self._pipeline.close()
            if self._stopping.is_set() and not page:
                raise CladecastError("stopped before the end; the same command goes on from here")
            if self._stopping.is_set() and self._source.replaying:
                return  # The results from before the restart are the more complete.
            await asyncio.to_thread(self._pipeline.conclude)
            await self._finish(ended=self._source.run_ended)
            self._say(f"{self._pipeline.summary()}\nThe report is {self._output.report}")
            while page and not self._stopping.is_set() and time.monotonic() - self._board.viewed < UNWATCHED_SECONDS:
                await self._pause(_TURN_SECONDS)

    async def _follow(self, *, watched: bool) -> None:
        # A daemon, so that a pipe that has gone silent cannot hold up a stop.
        taking = Future[None]()
        threading.Thread(target=self._take_in, args=(taking,), daemon=True).start()
        rest = 0.0
        while True:
            await self._pause(max(rest, _TURN_SECONDS))
            if taking.done():
                return taking.result()
            if self._stopping.is_set():
                return None
            self._board.trouble, ended, began = self._source.notice, self._source.run_ended, time.monotonic()
            # Halfway through a restart the counts would fall, and alerts clear, for no reason.
            if watched and not self._source.replaying and await asyncio.to_thread(self._pipeline.refine):
                self._finished, self._board.state = False, "following"
            rest = min(time.monotonic() - began, _LONGEST_REST_SECONDS)
            if watched and ended and not self._finished:
                await self._finish(ended=True)

    def _take_in(self, taking: Future[None]) -> None:
        _held = sys.stdin  # Or else Python, as it exits, would close it under a read of this thread's, and abort.
        try:
            for piece in self._source.pieces():
                self._pipeline.add(piece)
        except BaseException as error:
            taking.set_exception(error)
        else:
            taking.set_result(None)

    async def _finish(self, *, ended: bool) -> None:
        self._finished, self._board.state = True, "ended" if ended else "following"
        self._board.trouble = self._source.notice
        await asyncio.to_thread(self._pipeline.write_final_results)
        with write_whole(self._output.report) as file:
            file.write(html_report(self._board).encode())

    async def _find_reads(self, query: ReadQuery) -> FoundReads:
        return FoundReads(await asyncio.to_thread(self._pipeline.find_reads, query))

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)

    def _stop(self) -> None:
        self._stopping.set()
        for number in _SIGNALS:  # A second one ends the process at once, which loses nothing.
            signal.signal(number, signal.SIG_DFL)
