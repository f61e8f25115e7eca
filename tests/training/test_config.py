"""A run is repeated from its config.yaml, and resumed from its folder alone."""

import shutil
import signal
from pathlib import Path

import pytest
from helpers import contents, rows, sets

import plantseg
from plantseg.io.documents import read_yaml
from plantseg.training.config import config_lines
from plantseg.training.model_init import ModelInit
from plantseg.training.options import RunOptions


def history(run):
    return [row | {"seconds": ""} for row in rows(Path(run, "history.csv"))]


def test_a_run_repeats_from_its_config(cli, sheets, tiny):
    shutil.copytree(sheets, "mine")
    first = cli("train", "--data", "mine", "--out", "a", "--seed", 3, *sets(tiny))
    assert "Epoch 2 of 2" in first.err
    assert cli("train", "--config", "a/config.yaml", "--out", "b").code == 0
    assert history("a") == history("b")
    for pattern in ("*.jpg", "config.yaml", "*.safetensors"):
        assert contents("a", pattern) == contents("b", pattern) != {}
    assert {*contents("a", "*.jpg")} == {"train_batch.jpg", "val_predictions.jpg"}

    varied = ["train", "--config", "a/config.yaml", "--set", "best=last"]
    assert cli(*varied, "--dry-run").code == 0  # though the file names the default patience
    assert "no effect" in cli(*varied, "--set", "patience=25").err
    given = Path("a/config.yaml").read_bytes()
    assert cli(*varied, "--set", "epochs=1", "--out", "a", "--overwrite").code == 0
    assert Path("a/config.yaml").read_bytes() == given
    assert read_yaml(Path("a/config.resolved.yaml"))["epochs"] == 1


@pytest.mark.parametrize("has_val", [True, False])
@pytest.mark.parametrize(
    "chosen",
    [
        {"task": "herbarium", "init": "herbarium-sheets"},
        {"task": "herbarium", "arch": "unet", "schedule": "steps", "best": "last"},
        {"task": "phenobench", "init": "field-rosettes", "mm_per_pixel": 1e-6},
        {"task": "phenobench", "init": "field-rosettes", "best": "last"},
        {"task": "phenobench", "backbone": "compact"},
        {"task": "phenobench"},
    ],
    ids=str,
)
def test_a_config_gives_back_the_same_settings(tmp_path, chosen, has_val):
    def settled(task, **values):
        start = ModelInit(task, values)
        start.apply_finetune_defaults(images=8)
        return start

    first = settled(**chosen)
    (path := tmp_path / "c.yaml").write_text("\n".join(config_lines(first, RunOptions(), has_val)))
    again = settled(**read_yaml(path))
    assert (again.settings, again.ignored(has_val)) == (first.settings, {})
    assert (again.chosen.get("best") == "last") == ("best" in chosen) or not first.is_trained


def test_a_moved_project_resumes_from_anywhere(cli, sheets, sheet_model, monkeypatch, tmp_path):
    shutil.copytree(sheets, "old/mine")
    shutil.copy(sheet_model / "model.safetensors", "old/base.safetensors")
    monkeypatch.chdir("old")
    settings = {"epochs": 2, "batch_size": 4, "micro_batch": 2}
    options = {"data": "mine", "init": "base.safetensors", "settings": settings}
    plantseg.train(out="whole", **options)
    stopped = plantseg.train(
        out="run", callback=lambda *_: signal.raise_signal(signal.SIGTERM), **options
    )
    assert stopped.details["epochs"] == 1
    monkeypatch.chdir(tmp_path)
    Path("old").rename("new")
    assert cli("train", "--resume", "--out", "new/run").code == 0
    assert history("new/run") == history("new/whole")
    assert not any(bytes(tmp_path) in content for content in contents("new/run").values())
    Path("new/mine").rename("elsewhere")
    assert "pass --data" in cli("train", "--resume", "--out", "new/run").err
    assert cli("train", "--resume", "--out", "new/run", "--data", "elsewhere").code == 0


def test_a_dry_run_lists_the_settings_and_finds_a_bad_image(cli, sheets, tiny):
    shutil.copytree(sheets, "mine")
    command = ["train", "--data", "mine", "--dry-run", "--json", *sets(tiny)]
    ran = cli(*command)
    assert (ran.code, ran.report["settings"]["width"]) == (0, 8)
    assert {"width: 8", "augment.rotation: 30.0"} <= {*ran.err.splitlines()}
    next(Path("mine/val/images").iterdir()).write_bytes(b"rubbish")
    assert (cli(*command).code, Path("runs").exists()) == (2, False)
