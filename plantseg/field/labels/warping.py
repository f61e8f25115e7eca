"""A field's labels, moved and pasted with their image for training."""

import numpy as np

from plantseg.field.result import PanopticResult
from plantseg.imaging.warp import Warp
from plantseg.instances.pasting import pasted_ids


def warp_labels(labels: PanopticResult, warp: Warp) -> PanopticResult:
    maps = (labels.semantics, labels.plants, labels.leaves)
    semantics, plants, leaves = (None if own is None else warp.ids(own) for own in maps)
    return PanopticResult(semantics, plants, leaves, image_size=warp.size)


def paste_labels(under: PanopticResult, over: PanopticResult, mask: np.ndarray) -> PanopticResult:
    """A layer that either lacks is unknown."""
    semantics = plants = leaves = None
    if under.semantics is not None and over.semantics is not None:
        semantics = np.where(mask, over.semantics, under.semantics)
    if under.plants is not None and over.plants is not None:
        plants = pasted_ids(under.plants, over.plants, mask)
    if under.leaves is not None and over.leaves is not None:
        leaves = pasted_ids(under.leaves, over.leaves, mask)
    return PanopticResult(semantics, plants, leaves, image_size=under.size)
