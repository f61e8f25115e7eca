"""Dynamic batching: many threads share a device that is best fed in batches."""

import threading
from concurrent.futures import Future

import numpy as np

from plantseg.inference.backends.base import Backend
from plantseg.task.types import Arrays


class Batcher:
    """Whichever thread gets the device takes along the waiting images of its own shape.

    Nothing waits for a batch to fill, and no image is enlarged to fit one, so no result changes.
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._device = threading.Semaphore(backend.info.concurrency)
        self._lock = threading.Lock()
        self._waiting: dict[Future[Arrays], np.ndarray] = {}

    def __call__(self, pixels: np.ndarray) -> Arrays:
        mine: Future[Arrays] = Future()
        with self._lock:
            self._waiting[mine] = pixels
        with self._device:
            self._serve(mine, pixels.shape)
        return mine.result()

    def _serve(self, mine: Future[Arrays], shape: tuple[int, ...]) -> None:
        with self._lock:
            if mine not in self._waiting:
                return
            alike = [f for f, x in self._waiting.items() if x.shape == shape and f is not mine]
            futures = [mine, *alike][: self.backend.info.batch_size]
            images = [self._waiting.pop(future) for future in futures]
        try:
            for future, arrays in zip(futures, self.backend.forward(images), strict=True):
                future.set_result(arrays)
        except Exception as error:
            for future in futures:
                future.set_exception(error)
