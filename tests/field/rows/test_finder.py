"""Rows, alleys and gaps from the places of plants."""

import numpy as np
import pytest
from stands import opinions, rows_are_exact, scattered, sow, weedy

from plantseg.field.measure.rows import chains, odds
from plantseg.field.measure.rows.finder import find_rows


def trial(rng):
    return sow(rng, 8) + sow(rng, 8).moved(580) + sow(rng, 8).moved(1160)


def bare_patch(rng):
    stand = sow(rng, 12, 40)
    return stand[np.abs(stand.places - (400 + 275j)) > 110]


LAYOUTS = {
    "straight": sow,
    "bent": lambda rng: sow(rng, seeds=100, bend=120),
    "single": lambda rng: sow(rng, 1, 14),
    "oblong grid": lambda rng: sow(rng, 10, 14, spacing=40, stagger=0),
    "twin": lambda rng: sow(rng, 8, spacing=30, pitch=76, twin=20),
    "headland": lambda rng: sow(rng, 12, 30) + sow(rng, 4, 30).moved(800, 90),
    "drilled": lambda rng: sow(rng, 6, 45, spacing=5.5, pitch=40, missing=0.5, diameter=6),
    "thin": lambda rng: sow(rng, 7, 30, spacing=12, pitch=38, missing=0.65, diameter=6),
    "alleys": trial,
    "bare patch": bare_patch,
}


def labelled(stand):
    return find_rows(stand.points, stand.diameters, (stand.row >= 0).astype(float))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(3))
def test_rows_are_exact_at_any_angle_among_mistaken_weeds(layout, seed):
    rng = np.random.default_rng(seed)
    stand = weedy(rng, LAYOUTS[layout](rng)).moved(degrees=rng.uniform(0, 180))
    assert rows_are_exact(
        stand, find_rows(stand.points, stand.diameters, opinions(rng, stand, 0.05))
    )


@pytest.mark.parametrize("layout", ["straight", "bent", "twin", "alleys"])
def test_labelled_plants_give_every_gap_and_no_other(layout):
    rng = np.random.default_rng(0)
    stand = weedy(rng, LAYOUTS[layout](rng)).moved(degrees=33)
    rows = labelled(stand)
    assert set(rows.plant) == set(np.flatnonzero(stand.row >= 0))
    found = {(frozenset(rows.plant[i : i + 2]), rows.missing[i]) for i in rows.missing.nonzero()[0]}
    assert found == {(frozenset(pair), n) for *pair, n in zip(*stand.gaps(), strict=True)}


def test_rows_put_most_of_a_models_mistakes_right():
    rng = np.random.default_rng(0)
    stand = weedy(rng, sow(rng, 12, 60))
    probabilities, crop = opinions(rng, stand, 0.15), stand.row >= 0
    in_row = find_rows(stand.points, stand.diameters, probabilities).row_of_plant >= 0
    assert (in_row != crop).sum() < 0.2 * ((probabilities > 0.5) != crop).sum()


def test_a_crop_that_the_model_calls_weeds_still_shows_its_rows():
    stand = sow(np.random.default_rng(0))
    assert rows_are_exact(
        stand, find_rows(stand.points, stand.diameters, np.full(len(stand.row), 0.1))
    )


def test_a_square_grid_is_read_one_way_throughout(monkeypatch):
    monkeypatch.setattr(chains, "BLOCK", 250)
    stand = sow(np.random.default_rng(0), 30, 30, spacing=50, stagger=0).moved(degrees=20)
    rows = labelled(stand)
    assert len(rows) == 30 and len(rows.plant) == len(stand.row)


def test_working_in_parts_changes_nothing(monkeypatch):
    stand = sow(np.random.default_rng(0), 15, 80).moved(degrees=10)
    whole = labelled(stand)
    monkeypatch.setattr(chains, "BLOCK", 200)
    monkeypatch.setattr(odds, "RUN", 30)
    assert np.array_equal(labelled(stand).row_of_plant, whole.row_of_plant)


@pytest.mark.parametrize("unit", [0.01, 40])
def test_the_unit_of_length_does_not_matter(unit):
    stand = trial(np.random.default_rng(0))
    scaled = find_rows(stand.points * unit, stand.diameters * unit, np.ones(len(stand.row)))
    assert np.array_equal(scaled.row_of_plant, labelled(stand).row_of_plant)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 5, 10, 30, 100, 1000])
def test_scattered_plants_have_no_rows(count):
    for seed in range(5):
        stand = scattered(np.random.default_rng(seed), count, 0j, 300 + 200j)
        rows = find_rows(stand.points, stand.diameters, np.full(count, 0.9))
        assert not len(rows) and (rows.row_of_plant == -1).all()


@pytest.mark.parametrize("count", [9, 14, 60])
def test_patches_of_weeds_have_no_rows(count):
    for seed in range(100, 115):
        rng = np.random.default_rng(seed)
        stand = scattered(rng, count, 0j, 300 + 250j)
        points = stand.points[rng.integers(count // 4 + 1, size=count)]
        points += rng.normal(0, 12, (count, 2))
        assert not len(find_rows(points, stand.diameters, rng.uniform(0.02, 0.99, count), 75_000))


def test_plants_on_one_spot_or_one_exact_line():
    sizes = np.ones(40)
    assert not len(find_rows(np.zeros((40, 2)), sizes, sizes))
    rows = find_rows(np.arange(40)[:, None] * (0, 5.0), sizes, sizes)
    assert len(rows) == 1 and np.allclose(rows.interval[:-1], 5) and not rows.missing.any()
