"""`eval` names the errors that were put into a prediction, and compares two models."""

from pathlib import Path

import numpy as np
import pytest
from helpers import rows, save

EVAL = ("eval", "data", "--predictions", "found", "--json")


def field(weeds=True):
    """Six square plants in a row, each of one leaf; the last two are weeds."""
    plants = np.zeros((40, 180), np.uint16)
    for index in range(6):
        plants[10:30, 30 * index + 5 : 30 * index + 25] = index + 1
    semantics = (plants > 0) + (plants > 4) * np.uint16(weeds)
    return {"semantics": semantics, "plant_instances": plants, "leaf_instances": plants.copy()}


def write(true, found):
    save("data/images/a.png", np.full((40, 180, 3), 120, np.uint8))
    for folder, layers in (("data", true), ("found", found)):
        for layer, array in layers.items():
            save(f"{folder}/{layer}/a.png", array)


def swap(x):
    x["semantics"][x["semantics"] == 2] = 1


def merge(x):
    x["plant_instances"][x["plant_instances"] == 2] = 1


def split(x):
    x["leaf_instances"][20:][x["leaf_instances"][20:] == 3] = 9


def miss(x):
    for array in x.values():
        array[:, :30] = 0


def invent(x):
    x["semantics"][:5, :5], x["plant_instances"][:5, :5] = 2, 9


@pytest.mark.parametrize(
    ("spoil", "errors"),
    [
        (swap, [("class swapped", "weed as crop", 2)]),
        (merge, [("merged", "crop", 2)]),
        (split, [("split", "leaf", 1)]),
        (miss, [("missed", "crop", 1), ("missed", "leaf", 1)]),
        (invent, [("false", "weed", 1)]),
    ],
)
def test_each_kind_of_error_is_named(cli, spoil, errors):
    spoil(found := field())
    write(field(), found)
    details = cli(*EVAL).report["details"]
    assert [(row["error"], row["of"], row["count"]) for row in details["errors"]] == errors
    assert f"“{errors[0][0]}”" in Path("runs/eval/data/report.html").read_text(encoding="utf-8")


def test_the_tables_of_a_swap(cli):
    swap(found := field())
    write(field(), found)
    cli(*EVAL)
    confusion = [list(row.values()) for row in rows("runs/eval/data/confusion.csv")]
    assert confusion[1:] == [["crop", "0", "1600", "0"], ["weed", "0", "800", "0"]]
    crops = rows("runs/eval/data/instances.csv")[0]
    assert list(crops.values()) == ["crop", "all", "4", "2", "0", "100", "80"]
    swapped = [row for row in rows("runs/eval/data/matches.csv") if row["outcome"] != "found"]
    assert [(row["true_id"], row["iou"]) for row in swapped] == [("5", "1"), ("6", "1")]


def test_without_weeds_a_perfect_prediction_beats_one_with_false_weeds(cli):
    write(field(weeds=False), found := field(weeds=False))
    assert cli(*EVAL).report["metrics"]["pq_dagger"] == 100
    invent(found)
    write(field(weeds=False), found)
    assert cli(*EVAL).report["metrics"]["pq_dagger"] < 75


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--fail-over", "pq=50"), "use --fail-under"),
        (("--fail-under", "abs_dic=2"), "use --fail-over"),
        (("--fail-on-regression", "pq=0"), "needs a --baseline"),
        (("--model", "a", "--model", "b"), "--baseline"),
        (("--no-such-option",), "No such option"),
    ],
)
def test_wrong_usage_is_json_too(cli, arguments, message):
    write(field(), field())
    ran = cli(*EVAL, *arguments)
    assert (ran.code, ran.report["exit_code"]) == (2, 2)
    assert message in ran.report["error"]


def test_a_baseline_is_scored_on_the_same_images(cli, sheets, sheet_model):
    command = ("eval", sheets, "--split", "train", "--json", "--fail-on-regression", "miou=0")
    ran = cli(*command, "--model", sheet_model, "--baseline", "herbarium-sheets", "--out", "o")
    iou, images = ran.report["details"]["baseline"][0], rows("o/images.csv")
    differences = [float(row["miou"]) - float(row["baseline_miou"]) for row in images]
    assert (ran.code, iou["difference"]) == (3, pytest.approx(np.mean(differences)))
    # With six images, t is 2.571, and the allowance for skewness adds 2.418.
    margin = 4.989 * np.std(differences, ddof=1) / 6**0.5
    assert iou["high"] - iou["difference"] == pytest.approx(margin, rel=1e-3)
    assert iou["difference"] - iou["low"] == pytest.approx(margin, rel=1e-3)
    assert rows("o/changed.csv")[0]["image"] == images[np.abs(differences).argmax()]["image"]
    assert cli(*command, "--model", sheet_model, "--baseline", sheet_model).code == 0


def test_a_gate_on_an_error_is_missed_above_its_limit(cli):
    miss(found := field())
    write(field(), found)
    assert [cli(*EVAL, "--fail-over", f"abs_dic={limit}").code for limit in (1, 0.5)] == [0, 3]
