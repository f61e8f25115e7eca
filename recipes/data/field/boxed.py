"""Outlines of the crops that people boxed, drawn by SAM."""

from dataclasses import replace

import numpy as np

from plantseg.field.result import CROP, SOIL, UNKNOWN, WEED
from plantseg.imaging.morphology import grown
from recipes.data.field.leaves import teacher
from recipes.data.field.photo import Photo, stack
from recipes.data.field.refine import greenness

# By field: the class of the foliage that lies in no box, and the greenness that parts it from soil.
OUTSIDE = {"tobacco": (WEED, 0.07, 0.16), "basil-tray": (CROP, 0.1, 0.25)}
DARK = 70  # the shade under a leaf is green too
SAM_SIDE, LEAST_SCORE = 512, 0.6
LEAST_FILL = 0.6  # of a box must the box around its outline fill, or SAM drew only one leaf


def with_outlines(photo: Photo) -> Photo:
    """All that a box holds stays unknown if SAM's outline is in doubt."""
    assert photo.boxes is not None
    kind, least, most = OUTSIDE[photo.field]
    green = greenness(photo.pixels)
    foliage = (green > most) & (photo.pixels[..., 1] > DARK)
    semantics = np.select([foliage, grown(green > least, 1)], [kind, UNKNOWN], SOIL)
    plants = np.zeros_like(semantics)

    centres, sides = photo.boxes[:, 1:3], photo.boxes[:, 3:]
    corners = np.c_[centres - sides / 2, centres + sides / 2].clip(0)
    masks, scores = teacher(SAM_SIDE).masks(photo.pixels, boxes=corners)
    for index in np.argsort(-sides.prod(1)):  # a smaller plant keeps what two outlines share
        left, top, right, bottom = corners[index].round().astype(int)
        box = np.s_[top:bottom, left:right]
        mask, free = masks[index, 0][box], plants[box] == 0
        fill = mask.any(0).mean() * mask.any(1).mean()
        if scores[index, 0] > LEAST_SCORE and fill > LEAST_FILL:
            semantics[box][mask | (free & grown(mask, 2))] = UNKNOWN
            mask = mask & grown(green[box] > least, 3)  # it also takes in a pot now and then
            semantics[box][mask], plants[box][mask] = CROP, index + 1
        else:
            semantics[box][free] = UNKNOWN
    return replace(photo, labels=stack(semantics, plants))
