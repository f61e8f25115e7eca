"""Register one flight to another, by phase correlation of their greenness.

Rows match at every multiple of their spacing. Whitening the spectrum takes out all that repeats,
and leaves the gaps, the weeds and the ends of the rows, which match in one place only.
"""

import cv2
import numpy as np

from plantseg.trials.alignment.motion import Motion
from plantseg.trials.alignment.patches import CELL, Patches
from plantseg.trials.alignment.search import Search, consistency

BLUR = 0.06  # metres; finer detail changes as the plants grow
CLEARLY_BEST = 1.5  # times the score of the next peak
CONSISTENT = 3


def match(patches: Patches, earlier: np.ndarray, later: np.ndarray) -> Motion | None:
    """What takes the ground of the `earlier` flight to its place in the `later`, if that is clear.

    Both are the patches' greenness (P, S, S).
    """
    templates = np.stack([_whitened(region)[patches.middle] for region in earlier])
    search = Search(patches, templates, map(_whitened, later))
    best, *others = search.peaks(2)
    if any(best.score <= CLEARLY_BEST * other.score for other in others):
        return None
    if consistency(search.scores(best.motion)) < CONSISTENT:  # as if one bush met another
        return None
    motion = search.refined(best.motion, with_scale=True)
    return motion if abs(motion.shifts(patches.centres)).max() > CELL else Motion()


def _whitened(region: np.ndarray) -> np.ndarray:
    """(S, S), with 0 where nothing was imaged."""
    from scipy import fft  # slow to import

    if not (imaged := np.isfinite(region)).any():
        return np.zeros_like(region)
    shape = [fft.next_fast_len(side, real=True) for side in region.shape]
    spectrum = fft.rfft2(np.where(imaged, region - region[imaged].mean(), 0), shape)
    phase = fft.irfft2(spectrum / (abs(spectrum) + 1e-3), shape)[: len(region), : len(region)]
    return np.asarray(cv2.GaussianBlur(phase, (0, 0), BLUR / CELL) * imaged)
