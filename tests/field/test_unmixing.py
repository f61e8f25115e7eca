"""Cover from mixed pixels."""

import numpy as np
import pytest
from mosaic_files import coarse_field

from plantseg.field.measure.unmixing import cover_fractions, cover_fractions_in

LEAF = (60, 110, 50)
SOILS = {
    "brown": (140, 115, 90),
    "red": (150, 85, 60),
    "yellow": (200, 180, 110),
    "grey": (128, 130, 126),
    "blue cast": (100, 115, 135),
    "dark": (18, 15, 12),
    "black": (5, 5, 5),
}


def ground(colour, noise):
    pixels = np.random.default_rng(0).normal(colour, noise, (300, 400, 3))
    return pixels.round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("noise", [0, 3, 6, 12, 25])
@pytest.mark.parametrize("soil", SOILS)
def test_bare_ground_has_no_cover_however_dark_or_noisy(soil, noise):
    assert cover_fractions(ground(SOILS[soil], noise)).mean() < 0.001


@pytest.mark.parametrize("noise", [0, 3])
def test_a_closed_canopy_is_covered(noise):
    assert cover_fractions(ground(LEAF, noise)).mean() > 0.98


@pytest.mark.parametrize("mm", [4, 8, 16])
def test_a_generated_field_has_its_cover(mm):
    image, truth = coarse_field(mm, seed=1)
    fractions = cover_fractions(image)
    assert fractions.mean() == pytest.approx(truth.mean(), rel=0.15)
    assert np.abs(fractions - truth).mean() < 0.5 * truth.mean()


def test_ground_that_was_not_imaged_has_no_say():
    image = coarse_field(8)[0]
    wider = np.hstack([image, np.full_like(image, (0, 255, 0))])
    imaged = np.hstack([np.ones(image.shape[:2], bool), np.zeros(image.shape[:2], bool)])
    inside, outside = np.hsplit(cover_fractions(wider, imaged), 2)
    beside_black = cover_fractions(wider * imaged[..., None], imaged)
    assert np.allclose(inside, np.hsplit(beside_black, 2)[0])
    assert not outside.any()


@pytest.mark.parametrize(
    "block", [np.s_[0:256, 256:512], np.s_[100:300, 7:600], np.s_[599:600, 0:1]]
)
def test_any_block_has_the_fractions_of_the_whole(block):
    image = np.tile(coarse_field(8)[0], (5, 5, 1))
    imaged = np.ones((600, 600), bool)
    found = cover_fractions_in(block, (600, 600), lambda window: (image[window], imaged[window]))
    assert np.allclose(found, cover_fractions(image)[block], atol=1e-4)
