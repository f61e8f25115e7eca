import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, rows, save

import plantseg


@pytest.fixture
def scored(cli):
    """Three sheets: one half found, one blank and left so, one blank with a false alarm."""
    for name, true, found in [("a", 4, 2), ("b", 0, 0), ("c", 0, 1)]:
        save(f"data/images/{name}.jpg", np.full((10, 10), 200, np.uint8))
        for folder, height in (("data/masks", true), ("found", found)):
            save(f"{folder}/{name}.png", np.repeat(np.arange(10)[:, None] < height, 10, 1))
    return lambda *more: cli("eval", "data", "--predictions", "found", "--json", *more)


def test_scores_are_per_image_and_skip_the_undefined(scored):
    expected = {"miou": (0.5 + 0) / 2, "dice": (2 / 3 + 0) / 2, "precision": 0.5, "recall": 0.5}
    assert scored().report["metrics"] == pytest.approx(expected)
    assert [row["miou"] for row in rows("runs/eval/data/images.csv")] == ["0.5", "", "0"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (("--fail-under", "miou=0.25"), 0),
        (("--fail-under", "miou=0.26"), 3),
        (("--fail-under", "miou=0.9", "--fail-under", "miou=0.1"), 3),
        (("--fail-over", "recall=0.4"), 2),
        (("--fail-under", "miou=90"), 2),
        (("--fail-under", "miou=.nan"), 2),
        (("--fail-under", "iou=0.5"), 2),
        (("--fail-under", "miou"), 2),
        (("--model", "herbarium-sheets"), 2),
    ],
)
def test_gates(scored, options, code):
    assert scored(*options).code == code


def test_an_undefined_metric_misses_its_gate(scored):
    Path("data/images/a.jpg").unlink()
    ran = scored("--fail-under", "recall=0")
    assert (ran.code, ran.report["metrics"]["recall"]) == (3, None)


def test_a_missing_prediction_outranks_a_gate(scored):
    Path("found/b.png").unlink()
    ran = scored("--fail-under", "miou=0.9")
    assert (ran.code, ran.report["counts"]["failed"]) == (1, 1)


def test_a_gate_must_say_what_it_guards(scored, cli):
    assert cli("eval", "data", "--fail-under", "miou=0.5").code == 2


def test_a_share_is_no_gate_for_a_percentage(cli, fields):
    ran = cli("eval", fields, "--predictions", fields / "val", "--fail-under", "pq=0.8")
    assert ran.code == 2
    assert "write 80" in ran.err


def test_eval_replaces_its_own_reports_only(scored):
    assert scored().code == scored().code == 0
    shutil.rmtree("runs/eval/data/.plantseg")
    assert scored().code == 2


@pytest.mark.parametrize(("data", "model"), [("sheets", "sheet_model"), ("fields", "field_model")])
def test_a_model_its_saved_predictions_and_its_training_agree(request, tmp_path, data, model):
    data, model = request.getfixturevalue(data), request.getfixturevalue(model)
    direct = plantseg.evaluate(data, model=model, out=tmp_path / "direct").metrics
    plantseg.predict(data / "val/images", tmp_path / "found", model=model)
    saved = plantseg.evaluate(data / "val", predictions=tmp_path / "found", out=tmp_path / "saved")
    assert saved.metrics == direct
    name = next(iter(direct))
    assert any(
        float(row[name]) == pytest.approx(direct[name], rel=1e-3)
        for row in rows(model / "history.csv")
    )


def test_its_reports_never_go_into_its_inputs(scored):
    assert scored("--out", "found", "--overwrite").code == 2


def test_scores_of_other_data_are_not_replaced(cli, sheets, sheet_model):
    for name in "ab":
        shutil.copytree(sheets / "val", f"{name}/val")
    assert [cli("eval", f"{name}/val", "--model", sheet_model).code for name in "aab"] == [0, 0, 2]


def test_scores_of_another_model_are_set_aside(cli, sheets, sheet_model):
    first = cli("eval", sheets, "--model", sheet_model, "--json").out
    assert cli("eval", sheets, "--model", "herbarium-sheets").code == 0
    assert first.encode() in contents("runs", "report.json").values()


def test_a_stale_prediction_is_never_scored(cli, sheets, sheet_model):
    shutil.copytree(sheets / "val", "d")
    first, second = sorted(Path("d/images").iterdir())
    predict = ("predict", "d/images", "--out", "o", "--model", sheet_model)
    cli(*predict)
    first.rename("away.jpg")
    cli(*predict, "--tta", "--overwrite")
    Path("away.jpg").rename(first)
    assert "left by an earlier job" in cli("eval", "d", "--predictions", "o").err
    cli(*predict, "--tta")
    shutil.copy(first, second)
    ran = cli("eval", "d", "--predictions", "o", "--json")
    assert (ran.report["counts"]["failed"], "another image" in ran.err) == (1, True)


@pytest.mark.parametrize("option", [["--tta"], ["--device", "cpu"], ["--precision", "fp32"]])
def test_saved_predictions_take_no_options_of_a_model(cli, sheets, option):
    ran = cli("eval", sheets, "--predictions", sheets / "val", *option)
    assert (ran.code, option[0] in ran.err) == (2, True)


def test_eval_scores_what_predict_writes(cli, fields):
    options = ("--model", "field-rosettes", "--mm-per-pixel", 4, "--set", "min_score=0.3")
    cli("predict", fields / "val/images", "--out", "o", *options)
    runs = (options, ("--predictions", "o"), options[:2])
    direct, saved, plain = (cli("eval", fields, *run, "--json").report["metrics"] for run in runs)
    assert direct == saved != plain
