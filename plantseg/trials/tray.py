"""A tray's grid of pots, and their names."""

import re
from string import ascii_uppercase
from typing import NamedTuple, Self

import cv2
import numpy as np

from plantseg.errors import UsageError

SHAPE = re.compile(r"\s*([0-9]{1,9})\s*[xX×]\s*([0-9]{1,9})\s*")
MOST_POTS = 64  # along a side
SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)  # clockwise from the top left


class Tray(NamedTuple):
    """Pots are in reading order: A1 is at the top left, and A2 is to its right."""

    rows: int
    columns: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = SHAPE.fullmatch(text)
        if not match or not all(0 < int(count) <= MOST_POTS for count in match.groups()):
            raise UsageError(
                f"--grid takes ROWSxCOLUMNS, such as 4x6, each from 1 to {MOST_POTS}; "
                f"not {text[:40]!r}"
            )
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}"

    @property
    def names(self) -> list[str]:
        return [pot_name(*place) for place in np.ndindex(self.rows, self.columns)]

    def outlines(self, to_image: np.ndarray | None = None) -> np.ndarray:
        """(pots, 4, 2): x and y of their corners, in pots or through a homography from those."""
        corners = np.argwhere(np.ones(self))[:, None, ::-1] + SQUARE.astype(float)
        return corners if to_image is None else cv2.perspectiveTransform(corners, to_image)


def pot_name(row: int, column: int) -> str:
    """Both count from 0. Row AA follows row Z."""
    first, second = divmod(row, len(ascii_uppercase))
    return f"{ascii_uppercase[first - 1] if first else ''}{ascii_uppercase[second]}{column + 1}"
