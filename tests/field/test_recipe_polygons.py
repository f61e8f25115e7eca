"""How the model-labelled polygons join the labels that a field's photo already has."""

import numpy as np
import pytest
from helpers import save

from plantseg.field.result import CROP, SOIL, UNKNOWN, WEED
from plantseg.field.task import TASK
from recipes.data.field import polygons, sources
from recipes.data.field.cutouts import seedling_cutout
from recipes.data.field.photo import Photo, stack
from recipes.data.field.refine import refine

WHOLE = ("window", "", "0 0 200 100")
LEFT_LEAF, RIGHT_LEAF = "20 30 49 30 49 59 20 59", "45 30 79 30 79 59 45 59"
NEIGHBOUR = "80 30 119 30 119 59 80 59"


@pytest.fixture
def draw(tmp_path, monkeypatch):
    def write(group, *rows):
        lines = ["group,image,kind,plant,corners", *(",".join([group, "a", *x]) for x in rows)]
        (tmp_path / "polygons.csv").write_text("\n".join(lines))
        monkeypatch.setattr(polygons, "POLYGONS", tmp_path / "polygons.csv")
        polygons._windows.cache_clear()

    yield write
    polygons._windows.cache_clear()


def labelled(group, has_semantics):
    """Along a line through two touching crops, at 20 to 120, and a third plant, at 150 to 170."""
    pixels = np.full((100, 200, 3), (140, 100, 80), np.uint8)
    pixels[30:60, 20:120] = pixels[30:60, 150:170] = (70, 150, 50)
    semantics = pixels[..., 1] == 150 if has_semantics else np.full((100, 200), UNKNOWN)
    photo = Photo(group, "a", "train", pixels, stack(semantics))
    return polygons.with_polygons(refine(photo), published=photo).labels[45].T


def test_touching_plants_are_parted_and_the_upper_leaf_keeps_the_overlap(draw):
    rows = ("leaf", "1", LEFT_LEAF), ("leaf", "1", RIGHT_LEAF), ("crop", "2", NEIGHBOUR)
    draw("maize-grey", WHOLE, *rows)
    _, plants, leaves = labelled("maize-grey", has_semantics=True)
    assert 0 != plants[30] == plants[70] != plants[100] != 0
    assert 0 != leaves[30] == leaves[47] != leaves[70] != 0
    assert leaves[100] == plants[10] == 0


def test_what_a_window_cuts_has_no_id(draw):
    rows = ("leaf", "1", LEFT_LEAF), ("leaf", "1", RIGHT_LEAF)
    draw("wheat-young", ("window", "", "0 0 80 100"), *rows)
    semantics, plants, leaves = labelled("wheat-young", has_semantics=True)
    assert (semantics[20:120] == CROP).all()
    assert not plants.any()
    assert leaves[30] > leaves[70] == 0


def test_a_leaf_on_published_soil_is_unknown(draw):
    draw("maize-grey", WHOLE, ("leaf", "1", "125 30 145 30 145 59 125 59"))
    assert labelled("maize-grey", has_semantics=True)[:, 135].tolist() == [UNKNOWN, 0, 0]


@pytest.mark.parametrize(
    ("group", "rows", "third"),
    [
        ("tobacco", [], WEED),
        ("sesame", [], UNKNOWN),
        ("sesame", [("weed", "", "140 20 180 20 180 70 140 70")], WEED),
        ("tobacco", [("unsure", "", "140 20 180 20 180 70 140 70")], UNKNOWN),
    ],
)
def test_without_semantics_polygons_give_classes_and_colour_gives_edges(draw, group, rows, third):
    draw(group, WHOLE, ("crop", "1", "5 20 125 20 125 70 5 70"), *rows)
    semantics = labelled(group, has_semantics=False)[0]
    assert semantics[[10, 60, 143, 160]].tolist() == [SOIL, CROP, SOIL, third]


def test_a_seedling_has_leaves_only_if_they_were_drawn(draw, tmp_path):
    draw("fat-hen", WHOLE, ("leaf", "1", LEFT_LEAF), ("leaf", "1", RIGHT_LEAF))
    cutout = np.zeros((100, 200, 4), np.uint8)
    cutout[28:62, 18:82] = 255
    drawn, plain = (seedling_cutout(save(tmp_path / f"fat-hen/{x}.png", cutout)) for x in "ab")
    assert (drawn.has_leaves, plain.has_leaves) == (True, False)
    assert np.bincount(drawn.parts.ravel())[1:].tolist() == [34 * 32, 34 * 32]


def test_the_polygons_agree_with_the_leaves_that_people_labelled(real_data):
    comparisons = []
    for photo in sources.komatsuna(real_data / "data"):
        for window in polygons.drawn_windows(photo):
            comparisons.append(
                TASK.evaluator.compare(*(x.example().labels for x in (window, photo)))
            )
    assert len(comparisons) == 16
    assert TASK.evaluator.score(comparisons)["sbd"] > 88
