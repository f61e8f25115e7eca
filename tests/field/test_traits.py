"""The shape and colour of plants and leaves."""

import cv2
import numpy as np
import pytest
from helpers import by_image, pixels, rows, save
from marked_scenes import GREEN, Scene

import plantseg
from plantseg.field.measure.colours import FRACTIONS, pooled_colours
from plantseg.field.measure.plants import PLANTS_AND_LEAVES
from plantseg.field.result import PanopticResult
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import LoadedImage

SOIL, YELLOW, BROWN, PURPLE = (130, 100, 70), (220, 205, 60), (120, 75, 35), (95, 45, 105)


def measure(picture, plants, leaves):
    tables = {"images": [{}]}
    result = PanopticResult(np.uint8(plants > 0), plants, leaves)
    PLANTS_AND_LEAVES.add_to(tables, LoadedImage(picture, plants.shape), result)
    return tables["plants"], tables["leaves"]


def test_a_disc_a_cross_and_a_single_pixel_have_their_shapes():
    ids = cv2.circle(np.zeros((130, 250), np.uint16), (60, 60), 50, 1, -1)
    ids[50:70, 130:250] = ids[:120, 180:200] = 2
    ids[-1, -1] = 3
    (disc, cross, dot), leaves = measure(np.zeros((130, 250, 3), np.uint8), ids, ids)
    assert disc["perimeter_px"] == pytest.approx(2 * np.pi * 50, rel=0.015)
    assert (disc["solidity"], disc["circularity"]) == pytest.approx((1, 1), abs=0.02)
    assert cross["hull_area_px"] == 120**2 - 2 * 50**2
    assert cross["solidity"] == pytest.approx(4400 / 9400, rel=0.04)  # its corners are smoothed
    assert cross["perimeter_px"] == pytest.approx(480, rel=0.04)
    assert (dot["hull_area_px"], "hue" in dot) == (1, False)
    assert leaves[1]["solidity"] == cross["solidity"]


def test_each_leaf_has_its_colour_and_the_plant_their_shares():
    picture, leaves = np.full((60, 260, 3), SOIL, np.uint8), np.zeros((60, 260), np.uint16)
    for leaf, colour in enumerate([GREEN, YELLOW, BROWN, PURPLE, (40, 38, 39)], 1):
        picture[11:49, 50 * leaf - 45 : 50 * leaf + 5] = colour
        leaves[10:50, 50 * leaf - 45 : 50 * leaf + 5] = leaf  # its top and bottom rows are soil
    (plant,), leaves = measure(picture, np.uint16(leaves > 0), leaves)
    assert [[leaf[name] for name in FRACTIONS] for leaf in leaves] == np.eye(5, 3, -1).tolist()
    assert [plant[name] for name in FRACTIONS] == pytest.approx([0.2] * 3, abs=0.005)
    assert (leaves[0]["hue"], leaves[0]["greenness"]) == (109.4, 0.5532)


def test_hues_are_pooled_round_the_circle():
    plants = [{"hue": 350, "greenness": 0.2, "area_px": 1}, {"hue": 30, "area_px": 1}]
    assert pooled_colours(plants) == {"hue": 10, "greenness": 0.2}


def test_a_chart_gives_one_colour_under_any_lamp_and_after_an_edit(tmp_path, monkeypatch):
    def photograph(scene, lamp=(1, 1, 1), turn=0):
        picture = scene.ellipse(0, 0, 36, 36).photograph(turn=turn, width=640)[0]
        return (255 * ((picture / 255) ** 2.2 * lamp + 0.004) ** (1 / 2)).clip(0, 255)

    def predict(self, image, anchor=None):
        ids = cv2.circle(np.zeros(image.size, np.uint16), (320, 240), 33, 1, -1)
        scores = {"plant_scores": {1: 0.9}, "leaf_scores": {1: 0.9}}
        return PanopticResult(np.uint8(ids), ids, ids, **scores)

    monkeypatch.setattr(Predictor, "predict", predict)
    monkeypatch.chdir(tmp_path)
    for name, picture in {
        "blue": photograph(Scene().chart(-75, -60), (0.4, 0.6, 0.9), turn=180),
        "missing": photograph(Scene()),
        "other": photograph(Scene().card(-75, -60)),
        "warm": photograph(Scene().chart(-75, -60), (1.1, 0.6, 0.3), turn=10),
    }.items():
        save(f"in/{name}.png", picture.astype(np.uint8))
    plantseg.predict("in", "out", marker="card:15", grid="1x1", force=True)
    save("out/leaf_instances/warm.png", pixels("out/leaf_instances/warm.png") * 2)
    plantseg.predict("in", "out", task="phenobench")
    for table in ("plants", "leaves", "plots"):
        blue, missing, other, warm = rows(f"out/{table}.csv")
        for row in (blue, warm):
            assert float(row["hue"]) == pytest.approx(109.4, abs=2)
            assert float(row["greenness"]) == pytest.approx(0.553, abs=0.015)
        assert (missing["hue"], other["hue"] != "") == ("", True)
    errors = [row["colour_error"] for row in by_image().values()]
    assert (errors[1:3], float(errors[0]) < 2) == (["", ""], True)
