"""Draw the blades that were found at the sheet's own size."""

from collections.abc import Iterator

import cv2
import numpy as np

from plantseg.herbarium.leaves import COMPOUND, FOLIAGE, SIMPLE, Leaves, contacts
from plantseg.herbarium.organs.masks import FEATURE_STRIDE, POINT_STRIDE
from plantseg.imaging.resampling import resized_labels
from plantseg.imaging.tiling import Window
from plantseg.instances.hulls import convex_hull, hull_area
from plantseg.instances.regions import instances
from plantseg.io.images.read import Size
from plantseg.task.types import Arrays

LEAST_SCORE = 0.4
ORGAN = 0.25  # a blade over which flower or fruit has this mean score is one of those
LEAST_WHOLE = 0.8  # the probability that a blade is whole, times the score of its outline
MOST_TOUCHING = 0.3  # the share of a whole blade's outline that may lie against others
SMALLEST = 30  # pixels of the network's input
REACH = 3  # a blade takes the unclaimed blade pixels at which its logit is this near to zero
NOT_SIMPLE = 0.65  # the probability from which a sheet's foliage counts as compound or narrow
LEAFLET = 0.85  # in compound foliage, a blade of this solidity is a leaflet that was not joined
DOUBT = 1.5  # where the logit of any blade is this near to zero, the finer mask decides
LEVELS = 16  # to one unit of a logit, in the byte that is enlarged


def decode_leaves(arrays: Arrays, shape: Size, plant: np.ndarray) -> Leaves:
    """`shape` is that of the network's input before padding, and `plant` (H, W) the mask."""
    blade = arrays["blade"][: shape[0], : shape[1]]
    on_plant = resized_labels(plant, shape) > 0
    sure = np.flatnonzero(arrays["scores"] > LEAST_SCORE).tolist()
    ids = np.zeros(plant.shape, np.uint16)
    kept = list[int]()
    for found, (box, margins) in zip(sure, _outlines(arrays["logits"][sure], blade), strict=True):
        inside = margins.min(2) > 0
        # The surer the blade, the more of it the mask may have missed.
        if inside.sum() < SMALLEST or on_plant[box][inside].mean() <= 1 - arrays["scores"][found]:
            continue
        if "organs" in arrays and _mean(arrays["organs"].max(0), POINT_STRIDE, inside, box) > ORGAN:
            continue
        window, mask = _enlarged(margins, box, shape, plant)
        if (mask := mask & (ids[window] == 0)).any():
            kept.append(found)
            np.copyto(ids[window], len(kept), where=mask)
    touching = contacts(small := resized_labels(ids, shape))
    scores = {leaf: round(float(arrays["scores"][found]), 3) for leaf, found in enumerate(kept, 1)}
    whole = {
        leaf: bool(arrays["whole"][found] * scores[leaf] > LEAST_WHOLE)
        and touching.get(leaf, 1) < MOST_TOUCHING
        for leaf, found in enumerate(kept, 1)
    }
    compound = {
        leaf
        for leaf, box, mask in instances(small)
        if mask.sum() < LEAFLET * hull_area(convex_hull(mask))
        and _foliage(arrays["foliage"], mask, box) == COMPOUND
    }
    foliage = _foliage(arrays["foliage"], on_plant, np.s_[0:, 0:])
    return Leaves(ids, scores=scores, whole=whole, foliage=foliage, compound=compound)


def _outlines(blades: np.ndarray, blade: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
    """Yield the box of each of `blades` in `blade` (h, w), and two maps that are positive on it.

    By the first, the outline between two blades runs where their logits are equal. The second is
    `blade`, which is finer, for the outline against paper.
    """
    best, second = np.full((2, *blade.shape), -REACH, np.float32)
    enlarged = []
    for found in blades:
        x, y, width, height = cv2.boundingRect((found > -REACH).view(np.uint8))
        top, left = max(y - 1, 0), max(x - 1, 0)
        cells = found[top : y + height + 1, left : x + width + 1]
        logits = cv2.resize(cells, None, fx=FEATURE_STRIDE, fy=FEATURE_STRIDE)
        top, left = top * FEATURE_STRIDE, left * FEATURE_STRIDE
        logits = logits[: max(len(blade) - top, 0), : max(blade.shape[1] - left, 0)]
        box = np.s_[top : top + logits.shape[0], left : left + logits.shape[1]]
        second[box] = np.maximum(second[box], np.minimum(best[box], logits))
        best[box] = np.maximum(best[box], logits)
        enlarged.append((box, logits))
    for box, logits in enlarged:
        rival = np.where(logits == best[box], second[box], best[box])
        yield box, _without_scraps(np.dstack([logits - rival, blade[box]]))


def _without_scraps(margins: np.ndarray) -> np.ndarray:
    """Another leaf may cut a blade in two, but a far smaller piece is a stray."""
    possible = _possible(margins)
    if not possible.any():
        return margins
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(possible)
    areas = stats[1:, cv2.CC_STAT_AREA]
    margins[np.r_[False, areas < 0.15 * areas.max()][pieces], 0] = -1
    return margins


def _possible(margins: np.ndarray) -> np.ndarray:
    return ((margins[..., 0] > 0) & (margins[..., 1] > -DOUBT)).view(np.uint8)


def _enlarged(
    margins: np.ndarray, box: Window, shape: Size, plant: np.ndarray
) -> tuple[Window, np.ndarray]:
    """Return a blade's box and mask on the sheet. The threshold comes last, for a smooth edge."""
    scale, corner = np.divide(plant.shape, shape), np.array([span.start for span in box])
    x, y, width, height = cv2.boundingRect(_possible(margins))
    low = np.maximum((corner + np.array([y, x]) - 1) * scale, 0).astype(int)
    high = np.ceil((corner + np.array([y + height, x + width]) + 1) * scale).astype(int)
    window = np.s_[low[0] : high[0], low[1] : high[1]]
    top, left = (low + 0.5) / scale - 0.5 - corner

    def levels(doubt: float) -> np.ndarray:
        margin = np.minimum(margins[..., 0], margins[..., 1] + doubt)
        return cv2.warpAffine(
            (margin * LEVELS + 128).clip(0, 255).astype(np.uint8),
            np.array([[1 / scale[1], 0, left], [0, 1 / scale[0], top]]),
            plant[window].shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    return window, cv2.copyTo(levels(DOUBT), plant[window], levels(-DOUBT)) > 127


def _foliage(probabilities: np.ndarray, mask: np.ndarray, box: Window) -> str:
    """Judge a mask by `probabilities` (h/16, w/16, kinds)."""
    if not mask.any():
        return SIMPLE
    simple, *others = _mean(probabilities, 16, mask, box)
    return FOLIAGE[1 + int(np.argmax(others))] if 1 - simple > NOT_SIMPLE else SIMPLE


def _mean(values: np.ndarray, stride: int, mask: np.ndarray, box: Window) -> np.ndarray:
    """Average `values` (h/stride, w/stride, ...) over a mask, which lies in a `box` of (h, w)."""
    rows, columns = np.nonzero(mask)
    return values[(rows + box[0].start) // stride, (columns + box[1].start) // stride].mean(0)
