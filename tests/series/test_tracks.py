"""Tracks of drawn rosettes, from their places and sizes alone."""

from itertools import count

import numpy as np
import pytest

from plantseg.series.growth import half_emergence
from plantseg.series.scene import Scene
from plantseg.series.tracks import SIGHTING

POTS = np.array([100 * complex(x, y) for y in range(4) for x in range(6)])


def sightings(places, sizes, groups=0):
    found = np.zeros(len(places), SIGHTING)
    found["place"], found["size"], found["group"] = places, sizes, groups
    found["area"] = 2 * np.log(found["size"])
    return found


def scene():
    return Scene(count(1), count(1))


def plants_of(own, places, sizes=30, **more):
    return own.follow(sightings(places, sizes), sightings([], 1), **more).plants.tolist()


def rosette(own, leaves, at=0):
    """Each leaf is its direction in degrees and its length, and it starts at the crown."""
    degrees, lengths = np.transpose(leaves)
    places = at + 0.7 * lengths * np.exp(1j * np.radians(degrees))
    plant = sightings([np.average(places, weights=lengths**2)], np.linalg.norm(lengths))
    plant["size"] = 2 * lengths.max()
    return own.follow(plant, sightings(places, lengths)).leaves.tolist()


@pytest.mark.parametrize(
    ("factor", "shift"), [(1, 100), (np.exp(0.2j), 160 - 70j), (1.2 * np.exp(-0.05j), 40j)]
)
def test_a_tray_may_move_by_a_whole_pot_and_turn(factor, shift):
    own, rng = scene(), np.random.default_rng(0)
    places = POTS + rng.normal(0, 3, 24) + 1j * rng.normal(0, 3, 24)
    first, order = np.array(plants_of(own, places)), rng.permutation(24)[:22]
    moved = factor * places + shift + rng.normal(0, 1, 24)
    assert plants_of(own, moved[order], 35 * abs(factor)) == first[order].tolist()
    assert own.zoom == pytest.approx(abs(factor), abs=0.01)


def test_a_camera_may_change_its_resolution():
    own = scene()
    assert plants_of(own, POTS, width=600) == plants_of(own, 2 * POTS, 60, width=1200)
    assert own.zoom == pytest.approx(2)


def test_a_seedling_that_emerges_beside_another_moves_nothing():
    own = scene()
    assert plants_of(own, POTS[[7]]) == [1]
    assert plants_of(own, POTS[[6, 7, 8]]) == [2, 1, 3]


def test_a_track_outlasts_images_that_miss_it():
    own = scene()
    plants_of(own, POTS[:4])
    assert plants_of(own, POTS[:3]) == plants_of(own, POTS[:3]) == [1, 2, 3]
    for _ in range(20):  # a night
        assert plants_of(own, []) == []
    assert plants_of(own, POTS[:5]) == [1, 2, 3, 4, 5]


def test_another_scene_is_not_aligned():
    own, places = scene(), np.random.default_rng(0).uniform(0, 2000, (2, 24, 2)) @ (1, 1j)
    plants_of(own, places[0])
    assert not own.follow(sightings(places[1], 30), sightings([], 1)).is_aligned


@pytest.mark.parametrize(("spread", "is_noticed"), [(0.2, True), (0.01, False)])
def test_a_tray_that_is_turned_round_shows_by_the_sizes_of_its_plants(spread, is_noticed):
    own, sizes = scene(), 30 * np.exp(np.linspace(-spread, spread, 24))
    days = (sightings(POTS, x) for x in (sizes, 1.2 * sizes, 1.4 * sizes[::-1]))
    aligned = [own.follow(plants, sightings([], 1), 600).is_aligned for plants in days]
    assert aligned == [True, True, not is_noticed]


def test_a_small_leaf_of_the_first_image_is_young():
    own, old = scene(), [(0, 30), (180, 30)]
    assert rosette(own, [*old, (90, 9)]) == [1, 2, 3]
    assert rosette(own, [*old, (90, 23), (130, 10)]) == [1, 2, 3, 4]


def test_a_young_leaf_that_grows_over_an_old_one_keeps_its_own_track():
    own, old = scene(), [(0, 30), (180, 30)]
    assert rosette(own, old) == [1, 2]
    assert rosette(own, [*old, (90, 25), (270, 25)]) == [1, 2, 3, 4]
    assert rosette(own, [*old, (90, 45), (270, 45), (5, 14)]) == [1, 2, 3, 4, 5]
    assert rosette(own, [old[1], (90, 58), (270, 58), (5, 44)]) == [2, 3, 4, 5]
    assert rosette(own, [*old, (90, 62), (270, 62), (8, 60)]) == [1, 2, 3, 4, 5]


def test_a_lone_plant_keeps_its_leaves_wherever_it_is_in_the_picture():
    own, leaves = scene(), [(0, 30), (137, 40), (275, 25), (52, 15)]
    assert rosette(own, leaves) == rosette(own, leaves, 12) == rosette(own, leaves, 300j)


@pytest.mark.parametrize(
    ("stands", "day"),
    [
        ([0, 20, 80, 100, 100], 3),
        ([0, 0, 0, 1, 1], 5),
        ([0, 1, 0, 0, 1], 7),  # a speck on one day
        ([0, 60, 100, 90, 0], 1.5),  # and then it is harvested
        ([70, 90, 100, 100, 100], np.nan),
        ([0, 0, 0, 0, 0], np.nan),
    ],
)
def test_half_emergence(stands, day):
    assert half_emergence(np.arange(0, 10, 2), np.array(stands)) == pytest.approx(day, nan_ok=True)
