"""The one label reader: a two-level mask, or a map of whole-number ids."""

from pathlib import Path

import numpy as np
from PIL import ImageOps

from plantseg.data.images import Size, open_image
from plantseg.errors import BadFileError

DARK = 48  # JPEG ringing and off-black backgrounds stay below this level


def read_mask(path: Path, size: Size | None = None) -> np.ndarray:
    """A mask (H, W) bool that is true where the file is bright, however it was saved."""
    with open_image(path) as file:
        lossy = file.format in ("JPEG", "MPO")
        image = ImageOps.exif_transpose(file)
        if image.mode == "P" or len(image.getbands()) > 1:
            levels = _brightness(np.asarray(image.convert("RGBA")))
        else:
            levels = np.asarray(image)
    check_size(path, levels, size)
    if levels.dtype == bool:
        return levels != 0

    peak = levels.max()
    if peak < DARK:
        if lossy:
            return np.zeros(levels.shape, bool)
        two_levels = not ((levels > 0) & (levels < peak)).any()
    else:  # a soft edge is fine, but a second class or a photograph is not
        grey = (levels > peak * 0.2) & (levels < peak * 0.8)
        two_levels = _interior(grey).sum() <= 0.02 * np.count_nonzero(levels > peak * 0.2)
    if not two_levels:
        values = ", ".join(str(value) for value in np.unique(levels)[:6])
        raise BadFileError(
            f"mask {path} has more than two levels ({values}…); save plant as 255, the rest as 0"
        )
    return levels > peak / 2


def read_ids(path: Path, size: Size | None = None, colours: bool = False) -> np.ndarray:
    """Whole numbers (H, W): grey levels at full depth, or a palette's indices.

    With `colours`, an RGB file gives one id for each colour, and 0 for black.
    """
    with open_image(path) as file:
        if file.format in ("JPEG", "MPO"):
            raise BadFileError(f"{path} is a JPEG, which blurs ids into others; save labels as PNG")
        image = ImageOps.exif_transpose(file)
        values = np.asarray(image.convert("RGBA") if len(image.getbands()) > 1 else image)
    check_size(path, values, size)
    if values.ndim == 3:
        values = _ids_of_colours(values, path, colours)
    if values.dtype.kind not in "bui" or values.min() < 0:
        raise BadFileError(f"{path} must hold whole numbers from 0 up")
    if values.max() >= 2**16:  # ids are only names, and tables are indexed by them
        values = np.searchsorted(np.union1d(values, [0]), values) if colours else values
    return values.astype(np.int32) if values.itemsize > 2 or values.dtype == bool else values


def _ids_of_colours(rgba: np.ndarray, path: Path, colours: bool) -> np.ndarray:
    red, green, blue = np.moveaxis(rgba[..., :3] * (rgba[..., 3:] > 127), -1, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return np.ascontiguousarray(red)
    if not colours:
        raise BadFileError(f"{path} is in colour; it must hold one number for each pixel")
    packed = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    if packed.all():  # no black, so the labels were painted on white
        packed[packed == 0xFFFFFF] = 0
    return np.searchsorted(np.union1d(packed[packed > 0], [0]), packed)


def check_size(path: Path, label: np.ndarray, size: Size | None) -> None:
    if size is not None and label.shape[:2] != size:
        raise BadFileError(
            f"size of {path} is {label.shape[1]}×{label.shape[0]}, "
            f"but its image is {size[1]}×{size[0]}"
        )


def _brightness(rgba: np.ndarray) -> np.ndarray:
    """(H, W, 4) -> (H, W), where any colour is as bright as white and transparent is black."""
    red, green, blue, alpha = np.moveaxis(rgba, -1, 0)
    levels = np.maximum(np.maximum(red, green), blue)
    levels[levels - np.minimum(np.minimum(red, green), blue) > DARK] = 255
    opaque = alpha > 127
    levels[~opaque] = 0
    painted_in_black = not opaque.all() and not levels.any()
    return alpha if painted_in_black else levels


def _interior(region: np.ndarray) -> np.ndarray:
    """The pixels of `region` whose neighbours three pixels away on all sides are in it too."""
    middle = region[3:-3, 3:-3]
    return middle & region[:-6, 3:-3] & region[6:, 3:-3] & region[3:-3, :-6] & region[3:-3, 6:]
