"""The parts of a reviewed prediction that its flags say were never measured."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from plantseg.field.measure.quality import COVER_ONLY, SMALL_PLANTS, withheld
from plantseg.field.result import LAYER_FIELDS, SOIL, UNKNOWN, WEED, PanopticResult


def without_unmeasured(
    labels: PanopticResult, flags: Collection[str], edited: Collection[str]
) -> PanopticResult:
    """A layer is unknown if the flags withhold its figures, unless a person has `edited` it."""
    columns, own = withheld(flags), {LAYER_FIELDS[layer] for layer in edited}
    has_classes = "crop_cover" not in columns or "semantics" in own
    if COVER_ONLY in flags:  # all of it is drawn as crop until someone marks the weeds
        has_classes = "semantics" in own and bool((labels.known_semantics == WEED).any())
    if not has_classes:
        may_be_plant = labels.plant_pixels | (SMALL_PLANTS in flags)  # much of which was missed
        return PanopticResult(np.where(may_be_plant, UNKNOWN, SOIL).astype(np.uint8))
    if "leaf_count" in columns and "leaves" not in own:
        labels = replace(labels, leaves=None)
    if {"crops", "leaf_count"} <= columns and "plants" not in own:
        labels = replace(labels, plants=None)
    return labels
