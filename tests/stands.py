"""Stands of plants as places, sizes and a model's opinion of each, with the true rows."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Stand:
    """Lengths are in centimetres, and places are complex."""

    places: np.ndarray
    row: np.ndarray  # -1 for a weed
    seed: np.ndarray  # its number along the row
    diameters: np.ndarray

    @property
    def points(self):
        return np.column_stack([self.places.real, self.places.imag])

    @property
    def rows(self):
        return len(set(self.row.tolist()) - {-1})

    def __getitem__(self, kept):
        return Stand(*(values[kept] for values in vars(self).values()))

    def __add__(self, other):
        other = replace(other, row=np.where(other.row < 0, -1, other.row + self.row.max() + 1))
        return Stand(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def moved(self, by=0, degrees=0):
        return replace(self, places=self.places * np.exp(1j * np.radians(degrees)) + by)

    def gaps(self):
        """The plants on either side of each gap, and how many are missing between them."""
        crops = np.flatnonzero(self.row >= 0)
        crops = crops[np.lexsort((self.seed[crops], self.row[crops]))]
        missing = (np.diff(self.seed[crops]) - 1) * (np.diff(self.row[crops]) == 0)
        return crops[:-1][missing > 0], crops[1:][missing > 0], missing[missing > 0]


def sow(
    rng,
    rows=6,
    seeds=25,
    spacing=20,
    pitch=50,
    missing=0.1,
    error=1.5,
    bend=0,
    twin=0,
    diameter=10,
    stagger=1,
):
    """Rows along x. `bend` is how far their middles bow out, and `twin` the way to a row's twin."""
    row, seed = (index.ravel() for index in np.indices((rows, seeds)))
    y = row // 2 * pitch + row % 2 * twin if twin else row * pitch
    phase = row % 2 / 2 if twin else stagger * rng.random(rows)[row]
    x = (seed + phase) * spacing
    places = (
        x
        + 1j * (y + bend * (2 * x / x.max() - 1) ** 2)
        + rng.normal(0, error, (len(x), 2)) @ (1, 1j)
    )
    stand = Stand(places, row, seed, diameter * rng.lognormal(0, 0.2, len(x)))
    return stand[rng.random(len(x)) >= missing]


def scattered(rng, count, corner, far_corner, diameter=7):
    size = far_corner - corner
    places = corner + rng.random((count, 2)) @ (size.real, 1j * size.imag)
    none = np.full(count, -1)
    return Stand(places, none, none, diameter * rng.lognormal(0, 0.4, count))


def weedy(rng, stand, share=1.0):
    """With this many weeds to a crop."""
    low, high = stand.points.min(0) - 20, stand.points.max(0) + 20
    return stand + scattered(rng, int(share * len(stand.row)), complex(*low), complex(*high))


def opinions(rng, stand, wrong=0.1):
    """A model's probabilities of crop, which put this share of each class in the other."""
    from scipy.special import expit, ndtri

    apart = -ndtri(wrong)
    return expit(2 * apart * rng.normal(np.where(stand.row >= 0, apart, -apart))).clip(
        1e-4, 1 - 1e-4
    )


def rows_are_exact(stand, rows):
    """Whether each true row has a found row of its own, with most of its plants, and no more."""
    found = rows.row_of_plant
    own = [found[stand.row == row] for row in set(stand.row.tolist()) - {-1}]
    shares = [np.bincount(ids + 1, minlength=2)[1:] / len(ids) for ids in own]
    return len(rows) == len(own) == len({s.argmax() for s in shares if s.max() > 0.6})
