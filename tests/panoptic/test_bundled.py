from pathlib import Path

import numpy as np
import pytest
from helpers import pixels, rows, save

import plantseg
from plantseg.inference.models import WEIGHTS
from plantseg.io.images import LoadedImage

EXAMPLES = Path(__file__).parents[2] / "examples"
LEFT_OUT_TILE = "05-15_00028_P0030852.png"


def test_it_is_small_and_has_its_card():
    assert (WEIGHTS / "field-rosettes.safetensors").stat().st_size <= 12_000_000
    assert (WEIGHTS / "field-rosettes.md").is_file()


def test_count_leaves_needs_no_flags(cli):
    ran = cli("count-leaves", EXAMPLES / "fields", "--json")
    assert (ran.code, ran.report["model"]["name"]) == (0, "field-rosettes")
    assert all(int(row["leaves"]) > 20 for row in rows("runs/count-leaves/fields/images.csv"))


@pytest.mark.parametrize("colour", [(255, 255, 255), (130, 100, 75), (0, 0, 0)])
def test_bare_ground_is_a_row_of_zeros(cli, colour):
    save("bare.png", np.full((200, 300, 3), colour, np.uint8))
    cli("count-leaves", "bare.png", "--out", "out", "--force")  # or black is a failed row
    (row,) = rows("out/images.csv")
    assert [row[key] for key in ("crops", "weeds", "leaves", "crop_cover")] == ["0"] * 4


def test_its_scores_on_a_plant_it_never_saw(real_data, tmp_path):
    for kind in ("images", "labels"):
        (tmp_path / "plant" / kind).mkdir(parents=True)
        for path in sorted((real_data / "data/field/komatsuna" / kind).glob("*_??_03_???_??.*")):
            (tmp_path / "plant" / kind / path.name).symlink_to(path)
    report = plantseg.evaluate(tmp_path / "plant", task="phenobench", out=tmp_path / "out")
    assert report.counts.ok == 180
    assert report.metrics["sbd"] >= 83
    assert report.metrics["abs_dic"] <= 0.4
    assert report.metrics["iou_crop"] >= 90


def test_on_ground_it_never_saw_it_finds_the_crop_and_plants_cut_by_the_edge(real_data):
    folder = real_data / "data/field/phenobench/train"
    image, truth = (pixels(folder / kind / LEFT_OUT_TILE) for kind in ("images", "semantics"))
    predictor = plantseg.load_model(task="phenobench")
    found = predictor.predict(LoadedImage(image, truth.shape)).semantics == 1
    assert (found & (truth == 1)).sum() / (found | (truth == 1)).sum() >= 0.85  # its card has 0.86

    middle = int(np.median(np.nonzero(truth == 1)[1]))  # of the row of crops
    half = predictor.predict(LoadedImage(image[:, middle:], (1024, 1024 - middle)))
    assert (half.plants[:, :3] > 0)[truth[:, middle : middle + 3] == 1].mean() > 0.9
