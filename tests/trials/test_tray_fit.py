import numpy as np
import pytest
from drawn_trays import names_plants_rightly, photograph, placed

from plantseg.trials.tray import Tray
from plantseg.trials.tray_fit import fit_tray

TRAY, SIZE = Tray(4, 6), (480, 360)
MIDDLES = TRAY.outlines().mean(1)


@pytest.mark.parametrize(
    ("place", "plants", "pots"),
    [
        ({"shift": (0.1, -0.08), "degrees": 7}, MIDDLES, None),
        ({"degrees": -4}, MIDDLES[(MIDDLES > (2, 1)).all(1)], "round"),  # two columns and a row
        ({"shift": (0.1, 0)}, MIDDLES[[9]], "square"),
        ({"share": 1}, MIDDLES[[0, 1]], None),
        ({}, [*MIDDLES[6:], (-0.6, 1.5), (3.5, 4.6)], "round"),  # with two beside the tray
    ],
)
def test_plants_get_their_own_pots(place, plants, pots):
    rng, to_image = np.random.default_rng(0), placed(TRAY, SIZE, **place)
    assert names_plants_rightly(rng, TRAY, SIZE, to_image, plants, pots)[0]


def test_a_plug_tray_at_a_slant():
    rng, tray, size = np.random.default_rng(0), Tray(10, 20), (800, 450)
    plants = rng.permutation(tray.outlines().mean(1))[:150] + rng.normal(0, 0.1, (150, 2))
    to_image = placed(tray, size, 0.85, degrees=2, keystone=0.04)
    assert names_plants_rightly(rng, tray, size, to_image, plants, "square") == (True, False)


@pytest.mark.parametrize(("stated", "is_doubtful"), [(TRAY, False), (Tray(6, 4), True)])
def test_rows_that_are_given_as_columns_are_flagged(stated, is_doubtful):
    seen = photograph(np.random.default_rng(0), TRAY, SIZE, placed(TRAY, SIZE), MIDDLES)
    assert fit_tray(stated, *seen).is_doubtful == is_doubtful


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (200, 300)])
def test_a_blank_picture_is_divided_evenly(size):
    blank = np.zeros((*size, 3), np.uint8), np.zeros(size, bool), np.zeros((0, 2)), np.zeros(0)
    corners = TRAY.outlines(fit_tray(TRAY, *blank).to_image)
    assert np.isfinite(corners).all()
    if size == (200, 300):
        assert corners == pytest.approx(TRAY.outlines() * 50, abs=4)


def test_rows_go_on_after_z():
    assert Tray(28, 2).names[-5:] == ["Z2", "AA1", "AA2", "AB1", "AB2"]
