"""What the leaf network's outputs mean. The loss and the decoder both read them through this.

Each point of a coarse grid describes the blade that it lies on, as in CondInst (Tian et al. 2020):
an ellipse, and weights for a map of features that all the points share. Their sum is the logit of
that blade's mask.
"""

from typing import Any, NamedTuple

POINT_STRIDE, FEATURE_STRIDE = 8, 4  # pixels between two points, and between two features
FEATURES = 24
ELLIPSE = 5  # a symmetric matrix that maps it to the unit circle, and its centre after that map
ELLIPSE_WEIGHT = 4
LARGEST_BLADE = 0.75  # of a training patch's side; a longer one is left to a smaller view
UNKNOWN = 255


class LeafTargets(NamedTuple):
    """Each is an array or tensor (..., H, W) of uint8, and may hold UNKNOWN."""

    plant: Any  # 0 or 1
    leaves: Any  # 0, or a blade's id
    whole: Any  # on a blade, 0 or 1
    foliage: Any  # on a plant, an index of FOLIAGE


def mask_logits(kernels: Any, features: Any, dx: Any, dy: Any) -> Any:
    """Return the logits (..., N, h, w) of N points' masks, from arrays or from tensors.

    `kernels` is (..., N, ELLIPSE + FEATURES) and `features` is (..., FEATURES, h, w). The features
    lie `dx` (..., N, 1, w) and `dy` (..., N, h, 1) pixels from the points.
    """
    xx, xy, yy, x, y = (kernels[..., index, None, None] for index in range(ELLIPSE))
    radius = ((xx * dx - x + xy * dy) ** 2 + (xy * dx - y + yy * dy) ** 2 + 0.01) ** 0.5
    likeness = kernels[..., ELLIPSE:] @ features.reshape(*features.shape[:-2], -1)
    return likeness.reshape(radius.shape) + ELLIPSE_WEIGHT * (1 - radius)
