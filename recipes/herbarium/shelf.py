"""The latest sheets of the mix, kept on the device while worker processes make more.

A view shows only part of a sheet, so each sheet is used under many.
"""

import mmap
import multiprocessing
import os
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from itertools import count

import cv2
import numpy as np
import torch

from plantseg.nn.device import to_device
from recipes.herbarium.mix import Mix
from recipes.herbarium.stock import SIDE

SHAPE = (SIDE, SIDE, 5)  # red, green, blue, plant and unknown; black beyond the sheet
SPOTS = 32  # points on each plant, for views to centre on

_mix: Mix
_trays: np.ndarray


class Shelf:
    """`sheets` is (N, *SHAPE) uint8. `sizes` (N, 2) and `spots` (N, SPOTS, 2) are x, y."""

    def __init__(
        self, mix: Mix, device: torch.device, capacity: int, workers: int, seed: int
    ) -> None:
        self.sheets = torch.zeros((capacity, *SHAPE), dtype=torch.uint8, device=device)
        self.sizes, self.spots = np.zeros((capacity, 2)), np.zeros((capacity, SPOTS, 2))
        self.made, self._seeds = 0, count(seed << 32)
        # Forked workers share this memory, so no sheet has to go through a pipe.
        memory = mmap.mmap(-1, 3 * workers * int(np.prod(SHAPE)))
        self._trays = np.frombuffer(memory, np.uint8).reshape(-1, *SHAPE)
        cv2.setNumThreads(0)
        fork = multiprocessing.get_context("fork")
        self._pool = ProcessPoolExecutor(workers, fork, _start_worker, (mix, self._trays))
        self._orders: dict[Future[tuple[np.ndarray, np.ndarray]], int] = {}
        for tray in range(len(self._trays)):
            self._order(tray)

    def __len__(self) -> int:
        return min(self.made, len(self.sheets))

    def restock(self, at_least: int, at_most: int) -> None:
        """Put finished sheets in place of the oldest, within those limits on all made so far."""
        while self.made < at_most:
            patience = None if self.made < at_least else 0
            finished = wait(self._orders, patience, FIRST_COMPLETED).done
            if not finished:
                return
            order = next(order for order in self._orders if order in finished)
            tray, place = self._orders.pop(order), self.made % len(self.sheets)
            self.sizes[place], self.spots[place] = order.result()
            self.sheets[place] = to_device(self._trays[tray], self.sheets.device)
            self.made += 1
            self._order(tray)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _order(self, tray: int) -> None:
        self._orders[self._pool.submit(_make, next(self._seeds), tray)] = tray


def _start_worker(mix: Mix, trays: np.ndarray) -> None:
    global _mix, _trays
    _mix, _trays = mix, trays
    os.nice(8)  # the process that feeds the device comes first


def _make(seed: int, tray: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    sheet = _mix.draw(rng)
    height, width = sheet.mask.shape
    _trays[tray] = 0
    _trays[tray, :height, :width] = cv2.merge([sheet.image, sheet.mask, sheet.unknown])
    size, plant = np.array([width, height]), np.argwhere(sheet.mask[::4, ::4] > 127)[:, ::-1] * 4
    return size, rng.choice(plant, SPOTS) if len(plant) else rng.random((SPOTS, 2)) * size
