"""The area, centre and hull of every instance in a map of ids, which may come block by block."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(slots=True)
class Outline:
    sums: np.ndarray  # of 1, x and y over its pixels
    hull: np.ndarray  # (N, 2) int32: x, y of corners, a pixel being a unit square

    @property
    def area(self) -> int:
        return int(self.sums[0])

    @property
    def centre(self) -> tuple[float, float]:
        return float(self.sums[1] / self.sums[0]), float(self.sums[2] / self.sums[0])


class RegionProps(dict[int, Outline]):
    def add(self, ids: np.ndarray, top: int = 0, left: int = 0) -> None:
        """Take in a block (h, w). Only the ends of the runs along its rows are looked at."""
        flat, width = ids.ravel(), ids.shape[1]
        changes = np.empty(len(flat), bool)
        np.not_equal(flat[1:], flat[:-1], out=changes[1:])
        changes[::width] = True
        starts = np.flatnonzero(changes)
        lengths, owners = np.diff(starts, append=len(flat)), flat[starts]
        runs = np.flatnonzero(owners)
        if not len(runs):
            return
        runs = runs[np.argsort(owners[runs], kind="stable")]
        length, y, x = lengths[runs], starts[runs] // width + top, starts[runs] % width + left
        numbers, firsts = np.unique(owners[runs], return_index=True)
        moments = np.column_stack([length, length * (2 * x + length - 1) // 2, length * y])
        corners = np.column_stack([x, y, x, y + 1, x + length, y, x + length, y + 1])
        for number, sums, points in zip(
            numbers.tolist(),
            np.add.reduceat(moments, firsts),
            np.split(corners.astype(np.int32).reshape(-1, 2), 4 * firsts[1:]),
            strict=True,
        ):
            if earlier := self.get(number):
                sums, points = sums + earlier.sums, np.vstack([points, earlier.hull])
            self[number] = Outline(sums, cv2.convexHull(points).reshape(-1, 2))
