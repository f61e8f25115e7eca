"""Leaf labels through `prep`, `train` and `eval`."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from drawn_leaves import LOOSE, leaf_ids, perfect_network, scan, silhouettes
from helpers import pixels, rows, save

from plantseg.datasets.dataset import open_dataset
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.herbarium.metrics import compare, mean_scores
from plantseg.herbarium.nn.leaves.loss import leaf_loss
from plantseg.herbarium.nn.leaves.network import LeafOutputs
from plantseg.herbarium.nn.leaves.targets import leaf_targets
from plantseg.herbarium.organs.masks import UNKNOWN, LeafTargets
from plantseg.herbarium.task import TASK
from plantseg.imaging.warp import Warp
from plantseg.task.labels import AS_WRITTEN
from plantseg.tasks import task_of_data

QUICK = [
    f"--set={setting}" for setting in ("epochs=1", "epoch_size=2", "batch_size=2", "patch=128")
]


def square(label, left, top=10, side=40, kind="polygon"):
    corners = [[left, top], [left + side, top], [left + side, top + side], [left, top + side]]
    return {"label": label, "shape_type": kind, "points": corners[:: 1 if kind == "polygon" else 2]}


def prep(cli, *shapes, options=()):
    save("source/a.png", scan())
    record = {"imagePath": "a.png", "imageHeight": 512, "imageWidth": 384, "shapes": shapes}
    Path("source/a.json").write_text(json.dumps(record))
    return cli(
        "prep", "source", "--task", "herbarium", "--out", "data", "--split", "100/0/0", *options
    )


def write_dataset(*layers):
    arrays = {
        "images": scan(),
        "masks": (leaf_ids() > 0) * np.uint8(255),
        "leaf_instances": leaf_ids(),
    }
    for split in ("train", "val"):
        for layer in ("images", *layers):
            save(f"data/{split}/{layer}/a.png", arrays[layer])


def test_outlined_leaves_are_instances_and_part_of_the_plant(cli):
    assert prep(cli, square("leaf", 10), square("leaf", 30), square("plant", 200)).code == 0
    ids, mask = (pixels(f"data/train/{layer}/a.png") for layer in ("leaf_instances", "masks"))
    assert ids[30, [20, 40, 220]].tolist() == [1, 2, 0]
    assert mask[30, [20, 40, 100, 220]].tolist() == [255, 255, 0, 255]
    assert task_of_data(Path("data")) == "herbarium"


def test_leaves_alone_leave_the_mask_unknown(cli):
    assert prep(cli, square("leaf", 10)).code == 0
    assert {path.name for path in Path("data/train").iterdir()} == {"images", "leaf_instances"}


def test_a_boxed_leaf_is_refused(cli):
    ran = prep(cli, square("leaf", 10, kind="rectangle"), square("plant", 200))
    assert ran.code != 0
    assert "a leaf has only a box" in ran.err


def test_scores_leave_out_what_is_unknown():
    true = leaf_ids(LOOSE[:2])
    found = SheetMask((leaf_ids() > 0) * np.uint8(255), leaves=Leaves(leaf_ids()))
    for unknown, expected in ((None, (80, 50)), (leaf_ids() == 3, (100, 0))):
        labels = SheetMask(found.plant, leaves=Leaves(true, unknown=unknown))
        scores = mean_scores([compare(found, labels)])
        assert (scores["pq_leaf"], scores["leaf_count_error"]) == expected


def test_the_loss_reads_the_maps_as_the_decoder_does():
    def mask_loss(leaves, ids):
        maps = {
            k: torch.tensor(v.copy())[None] for k, v in perfect_network(silhouettes(leaves)).items()
        }
        del maps["probability"]
        maps |= {name: maps[name][None] for name in ("blade", "quality", "whole")}
        outputs = LeafOutputs(plant=maps["blade"], edge=maps["blade"][..., ::2, ::2], **maps)
        ids = torch.tensor(ids.astype(np.uint8))[None]
        unknown = torch.full_like(ids, UNKNOWN)
        torch.manual_seed(0)
        return leaf_loss(outputs, LeafTargets(unknown, ids, unknown, unknown))["mask"].item()

    moved = [(x + 6, y, *rest) for x, y, *rest in LOOSE]
    assert mask_loss(LOOSE, leaf_ids()) < mask_loss(LOOSE, leaf_ids(moved))
    assert mask_loss(LOOSE, np.full((512, 384), UNKNOWN)) == 0


@pytest.mark.parametrize("layers", [["masks", "leaf_instances"], ["leaf_instances"]])
def test_the_leaf_model_is_fine_tuned_and_then_used(cli, layers):
    write_dataset(*layers)
    start = ["--task", "herbarium", "--init", "herbarium-leaves"]
    ran = cli("train", "--data", "data", "--out", "run", *start, *QUICK)
    assert ran.code == 0, ran.err
    assert float(rows("run/history.csv")[-1]["pq_leaf"]) > 50
    gate = ["--task", "herbarium", "--model", "run", "--fail-under", "pq_leaf=50"]
    assert cli("eval", "data", *gate).code == 0
    assert cli("predict", "data/val/images", "--out", "out", "--model", "run", "--leaves").code == 0
    assert rows("out/images.csv")[0]["leaf_model"] == "run"


def test_the_leaf_network_needs_leaf_labels(cli):
    write_dataset("masks")
    ran = cli("train", "--data", "data", "--init", "herbarium-leaves", *QUICK)
    assert (ran.code, "learns from leaf_instances/" in ran.err) == (2, True)


@pytest.mark.parametrize(("cell", "expected"), [("narrow", 2), ("", UNKNOWN), ("green", UNKNOWN)])
def test_the_foliage_is_taught_by_a_column_of_the_dataset(cli, cell, expected):
    write_dataset("masks", "leaf_instances")
    Path("data/images.csv").write_text(f"image,split,foliage\na.png,train,{cell}\n")
    (sample,) = open_dataset(Path("data"), TASK).split("train")
    labels = TASK.labels.read(sample, (512, 384), AS_WRITTEN)
    moved = TASK.labels.warp(labels, Warp.plain((512, 384), (512, 384)))
    foliage = LeafTargets(*leaf_targets(moved)).foliage
    assert (foliage[leaf_ids() > 0] == expected).all()
    assert (foliage[leaf_ids() == 0] == UNKNOWN).all()


def test_a_blade_beside_what_is_unknown_may_or_may_not_be_whole():
    ids, unknown = leaf_ids(), np.zeros((512, 384), bool)
    unknown[:110, :180] = True
    labels = SheetMask.of(ids > 0, leaves=Leaves(ids, unknown=unknown))
    whole = LeafTargets(*leaf_targets(labels)).whole
    assert (whole[ids == 1] == UNKNOWN).all()
    assert (whole[ids > 1] == 1).all()
