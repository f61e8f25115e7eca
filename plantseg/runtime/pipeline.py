"""Overlapping the work on many images, in memory that does not grow with their number."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

MAX_WORKERS = 16  # each may hold a full-size scan


def cpu_count() -> int:
    """The cores that this process may use, which under a scheduler are not all the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prefetch_map(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    workers: int | None = None,
    ahead: int | None = None,
    initializer: Callable[[], None] | None = None,
) -> Generator[Output, None, None]:
    """`map` on threads: in order, and never more than `ahead` items beyond the consumer.

    Threads suffice because decoding, resizing, encoding and torch all release the GIL.
    """
    workers = workers or min(cpu_count(), MAX_WORKERS)
    pending: deque[Future[Output]] = deque()
    pool = ThreadPoolExecutor(workers, initializer=initializer)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > (ahead or 2 * workers):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
