"""The predicted and the true number of crops in an image, from any kind of label."""

import cv2
import numpy as np

from plantseg.field.result import CROP, NOT_CROP, UNKNOWN, WHOLE_CLASS, PanopticResult
from plantseg.instances.contingency import ContingencyTable

GAP, SPECK = 6, 0.05  # pixels between the parts of one plant; a share of the largest patch


def crop_counts(predicted: PanopticResult, true: PanopticResult) -> tuple[int, int] | None:
    """None unless both sides have plants to count.

    The truth is its outlined crops, plus its points and boxes. In a mask of the crops alone, each
    patch is one. A prediction that lies mostly on unlabelled ground and on no outlined crop is not
    counted, unless the image has points or boxes, whose plants are unlabelled ground in its maps.
    """
    if predicted.semantics is None or predicted.plants is None:
        return None
    semantics = true.known_semantics
    if true.plants is not None:
        outlined = true.plants
    elif true.boxes is not None:
        outlined = np.zeros_like(semantics)
    elif true.semantics is not None and (semantics == NOT_CROP).any():
        outlined = patches(WHOLE_CLASS[semantics] == CROP)
    else:
        return None
    table = ContingencyTable.of(predicted.plants, predicted.semantics, outlined, semantics)
    found, guessed, outlined, semantics = table.columns
    found, classes = found * (WHOLE_CLASS[guessed] == CROP), WHOLE_CLASS[semantics]
    outlined = outlined * (classes == CROP)
    areas, count = table.areas(found), len(table.areas(outlined))
    if true.boxes is not None:
        return len(areas), count + int((true.boxes[:, 0] == CROP).sum())
    void = table.areas(found * ((classes == UNKNOWN) | ((classes == CROP) & (outlined == 0))))
    on_crops = table.areas(found * (outlined > 0))
    return sum(i in on_crops or 2 * void.get(i, 0) <= area for i, area in areas.items()), count


def patches(mask: np.ndarray) -> np.ndarray:
    """Number the patches of a mask (H, W), leaving out specks."""
    joined = cv2.dilate(mask.view(np.uint8), np.ones((GAP + 1, GAP + 1), np.uint8))
    patches = cv2.connectedComponents(joined)[1] * mask
    areas = np.bincount(patches.ravel())
    return patches * (areas >= SPECK * areas[1:].max(initial=0))[patches]
