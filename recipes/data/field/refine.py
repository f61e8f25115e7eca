"""Fill in what each set's labels leave out, where colour and shape leave little doubt."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from plantseg.field.result import CROP, NOT_CROP, SOIL, UNKNOWN, WEED
from plantseg.imaging.morphology import grown
from plantseg.instances.regions import instances
from recipes.data.field.photo import Photo, stack

TANGLED = ("wheat", "rice")  # a patch of these is seldom one plant
CELL = 76  # pixels, of a plug tray
CLOSED_CANOPIES = ("strawberry-leaflets", "potted-leaves")
# For the sets without labels: the greenness below which a pixel is soil, and above which crop.
GREEN_LIMITS = {
    "arabidopsis": (0.14, 0.24),
    "maize-straw": (0.17, 0.23),
    "stony": (0.09, 0.14),
    "ewis": (0.12, 0.18),
    "maize-red-soil": (0.15, 0.23),
    "maize-strip": (0.15, 0.23),
    "plates": (0.1, 0.2),
}
# For the sets whose every crop was drawn: the class of other foliage, and such limits again.
ALL_DRAWN = {
    "tobacco": (WEED, 0.07, 0.16),
    "basil-tray": (CROP, 0.1, 0.25),
    "sesame": (CROP, 0.07, 0.13),
}
DARK = 65  # the shade under a leaf is green too
LARGEST_WEED = 1500  # pixels; a larger patch is usually several plants
# In these images, some plants of the crop are labelled as weeds. They are among the largest.
MISLABELLED = (
    *(f"weeds-only_{number:02}" for number in (1, 6, 7, 8, 9, 10, 11, 13, 14)),
    *("maize-grey_03", "maize-grey_04"),
)


def greenness(pixels: np.ndarray) -> np.ndarray:
    """(H, W): excess green as a share of brightness. Soil and straw are near 0."""
    red, green, blue = cv2.split(cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.8))
    return (2 * green - red - blue) / (red + green + blue + 20) + (green - red) / (green + red + 20)


def refine(photo: Photo) -> Photo:
    """A training photo with what can be added to its labels. All of that is model-labelled."""
    semantics, plants, leaves = (layer.copy() for layer in cv2.split(photo.labels))
    if photo.name in MISLABELLED:
        semantics[_lone_plants(semantics == WEED, 3, 700, np.inf) > 0] = UNKNOWN
    green = greenness(photo.pixels)
    if photo.field not in CLOSED_CANOPIES:
        green -= min(np.median(green), 0.03)
    if photo.field in ALL_DRAWN:
        kind, least, most = ALL_DRAWN[photo.field]
        foliage = (green > most) & (photo.pixels[..., 1] > DARK)
        doubtful = NOT_CROP if kind == WEED else UNKNOWN
        semantics = np.select([foliage, grown(green > least, 1)], [kind, doubtful], SOIL)
    elif photo.boxes is not None:
        fills = {"plug-trays": _fill_cells, "maize-red-soil": _share_out}
        fills.get(photo.field, _fill_boxes)(semantics, plants, green, photo)
    elif photo.field == "soy":  # its polygons take in ground, and miss many weeds
        semantics[(semantics == SOIL) & grown(green > 0.17, 1)] = UNKNOWN
        semantics[(plants > 0) & ~grown(green > 0.08, 1)] = UNKNOWN
    elif photo.field == "cauliflower":
        _find_weeds(semantics, photo.pixels)
        plants = _lone_plants(semantics == CROP, 6, 200, np.inf)
    elif photo.field == "strawberry-leaflets":  # deep leaflets have no label
        lit = photo.pixels.max(2) > 70
        semantics[(leaves == 0) & lit & (green > 0.2)] = CROP
        semantics[(leaves == 0) & lit & ~grown(green > 0.04, 2)] = SOIL
    elif photo.field == "potted-leaves":  # nor have low leaves and reflections
        semantics[~grown((leaves > 0) | (green > 0.3), 2)] = SOIL
        plants = (leaves > 0).astype(np.uint16)
    elif (semantics == UNKNOWN).all():
        plants = _by_colour(semantics, photo)
    elif not plants.any() and not photo.field.startswith(TANGLED):
        if photo.field.startswith("potato"):  # thin shoots of grass are left as soil
            semantics[(semantics == SOIL) & (green > 0.16)] = UNKNOWN
        # Grown beet is round, so a long patch of it is several plants.
        longest = 1.55 if photo.field.startswith(("beet-midseason", "potato")) else 3.2
        if photo.field == "peanut":  # its many stray leaflets would pass for the typical plant
            crops = _typical_crops(_lone_plants(semantics == CROP, 8, 9000, np.inf) > 0, 1.8, 8)
        else:
            crops = _typical_crops(semantics == CROP, longest)
        weeds = _lone_plants(semantics == WEED, 2, 0, LARGEST_WEED)
        plants = np.where(weeds > 0, weeds + crops.max(), crops)
    plants = plants * np.isin(semantics, (CROP, WEED))
    return replace(photo, labels=stack(semantics, plants, leaves))


def _by_colour(semantics: np.ndarray, photo: Photo) -> np.ndarray:
    """Label a clean stand, leaving what is doubtful unknown, and return its plants."""
    # The soil's own colour is made grey first, so that a cast does not count.
    soil = np.median(photo.pixels[::4, ::4], (0, 1))
    is_rosette = photo.field == "arabidopsis"
    balanced = photo.pixels if is_rosette else photo.pixels * (soil.mean() / soil)
    green = greenness(balanced) * (photo.pixels.max(2) > 45)
    least, most = GREEN_LIMITS[photo.field]
    crop = _lone_plants(green > most, 2, 25, np.inf) > 0
    semantics[~grown(green > least, 1)] = SOIL
    semantics[crop] = CROP
    if photo.field == "plates":
        return _lone_plants(crop, 8, 60, np.inf)
    if photo.field == "maize-strip":  # nearly all its plants touch
        return np.zeros_like(semantics)
    return crop.astype(np.uint16) if is_rosette else _typical_crops(crop, 3.2)


def _share_out(semantics: np.ndarray, plants: np.ndarray, green: np.ndarray, photo: Photo) -> None:
    """Each patch of green is shared among the points on it. One that has none may be a weed."""
    assert photo.boxes is not None
    _by_colour(semantics, photo)
    patches = _lone_plants(semantics == CROP, 3, 0, np.inf)
    pixels, points = np.argwhere(patches), photo.boxes[:, 2:0:-1]
    patch_of_point = patches[*pixels[KDTree(pixels).query(points)[1]].T]
    # The patch's number is a third coordinate, so that no pixel goes to another patch's point.
    distances, nearest = KDTree(np.c_[points, 1e4 * patch_of_point]).query(
        np.c_[pixels, 1e4 * patches[*pixels.T]]
    )
    plants[*pixels.T] = (nearest + 1) * (distances < 1e3)
    semantics[(patches > 0) & (plants == 0)] = UNKNOWN


def _fill_cells(semantics: np.ndarray, plants: np.ndarray, green: np.ndarray, photo: Photo) -> None:
    """The bright green in each marked cell of a tray is one plant. Algae are darker."""
    assert photo.boxes is not None
    level = cv2.GaussianBlur(photo.pixels[..., 1], (0, 0), 1.2).astype(np.float32)
    excess = cv2.GaussianBlur(photo.pixels @ np.array([-1, 1.2, -0.2], np.float32), (0, 0), 1.2)
    semantics[:] = SOIL
    for number, (_, x, y, *_) in enumerate(photo.boxes, 1):
        cell = tuple(slice(max(round(at) - CELL // 2, 0), round(at) + CELL // 2) for at in (y, x))
        score = excess[cell] * (level[cell] > 75) * (green[cell] > 0.12)
        leaf = _lone_plants(score > max(0.5 * score.max(), 10), 0, 12, np.inf) > 0
        if leaf.sum() < 30:
            semantics[cell][10:-10, 10:-10] = UNKNOWN
        else:
            semantics[cell][grown(leaf, 1)] = UNKNOWN
            semantics[cell][leaf], plants[cell][leaf] = CROP, number


def _window(x: float, y: float, width: float, height: float) -> tuple[slice, ...]:
    return tuple(
        slice(max(round(middle - side / 2), 0), round(middle + side / 2))
        for middle, side in ((y, height), (x, width))
    )


def _fill_boxes(semantics: np.ndarray, plants: np.ndarray, green: np.ndarray, photo: Photo) -> None:
    """The greenest part of each box is its crop. Green outside the boxes may be a weed."""
    assert photo.boxes is not None
    semantics[:] = np.where(green > 0.15, NOT_CROP, SOIL)
    for number, (_, *place) in enumerate(photo.boxes, 1):
        box = _window(*place)
        own, free = green[box], plants[box] == 0
        if not own.size:
            continue
        leaf = free & (own >= min(0.35 * own.max(), 0.15))
        semantics[box][leaf], plants[box][leaf] = CROP, number
    semantics[(plants == 0) & grown(plants > 0, 4)] = SOIL


def _find_weeds(semantics: np.ndarray, pixels: np.ndarray) -> None:
    """Split NOT_CROP into soil and weed by Otsu's threshold, but for a margin on either side."""
    rest = semantics == NOT_CROP
    redness = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB)[..., 1], (0, 0), 0.7)
    threshold = min(cv2.threshold(redness[rest], 0, 1, cv2.THRESH_OTSU)[0], 121)
    semantics[rest & (redness > threshold + 3)] = SOIL
    semantics[rest & (redness < threshold - 2) & ~grown(semantics == CROP, 2)] = WEED


def _lone_plants(mask: np.ndarray, gap: int, least: float, most: float) -> np.ndarray:
    """Number the patches whose area is in range. Parts under 2 × `gap` apart are one patch."""
    patches = cv2.connectedComponents(grown(mask, gap).view(np.uint8))[1] * mask
    areas = np.bincount(patches.ravel())
    return patches * ((areas >= least) & (areas <= most))[patches]


def _typical_crops(mask: np.ndarray, elongation: float, gap: int = 3) -> np.ndarray:
    """Number the patches of crop that are too small and too round to be two plants."""
    patches = _lone_plants(mask, gap, 30, np.inf)
    found = list(instances(patches))
    if not found:
        return patches
    typical = np.median([own.sum() for _, _, own in found])
    for _, box, own in found:
        sides = cv2.minAreaRect(cv2.findNonZero(own.view(np.uint8)))[1]
        if not 0.2 < own.sum() / typical < 1.6 or max(sides) > elongation * min(sides):
            patches[box][own] = 0
    return patches
