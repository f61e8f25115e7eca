"""The one reader of label images: a mask, a map of classes, or a map of whole-number ids."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.label_png import decode_labels
from plantseg.io.images.read import Size, open_image, upright

DARK = 48  # JPEG ringing and off-black backgrounds stay below this level
FEW_LEVELS = 8  # so few are classes; more are a soft edge or compression
VOID = 255  # in a map of classes, the pixels that whoever labelled it was unsure of
LOPSIDED = 4  # a rim borders on one side at most this many times as much as on the other
SURVEYED = 16  # files are enough to tell how a dataset's labels are written
VALUE = re.compile(r"(\d{1,9})|#([0-9a-fA-F]{6})|(\d{1,3}), *(\d{1,3}), *(\d{1,3})")
ADVICE = "say what each is with prep --class-map VALUE=CLASS"
MASK_ADVICE = f"save plant as 255 and the rest as 0, or {ADVICE}"

Trimap = tuple[np.ndarray, np.ndarray | None]  # (H, W) bool each: marked, and unknown if any is


def read_mask(path: Path, size: Size | None = None) -> np.ndarray:
    """A mask (H, W) bool that is true where the file is bright or coloured."""
    return read_trimap(path, size)[0]


def read_trimap(path: Path, size: Size | None = None, usual: Sequence[int] = ()) -> Trimap:
    """A mask, and its unsure rim if it has one: 255 around a class such as 1.

    `usual` are the levels of most masks in the dataset. This one may lack some of them.
    """
    values, lossy = _read(path, size, palette_as_colours=False)
    if not lossy and (grey := _grey(values)) is not None:
        peak = grey.max()
        plain = np.count_nonzero(grey) == np.count_nonzero(grey == peak)  # and quick to tell
        present = [0, peak] if plain else distinct(grey).tolist()
        if _has_void(usual) and set(present) <= set(usual):
            present = list(usual)
        if _has_void(present):
            return _split_void(grey, present[1], path)
        if plain and not usual and values.ndim == 2 and not _has_palette(path):
            return grey > 0, None
    if values.ndim == 2 and _has_palette(path):
        values, lossy = _read(path, size, palette_as_colours=True)
    levels = _from_background(values, path) if values.ndim == 3 else values
    if len(usual) == 2 and (levels == usual[0]).all():
        return np.zeros(levels.shape, bool), None
    return _threshold(levels, lossy, path), None


def _has_void(levels: Sequence[int]) -> bool:
    return len(levels) == 3 and levels[0] == 0 and levels[1] < DARK and levels[2] == VOID


def _split_void(levels: np.ndarray, marked: int, path: Path) -> Trimap:
    void = levels == VOID
    near = cv2.dilate(void.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    # A rim lies between the other two levels. Anywhere else, 255 may as well be the plant.
    inner, outer = (np.count_nonzero(levels[near] == level) for level in (marked, 0))
    if max(inner, outer) > LOPSIDED * min(inner, outer):
        raise BadFileError(f"mask {path} is of the levels 0, {marked} and {VOID}; {MASK_ADVICE}")
    return levels == marked, void


def _threshold(levels: np.ndarray, lossy: bool, path: Path) -> np.ndarray:
    peak = levels.max()
    if not peak or (lossy and peak < DARK):
        return np.zeros(levels.shape, bool)
    plant = levels > peak / 2
    if np.count_nonzero(levels) == np.count_nonzero(levels == peak):
        return plant
    present = distinct(levels)
    if len(present) == 2 and not lossy:  # ilastik's background is 1
        return levels == peak

    # A soft edge is fine, but a second class or a photograph is not.
    few = len(present) <= FEW_LEVELS and not lossy
    between = (levels > (present[0] if few else peak * 0.2)) & (
        levels < (peak if few else peak * 0.8)
    )
    if peak < DARK or _interior(between).sum() > 0.02 * plant.sum():
        listed = ", ".join(str(value) for value in present[:6])
        raise BadFileError(f"mask {path} has more than two levels ({listed}…); {MASK_ADVICE}")
    return plant


def read_ids(path: Path, size: Size | None = None, colours: bool = False) -> np.ndarray:
    """Whole numbers (H, W): grey levels at full depth, or a palette's indices.

    With `colours`, an RGB file gives one id for each colour, and 0 for black.
    """
    values = _read_exact(path, size, palette_as_colours=False)
    if values.ndim == 3:
        values = _ids_of_colours(values, path, colours)
    values = _whole_numbers(values, path)
    if values.min() < 0:
        raise BadFileError(f"{path} must hold whole numbers from 0 up")
    if colours and values.max() >= 2**16:  # ids are only names, and tables are indexed by them
        values = np.searchsorted(np.union1d(values, [0]), values)
    return values.astype(np.int32) if values.itemsize > 2 or values.dtype == bool else values


def read_colours(path: Path, size: Size | None = None) -> np.ndarray:
    """Each pixel's colour (H, W) as 0xRRGGBB. Transparent pixels are black."""
    values = _read_exact(path, size, palette_as_colours=True)
    return _packed(values) if values.ndim == 3 else _whole_numbers(values, path) * np.int32(0x10101)


def read_classes(
    path: Path,
    size: Size,
    class_map: Mapping[str, str],
    classes: Mapping[str, int],
    usual: Mapping[int, int],
) -> np.ndarray:
    """A map of classes (H, W) uint8, from the user's own values or colours.

    `class_map` names the class of each, and `classes` numbers those names. A value that is not
    named must be in `usual`, which gives its number. Black is the value 0.
    """
    parsed = {text: _parse_value(text) for text in class_map}
    in_colour = any(is_colour for _, is_colour in parsed.values())
    numbers = {0: usual[0]} if in_colour else dict(usual)
    for text, (value, is_colour) in parsed.items():
        if class_map[text] not in classes:
            choices = ", ".join(classes)
            raise UsageError(f"--class-map {text}={class_map[text]}: the classes are {choices}")
        numbers[value * 0x10101 if in_colour and not is_colour else value] = classes[
            class_map[text]
        ]
    values = _read_exact(path, size, palette_as_colours=in_colour)
    if in_colour or _grey(values) is None:
        values, in_colour = read_colours(path, size), True
    else:
        values = _whole_numbers(np.asarray(_grey(values)), path)
    present = distinct(values)
    if strange := [value for value in present.tolist() if value not in numbers]:
        listed = ", ".join(f"#{v:06x}" if in_colour else str(v) for v in strange[:8])
        raise BadFileError(
            f"unknown {'colour' if in_colour else 'value'} {listed} in {path}; {ADVICE}"
        )
    return np.array([numbers[v] for v in present.tolist()], np.uint8)[
        np.searchsorted(present, values)
    ]


def is_value(text: str) -> bool:
    """Whether a key of `--class-map` is a pixel's value or colour, and not a class's name."""
    return bool(VALUE.fullmatch(text.removeprefix("-")))


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique`, looking only at the start of each run of one value."""
    flat = values.ravel()
    return np.union1d(flat[:1], flat[1:][flat[1:] != flat[:-1]])


def _parse_value(text: str) -> tuple[int, bool]:
    """A level such as `128`, or a colour such as `#ff0000` or `255,0,0`; and if it is a colour."""
    match = VALUE.fullmatch(text.removeprefix("-"))
    if not match:
        raise UsageError(
            f"--class-map: {text!r} is no value such as 128, or colour such as #ff0000"
        )
    if match[1]:
        return int(text), False
    red, green, blue = bytes.fromhex(match[2]) if match[2] else map(int, match.groups()[2:])
    return red << 16 | green << 8 | blue, True


def spread(paths: Sequence[Path]) -> list[Path]:
    """A few of a dataset's files, from all through it."""
    return list(paths[:: max(1, -(-len(paths) // SURVEYED))])


def peek_ids(paths: Sequence[Path]) -> Iterator[np.ndarray]:
    """The ids of those files that hold any. A bad one gets its error when it is read for use."""
    for path in paths:
        with suppress(BadFileError):
            yield read_ids(path, colours=True)


def _read_exact(path: Path, size: Size | None, palette_as_colours: bool) -> np.ndarray:
    values, lossy = _read(path, size, palette_as_colours)
    if lossy:
        raise BadFileError(f"{path} is a JPEG, which blurs ids into others; save labels as PNG")
    return values


def _whole_numbers(values: np.ndarray, path: Path) -> np.ndarray:
    """ImageJ, R and GIS programs save whole numbers as floating point."""
    if values.dtype.kind != "f":
        return values
    if not ((np.abs(values) < 2**31) & (values == values.round())).all():
        raise BadFileError(f"{path} must hold whole numbers from 0 up")
    return values.astype(np.int32)


def _has_palette(path: Path) -> bool:
    with open_image(path) as file:
        return file.mode == "P"


def _grey(values: np.ndarray) -> np.ndarray | None:
    """Levels (H, W), unless `values` are RGBA (H, W, 4) with some colour."""
    if values.ndim == 2:
        return values
    blue = (packed := _packed(values)).astype(np.uint8)
    return blue if np.array_equal(packed, blue * np.int32(0x10101)) else None


def _packed(rgba: np.ndarray) -> np.ndarray:
    """(H, W, 4) uint8 -> (H, W) int32, as 0xRRGGBB. Alpha's highest bit becomes the sign."""
    packed = cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA).view("<i4")[..., 0]
    packed &= packed >> 31
    packed &= 0xFFFFFF
    return packed


def _read(path: Path, size: Size | None, palette_as_colours: bool) -> tuple[np.ndarray, bool]:
    """Levels (H, W) or RGBA (H, W, 4), and whether the file is lossy."""
    with open_image(path) as file:
        lossy, bands = file.format in ("JPEG", "MPO"), len(file.getbands())
        deep = bands > 1 and any(";16" in str(tile.args) for tile in file.tile)
        in_colour = bands > 1 or (palette_as_colours and file.mode == "P")
        if (values := decode_labels(file)) is None:
            values = np.asarray(upright(file).convert("RGBA") if in_colour else upright(file))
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
        raise BadFileError(f"mask {path} has several colours; {MASK_ADVICE}, as #ff0000=plant")
    return levels


def _ids_of_colours(rgba: np.ndarray, path: Path, colours: bool) -> np.ndarray:
    if (grey := _grey(rgba)) is not None:
        return grey
    if not colours:
        raise BadFileError(f"{path} is in colours; {ADVICE}, as #ff0000=weed")
    packed = _packed(rgba)
    if packed.all():  # no black, so the labels were painted on white
        packed[packed == 0xFFFFFF] = 0
    return np.searchsorted(np.union1d(packed[packed > 0], [0]), packed)


def _largest_channel(colours: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])


def _interior(region: np.ndarray) -> np.ndarray:
    """The pixels of `region` that are three or more from its edge."""
    return cv2.erode(region.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
