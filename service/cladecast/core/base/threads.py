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


def map_in_order(
    work: Callable[[_Item], _Result], items: Iterable[_Item], urgent: Callable[[_Item], bool] = lambda _: False
) -> Iterator[_Result]:
    """Like `Executor.map`, but it reads only a few items ahead, so memory stays bounded; none past an urgent one."""
    with ThreadPoolExecutor(THREADS) as pool:
        running: deque[Future[_Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            while len(running) > (0 if urgent(item) else THREADS + 1):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
