"""`--organs` on sheets, with the bundled leaf model."""

import json
from pathlib import Path

import numpy as np
import pytest
from drawn_leaves import scan
from helpers import by_image, pixels, rows, save

import plantseg
from plantseg.herbarium.flowers import FLOWER, FRUIT, Box, Organs
from plantseg.herbarium.nn.model import LeafModel
from plantseg.herbarium.organs import processor
from plantseg.inference.models import find_model

BOXES, SIZE = Path("out/organ_boxes/a.png"), (512, 384)
FOUND = [Box(FLOWER, 60, 80, 100, 130, 0.7), Box(FRUIT, 260, 100, 300, 160, 0.4)]
QUICK = {"epochs": 1, "epoch_size": 2, "batch_size": 2, "patch": 128}


@pytest.fixture
def run(cli):
    save("in/a.png", scan())

    def run(*options):
        ran = cli("predict", "in", "--out", "out", "--dpi", 50, *options)
        assert ran.code == 0, ran.err
        return by_image()["a.png"]

    return run


@pytest.fixture
def flowering(monkeypatch):
    found = Organs.of(FOUND, SIZE)
    found = Organs(found.ids, found.scores, {FLOWER: 0.9, FRUIT: 0.5})
    monkeypatch.setattr(processor, "decode_organs", lambda *_: found)


def states(row):
    return [row[name] for name in ("flowering", "fruiting", "flower_probability")]


def test_leaves_are_neither_flowers_nor_fruit(run):
    row = run("--organs")
    assert [state.lower() for state in states(row)[:2]] == ["false", "false"]
    assert (rows("out/organs.csv"), "leaves_estimated" in row) == ([], False)
    result = plantseg.load_model(task="herbarium", organs=True)("in/a.png")
    assert result.table().flower_probability[0] == float(row["flower_probability"])


def test_a_correction_settles_the_sheet_and_outlasts_new_leaves(run, flowering):
    yes, unsure, chance = states(run("--organs"))
    assert (yes.lower(), unsure, chance) == ("true", "", "0.9")
    save(BOXES, Organs.of([FOUND[1], Box(FRUIT, 5, 5, 20, 20)], SIZE).ids)
    row = run("--leaves", "--coco")
    assert [state.lower() for state in states(row)] == ["false", "true", ""]
    assert [(box["x0"], box["score"]) for box in rows("out/organs.csv")] == [
        ("260", "0.4"),
        ("5", ""),
    ]
    assert row["leaves_estimated"] == "3"
    assert json.loads(Path("out/coco.json").read_text())["annotations"][-1]["bbox"] == [
        5,
        5,
        15,
        15,
    ]


def test_a_corrected_folder_trains_the_model(run, flowering):
    run("--organs")
    save(BOXES, corrected := Organs.of(FOUND[:1], SIZE).ids)
    plantseg.prep("out", out="data", split="100/0/0")
    assert np.array_equal(pixels("data/train/organ_boxes/a.png"), corrected)
    plantseg.train(data="data", init="herbarium-leaves", out="run", settings=QUICK)
    assert float(rows("run/history.csv")[0]["organs_loss"]) > 0


def test_a_leaf_model_with_no_organs_has_them_added_by_the_bundled_one(run):
    bundled = find_model("herbarium-leaves").load()
    older = LeafModel(bundled.settings.model_copy(update={"organs": False}))
    older.load_state_dict(bundled.state_dict(), strict=False)
    Path("older.safetensors").write_bytes(older.serialize())
    row = run("--model", "older.safetensors", "--leaves", "--organs")
    assert (row["leaves_estimated"], row["leaf_model"]) == ("3", "older.safetensors")
    assert row["flowering"].lower() == "false"
