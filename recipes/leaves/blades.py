"""Choose, among the teacher's proposals for a sheet, those that look like one blade each."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

LOGIT_STEPS = 8  # for each unit of a logit that is kept in one byte
LEAST_SCORE, LEAST_STABILITY, LEAST_SOLIDITY = 0.3, 0.6, 0.62
SMALLEST = 70  # pixels


def choose_blades(sheet: Mapping[str, np.ndarray]) -> tuple[np.ndarray, list[float]]:
    """Return the blades' ids (H, W), from 1 in falling order of merit, and the teacher's scores."""
    ids, scores = np.zeros(sheet["plant"].shape, np.uint8), list[float]()
    for _, score, box, blade in sorted(_candidates(sheet), key=lambda found: -found[0]):
        taken = ids[box] > 0
        if (taken & blade).sum() < 0.12 * blade.sum():
            scores.append(score)
            ids[box][blade & ~taken] = len(scores)
    return ids, scores


def solidity(blade: np.ndarray) -> float:
    hull = cv2.convexHull(cv2.findNonZero(blade.astype(np.uint8)))
    return float(blade.sum() / (cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1))


def disc(radius: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)


def _candidates(
    sheet: Mapping[str, np.ndarray],
) -> Iterator[tuple[float, float, tuple[slice, slice], np.ndarray]]:
    if "logits" not in sheet:
        return
    left, top, width, height = sheet["box"]
    plant = sheet["plant"]
    for logits, score in zip(
        sheet["logits"].reshape(-1, 256, 256), sheet["scores"].ravel(), strict=True
    ):
        stability = (logits > LOGIT_STEPS).sum() / max((logits > -LOGIT_STEPS).sum(), 1)
        if score < LEAST_SCORE or stability < LEAST_STABILITY:
            continue
        mask = (cv2.resize(logits.astype(np.float32), (width, height)) > 0).view(np.uint8)
        x, y, w, h = cv2.boundingRect(mask)
        box = np.s_[top + y : top + y + h, left + x : left + x + w]
        mask = mask[y : y + h, x : x + w]
        if mask.sum() < SMALLEST or plant[box][mask > 0].mean() < 0.75:
            continue
        blade = _without_stalks(mask)
        if blade.sum() < max(SMALLEST, 0.8 * mask.sum()):
            continue
        # The less sure the teacher is, the more the outline must look like a blade's.
        doubt = max(0.85 - score, 0.9 - stability, 0)
        if (solid := solidity(blade)) > min(LEAST_SOLIDITY + doubt, 0.85):
            yield (
                0.6 * score + 1.2 * min(solid, 0.92) + 0.02 * np.log(blade.sum()),
                score,
                box,
                blade,
            )


def _without_stalks(mask: np.ndarray) -> np.ndarray:
    """Fill the holes of a mask, cut off what is long and thin, and keep its main pieces."""
    mask = np.pad(mask, 1)
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(mask, outlines, -1, (1,), cv2.FILLED)
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    radius = float(np.clip(0.25 * depth.max(), 2, 9))
    beyond = cv2.distanceTransform((depth <= radius).view(np.uint8), cv2.DIST_L2, 5) - radius
    count, parts, stats, _ = cv2.connectedComponentsWithStats(mask & (beyond > 1))
    for part in np.flatnonzero(stats[1:count, cv2.CC_STAT_AREA] > 8) + 1:
        inside = parts == part
        length = beyond[inside].max()
        if length > 0.3 * depth.max() and length**2 > 2.5 * inside.sum():
            mask[inside] = 0
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask)
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
    mask &= (main := areas > 0.06 * areas.max())[pieces]
    if main.sum() > 1:  # tape or a stem lies across it
        mask = cv2.morphologyEx(np.pad(mask, 12), cv2.MORPH_CLOSE, disc(11))[12:-12, 12:-12]
    return mask[1:-1, 1:-1] > 0
