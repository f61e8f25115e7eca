"""A small field for the stand-in back end, with three sorts of plant in rows."""

from itertools import product

import numpy as np
from stand_in import paint

from plantseg.field.result import CROP, WEED

CROPS, WEEDS, SPECKS = 30, 110, 190  # the row of pixels through the middle of each sort
COLUMNS = (30, 90, 150, 210)


def bed():
    """Four crops, four large weeds and four small ones, each with two leaves."""
    labels = np.zeros((240, 240, 3), np.uint8)
    sorts = (CROPS, CROP, 16), (WEEDS, WEED, 12), (SPECKS, WEED, 4)
    for plant, ((y, kind, half), x) in enumerate(product(sorts, COLUMNS), 1):
        labels[y - half : y + half, x - half : x] = kind, plant, 2 * plant
        labels[y - half : y + half, x : x + half] = kind, plant, 2 * plant + 1
    return paint(labels)
