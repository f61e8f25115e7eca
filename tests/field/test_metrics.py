from dataclasses import replace

import numpy as np
import pytest
from helpers import save
from phenobench.evaluation.evaluate_leaf_instance_masks_panoptic import evaluate_leaf_instances
from phenobench.evaluation.evaluate_plant_instance_masks_panoptic import evaluate_plant_instances
from phenobench.evaluation.evaluate_semantics import evaluate_semantics

import plantseg
from plantseg.field.labels.files import encode_labels
from plantseg.field.metrics import compare, score
from plantseg.field.result import PanopticResult

SIDE = 40


def random_boxes(rng, count):
    """True ids, and predicted ones that are shifted, renamed, dropped or invented."""
    true, found = np.zeros((2, SIDE, SIDE), np.int32)
    for number in range(1, count + 1):
        corner, extent = rng.integers(2, SIDE - 8, 2), rng.integers(3, 12, 2)
        for ids, (y, x) in ((true, corner), (found, corner + rng.integers(-1, 2, 2))):
            if rng.random() < 0.85:
                ids[y : y + extent[0], x : x + extent[1]] = number
    return true, found


def random_scenes(rng):
    (plants, found_plants), (leaves, found_leaves) = (
        random_boxes(rng, 8),
        random_boxes(rng, rng.integers(12)),
    )
    classes = np.r_[0, 1, 2, rng.integers(1, 5, 6)]
    guessed = np.r_[0, np.where(rng.random(8) < 0.8, classes[1:], rng.integers(1, 5, 8))]
    semantics = np.where(rng.random((SIDE, SIDE)) < 0.05, 1, guessed[found_plants])
    shown = [
        np.r_[0, 255, 255, rng.choice([20, 127, 128, 255], 10)][ids] for ids in (plants, leaves)
    ]
    return PanopticResult(classes[plants], plants * 3, leaves, *shown), PanopticResult(
        semantics, found_plants, found_leaves * 7
    )


@pytest.mark.parametrize("seed", range(12))
def test_scores_equal_the_devkits(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for index in range(5):
        save(tmp_path / f"truth/val/images/{index}.png", np.zeros((SIDE, SIDE, 3), np.uint8))
        for folder, scene in zip(("truth/val", "found"), random_scenes(rng), strict=True):
            for layer, array in encode_labels(scene).items():
                save(tmp_path / folder / layer / f"{index}.png", array)

    ours = plantseg.evaluate(
        tmp_path / "truth", predictions=tmp_path / "found", out=tmp_path / "out"
    ).metrics
    arguments = {
        "phenobench_dir": tmp_path / "truth",
        "prediction_dir": tmp_path / "found",
        "split": "val",
    }
    semantics, plants = (
        evaluate_semantics(arguments),
        evaluate_plant_instances(arguments)["plants_cls"],
    )
    theirs = {f"iou_{name}": semantics[name] for name in ("soil", "crop", "weed")}
    theirs |= {"pq_crop": plants[1]["pq"], "pq_weed": plants[2]["pq"]}
    theirs["pq_leaf"] = evaluate_leaf_instances(arguments)["leaves_pq"]
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=0.0051)


def strip(plants, leaves):
    plants, leaves = (np.array([[int(digit) for digit in text]]) for text in (plants, leaves))
    return PanopticResult((plants > 0).astype(np.uint8), plants, leaves)


def test_leaf_counts_by_hand():
    # Crop 1 is matched, with 2 leaves for 3. Crop 2 (2 leaves) is missed, and 5 and 6 are invented.
    true = strip("111111022220000", "112233044550000")
    found = strip("111111000000556", "111222000000330")
    scores = score([compare(found, true)])
    assert (scores["crop_precision"], scores["crop_recall"]) == (1 / 3, 1 / 2)
    assert scores["rmse_tp"] == 1
    assert scores["rmse_pred"] == pytest.approx(((1 + 1 + 0) / 3) ** 0.5)
    assert scores["rmse_gt"] == pytest.approx(((1 + 4) / 2) ** 0.5)
    assert scores["abs_dic"] == 2
    assert scores["sbd"] == pytest.approx(100 * (0.8 + 0.4 + 0.8 + 0 + 0) / 5)


def test_scores_that_need_a_missing_layer_are_null():
    scene = strip("1100", "1200")
    scores = score([compare(scene, replace(scene, plants=None, leaves=None))])
    assert {name for name, value in scores.items() if value is not None} == {
        "iou_soil",
        "iou_crop",
        "iou_vegetation",
    }
