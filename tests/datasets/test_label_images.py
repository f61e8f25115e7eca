"""Masks and maps of classes whose values are not plantseg's own."""

from pathlib import Path

import label_files as files
import numpy as np
import pytest
import torch
from helpers import example_of, pixels, rows, save
from label_files import PLANTS, truth

import plantseg
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.metrics import compare
from plantseg.herbarium.nn.model import HerbariumModel
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.io.images.read import LoadedImage

PREP = ("prep", "source", "--out", "data", "--split", "100/0", "--task")
RADII = np.hypot(*np.ogrid[-20:20, -25:25])
DISC, RIM = RADII < 10, (RADII >= 10) & (RADII < 12)


def labelled(folder, change, suffix=".png"):
    files.write(files.photos("images/{}.png"), Path("source"))
    for name in PLANTS:
        save(f"source/{folder}/{name}{suffix}", change(name))


def mapping(*pairs):
    return [word for pair in pairs for word in ("--class-map", pair)]


@pytest.mark.parametrize(
    ("values", "suffix", "pairs"),
    [
        (np.float32([0, 1, 2]), ".tif", ()),
        (np.uint8([0, 128, 255]), ".png", ("128=crop", "255=weed")),
        (np.uint8([0, 2, 1]), ".png", ("2=crop", "1=weed")),
        (np.int32([-9999, 300, 2]), ".tif", ("-9999=background", "300=crop")),
        (np.uint8([[0, 0, 0], [0, 255, 0], [255, 0, 0]]), ".png", ("#00ff00=crop", "255,0,0=weed")),
    ],
)
def test_classes_in_the_users_own_values(cli, values, suffix, pairs):
    labelled("semantics", lambda name: values[truth(name)[0]], suffix)
    assert cli(*PREP, "phenobench", *(f"--class-map={pair}" for pair in pairs)).code == 0
    assert np.array_equal(pixels("data/train/semantics/a.png"), truth("a")[0])


@pytest.mark.parametrize(
    ("values", "words"),
    [([0, 1, 7], "value 7 in source/semantics/a.png"), ([0, 255, 255], "255=crop")],
)
def test_a_strange_value_is_named_with_how_to_map_it(cli, values, words):
    labelled("semantics", lambda name: np.uint8(values)[truth(name)[0]])
    ran = cli(*PREP, "phenobench")
    assert (ran.code > 0, words in ran.err, "--class-map" in ran.err) == (True, True, True)


def test_an_unsure_rim_in_a_field_stays_unknown(cli):
    labelled("semantics", lambda _: np.uint8(DISC + 255 * RIM))
    assert cli(*PREP, "phenobench", "--no-weeds").code == 0
    assert np.array_equal(pixels("data/train/semantics/a.png"), DISC + 255 * RIM)


@pytest.mark.parametrize("folder", ["labels", "masks"])
def test_classes_are_not_taken_for_leaves(cli, folder):
    labelled(folder, lambda name: truth(name)[0])
    for ran in (cli(*PREP, "phenobench"), cli("eval", "source", "--task", "phenobench")):
        assert (ran.code, f"{folder}/" in ran.err, "semantics/" in ran.err) == (2, True, True)
    assert cli(*PREP, "phenobench", "--labels-hold", "classes").code == 0
    assert np.array_equal(pixels("data/train/semantics/a.png"), truth("a")[0])
    assert cli(*PREP, "phenobench", "--labels-hold", "leaves", "--overwrite").code == 0
    assert np.array_equal(pixels("data/train/leaf_instances/a.png"), truth("a")[0])


def test_leaves_need_no_option(cli):
    labelled("labels", lambda name: truth(name)[1])
    assert cli(*PREP, "phenobench").code == 0
    assert np.array_equal(pixels("data/train/leaf_instances/a.png"), truth("a")[1])


@pytest.mark.parametrize(
    ("levels", "pairs"), [([0, 1, 255], ()), ([0, 255, 128], ("255=plant", "128=unknown"))]
)
def test_an_unsure_rim_on_a_sheet_is_neither_plant_nor_paper(cli, levels, pairs):
    labelled("masks", lambda _: np.uint8(levels)[DISC + 2 * RIM])
    assert cli(*PREP, "herbarium", *mapping(*pairs)).code == 0
    assert np.array_equal(pixels("data/train/masks/a.png"), DISC * 255)
    assert np.array_equal(pixels("data/train/unknown_masks/a.png"), RIM * 255)
    for name in PLANTS:
        save(f"found/{name}.png", DISC | RIM)
    assert plantseg.evaluate("data/train", predictions="found").metrics["miou"] == 1


def test_a_background_of_1_holds_for_a_blank_sheet_too(cli):
    labelled("masks", lambda name: np.uint8(1 + DISC * (name != "c")))
    assert cli(*PREP, "herbarium").code == 0
    assert np.array_equal(pixels("data/train/masks/a.png"), DISC * 255)
    assert [row["problem"] for row in rows("data/images.csv")] == ["", "", "the mask is empty"]


def test_unknown_pixels_of_a_sheet_teach_and_score_nothing():
    true = SheetMask(DISC * np.uint8(255), unknown=RIM)
    assert compare(SheetMask((DISC | RIM) * np.uint8(255)), true) == compare(true, true)

    model = HerbariumModel(HerbariumSettings.resolve({"width": 8, "size": [64, 64]}))
    image = LoadedImage(np.dstack([RIM * np.uint8(255)] * 3), RIM.shape)
    example = example_of(model, image.pixels, true)
    logits = torch.zeros((1, 64, 64), requires_grad=True)
    model.logits = lambda _: logits
    sum(model.loss([example], np.zeros(1), 0).values()).backward()
    assert example.unknown.any()
    assert np.array_equal(logits.grad[0] == 0, example.unknown > 0)
