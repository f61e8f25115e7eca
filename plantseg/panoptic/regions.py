"""A result as a list of objects, which is how labelling tools hold it, and back."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.regions import Region, instances
from plantseg.io.images import Size
from plantseg.panoptic.result import (
    CLASS_NAMES,
    CROP,
    PLANT_CLASSES,
    WEED,
    WHOLE_CLASS,
    PanopticResult,
    distinct_plants,
)

COVER_CLASSES = {"crop_cover": CROP, "weed_cover": WEED}  # of that class, but of no one plant
CLASSES = (*PLANT_CLASSES, "leaf", *COVER_CLASSES)


def to_regions(result: PanopticResult) -> Iterator[Region]:
    if result.semantics is not None:
        semantics = WHOLE_CLASS[result.semantics]
        plants = (
            np.zeros_like(semantics)
            if result.plants is None
            else distinct_plants(result.plants, semantics)
        )
        table = ContingencyTable.of(plants, semantics)
        classes = table.majority(*table.columns)
        yield from (
            Region(CLASS_NAMES[classes[i]], box, mask) for i, box, mask in instances(plants)
        )
        for value, box, mask in instances(semantics * ((plants == 0) & (semantics <= WEED))):
            yield Region(f"{CLASS_NAMES[value]}_cover", box, mask)
    if result.leaves is not None:
        yield from (Region("leaf", box, mask) for _, box, mask in instances(result.leaves))


def from_regions(regions: Sequence[Region], size: Size, used: Collection[str]) -> PanopticResult:
    """A layer is known only if the source uses one of its classes somewhere."""
    semantics = np.zeros(size, np.uint8)
    for region in regions:
        if region.category in COVER_CLASSES:
            semantics[region.box][region.mask] = COVER_CLASSES[region.category]
    whole = [region for region in regions if region.category in PLANT_CLASSES]
    plants, classes = _paint(whole, size, [PLANT_CLASSES[region.category] for region in whole])
    blades = [region for region in regions if region.category == "leaf"]
    leaves, _ = _paint(blades, size, [0] * len(blades))
    return PanopticResult(
        np.where(plants > 0, classes, semantics) if set(used) - {"leaf"} or not used else None,
        plants if set(used) & set(PLANT_CLASSES) else None,
        leaves if "leaf" in used else None,
    )


def _paint(
    regions: Sequence[Region], size: Size, classes: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Maps of ids, numbered in order from 1, and of classes.

    The formats do not say what lies on top. The smaller does here, so that no object is lost
    under a loosely drawn neighbour.
    """
    ids = np.zeros(size, np.int32)
    for index in sorted(range(len(regions)), key=lambda i: -int(regions[i].mask.sum())):
        ids[regions[index].box][regions[index].mask] = index + 1
    showing = np.bincount(ids.ravel(), minlength=len(regions) + 1) > 0
    showing[0] = False
    return np.cumsum(showing, dtype=np.int32)[ids], np.array([0, *classes], np.uint8)[ids]
