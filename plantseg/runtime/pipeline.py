"""Overlapping the work on many images, in memory that does not grow with their number."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from plantseg.runtime.hardware import cpu_count

Item = TypeVar("Item")
Output = TypeVar("Output")

MAX_WORKERS = 16  # each may hold a full-size scan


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
