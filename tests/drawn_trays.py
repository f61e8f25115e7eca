"""Trays whose plants are discs, to which a grid can be fitted without a network."""

import cv2
import numpy as np

from plantseg.trials.tray import SQUARE, Tray
from plantseg.trials.tray_fit import fit_tray


def placed(tray, size, share=0.7, shift=(0, 0), degrees=0, keystone=0):
    """The homography from pots to an image of that width and height, which the tray is within."""
    counts = np.array(tray[::-1])
    corners = (SQUARE - 0.5) * counts * (share * np.array(size) / counts).min()
    corners[:, 0] *= 1 + keystone * np.sign(corners[:, 1])
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    corners = corners @ turn.T + np.multiply(size, np.add(shift, 0.5))
    return cv2.getPerspectiveTransform(np.float32(SQUARE * counts), np.float32(corners))


def photograph(rng, tray, size, to_image, plants, pots="round"):
    """The pixels, the foliage, and the centres of `plants` (N, 2), which are given in pots."""

    def at(points):
        return cv2.perspectiveTransform(np.reshape(points, (-1, 1, 2)).astype(float), to_image)[
            :, 0
        ]

    grey, foliage = np.full(size[::-1], 170, np.uint8), np.zeros(size[::-1], np.uint8)
    turns = np.linspace(0, 2 * np.pi, 24)
    shape = {"round": np.c_[np.cos(turns), np.sin(turns)] / 2, "square": SQUARE - 0.5}.get(pots)
    for middle in tray.outlines().mean(1) if pots else ():
        cv2.fillPoly(grey, [at(middle + 0.85 * shape).astype(np.int32)], int(rng.uniform(40, 90)))
    for start, end in rng.uniform(0, 1, (4, 2, 2)) * size:  # labels, tubes and the bench's edge
        cv2.line(grey, start.astype(int), end.astype(int), 230, 3)
    centres = at(plants) if len(plants) else np.zeros((0, 2))
    pitch = np.linalg.norm(np.diff(at([(0, 0), (1, 0)]), axis=0))
    radii = pitch * rng.uniform(0.1, 0.45) * rng.uniform(0.7, 1.3, len(centres))
    for centre, radius in zip(centres, radii, strict=True):
        cv2.circle(foliage, centre.astype(int), round(radius), 1, -1)
    grey = (grey + rng.integers(-12, 13, grey.shape)).astype(np.uint8)
    pixels = np.where(foliage[..., None], np.uint8([60, 140, 50]), grey[..., None])
    return pixels, foliage.view(bool), centres, np.pi * radii**2


def names_plants_rightly(rng, tray: Tray, size, to_image, plants, pots="round"):
    """Whether each plant is in its own pot, and each stray in none; and whether it is flagged."""
    pixels, foliage, centres, areas = photograph(rng, tray, size, to_image, plants, pots)
    fit = fit_tray(tray, pixels, foliage, centres, areas)
    found = cv2.perspectiveTransform(centres[:, None], np.linalg.inv(fit.to_image))[:, 0]

    def pot_of(places):
        is_inside = ((places >= 0) & (places < tray[::-1])).all(1)
        return np.where(is_inside, np.floor(places) @ (1, tray.columns), -1)

    return np.array_equal(pot_of(found), pot_of(np.array(plants))), fit.is_doubtful
