"""Images that a Python caller holds in memory, as arrays or PIL images."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
from PIL import Image

from plantseg.errors import UsageError
from plantseg.io.images.read import upright

AnyImage = str | PathLike[str] | np.ndarray | Image.Image
ADVICE = "pass a path, a PIL image, or a uint8 RGB array of (height, width, 3)"


def is_several(images: Any) -> bool:
    """Whether an argument is a collection of images, such as a list or an (N, H, W, 3) array."""
    if hasattr(images, "ndim"):
        return bool(images.ndim == 4)
    return isinstance(images, Iterable) and not isinstance(images, str | bytes)


def to_pillow(image: object) -> Image.Image:
    """A copy in 8 bits, the way up that a viewer shows it."""
    if isinstance(image, Image.Image):
        if image.mode.startswith(("I", "F")):
            raise UsageError(f"cannot take a PIL image of mode {image.mode}; pass its file's path")
        return upright(image).copy()
    if not hasattr(image, "__array__"):
        raise UsageError(f"cannot take {type(image).__name__} as an image; {ADVICE}")
    array = np.asarray(image)
    is_image = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype != np.uint8 or not is_image or not array.size:
        raise UsageError(
            f"cannot take a {array.dtype} array of {array.shape} as an image; {ADVICE}"
        )
    return Image.fromarray(array)
