"""A long-running command's metrics, health and readiness, and its way of being told to stop."""

import asyncio
import contextlib
import logging
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, ProcessCollector, generate_latest
from pydantic import Field

from cladecast.errors import CladecastError
from cladecast.settings import Settings

_GRACE_SECONDS = 8
"""Docker kills a process ten seconds after SIGTERM."""

log = logging.getLogger(__name__)


class MonitoringSettings(Settings):
    metrics_host: str = Field("127.0.0.1", description="Where to serve /metrics, /healthz and /readyz.")
    metrics_port: int = Field(9464, ge=0, le=65535, description="0 picks a free port.")


def new_registry(prefix: str, fingerprint: str, methods: Iterable[str]) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    labels = ["prefix", "fingerprint", "method"]
    info = Gauge("cladecast_index_info", "The index and method in use.", labels, registry=registry)
    for method in methods:
        info.labels(prefix, fingerprint, method).set(1)
    return registry


def stop_signal() -> asyncio.Event:
    """Set by SIGTERM or Ctrl-C."""
    stopping = asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping


async def stop_in_time(work: Coroutine[None, None, None], stopping: asyncio.Event) -> None:
    """Cut `work` short if it goes on for long after being told to stop, as it does when the broker hangs."""

    async def grace() -> None:
        await stopping.wait()
        await asyncio.sleep(_GRACE_SECONDS)
        log.warning("stopping without Kafka's answer; what was not committed will be done again")
        while working.cancel():  # Its clean-up may wait for the broker too.
            await asyncio.wait([working], timeout=0.1)

    working, waiting = asyncio.create_task(work), asyncio.create_task(grace())
    await asyncio.wait([working])
    waiting.cancel()
    if not working.cancelled():
        working.result()


@contextlib.asynccontextmanager
async def monitoring(
    settings: MonitoringSettings, registry: CollectorRegistry, is_ready: Callable[[], bool]
) -> AsyncIterator[int]:
    """Yields the port. Health says only that the event loop turns, so that a broker's outage restarts nothing."""

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="alive\n")

    async def readiness(_: web.Request) -> web.Response:
        return web.Response(text="ready\n") if is_ready() else web.Response(text="not ready\n", status=503)

    application = web.Application()
    application.add_routes([web.get("/metrics", metrics), web.get("/healthz", health), web.get("/readyz", readiness)])
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.metrics_host, settings.metrics_port).start()
        except OSError as error:
            raise CladecastError(f"cannot serve metrics: {error.strerror}; try --metrics-port 0") from error
        port: int = runner.addresses[0][1]
        log.info("metrics at http://%s:%d/metrics", settings.metrics_host, port, extra={"port": port})
        yield port
    finally:
        await runner.cleanup()
