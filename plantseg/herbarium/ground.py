"""The plain ground that things lie on, of any colour, and how far each pixel differs from it."""

import cv2
import numpy as np

CELL = 8  # pixels; the ground's colour varies more slowly than this
SHADE = 0.4  # how much a change of brightness counts, against one of colour, as shadows are grey
WHITE = 245
PALE = 0.4  # of the image's brightest level, which paper is above
GREY = 10  # levels between the channels of what has no colour
TINTED = 0.25  # the saturation from which a ground is card, and not paper in a bad light
MOST_PAPER, LEAST_THINGS = 0.25, 0.002  # of an image that shows loose things


def on_white(pixels: np.ndarray) -> np.ndarray | None:
    """An image (h, w, 3) with its black or coloured ground made white. None if it is on paper."""
    small = pixels[:: 2 * CELL, :: 2 * CELL]
    border = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    usual = np.median(border, axis=0).astype(np.uint8)
    brightest = np.percentile(small.max(2), 99)
    if not _is_backdrop(usual, brightest):
        return None
    differences = difference(pixels, np.full_like(pixels, usual))
    things = cv2.threshold(differences, 0, 1, cv2.THRESH_OTSU)[1].view(bool)
    # A sheet on a dark table is one large, pale thing. A black leaf in close-up surrounds nothing.
    is_pale = things[:: 2 * CELL, :: 2 * CELL] & (small.min(2) > PALE * brightest)
    at_edge = np.concatenate([things[0], things[-1], things[:, 0], things[:, -1]]).mean()
    if is_pale.mean() > MOST_PAPER or at_edge >= things.mean() or things.mean() < LEAST_THINGS:
        return None
    differences = difference(pixels, ground_of(pixels, things))
    bare = (1.5 - 2 * differences / np.float32(max(np.median(differences[things]), 1))).clip(0, 1)
    return cv2.blendLinear(np.full_like(pixels, WHITE), pixels, bare, 1 - bare)


def _is_backdrop(colour: np.ndarray, brightest: float) -> bool:
    """Paper and pressed plants are pale, yellow, brown or green, with less blue than the rest."""
    red, green, blue = colour.tolist()
    most, spread = max(red, green, blue), int(np.ptp(colour))
    is_black = most < PALE * brightest and spread < GREY
    is_red = red > max(2 * green, PALE * brightest) and green - blue < GREY
    return bool(is_black or is_red or (blue > min(red, green) and spread > TINTED * most))


def ground_of(pixels: np.ndarray, things: np.ndarray) -> np.ndarray:
    """The ground's colour (h, w, 3) uint8, even under the `things` (h, w) bool that lie on it."""
    small, hidden = pixels[::CELL, ::CELL], things[::CELL, ::CELL]
    usual = np.median(small[~hidden] if not hidden.all() else small[0], axis=0).astype(np.uint8)
    # Rulers, printed lines and the table beyond a page differ as much as the things do.
    differences = difference(small, np.full_like(small, usual))
    limit = np.median(differences[hidden]) / 2 if hidden.any() else 255
    weight = ((differences <= limit) & ~hidden).astype(np.float32)
    total = cv2.GaussianBlur(small * weight[..., None], (0, 0), 5) + np.float32(1e-5) * usual
    local = total / (cv2.GaussianBlur(weight, (0, 0), 5)[..., None] + 1e-5)
    return cv2.resize(cv2.convertScaleAbs(local), pixels.shape[1::-1])


def difference(pixels: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """(H, W) uint8: the mean difference of the channels of two images (H, W, 3) uint8."""
    shade = np.array(cv2.mean(ground[::CELL, ::CELL])[:3]) + 1
    weights = np.eye(3) - (1 - SHADE) * np.outer(shade, shade) / (shade @ shade)
    change = cv2.transform(cv2.subtract(pixels, ground, dtype=cv2.CV_16S), weights)
    return cv2.transform(cv2.convertScaleAbs(change), np.full((1, 3), 1 / 3))
