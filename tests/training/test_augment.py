import cv2
import numpy as np
import pytest

from plantseg.imaging.harsh_light import harsh_light
from plantseg.settings import Geometry
from plantseg.tasks import get_task
from plantseg.training import augment

ALWAYS = Geometry(64, on_plant=1, margin=0.8, rotation=30, chance=1, crop_area=(0.7, 1))


@pytest.mark.parametrize("seed", range(10))
def test_a_warp_moves_image_and_mask_together(seed):
    mask = np.zeros((96, 64), np.uint8)
    mask[20:50, 10:30] = 255
    image, rng = np.dstack([mask] * 3), np.random.default_rng(seed)
    for warp in (
        augment.random_crop(rng, mask.shape, mask.shape, ALWAYS),
        augment.random_patch(rng, mask, ALWAYS, (0.75, 1.35)),
    ):
        seen = warp.image(image, cv2.INTER_CUBIC)[..., 0] > 127
        assert not np.array_equal(warp.shares(mask), mask)
        assert np.mean(seen != (warp.shares(mask) > 127)) < 0.005
        assert np.mean(seen != (warp.ids(mask) > 0)) < 0.005


@pytest.mark.parametrize("seed", range(12))
def test_a_quarter_turn_loses_no_pixel(seed):
    ids = np.arange(70_000, 70_000 + 6 * 9, dtype=np.int32).reshape(6, 9)
    rng, twin = np.random.default_rng(seed), np.random.default_rng(seed)
    moved = augment.random_quarter_turn(rng, ids.shape, 8).ids(ids)
    top, left = (twin.integers(max(side - 8, 0) + 1) for side in ids.shape)
    flipped = ids[top : top + 8, left : left + 8][:, :: twin.choice([1, -1])]
    assert np.array_equal(moved, np.rot90(flipped, twin.integers(4)))


def test_pasted_plants_keep_their_classes_and_get_ids_of_their_own():
    task, rng = get_task("phenobench"), np.random.default_rng(0)
    (_, under), (_, over) = (task.synthesize(rng, 512) for _ in range(2))
    mask = augment.some_plants(rng, over.plant_pixels)
    both = task.labels.paste(under, over, mask)
    assert 0 < mask.sum() < over.plant_pixels.sum()
    assert np.array_equal(both.semantics, np.where(mask, over.semantics, under.semantics))
    assert np.array_equal(both.plants[~mask], under.plants[~mask])
    assert both.plants[mask].min() > under.plants.max()
    assert len(np.unique(both.leaves[mask])) == len(np.unique(over.leaves[mask]))


def test_harsh_light_keeps_the_type_and_sometimes_darkens():
    image, _ = get_task("phenobench").synthesize(np.random.default_rng(0), 128)
    views = [harsh_light(np.random.default_rng(seed), image) for seed in range(60)]
    assert {(view.shape, view.dtype) for view in views} == {(image.shape, image.dtype)}
    assert min(view.mean() for view in views) < image.mean() / 2
