"""The stream of training patches: views of real fields, some of them remixed, and composites."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recipes.field.camera import recolour
from recipes.field.composites import compose
from recipes.field.patches import SIDE, Patch, bent, log_uniform, pick, quartered, view
from recipes.field.remix import remixed
from recipes.field.sources import Photo
from recipes.field.stock import Stock


class Use(NamedTuple):
    weight: float
    least_zoom: float
    most_zoom: float


COMPOSITES = 0.4  # of the patches
REMIXED = 0.45  # of the others
FIELDS = {
    "beet-clods": Use(8, 0.55, 2.2),
    "beet-midseason": Use(5, 0.5, 2.2),
    "maize-grey": Use(7, 0.4, 1.8),
    "maize-in-grass": Use(2, 0.45, 1.4),
    "maize-oblique": Use(3, 0.6, 2.2),
    "maize-pale": Use(2, 0.5, 1.8),
    "weeds-only": Use(4, 0.4, 1.4),
    "bean": Use(16, 0.5, 1.7),
    "cauliflower": Use(6, 0.4, 1.4),
    "soy": Use(8, 0.6, 2),
    "stand-count": Use(7, 1.2, 3),
    "komatsuna": Use(22, 0.55, 2.2),
    "phenobench": Use(5, 0.45, 1.6),
}


class Mix:
    def __init__(self, photos: Sequence[Photo], stock: Stock) -> None:
        self.stock = stock
        self._fields: dict[str, list[Photo]] = defaultdict(list)
        for photo in photos:
            self._fields[photo.field].append(photo)
        weights = np.array([FIELDS[field].weight for field in self._fields])
        self._shares = weights / weights.sum()

    def draw(self, rng: np.random.Generator) -> Patch:
        if rng.random() < COMPOSITES:
            pixels, labels = compose(rng, self.stock)
            return recolour(rng, pixels), labels
        field = str(rng.choice(list(self._fields), p=self._shares))
        zoom, indoor = log_uniform(rng, *FIELDS[field][1:]), field == "komatsuna"
        # Most errors of leaf count are at a rosette's heart, and four views hold four hearts.
        hearts = indoor and zoom < 1.4 and rng.random() < 0.5
        if hearts or (field in ("komatsuna", "cauliflower") and zoom < 0.85):
            patch = quartered([self._view(rng, field, zoom, SIDE // 2) for _ in range(4)])
        else:
            patch = self._view(rng, field, zoom, SIDE)
        if field in ("komatsuna", "phenobench") and rng.random() < 0.6:
            patch = bent(rng, patch)
        # Added weeds would be the only sharp things in the stand counts' enlarged tiles.
        if field != "stand-count" and rng.random() < REMIXED:
            patch = remixed(rng, patch, self.stock, field)
        return recolour(rng, patch[0], gentle=rng.random() < (0.6 if indoor else 0.15)), patch[1]

    def _view(self, rng: np.random.Generator, field: str, zoom: float, side: int) -> Patch:
        photo = pick(rng, self._fields[field])
        if field == "komatsuna":  # of two, usually the one with more leaves
            both = photo, pick(rng, self._fields[field])
            photo = max(both, key=lambda p: p.labels[::4, ::4, 2].max() + 2 * rng.random())
        return view(rng, photo.pixels, photo.labels, zoom, side)
