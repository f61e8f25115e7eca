"""Find the blades in several views of a sheet, and keep those that the network is surest of."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from plantseg.herbarium.organs.masks import FEATURE_STRIDE, LARGEST_BLADE, POINT_STRIDE, mask_logits
from plantseg.herbarium.settings import STRIDE, HerbariumSettings
from plantseg.task.predict import Forward
from plantseg.task.types import Arrays

# A blade may be 1 cm long or 30, which is more than the network takes in at one scale. So there
# are three views, each smaller than the last. These are the axes that they flip.
FLIPS = ((), (0, 1), (1,))
SMALLEST_VIEW = (0.25, 0.43)  # the bounds of its scale
FRAME = STRIDE // 2  # pixels around it
LEAST_QUALITY = 0.3
LEAST_NEW = 0.55  # the share of a blade's mask that no better one may have taken
ALIKE = 0.6  # the IoU from which two views' masks are of one blade
VOTERS = 6  # the points whose masks are averaged for one blade
LONE = 0.8  # times the score of a blade that only one view has, though it fits in others
MOST_TRIES = 1500
AGREEMENT = 0.2  # how much a like mask from any view adds to a blade's rank


class Blade(NamedTuple):
    logits: np.ndarray  # (h/4, w/4)
    score: float
    whole: float


def view_scales(settings: HerbariumSettings) -> np.ndarray:
    """In the smallest view, a leaf that fills the frame fits in a patch of the model's training."""
    side = max(settings.size)
    smallest = np.clip(LARGEST_BLADE * (settings.patch or side) / side, *SMALLEST_VIEW)
    return np.geomspace(1, smallest, len(FLIPS), dtype=np.float32)


def search(pixels: np.ndarray, forward: Forward, scales: np.ndarray) -> Arrays:
    """Return what `decode_leaves` reads, for a padded image (h, w, 3).

    That is the N blades' `logits` (N, h/4, w/4), `scores` and `whole` (N,), the logit of any
    `blade` (h, w), the probability of `plant` (h, w), and those of `foliage`
    (h/16, w/16, kinds). Any `organs` and `sides` are those of the first view.
    """
    height, width = pixels.shape[:2]
    blades, pixel_maps, foliages = list[Blade](), [], []
    organ_maps: Arrays = {}
    for scale, axes in zip(scales, FLIPS, strict=True):
        size = [max(round(side * scale / STRIDE), 2) * STRIDE for side in (width, height)]
        view = np.flip(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), axes)
        arrays = _framed(view, forward) if scale == scales[-1] else forward(view)

        def restored(values: np.ndarray, stride: int, axes: tuple[int, ...] = axes) -> np.ndarray:
            return cv2.resize(np.flip(values, axes), (width // stride, height // stride))

        organ_maps = organ_maps or {name: arrays[name] for name in {"organs", "sides"} & {*arrays}}
        blades += [
            found._replace(logits=restored(found.logits, FEATURE_STRIDE))
            for found in _blades(arrays)
        ]
        pixel_maps.append(restored(np.dstack([arrays["blade"], arrays["probability"]]), 1))
        foliages.append(restored(np.moveaxis(arrays["foliage"], 0, 2), 16))
    blade, plant = cv2.split(np.tensordot(scales**2 / np.sum(scales**2), pixel_maps, 1))
    is_blade = _pooled(blade, FEATURE_STRIDE) > 0
    blades = list(_agreed(blades, is_blade, max(is_blade.shape) * scales[-1] / scales[-2]))
    return {
        "logits": np.array([found.logits for found in blades]).reshape(-1, *is_blade.shape),
        "scores": np.array([found.score for found in blades]),
        "whole": np.array([found.whole for found in blades]),
        "blade": blade,
        "plant": plant,
        **organ_maps,
        "foliage": np.mean(foliages, 0),
    }


def _framed(view: np.ndarray, forward: Forward) -> Arrays:
    """The maps of a view that is shown in a black frame, so that no blade seems to go on."""
    framed = np.pad(view, [(FRAME, FRAME), (FRAME, FRAME), (0, 0)])
    maps = forward(framed)
    rims = {name: FRAME * values.shape[-2] // len(framed) for name, values in maps.items()}
    return {name: maps[name][..., rim:-rim, rim:-rim] for name, rim in rims.items()}


def _blades(arrays: Arrays) -> Iterator[Blade]:
    """Take the best point that lies on no blade so far, until none is left."""
    quality, features = arrays["quality"], np.ascontiguousarray(arrays["features"])
    is_blade = _pooled(arrays["blade"], FEATURE_STRIDE) > 0
    rows, columns = np.nonzero(
        (quality > LEAST_QUALITY) & (_pooled(arrays["blade"], POINT_STRIDE) > 0)
    )
    order = np.argsort(-quality[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    kernels, qualities = arrays["kernels"][:, rows, columns].T, quality[rows, columns]
    down, across = ((np.arange(n, dtype=np.float32) + 0.5) * FEATURE_STRIDE for n in is_blade.shape)
    y, x = ((cells.astype(np.float32) + 0.5) * POINT_STRIDE for cells in (rows, columns))

    def logits_of(points: np.ndarray) -> np.ndarray:
        dx, dy = across - x[points, None, None], down[:, None] - y[points, None, None]
        return mask_logits(kernels[points], features, dx, dy).mean(0)

    def holds(logits: np.ndarray) -> np.ndarray:
        return _pooled(logits, POINT_STRIDE // FEATURE_STRIDE)[rows, columns] > 0

    waiting, free = np.ones(len(rows), bool), is_blade.copy()
    for _ in range(MOST_TRIES):
        if not waiting.any():
            return
        first = waiting.argmax()
        logits = logits_of(np.array([first]))
        voters = np.union1d(np.flatnonzero(holds(logits) & waiting), first)
        better = voters[: (len(voters) + 1) // 2]
        if len(better) > 1:
            logits = logits_of(better[:: -(-len(better) // VOTERS)])
        waiting &= ~holds(logits)
        waiting[better] = False
        if _claim((logits > 0) & is_blade, free):
            whole = arrays["whole"][rows[better], columns[better]].mean()
            yield Blade(logits, float(qualities[better].mean()), float(whole))


def _agreed(blades: Sequence[Blade], is_blade: np.ndarray, fits: float) -> Iterator[Blade]:
    """Average the blades that are alike, and drop those that lie on better ones.

    A blade of up to `fits` cells across is small enough for more than one view.
    """
    if not blades:
        return
    masks = np.array([found.logits[is_blade] > 0 for found in blades], np.float32)
    areas, shared = masks.sum(1), masks @ masks.T
    iou = shared / np.maximum(areas + areas[:, None] - shared, 1)
    scores = np.array([found.score for found in blades])
    groups = (iou > ALIKE) * scores
    merits = scores + AGREEMENT * ((iou > ALIKE) * iou * scores).sum(1)
    free = is_blade.copy()
    for index in np.argsort(-merits, kind="stable"):
        if not (group := np.flatnonzero(groups[index]).tolist()):
            continue
        members = zip(*(blades[member] for member in group), strict=True)
        weights = np.float32(scores[group] ** 4)
        logits, score, whole = (np.average(values, 0, weights) for values in members)
        if _claim((logits > 0) & is_blade, free):
            groups[:, group] = 0
            across = max(cv2.boundingRect((logits > 0).view(np.uint8))[2:])
            is_lone = len(group) == 1 and across <= fits
            yield Blade(logits, float(score) * (LONE if is_lone else 1), float(whole))


def _claim(mask: np.ndarray, free: np.ndarray) -> bool:
    """Take a mask out of `free`, if enough of it is still there."""
    if is_new := np.count_nonzero(mask & free) > LEAST_NEW * np.count_nonzero(mask):
        free &= ~mask
    return bool(is_new)


def _pooled(values: np.ndarray, stride: int) -> np.ndarray:
    return cv2.resize(values, None, fx=1 / stride, fy=1 / stride, interpolation=cv2.INTER_AREA)
