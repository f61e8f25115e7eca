"""Trace loose leaves in the image's own pixels.

The leaf network says what is plant, and which leaf is which. It sees too few pixels for teeth,
holes and thin stalks, so the outline is drawn where the colour is halfway to the ground's.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from plantseg.herbarium.ground import difference, ground_of
from plantseg.herbarium.leaves import SIMPLE, Leaves
from plantseg.herbarium.organs.loose import lie_loose
from plantseg.herbarium.organs.stalks import without_stalk
from plantseg.imaging.morphology import grown
from plantseg.imaging.resampling import nearest
from plantseg.imaging.tiling import Window
from plantseg.instances.regions import instances
from plantseg.io.images.read import LoadedImage, Size

BAND = 3  # of the network's pixels; its outline may be this far out
# Shares of a leaf's difference from the ground. What the network calls plant may be paler than
# what it does not, which may be a shadow. A hole shows the ground, which a pale vein does not.
PALEST, PALEST_UNSEEN, HOLE = 0.3, 0.45, 0.25
MISSED = 0.5  # of the plant's size; a longer thing that the network left out is no part of a leaf
FAINTEST = 5  # levels; a smaller difference is lost in noise
TRACED = 0.7  # of the network's plant; if the outline holds less, the leaf is too like its ground
STRAYED = 0.1  # of a blade's area; a smaller part lies on its neighbour only by mistake


def traced_mask(image: LoadedImage, seen: np.ndarray) -> np.ndarray:
    """The mask (H, W), 0 or 255 at the image's full size, of the plant (h, w) that was `seen`."""
    ground, whole = ground_of(image.pixels, grown(seen, BAND)), image.whole()
    reach = _reach(difference(image.pixels, ground), seen)
    plant = np.zeros(image.size, np.uint8)
    band = math.ceil((BAND + 1) * len(plant) / len(seen))
    groups = cv2.connectedComponents(reach.view(np.uint8))[1]
    for _, box, group in instances(groups):
        window = _scaled(box, seen.shape, image.size)
        size = plant[window].shape
        if not (size[0] and size[1] and (seen[box] & group).any()):
            continue
        rough, allowed = (_enlarged(part, size) for part in (seen[box] & group, group))
        differences = difference(whole[window], cv2.resize(ground[box], size[::-1]))
        plant[window][_tissue(differences, rough, allowed, band)] = 255
    return plant if image.opaque is None else plant * image.opaque


def traced_leaves(plant: np.ndarray, rough: Leaves) -> Leaves:
    """Share the mask (H, W) out among `rough` blades of any size, and take off their stalks."""
    from scipy.ndimage import distance_transform_edt  # slow to import

    ids = np.zeros(plant.shape, np.uint16)
    areas = np.bincount(rough.ids.ravel()) * plant.size / rough.ids.size
    for _, box, piece in instances(cv2.connectedComponents(plant)[1]):
        owners = _sampled(rough.ids, box, plant.shape) * piece
        shares = np.bincount(owners[piece], minlength=len(areas)) / np.maximum(areas, 1)
        held = np.flatnonzero(shares[1:] > STRAYED) + 1
        if len(held) > 1:
            places = distance_transform_edt(~np.isin(owners, held), None, False, True)
            ids[box][piece] = owners[tuple(places)][piece]
        elif len(held):
            ids[box][piece] = held[0]
    for leaf, box, mask in list(instances(ids)):
        blade = _sampled(rough.ids, box, plant.shape) == leaf
        ids[box][mask & ~without_stalk(mask, blade)] = 0
    found = {leaf for leaf, _, _ in instances(ids)}
    scores = {leaf: score for leaf, score in rough.scores.items() if leaf in found}
    # Leaves in rows look like the leaflets of one, but what lies apart can always be counted.
    foliage = SIMPLE if lie_loose(ids, plant) else rough.foliage
    return replace(rough, ids=ids, scores=scores, foliage=foliage)


def _reach(differences: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Where (h, w) the plant may be: near what was seen, or on a stalk or lobe that was missed.

    A ruler or a printed line that touches a leaf is kept out.
    """
    near = grown(seen, BAND)
    unseen = (differences > PALEST_UNSEEN * np.median(differences[seen])) & ~near
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(unseen.view(np.uint8))
    size = cv2.connectedComponentsWithStats(seen.view(np.uint8))[2][1:, 2:4].max()
    touching = np.setdiff1d(pieces[grown(near, 1)], 0)
    # Beside printed lines, a short piece may be one of them too.
    if (stats[touching, 2:4] > MISSED * size).any():
        return near & ~grown(unseen, BAND + 1) | seen
    return near | grown(np.isin(pieces, touching), 1)


def _tissue(
    differences: np.ndarray, rough: np.ndarray, allowed: np.ndarray, band: int
) -> np.ndarray:
    """All three are (H, W), round one leaf or several that touch."""
    if not rough.any() or (contrast := float(np.median(differences[rough]))) < FAINTEST:
        return rough
    # Half of the most that is near puts the edge of a pale stalk where that of its blade would be.
    most = cv2.dilate(differences, np.ones((2 * band + 1, 2 * band + 1), np.uint8))
    halves = np.minimum(most, int(contrast)) // 2
    floors = np.where(rough, np.uint8(PALEST * contrast), np.uint8(PALEST_UNSEEN * contrast))
    tissue = _touching((differences > np.maximum(halves, floors)) & allowed, rough, 8)
    gaps = _touching(~tissue, (differences <= HOLE * contrast) | ~allowed, 4)
    outside = _touching(gaps, ~allowed, 4)
    is_clear = np.count_nonzero(rough & ~outside) > TRACED * np.count_nonzero(rough)
    return ~gaps if is_clear else rough


def _touching(mask: np.ndarray, seeds: np.ndarray, connectivity: int) -> np.ndarray:
    """The pieces of a mask that hold a seed."""
    count, pieces = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    holds = np.bincount(pieces[seeds & mask], minlength=count) > 0
    return holds[np.asarray(pieces, np.int32)]


def _enlarged(mask: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(mask * np.uint8(255), size[::-1]) > 127


def _scaled(box: Window, size: tuple[int, ...], other: Size) -> Window:
    rows, columns = (
        slice(round(span.start * new / old), round(span.stop * new / old))
        for span, old, new in zip(box, size, other, strict=True)
    )
    return rows, columns


def _sampled(labels: np.ndarray, box: Window, size: tuple[int, ...]) -> np.ndarray:
    """A box of the labels, as if they had been resized to `size`."""
    return labels[np.ix_(*map(nearest, box, size, labels.shape))]
