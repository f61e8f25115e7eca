"""An edit changes only the rows that it touches, and lifts no flag."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import by_image, rows, save

import plantseg
from plantseg.field.result import CROP, PanopticResult
from plantseg.herbarium.flowers import FLOWER, FRUIT, Box, Organs
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import COMPOUND, SIMPLE, Leaves
from plantseg.herbarium.task import TASK
from plantseg.inference.predictor import Predictor
from plantseg.scale.measurements import RULER
from plantseg.store.remarks import Remarks
from plantseg.task.measure import Measurement

STRIPES = np.repeat([[1, 2, 3, 4]], 100, 0).repeat(30, 1).astype(np.uint16)
SCORES = {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.6}


def of_a(table):
    return [row for row in rows(f"out/{table}.csv") if row["image"] == "a.png"]


@pytest.fixture
def predict(batch, monkeypatch):
    def run(task, result, **options):
        monkeypatch.setattr("plantseg.batch.photograph.screen", lambda *_: [])
        monkeypatch.setattr(Predictor, "predict", lambda *_: result)
        monkeypatch.setattr(Predictor, "extend", lambda *_: result)
        plantseg.predict("in", "out", task=task, **options)

    return run


def sheet(foliage=SIMPLE):
    """All four blades reach the edge, so none would be whole by its outline."""
    whole = {1: True, 2: True, 3: True, 4: False}
    leaves = Leaves(STRIPES, scores=SCORES, whole=whole, foliage=foliage)
    return SheetMask(np.full(STRIPES.shape, 255, np.uint8), 0.9, leaves=leaves)


def test_a_closed_canopy_keeps_its_counts_back_until_a_person_accepts_it(predict, connect):
    canopy = PanopticResult(np.full(STRIPES.shape, CROP, np.uint8), STRIPES, STRIPES)
    said = {"plant_scores": SCORES, "leaf_scores": SCORES, "crop_probabilities": np.full(4, 0.9)}
    predict("phenobench", replace(canopy, **said))
    before, client = of_a("plants"), connect()
    client.edit("a.png", "plants", "erase", (5, 5))
    first, *others = of_a("plants")
    assert (first["area_px"], first["score"], first["crop_probability"]) == ("2999", "", "")
    assert others == before[1:]
    for verdict, flags, crops in [("", "closed_canopy", ""), ("accepted", "", "4")]:
        client.judge("a.png", verdict)
        plantseg.predict("in", "out")
        row = by_image()["a.png"]
        assert (row["verdict"], row["flags"], row["crops"]) == ("corrected", flags, crops)
    client.edit("a.png", "plants", "erase", (9, 9))
    assert by_image()["a.png"]["flags"] == "closed_canopy"


def test_a_measurement_sees_the_same_pixels_in_predict_and_in_review(batch, connect, monkeypatch):
    def measure(image, result):
        return {"images": [{"green": int(image.pixels[result.plant == 0, 1][:5000].sum())}]}

    green = Measurement("green", {"images": ["green"]}, measure)
    monkeypatch.setitem(TASK.measurements, "predict", [*TASK.measurements["predict"], green])
    monkeypatch.setattr("plantseg.review.pictures.LARGEST_PREVIEW", 64)
    save("in/a.png", np.random.default_rng(0).integers(0, 256, (100, 120, 3), np.uint8))
    batch("herbarium")
    before = by_image()["a.png"]
    connect().edit("a.png", "mask", "erase", (95, 75))
    after = by_image()["a.png"]
    assert (after["corrected"], after["green"]) == ("true", before["green"])


def test_only_predict_reads_a_ruler_again(batch, connect, monkeypatch):
    batch("herbarium")
    newer = replace(RULER, version=99, measure=lambda *_: {"images": [{"px_per_cm": 3.0}]})
    offered = [newer if own is RULER else own for own in TASK.measurements["predict"]]
    monkeypatch.setitem(TASK.measurements, "predict", offered)
    connect().edit("a.png", "mask", "erase", (95, 75))
    assert by_image()["a.png"]["px_per_cm"] == ""
    batch("herbarium")
    assert by_image()["a.png"]["px_per_cm"] == "3"


def test_one_erased_pixel_leaves_every_blade_as_whole_as_it_was(predict, connect):
    predict("herbarium", sheet(), leaves=True)
    before, summary, client = of_a("leaves"), by_image()["a.png"], connect()
    client.edit("a.png", "leaves", "erase", (5, 5))
    first, *others = of_a("leaves")
    assert (first["area_px"], first["score"], first["whole"]) == ("2999", "", "true")
    assert others == before[1:]
    for name in ("whole_leaves", "median_leaf_area_px", "confidence"):
        assert by_image()["a.png"][name] == summary[name]
    client.edit("a.png", "leaves", "clear", (0, 0), (25, 0), (25, 60), (0, 60))
    assert [row["whole"] for row in of_a("leaves")] == ["false", "true", "true", "false"]


def test_compound_leaves_are_counted_once_they_are_corrected_and_accepted(predict, connect):
    predict("herbarium", sheet(COMPOUND), leaves=True, ruler=False)
    client = connect()
    client.judge("a.png", "accepted")
    client.edit("a.png", "leaves", "merge", (5, 5), (35, 5))
    assert by_image()["a.png"]["flags"] == "compound_leaves"
    client.judge("a.png", "accepted")
    assert (by_image()["a.png"]["flags"], by_image()["a.png"]["leaves_estimated"]) == ("", "3")


def test_a_deleted_fruit_ends_fruiting_and_the_flower_keeps_its_score(predict, connect):
    boxes = [Box(FLOWER, 5, 5, 30, 30, 0.7), Box(FRUIT, 50, 50, 70, 80, 0.4)]
    organs = replace(Organs.of(boxes, STRIPES.shape), probabilities={FLOWER: 0.9, FRUIT: 0.7})
    predict("herbarium", replace(sheet(), organs=organs), leaves=True, organs=True)
    before, leaves = of_a("organs"), of_a("leaves")
    connect().edit("a.png", "organs", "delete", (60, 60))
    row = by_image()["a.png"]
    assert (row["flowering"], row["fruiting"], row["fruit_probability"]) == ("true", "false", "")
    assert (of_a("organs"), of_a("leaves")) == (before[:1], leaves)


def test_a_leaf_goes_with_its_mask_and_comes_back_with_an_undo(predict, connect):
    predict("herbarium", sheet(), leaves=True)
    before, client = of_a("leaves"), connect()
    client.edit("a.png", "mask", "clear", (0, 0), (27, 0), (27, 99), (0, 99))
    without = of_a("leaves")
    assert [row["leaf_id"] for row in without] == ["2", "3", "4"]
    client.edit("a.png", "leaves", "delete", (40, 5))
    client.act("a.png", {"kind": "undo"})
    assert of_a("leaves") == without
    client.act("a.png", {"kind": "undo"})
    assert of_a("leaves") == before


def test_a_leaf_that_a_person_calls_torn_stays_so_when_it_is_found_again(predict, connect):
    predict("herbarium", sheet(), leaves=True)
    before, client = of_a("leaves"), connect()
    shown = client.edit("a.png", "leaves", "switch", (5, 5)).json
    assert [marker[2] for marker in shown["markers"]] == list("✗✓✓✗")
    assert (by_image()["a.png"]["whole_leaves"], of_a("leaves")[1:]) == ("2", before[1:])
    for options in ({}, {"tta": True, "overwrite": True}):
        predict("herbarium", sheet(), leaves=True, **options)
        assert by_image()["a.png"]["whole_leaves"] == "2"
    client.act("a.png", {"kind": "undo"})
    assert of_a("leaves") == before


def flag(name, is_set):
    return {"kind": "flag", "flag": name, "is_set": is_set}


@pytest.mark.parametrize("foliage", [SIMPLE, COMPOUND])
def test_a_flag_that_is_set_or_cleared_takes_its_figures_along(predict, connect, foliage):
    predict("herbarium", sheet(foliage), leaves=True, ruler=False)
    before, client, is_set = by_image()["a.png"], connect(), foliage == SIMPLE
    client.act("a.png", flag("compound_leaves", is_set), flag("dark", True))
    expected = ("compound_leaves;dark", "") if is_set else ("dark", "4")
    for _ in "12":
        assert (by_image()["a.png"]["flags"], by_image()["a.png"]["leaves_estimated"]) == expected
        plantseg.predict("in", "out")
    client.act("a.png", {"kind": "undo"}, {"kind": "undo"})
    assert by_image()["a.png"] == before


def test_a_field_is_flagged_by_hand_but_the_scales_flags_are_not(batch, connect):
    batch("phenobench")
    client = connect()
    client.act("b.png", flag("closed_canopy", True), flag("blurred", False))
    assert client.act("b.png", flag("cover_only", True)).json["notices"]
    batch("phenobench", tta=True, overwrite=True)
    assert (by_image()["b.png"]["flags"], by_image()["b.png"]["crops"]) == ("closed_canopy", "")


def test_a_cleared_flag_returns_with_another_model():
    cells = Remarks({"dark": True, "closed_canopy": False}, {(3, 4): False}).cells("a" * 64)
    assert Remarks.of(cells, "a" * 64).flags == {"dark": True, "closed_canopy": False}
    assert Remarks.of(cells, "b" * 64) == Remarks({"dark": True}, {(3, 4): False})


def test_deleting_a_weed_in_coarse_imagery_lowers_the_cover_a_little(batch, connect, monkeypatch):
    fractions = np.full(STRIPES.shape, 0.1, np.float32)
    monkeypatch.setattr("plantseg.field.measure.plants.cover_fractions", lambda *_: fractions)
    batch("phenobench", mm_per_pixel=5)
    connect().edit("a.png", "plants", "delete", (95, 75))
    a, b, _ = (float(row["plant_cover"]) for row in by_image().values())
    assert (a, b) == pytest.approx((0.1 * 18 / 19, 0.1))
