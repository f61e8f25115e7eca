"""Whether an image shows living plants or soil from above, and is sharp enough to segment."""

import cv2
import numpy as np

from plantseg.imaging.appearance import Appearance
from plantseg.task.predict import DomainScore, Screening

CLOSE_UP = 300  # pixels; a smaller image may be a detail of a sheet, filled by one dried leaf


def _likeness(image: Appearance) -> DomainScore:
    """Soil is rough all over. Indoors, one living plant may stand on a plain tray."""
    green = image.fresh_green
    is_small = max(green.shape) < CLOSE_UP
    if image.plain_ground < 0.18:
        if is_small:
            return DomainScore.LIKELY if green.mean() > 0.01 else DomainScore.NONE
        return DomainScore.SURE if image.plain_ground < 0.1 else DomainScore.LIKELY
    if image.is_cut_out:
        return DomainScore.LIKELY if green.any() else DomainScore.NONE
    if green.mean() < 0.002 or image.has_writing or image.is_portrait or is_small:
        return DomainScore.NONE
    # Many separate patches of green are loose leaves on a scanner.
    patches = cv2.dilate(green.view(np.uint8), np.ones((15, 15), np.uint8))
    areas = cv2.connectedComponentsWithStats(patches)[2][1:, cv2.CC_STAT_AREA]
    return DomainScore.LIKELY if 3 * areas.max() > areas.sum() else DomainScore.NONE


SCREENING = Screening(_likeness, blurred=5.5, out_of_focus=7.0)
