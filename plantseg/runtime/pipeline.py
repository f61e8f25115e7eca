"""Overlapping the work on many images, in memory that does not grow with their number."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

import numpy as np

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MAX_WORKERS = 16  # each may hold a full-size scan


def cpu_count() -> int:
    """The cores that this process may use, which under a scheduler are not all the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prefetch_map(
    function: Callable[[Item], Answer],
    items: Iterable[Item],
    workers: int | None = None,
    ahead: int | None = None,
    initializer: Callable[[], None] | None = None,
) -> Generator[Answer, None, None]:
    """`map` on threads: in order, and never more than `ahead` items beyond the consumer.

    Threads suffice because decoding, resizing, encoding and torch all release the GIL.
    """
    workers = workers or min(cpu_count(), MAX_WORKERS)
    pending: deque[Future[Answer]] = deque()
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


class Batcher(Generic[Answer]):
    """Lets many threads share a device that is best fed in batches.

    Whichever thread gets the device takes along the waiting frames of its own shape. Nothing waits
    for a batch to fill, and nothing is padded to fit one, so batching changes no answer.
    """

    def __init__(
        self, run: Callable[[list[np.ndarray]], Sequence[Answer]], size: int, lanes: int = 1
    ) -> None:
        """`lanes` is how many batches may be under way at once."""
        self._run = run
        self._size = size
        self._device = threading.Semaphore(lanes)
        self._lock = threading.Lock()
        self._waiting: dict[Future[Answer], np.ndarray] = {}

    def __call__(self, frame: np.ndarray) -> Answer:
        mine: Future[Answer] = Future()
        with self._lock:
            self._waiting[mine] = frame
        while mine in self._waiting:
            with self._device:
                self._serve(mine, frame.shape)
        return mine.result()

    def _serve(self, mine: Future[Answer], shape: tuple[int, ...]) -> None:
        with self._lock:
            if mine not in self._waiting:
                return
            alike = [future for future, frame in self._waiting.items() if frame.shape == shape]
            batch = alike[: self._size]
            frames = [self._waiting.pop(future) for future in batch]
        try:
            for future, answer in zip(batch, self._run(frames), strict=True):
                future.set_result(answer)
        except Exception as error:
            for future in batch:
                future.set_exception(error)
