"""The sheets that training sees: real ones, composites and drawings, in fixed shares."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from plantseg.herbarium.synthetic.sheet import empty_sheet
from plantseg.herbarium.synthetic.tape import tape_down
from recipes.herbarium.clutter import Clutter
from recipes.herbarium.composites import on_table, remount
from recipes.herbarium.drawn import drawn_plant
from recipes.herbarium.labelled import Labelled
from recipes.herbarium.model_labels import tightened
from recipes.herbarium.stock import SIDE, Stock

WIDTH = 704
REAL, GREY = 0.3, 0.13  # shares of the sheets; the rest are composites
DRAWN_PLANTS, GREY_PLANTS = 0.22, 0.12  # shares of the composites' plants


class Mix:
    def __init__(self, stock: Stock) -> None:
        self._stock, self._colour = stock, list(stock.colour.values())
        # A collection's sheets are alike, so each counts for less in a large one.
        collections = [name.partition("-")[0] for name in stock.colour]
        sizes = Counter(collections)
        weights = np.array([sizes[collection] ** -0.6 for collection in collections])
        self._chances = weights / weights.sum()

    def draw(self, rng: np.random.Generator) -> Labelled:
        """A sheet with no side over `SIDE`."""
        kind = rng.random()
        if kind < GREY:  # their source squashed them to squares
            return self._grey(rng).resized(SIDE, int(rng.choice([WIDTH, SIDE])))
        if kind < GREY + REAL:
            sheet = self._cluttered(rng, self._real(rng), 0.4)
        else:
            sheet = self._composite(rng)
        if rng.random() < 0.12:
            sheet = on_table(rng, sheet)
        return Labelled(_recoded(rng, sheet.image), sheet.mask, sheet.unknown)

    def _composite(self, rng: np.random.Generator) -> Labelled:
        paper = self._real(rng).paper if rng.random() < 0.65 else empty_sheet(rng, SIDE, WIDTH)
        sheet = Labelled.known(paper)
        for _ in range(rng.choice(3, p=[0.03, 0.77, 0.2])):
            sheet = remount(rng, self._plant(rng), sheet)
        if rng.random() < 0.6:
            image, hidden = tape_down(rng, sheet.image, sheet.mask > 127)
            sheet = Labelled(image, sheet.mask * ~hidden, sheet.unknown)
        return self._cluttered(rng, sheet, 1)

    def _plant(self, rng: np.random.Generator) -> Labelled:
        kind = rng.random()
        if kind < DRAWN_PLANTS:
            return drawn_plant(rng, SIDE, WIDTH)
        if kind < DRAWN_PLANTS + GREY_PLANTS:  # kept small, as these were scanned coarsely
            return tightened(self._grey(rng)).resized(680, 470)
        sheet = self._real(rng)
        while np.count_nonzero(sheet.unknown) > np.count_nonzero(sheet.mask) / 2:
            sheet = self._real(rng)
        return sheet

    def _real(self, rng: np.random.Generator) -> Labelled:
        return self._colour[rng.choice(len(self._colour), p=self._chances)]

    def _grey(self, rng: np.random.Generator) -> Labelled:
        return self._stock.grey[rng.integers(len(self._stock.grey))]

    def _cluttered(self, rng: np.random.Generator, sheet: Labelled, amount: float) -> Labelled:
        clutter = Clutter(rng, sheet)
        chances: list[tuple[Callable[[], None], float]] = [
            (clutter.fold, 0.22),
            (clutter.wrinkles, 0.1),
            (clutter.stain, 0.15),
            (partial(clutter.imprint, self._real(rng).mask), 0.1),
            (clutter.seal, 0.25),
            (clutter.locality_map, 0.1),
            (clutter.tag, 0.25),
            (partial(clutter.photograph, self._stock.photographs), 0.15),
            (clutter.washers, 0.18),
            (clutter.bar, 0.1),
            (clutter.paper_clip, 0.1),
        ]
        for add, chance in chances:
            if rng.random() < chance * amount:
                add()
        return clutter.sheet


def _recoded(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Some images as a portal serves them: reduced, and compressed hard."""
    size = image.shape[1::-1]
    if rng.random() < 0.12:
        scale = rng.uniform(0.35, 0.8)
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.4:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 95))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)
