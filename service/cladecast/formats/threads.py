"""Working on a stream of chunks with several cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Beyond this, the Python between the kernels is the limit.
THREADS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 6)


def map_in_order(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Like `Executor.map`, but it reads only a few items ahead, so memory stays bounded."""
    with ThreadPoolExecutor(THREADS) as pool:
        running: deque[Future[_Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > THREADS + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
