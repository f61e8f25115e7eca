"""How far an image's figures can be trusted: one confidence, and flags that empty some of them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from plantseg.field.measure.unmixing import cover_fractions
from plantseg.field.result import PanopticResult
from plantseg.imaging.scale import NO_SCALE
from plantseg.io.images.read import Resolution
from plantseg.task.measure import FLAGS, FullSizeImage

CLOSED_CANOPY, DOUBTFUL_CLASSES, SMALL_LEAVES = "closed_canopy", "doubtful_classes", "small_leaves"
SMALL_PLANTS, COVER_ONLY, TOO_COARSE = "small_plants", "cover_only", "too_coarse"
EDGE_CUTS_PLANTS, EDGE_CUTS_ROW = "edge_cuts_plants", "edge_cuts_row"  # only plots have these
PLANTS_WITHOUT_IDS = "plants_without_ids"
REASONS = {
    PLANTS_WITHOUT_IDS: "Plants were painted into semantics/ alone, so they add to the cover but "
    "are not counted.",
    CLOSED_CANOPY: "The plants have grown together or cannot be parted, so they are not counted.",
    DOUBTFUL_CLASSES: "Crops and weeds cannot be told apart, so neither is counted.",
    SMALL_LEAVES: "The leaves are too small in this image to count.",
    SMALL_PLANTS: "The plants are too small in this image to count.",
    COVER_ONLY: "The pixels are too coarse to show single plants, so only cover is measured.",
    TOO_COARSE: "The pixels are too coarse for these counts, which --allow-coarse asked for.",
    EDGE_CUTS_PLANTS: "The plot's edge cuts through crops, so it may not line up with its rows.",
    EDGE_CUTS_ROW: "The plot's edge cuts a row, so it may not line up with its rows.",
}
# The columns of images.csv and plants.csv that each flag leaves empty.
SUPPRESSED_BY = {
    CLOSED_CANOPY: ("crops", "weeds", "leaves", "leaf_count"),
    DOUBTFUL_CLASSES: ("crops", "weeds", "leaves", "crop_cover", "weed_cover"),
    SMALL_LEAVES: ("leaves", "leaf_count"),
    SMALL_PLANTS: ("crops", "weeds", "leaves", "leaf_count", "crop_cover", "weed_cover"),
    COVER_ONLY: ("crops", "weeds", "leaves", "leaf_count", "crop_cover", "weed_cover"),
    TOO_COARSE: (),  # the user has asked for the figures all the same
}
# These are raised for each plot of a mosaic by itself. Any other holds for all its plots.
BY_PLOT = (CLOSED_CANOPY, DOUBTFUL_CLASSES)
ADVICE = {
    PLANTS_WITHOUT_IDS: "Give each an id of its own in plant_instances/, or draw round it with "
    "Add in `plantseg review`.",
    DOUBTFUL_CLASSES: "To get these counts, mark some crops and weeds and pass --examples, "
    "or pass --no-weeds if every plant is a crop.",
    SMALL_PLANTS: "If you gave no scale, give --mm-per-pixel.",
    NO_SCALE: "What can be counted depends on the size of a pixel, so give --mm-per-pixel.",
}
CLOSED_CROP_COVER, CLOSED_PLANT_COVER = 0.55, 0.9
TANGLED_CROP_COVER, TANGLED_SCORE = 0.3, 0.7  # closed rows, whose plants are hard to part
LEAST_PARTED = 0.5  # of the crop's pixels must belong to single plants
SMALL_PLANT = 40  # pixels: the side of a square with its area
MAX_MISCLASSIFIED = 0.28  # the expected share of the foliage
MOST_WITHOUT_CROP = 0.1  # cover; over so many weeds and no crop, the crop may have been missed
MIN_CROP_AREA, MIN_LEAF_AREA = 250, 60  # medians, in the image's own pixels
# In coarse imagery, the network may miss this much of the cover, and this much of the ground.
MAX_MISSED, SLIGHT_COVER = 0.5, 0.005
CLEAR_COVER = 0.05  # the cover model may read a few per cent into bare soil
PROBE = 320  # pixels: the side of the square in which it is asked whether plants were missed


def withheld(flags: Iterable[str]) -> set[str]:
    """The columns that these flags leave empty."""
    return {column for flag in flags for column in SUPPRESSED_BY.get(flag, ())}


def resolution_flags(resolution: Resolution, labelled: float, cover: float) -> list[str]:
    """`labelled` is the cover by the labels, and `cover` by the fractions of the pixels."""
    if resolution in (Resolution.COARSE, Resolution.FORCED):
        raised = {
            SMALL_LEAVES: True,
            SMALL_PLANTS: _is_missed(labelled, cover),
            TOO_COARSE: resolution is Resolution.FORCED,
        }
        return [flag for flag in raised if raised[flag]]
    return [COVER_ONLY] * (resolution is Resolution.TOO_COARSE)


def judged_resolution(image: FullSizeImage, result: PanopticResult) -> Resolution:
    """Imagery that was taken to be fine is coarse if it has foliage that the network misses.

    Where it finds not one plant, it has missed them all, whatever foliage it saw.
    """
    if image.resolution:
        return image.resolution
    if result.predicted:  # it was judged when it was predicted
        was_coarse = SMALL_PLANTS in result.predicted.row.get(FLAGS, ())
        return Resolution.COARSE if was_coarse and not result.predicted.edited else Resolution.FINE
    if result.crop_probabilities is None or result.plants is None:
        return Resolution.FINE
    areas = np.bincount(result.plants[result.plants > 0])
    if areas.max(initial=0) >= MIN_CROP_AREA:
        return Resolution.FINE
    top, left = (max(side - PROBE, 0) // 2 for side in result.size)
    middle = np.s_[top : top + PROBE, left : left + PROBE]
    imaged = None if image.opaque is None else image.opaque[middle]
    cover = float(cover_fractions(image.pixels[middle], imaged).mean())
    labelled = result.plant_pixels[middle].mean() if areas.any() else 0
    is_missed = cover > CLEAR_COVER and _is_missed(labelled, cover)
    return Resolution.COARSE if is_missed else Resolution.FINE


def _is_missed(labelled: float, cover: float) -> bool:
    return cover - labelled > MAX_MISSED * cover + SLIGHT_COVER


@dataclass(frozen=True)
class Doubt:
    """Judges a prediction from its N plants and L leaves."""

    areas: np.ndarray  # (N,)
    scores: np.ndarray  # (N,)
    crop_probabilities: np.ndarray  # (N,)
    leaf_areas: np.ndarray  # (L,)
    leaf_scores: np.ndarray  # (L,)

    def confidence(self) -> float | None:
        """The expected IoU of the crop, lowered for doubtful leaves and for small plants."""
        if not len(self.areas):
            return None
        # Where there is no crop, the weeds are all there is to be right about.
        right = self.crop_probabilities
        right = right if (right > 0.5).any() else 1 - right
        chosen = right >= 0.5
        iou = (self.areas * right)[chosen].sum() / (self.areas * np.where(chosen, 1, right)).sum()
        leaves = (self.leaf_scores if len(self.leaf_scores) else self.scores[chosen]).mean()
        # Much of a small plant is outline, where most wrong pixels are.
        size = self.areas[chosen].sum() / np.sqrt(self.areas[chosen]).sum()
        return float(iou * leaves**0.25 * min(size / SMALL_PLANT, 1) ** 0.15)

    def flags(self, crop_cover: float, plant_cover: float, pixels: int) -> list[str]:
        is_crop = self.crop_probabilities > 0.5
        crops = self.areas[is_crop]
        tangled = crops @ self.scores[is_crop] < TANGLED_SCORE * crops.sum()
        wrong = np.minimum(self.crop_probabilities, 1 - self.crop_probabilities)
        # One plant that fills a close-up is no canopy.
        closed = (
            crop_cover > (TANGLED_CROP_COVER if tangled else CLOSED_CROP_COVER) and len(crops) > 2
        )
        # The tillers of a cereal are crop, but the network does not part them into plants.
        unparted = crop_cover > SLIGHT_COVER and crops.sum() < LEAST_PARTED * crop_cover * pixels
        no_crop = (
            not (len(crops) or unparted) and MOST_WITHOUT_CROP < plant_cover <= CLOSED_PLANT_COVER
        )
        sizes = ((crops, MIN_CROP_AREA), (self.leaf_areas, MIN_LEAF_AREA))
        found = {
            CLOSED_CANOPY: closed or unparted or plant_cover > CLOSED_PLANT_COVER,
            DOUBTFUL_CLASSES: no_crop or self.areas @ wrong > MAX_MISCLASSIFIED * self.areas.sum(),
            SMALL_LEAVES: any(len(areas) and np.median(areas) < least for areas, least in sizes),
        }
        return [flag for flag, raised in found.items() if raised]
