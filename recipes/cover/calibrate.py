"""Scale the shares so that real fields come out right. A loss of relative errors guesses low."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from plantseg.field.measure.unmixing import Weights, plant_shares
from plantseg.field.result import NOT_CROP
from recipes.field.sources import Photo

REDUCTIONS = (8, 16, 30)
GAINS = np.linspace(1, 1.5, 51)
MAX_UNKNOWN = 0.1  # of an image; sets that leave their weeds unlabelled have no true cover


def with_cover(photos: Iterable[Photo]) -> Iterator[tuple[Photo, float]]:
    """The outdoor photographs whose labels give their cover, each with that cover."""
    for photo in photos:
        known = (semantics := photo.labels[..., 0]) < NOT_CROP
        if photo.field != "komatsuna" and known.mean() > 1 - MAX_UNKNOWN:
            yield photo, float((semantics[known] > 0).mean())


def reduced(pixels: np.ndarray, times: float) -> np.ndarray:
    size = [round(side / times) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def calibrated(weights: Weights, photos: Iterable[Photo]) -> dict[str, np.ndarray]:
    """With the gain, in the last layer, at which the median field has no error."""
    sums: dict[tuple[str, int], np.ndarray] = defaultdict(lambda: np.zeros(len(GAINS) + 1))
    for photo, cover in with_cover(photos):
        for times in REDUCTIONS:
            shares = plant_shares(reduced(photo.pixels, times), weights=weights)
            sums[photo.field, times] += [cover, *(np.minimum(g * shares, 1).mean() for g in GAINS)]
    ratios = np.median([own[1:] / own[0] for own in sums.values()], axis=0)
    gain = np.float32(GAINS[np.abs(ratios - 1).argmin()])
    last = max(name for name in weights if name.startswith("pixels.")).rpartition(".")[0]
    return {name: x * gain if name.startswith(last) else x for name, x in weights.items()}
