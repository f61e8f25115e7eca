"""Run a model that finds leaves, and make the examples that it learns from."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plantseg.herbarium import augment
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import BARELY_TOUCHING, Leaves, contacts
from plantseg.herbarium.organs.decode import decode_leaves
from plantseg.herbarium.organs.masks import UNKNOWN
from plantseg.herbarium.organs.search import search
from plantseg.herbarium.processor import SheetProcessor
from plantseg.imaging.photometric import photometric_augment
from plantseg.imaging.resampling import resized_labels
from plantseg.io.images.read import LoadedImage
from plantseg.task.predict import Finish, Forward
from plantseg.task.types import Arrays

WHOLE = 245  # the least visibility of a whole blade, out of 255
MUCH_TOUCHING = 0.4  # of a blade's outline


class LeafExample(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8
    targets: np.ndarray  # (4, H, W) uint8: the maps of `LeafTargets`


class LeafProcessor(SheetProcessor):
    def run(self, pixels: np.ndarray, forward: Forward) -> Arrays:
        return {**super().run(pixels, forward), **search(pixels, forward)}

    def postprocess(self, arrays: Arrays, image: LoadedImage) -> SheetMask:
        return _with_leaves(super().postprocess(arrays, image), arrays, image)

    def extend(self, result: SheetMask, image: LoadedImage, forward: Forward) -> SheetMask:
        """Add the leaves that lie in the mask, whichever model or person made that."""
        if result.leaves is not None:
            return result
        return _with_leaves(result, search(self.preprocess(image), forward), image)

    def make_example(
        self,
        image: LoadedImage,
        labels: SheetMask,
        rng: np.random.Generator | None,
        finish: Finish[SheetMask] | None = None,
    ) -> Any:
        settings, pixels = self.settings, image.pixels
        maps = _stacked(labels, (pixels.shape[0], pixels.shape[1]))
        if rng is not None and settings.patch:
            pixels, maps = augment.patch(rng, pixels, maps, settings.patch, settings.augment, True)
        else:
            room = [(0, box - side) for box, side in zip(settings.size, maps.shape, strict=False)]
            pixels, maps = (np.pad(array, [*room, (0, 0)]) for array in (pixels, maps))
            if rng is not None:
                pixels, maps = augment.whole_sheet(rng, pixels, maps, settings.augment, True)
        if rng is not None and settings.augment.camera:
            pixels = photometric_augment(rng, pixels, greyscale=0.08)
        labels = _unstacked(maps, labels.leaves)
        pixels, labels = finish(pixels, labels) if finish else (pixels, labels)
        return LeafExample(pixels, _targets(labels))


def _with_leaves(result: SheetMask, arrays: Arrays, image: LoadedImage) -> SheetMask:
    height, width = image.pixels.shape[:2]
    return replace(result, leaves=decode_leaves(arrays, (height, width), result.plant))


def _stacked(labels: SheetMask, size: tuple[int, int]) -> np.ndarray:
    """Return every map of the labels at `size`, as (h, w, 5) uint16, to be warped together.

    Where only leaves are labelled, and no starting model gave a mask, they stand for the plant.
    """
    leaves = labels.leaves
    maps = [labels.plant, None if labels.only_leaves else labels.unknown]
    maps += [leaves.ids, leaves.visibility, leaves.unknown] if leaves else [None] * 3
    resized = [np.zeros(size, bool) if own is None else resized_labels(own, size) for own in maps]
    return np.dstack(resized).astype(np.uint16)


def _unstacked(maps: np.ndarray, like: Leaves | None) -> SheetMask:
    plant, unknown, ids, visibility, unknown_leaves = np.moveaxis(maps, -1, 0).copy()
    shown = None if like is None or like.visibility is None else visibility.astype(np.uint8)
    leaves = Leaves(ids, shown, unknown_leaves > 0) if like else None
    return SheetMask(plant.astype(np.uint8), unknown=unknown > 0, leaves=leaves)


def _targets(labels: SheetMask) -> np.ndarray:
    """Labels never tell the kind of foliage, so that stays unknown."""
    targets = plant, ids, whole, _ = np.full((4, *labels.plant.shape), UNKNOWN, np.uint8)
    plant[:] = labels.plant > 127
    if labels.unknown is not None:
        plant[labels.unknown] = UNKNOWN
    if (leaves := labels.leaves) is None:
        ids[plant == 0] = 0
        return targets
    ids[:] = np.searchsorted(np.union1d(leaves.ids, 0), leaves.ids).clip(max=UNKNOWN)
    if leaves.visibility is not None:
        whole[:] = leaves.visibility >= WHOLE
    else:  # only the plain cases can be told from the outlines
        by_id = np.full(UNKNOWN + 1, UNKNOWN, np.uint8)
        for leaf, share in contacts(ids).items():
            if not BARELY_TOUCHING < share < MUCH_TOUCHING:
                by_id[leaf] = share <= BARELY_TOUCHING
        whole[:] = by_id[ids]
    if leaves.unknown is not None:
        ids[leaves.unknown & (ids == 0)] = UNKNOWN
    return targets
