"""Cover in coarse imagery, where a pixel counts by the fraction of it that is plant."""

import numpy as np

from plantseg.field.result import CROP, PanopticResult
from plantseg.io.tables.write import Row

MOSTLY = 0.5


def cover_alone(cover_fraction: np.ndarray) -> PanopticResult:
    """From fractions (H, W): a pixel that is mostly plant is labelled as crop, of no instance."""
    blank = np.zeros(cover_fraction.shape, np.uint8)
    return PanopticResult(
        (cover_fraction >= MOSTLY) * np.uint8(CROP), blank, blank, cover_fraction=cover_fraction
    )


def corrected(cover_fraction: np.ndarray, saved: PanopticResult) -> np.ndarray:
    """A pixel whose label a person changed, since `cover_alone`, counts wholly as they said."""
    if saved.semantics is None:
        return cover_fraction
    labelled = saved.plant_pixels
    return np.where(labelled == (cover_fraction >= MOSTLY), cover_fraction, labelled)


def share_kept(area: float, predicted: float) -> float:
    """Of the area of the model's plants. Fractions of pixels already count those that it missed."""
    return min(area / predicted, 1) if predicted else 1


def set_cover(row: Row, cover: float) -> None:
    """Replace `plant_cover`, and divide it between crop and weed as the labels do.

    Where they have neither, whatever is green is too small to be the crop.
    """
    if "crop_cover" in row:
        share = row["crop_cover"] / (row["plant_cover"] or 1)
        row["crop_cover"], row["weed_cover"] = cover * share, cover * (1 - share)
    row["plant_cover"] = cover
