import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, pixels, rows, save

import plantseg

LAYERS = ("semantics", "plant_instances", "leaf_instances")


@pytest.mark.parametrize("options", [(), ("--tta",)])
def test_layers_agree_with_each_other_and_with_the_tables(cli, fields, field_model, options):
    ran = cli(
        "predict",
        fields / "train/images",
        "--model",
        field_model,
        "--out",
        "out",
        "--mm-per-pixel",
        2,
        *options,
    )
    assert ran.code == 0
    plant_rows, leaf_rows = rows("out/plants.csv"), rows("out/leaves.csv")
    assert plant_rows
    assert any(row["plant_id"] for row in leaf_rows)
    for image in rows("out/images.csv"):
        name = image["image"]
        semantics, plants, leaves = (
            pixels(Path("out", layer, name).with_suffix(".png")) for layer in LAYERS
        )
        assert semantics.dtype == plants.dtype == leaves.dtype == np.uint16
        assert not (plants | leaves)[semantics == 0].any()
        own_plants, own_leaves = (
            [r for r in table if r["image"] == name] for table in (plant_rows, leaf_rows)
        )
        assert {int(r["plant_id"]): int(r["area_px"]) for r in own_plants} == Counter(
            plants[plants > 0].tolist()
        )
        assert {int(r["leaf_id"]): int(r["area_px"]) for r in own_leaves} == Counter(
            leaves[leaves > 0].tolist()
        )
        for row in own_plants:
            assert set(semantics[plants == int(row["plant_id"])]) == {
                {"crop": 1, "weed": 2}[row["class"]]
            }
            count = sum(r["plant_id"] == row["plant_id"] for r in own_leaves)
            assert row["leaf_count"] == (str(count) if row["class"] == "crop" else "")
            assert float(row["area_cm2"]) == pytest.approx(int(row["area_px"]) * 0.04)
        assert int(image["crops"]) + int(image["weeds"]) == len(own_plants)
        assert float(image["crop_cover"]) == pytest.approx(np.mean(semantics == 1))


def test_count_leaves_gives_predicts_rows_without_its_images(cli, fields, field_model):
    cli("predict", fields / "val/images", "--model", field_model, "--out", "all")
    assert (
        cli("count-leaves", fields / "val/images", "--model", field_model, "--out", "counts").code
        == 0
    )
    assert rows("counts/plants.csv") == rows("all/plants.csv")
    assert not contents("counts", "*.png")


def test_batches_give_the_same_plants(fields, field_model, tmp_path):
    for size in (1, 4):
        plantseg.predict(
            fields / "train/images", tmp_path / str(size), model=field_model, batch_size=size
        )
    for name in contents(tmp_path / "1", "*.png"):
        assert np.mean(pixels(tmp_path / "1" / name) != pixels(tmp_path / "4" / name)) < 0.001


@pytest.mark.parametrize(
    "backbone", ["compact", "r50", "swint", "mobilenetv3_large_100", "swin_tiny_patch4_window7_224"]
)
def test_every_network_trains_saves_loads_and_takes_any_size(fields, tmp_path, backbone):
    settings = {"epochs": 1, "epoch_size": 1, "loss.points": 64, "augment.patch": 64, "queries": 16}
    shutil.copytree(fields / "train", tmp_path / "data/train")
    report = plantseg.train(
        data=tmp_path / "data",
        out=tmp_path / "run",
        backbone=backbone,
        init="none",
        settings=settings,
    )
    assert report.details["skipped_steps"] == 0
    segment = plantseg.load_model(tmp_path / "run", force=True)
    for size in [(1, 1), (35, 131)]:
        assert segment(save(tmp_path / "a.png", np.zeros(size, np.uint8))).leaves.shape == size


def test_what_a_model_never_saw_labelled_is_unknown_not_zero(cli, fields, compact):
    shutil.copytree(fields, "data", ignore=shutil.ignore_patterns("leaf_*"))
    report = plantseg.train(data="data", out="run", settings=compact)
    assert report.metrics["sbd"] is None
    assert cli("predict", "data/val/images", "--model", "run", "--out", "out").code == 0
    assert {row["leaves"] for row in rows("out/images.csv")} == {""}
    assert not Path("out/leaf_instances").exists()


def test_a_submission_passes_the_devkits_validator(cli, fields, field_model):
    for image in (fields / "test/images").iterdir():
        save(f"download/test/images/{image.stem}.png", pixels(image))
    predict = [
        "predict",
        "download/test/images",
        "--model",
        field_model,
        "--out",
        "out",
        "--submission",
    ]
    assert cli(*predict, "entry.zip").code == cli(*predict, "entry.zip").code == 0
    for task in ("hierarchical", "plant_detection", "leaf_detection"):
        options = ["--task", task, "--zipfile", "entry.zip", "--phenobench_dir", "download"]
        subprocess.run([sys.executable, "-m", "phenobench.tools.validator", *options], check=True)
    Path("mine.zip").write_text("mine")
    assert cli(*predict, "mine.zip").code == 2


def test_prep_keeps_a_download_as_it_is(cli, fields):
    shutil.copytree(
        fields, "PhenoBench", ignore=shutil.ignore_patterns(".plantseg", "*.csv", "*.json")
    )
    for folder in Path("PhenoBench/test").iterdir():
        if folder.name != "images":
            shutil.rmtree(folder)
    shutil.make_archive("download", "zip", ".", "PhenoBench")
    assert cli("prep", "download.zip", "--task", "phenobench").code == 0
    for split in ("train", "val", "test"):
        assert contents(f"data/phenobench/{split}") == contents(f"PhenoBench/{split}")


def test_prep_of_one_plant_with_a_colour_for_each_leaf(cli):
    colours = np.zeros((8, 120, 3), np.uint8)
    colours[2:6, :, 0], colours[2:6, :, 1] = np.arange(120), 200
    save("source/rgb_1.png", colours)
    save("source/label_1.png", colours)
    assert cli("prep", "source", "--task", "phenobench", "--one-plant", "--out", "data").code == 0
    semantics, plants, leaves = (pixels(f"data/train/{layer}/rgb_1.png") for layer in LAYERS)
    assert np.array_equal(semantics, colours.any(2))
    assert np.array_equal(plants, semantics)
    assert leaves[3].tolist() == list(range(1, 121))
    assert "outnumber 100 queries" in rows("data/images.csv")[0]["problem"]


def test_an_unknown_semantic_value_is_named(cli):
    save("source/images/a.png", np.zeros((8, 8), np.uint8))
    save("source/semantics/a.png", np.full((8, 8), 7, np.uint8))
    ran = cli("prep", "source")
    assert ran.code == 1
    assert "unknown semantic value 7 in source/semantics/a.png" in ran.err


def test_without_data_the_error_says_where_to_get_it(cli):
    ran = cli("train", "--task", "phenobench", "--backbone", "swinl")
    assert ran.code == 2
    assert "phenobench.org" in ran.err
    assert "plantseg prep" in ran.err


def test_layers_may_be_named_in_the_file_and_ids_may_repeat_across_classes(cli):
    classes = np.uint8([[0, 1, 1, 2]])
    save("source/a.jpg", classes)
    for layer, values in zip(LAYERS, (classes, classes > 0, classes == 1), strict=True):
        save(f"source/a_{layer}.png", values)
    assert cli("prep", "source", "--task", "phenobench", "--out", "data", "--coco").code == 0
    assert [row["image"] for row in rows("data/images.csv")] == ["a.jpg"]
    objects = json.loads(Path("data/train/coco.json").read_text())["annotations"]
    assert [(o["category_id"], o["area"]) for o in objects] == [(1, 2), (2, 1), (3, 2)]
