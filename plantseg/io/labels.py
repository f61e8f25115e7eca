"""The one label reader: a two-level mask, or a map of whole-number ids."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ImageOps

from plantseg.errors import BadFileError
from plantseg.io.images import Size, open_image

DARK = 48  # JPEG ringing and off-black backgrounds stay below this level
FEW_LEVELS = 8  # so few are classes; more are a soft edge or compression


def read_mask(path: Path, size: Size | None = None) -> np.ndarray:
    """A mask (H, W) bool that is true where the file is bright or coloured."""
    values, lossy = _read(path, size, palette_as_colours=True)
    levels = _from_background(values, path) if values.ndim == 3 else values
    peak = levels.max()
    if not peak or (lossy and peak < DARK):
        return np.zeros(levels.shape, bool)
    plant = levels > peak / 2
    if np.count_nonzero(levels) == np.count_nonzero(levels == peak):
        return plant

    # A soft edge is fine, but a second class or a photograph is not.
    present = np.unique(levels)
    few = len(present) <= FEW_LEVELS and not lossy
    between = (levels > (present[0] if few else peak * 0.2)) & (
        levels < (peak if few else peak * 0.8)
    )
    if peak < DARK or _interior(between).sum() > 0.02 * plant.sum():
        listed = ", ".join(str(value) for value in present[:6])
        raise BadFileError(
            f"mask {path} has more than two levels ({listed}…); save plant as 255, the rest as 0"
        )
    return plant


def read_ids(path: Path, size: Size | None = None, colours: bool = False) -> np.ndarray:
    """Whole numbers (H, W): grey levels at full depth, or a palette's indices.

    With `colours`, an RGB file gives one id for each colour, and 0 for black.
    """
    values, lossy = _read(path, size, palette_as_colours=False)
    if lossy:
        raise BadFileError(f"{path} is a JPEG, which blurs ids into others; save labels as PNG")
    if values.ndim == 3:
        values = _ids_of_colours(values, path, colours)
    if values.dtype.kind not in "bui" or values.min() < 0:
        raise BadFileError(f"{path} must hold whole numbers from 0 up")
    if colours and values.max() >= 2**16:  # ids are only names, and tables are indexed by them
        values = np.searchsorted(np.union1d(values, [0]), values)
    return values.astype(np.int32) if values.itemsize > 2 or values.dtype == bool else values


def _read(path: Path, size: Size | None, palette_as_colours: bool) -> tuple[np.ndarray, bool]:
    """Levels (H, W) or RGBA (H, W, 4), and whether the file is lossy."""
    with open_image(path) as file:
        lossy, bands = file.format in ("JPEG", "MPO"), len(file.getbands())
        deep = bands > 1 and any(";16" in str(tile.args) for tile in file.tile)
        image = ImageOps.exif_transpose(file)
        in_colour = bands > 1 or (palette_as_colours and image.mode == "P")
        values = np.asarray(image.convert("RGBA") if in_colour else image)
    if deep:  # Pillow keeps only the high byte of 16-bit colour, and small ids are in the low one
        channels = np.asarray(
            cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        )
        values = channels[..., 0] if (channels == channels[..., :1]).all() else values
    if size is not None and values.shape[:2] != size:
        raise BadFileError(
            f"size of {path} is {values.shape[1]}×{values.shape[0]}, "
            f"but its image is {size[1]}×{size[0]}"
        )
    return values, lossy


def _from_background(rgba: np.ndarray, path: Path) -> np.ndarray:
    """(H, W, 4) -> (H, W): how far each pixel is from the background's colour."""
    opaque = rgba[..., 3] > 127
    colours = rgba[..., :3] * opaque[..., None]
    brightest = _largest_channel(colours)
    if not opaque.all() and not brightest.any():  # painted in black on nothing
        return rgba[..., 3]
    if (brightest + _largest_channel(~colours).astype(np.int16) - 255).max() <= DARK:  # grey
        return brightest
    # With no black, as in matplotlib's purple and yellow, the background is what lies at the edge.
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    background = np.median(border, axis=0) if brightest.min() > DARK else np.zeros(3)
    levels = _largest_channel(cv2.absdiff(colours, np.full_like(colours, background)))
    painted = colours[_interior(levels > DARK)]
    if len(painted) and np.mean(abs(painted - np.median(painted, axis=0)).max(1) > DARK) > 0.02:
        raise BadFileError(f"mask {path} has several colours; save plant as 255, the rest as 0")
    return levels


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


def _largest_channel(colours: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])


def _interior(region: np.ndarray) -> np.ndarray:
    """The pixels of `region` that are three or more from its edge."""
    return cv2.erode(region.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
