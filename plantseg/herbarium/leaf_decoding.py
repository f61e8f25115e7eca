"""Draw the blades that were found at the sheet's own size."""

from collections.abc import Iterator

import cv2
import numpy as np

from plantseg.herbarium.leaf_masks import FEATURE_STRIDE
from plantseg.herbarium.leaves import FOLIAGE, SIMPLE, Leaves, touches_edge
from plantseg.io.images import Size
from plantseg.task import Arrays

LEAST_SCORE, LEAST_WHOLE = 0.4, 0.5
SMALLEST = 25  # pixels of the network's input
REACH = 3  # a blade takes the unclaimed blade pixels at which its logit is this near to zero
NOT_SIMPLE = 0.7  # the probability from which a sheet's foliage counts as compound or narrow
LEVELS = 16  # to one unit of a logit, in the byte that is enlarged


def decode_leaves(arrays: Arrays, shape: Size, plant: np.ndarray) -> Leaves:
    """`shape` is that of the network's input before padding, and `plant` (H, W) the mask."""
    blade = arrays["blade"][: shape[0], : shape[1]]
    on_plant = cv2.resize(plant, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
    sure = np.flatnonzero(arrays["scores"] > LEAST_SCORE)
    ids = np.zeros(plant.shape, np.uint16)
    scores, whole = dict[int, float](), dict[int, bool]()
    for found, (box, margin) in zip(sure, _outlines(arrays["logits"][sure], blade), strict=True):
        inside, score = margin > 0, float(arrays["scores"][found])
        # The surer the blade, the more of it the mask may have missed.
        if inside.sum() < SMALLEST or on_plant[box][inside].mean() <= 1 - score:
            continue
        leaf = len(scores) + 1
        if drawn := _draw(ids, leaf, margin, box, shape):
            scores[leaf] = round(score, 3)
            whole[leaf] = bool(arrays["whole"][found] > LEAST_WHOLE) and not touches_edge(
                drawn, ids.shape
            )
    return Leaves(ids, scores=scores, whole=whole, foliage=_foliage(arrays["foliage"], on_plant))


def _outlines(
    blades: np.ndarray, blade: np.ndarray
) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Yield the box of each of `blades` in `blade` (h, w), and a map that is positive on it.

    Against paper, the outline is that of `blade`, which is finer. Between two blades it runs
    where their logits are equal.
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
        yield box, _without_scraps(np.minimum(logits - rival, blade[box]))


def _without_scraps(margin: np.ndarray) -> np.ndarray:
    """Another leaf may cut a blade in two, but a far smaller piece is a stray."""
    if not margin.size:  # it lies in the padding
        return margin
    count, pieces, stats, _ = cv2.connectedComponentsWithStats((margin > 0).view(np.uint8))
    if count > 2:
        areas = stats[1:, cv2.CC_STAT_AREA]
        margin[np.r_[False, areas < 0.15 * areas.max()][pieces]] = -1
    return margin


def _draw(
    ids: np.ndarray, leaf: int, margin: np.ndarray, box: tuple[slice, slice], shape: Size
) -> tuple[slice, slice] | None:
    """Enlarge `margin` before its threshold, for a smooth outline. Return the box that it fills."""
    scale, corner = np.divide(ids.shape, shape), np.array([span.start for span in box])
    x, y, width, height = cv2.boundingRect((margin > 0).view(np.uint8))
    low = np.maximum(np.add(corner, (y - 1, x - 1)) * scale, 0).astype(int)
    high = np.minimum(np.ceil(np.add(corner, (y + height + 1, x + width + 1)) * scale), ids.shape)
    top, left = (low + 0.5) / scale - 0.5 - corner
    levels = cv2.warpAffine(
        (margin * LEVELS + 128).clip(0, 255).astype(np.uint8),
        np.array([[1 / scale[1], 0, left], [0, 1 / scale[0], top]]),
        (high - low).astype(int)[::-1].tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    window = ids[low[0] :, low[1] :][: levels.shape[0], : levels.shape[1]]
    mask = (levels > 127) & (window == 0)
    np.copyto(window, leaf, where=mask)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return (
        np.s_[low[0] + y : low[0] + y + height, low[1] + x : low[1] + x + width] if width else None
    )


def _foliage(probabilities: np.ndarray, plant: np.ndarray) -> str:
    """Average `probabilities` (h/16, w/16, kinds) over the mask (h, w)."""
    rows, columns = np.nonzero(plant[::2, ::2])
    if not len(rows):
        return SIMPLE
    simple, *others = probabilities[rows // 8, columns // 8].mean(0)
    return FOLIAGE[1 + int(np.argmax(others))] if 1 - simple > NOT_SIMPLE else SIMPLE
