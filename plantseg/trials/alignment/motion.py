"""Movements on the ground. A place is a complex number: metres east, plus i times metres north."""

from typing import NamedTuple

import numpy as np


class Motion(NamedTuple):
    """A similarity transform."""

    factor: complex = 1  # turns and scales about the origin
    offset: complex = 0

    @classmethod
    def about(cls, centre: complex, factor: complex, shift: complex) -> "Motion":
        return cls(complex(factor), complex(centre + shift - factor * centre))

    def of(self, places: np.ndarray) -> np.ndarray:
        return np.asarray(self.factor * places + self.offset)

    def shifts(self, places: np.ndarray) -> np.ndarray:
        return np.asarray(self.of(places) - places)

    def then(self, other: "Motion") -> "Motion":
        return Motion(other.factor * self.factor, other.factor * self.offset + other.offset)

    def inverse(self) -> "Motion":
        return Motion(1 / self.factor, -self.offset / self.factor)

    def rounded(self) -> "Motion":
        """So that a motion and its inverse make exactly none. Adding 0 makes −0 plain."""
        factor, offset = np.round(self.factor, 7) + 0, np.round(self.offset, 5) + 0
        return Motion(complex(factor), complex(offset))


class Placement(NamedTuple):
    """Where the plots lie on one flight."""

    motion: Motion = Motion()  # from where they were drawn
    is_unclear: bool = False

    @classmethod
    def from_json(cls, values: list[float]) -> "Placement":
        return cls(Motion(complex(*values[:2]), complex(*values[2:4])), bool(values[4]))

    def to_json(self) -> list[float]:
        parts = (float(part) for z in self.motion for part in (z.real, z.imag))
        return [*parts, self.is_unclear]
