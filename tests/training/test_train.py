import errno
import itertools
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import contents, interrupted, rows, save, sets
from safetensors.torch import load_file

import plantseg
from plantseg.herbarium.nn.model import HerbariumModel
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.panoptic.settings import PanopticSettings
from plantseg.training.schedule import rate_factor

RUN = Path("runs/herbarium-multikernel")


@pytest.fixture
def command(sheets, tiny):
    return ["train", "--task", "herbarium", "--data", sheets, "--json", *sets(tiny)]


@pytest.fixture
def train(cli, command):
    return lambda *more: cli(*command, *more)


def same_weights(one, other):
    a, b = (load_file(Path(run, "model.safetensors")) for run in (one, other))
    return all(torch.allclose(a[name], b[name], atol=1e-6) for name in a)


def test_a_run_learns_and_keeps_its_best_epoch(sheet_model):
    history = rows(sheet_model / "history.csv")
    assert {"epoch", "train_loss", "cross_entropy_loss", "dice_loss", "miou"} <= set(history[0])
    assert float(history[-1]["train_loss"]) < 0.8 * float(history[0]["train_loss"])
    best = min(history, key=lambda row: float(row["val_loss"]))
    report = json.loads((sheet_model / "report.json").read_text())
    assert report["details"]["saved_epoch"] == int(best["epoch"])
    assert (sheet_model / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_seed_decides_the_model(train):
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        train("--out", out, "--seed", seed)
    assert same_weights("a", "b")
    assert not same_weights("a", "c")


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_stopped_run_resumes_to_the_same_model(train, command, stop, code):
    longer = ["--set", "epochs=4", "--set", "epoch_size=24"]
    assert interrupted([*command, *longer], (RUN / "state.pt").exists, stop) == code
    assert "Resuming" in train(*longer, "--resume").err
    train(*longer, "--out", "whole")
    assert same_weights(RUN, "whole")
    assert [row["train_loss"] for row in rows(RUN / "history.csv")] == [
        row["train_loss"] for row in rows("whole/history.csv")
    ]


def test_an_existing_run_is_protected(train, sheets):
    assert train("--resume").code == 0  # nothing to resume, so it starts
    before = contents(RUN)
    assert train().code == 2
    assert "learning_rate" in train("--resume", "--set", "learning_rate=0.5").err
    shutil.copytree(sheets, "changed")
    save(next(Path("changed/train/masks").iterdir()), np.zeros((128, 87), np.uint8))
    assert "not the same data" in train("--resume", "--data", "changed").err
    assert train("--overwrite", "--init", RUN).code == 2
    assert contents(RUN) == before
    assert train("--resume").report["details"]["epochs"] == 2
    assert train("--overwrite", "--set", "epochs=1").report["details"]["epochs"] == 1


def test_max_minutes_takes_a_step_and_says_so(train):
    report = train("--max-minutes", 1e-9, "--set", "epochs=1000").report
    assert (report["details"]["steps"], report["settings"]["max_minutes"]) == (1, 1e-9)
    assert report["model"]["hash"]


def test_early_stopping(train, monkeypatch):
    losses = iter([3.0, 2.0, 2.5, 2.1, 1.0])
    monkeypatch.setattr("plantseg.training.trainer.validate", lambda *_: {"val_loss": next(losses)})
    details = train("--set", "epochs=9", "--set", "patience=2").report["details"]
    assert (details["epochs"], details["saved_epoch"]) == (4, 2)


@pytest.mark.parametrize(("bad_steps", "code"), [({3}, 0), (range(3, 999), 1)])
def test_a_loss_that_is_not_finite_never_reaches_the_model(train, monkeypatch, bad_steps, code):
    logits, steps = HerbariumModel.logits, iter(range(1, 999))

    def poisoned(model, frames):
        return logits(
            model, frames * torch.nan if model.training and next(steps) in bad_steps else frames
        )

    monkeypatch.setattr(HerbariumModel, "logits", poisoned)
    ran = train("--set", f"epochs={20 if code else 2}", "--set", "best=last")
    assert ran.code == code
    assert "last good model" in ran.err if code else ran.report["details"]["skipped_steps"] == 1
    assert ran.err.count("(saved)") == (1 if code else 2)
    assert all(tensor.isfinite().all() for tensor in load_file(RUN / "model.safetensors").values())


def test_init_brings_architecture_and_weights(cli, sheets, sheet_model):
    frozen = ["--set", "epochs=1", "--set", "learning_rate=1e-12", "--set", "final_learning_rate=0"]
    ran = cli("train", "--data", sheets, "--init", sheet_model, "--json", *frozen)
    assert (ran.report["settings"]["width"], ran.report["settings"]["size"]) == (8, [64, 64])
    parent, child = (load_file(run / "model.safetensors") for run in (sheet_model, RUN))
    assert torch.allclose(parent["network.head.weight"], child["network.head.weight"])
    assert str(sheet_model.parent).encode() not in (RUN / "model.safetensors").read_bytes()
    assert cli("train", "--data", sheets, "--init", sheet_model, "--arch", "unet").code == 2


def test_weights_that_cannot_be_fetched_are_an_error(cli, fields, monkeypatch, tmp_path):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    ran = cli("train", "--data", fields)
    assert ran.code == 1
    assert "model_final_94dc52.pkl" in ran.err
    assert "imagenet, none" in ran.err
    assert not Path("runs").exists()


def test_flags_outrank_the_file_and_the_file_the_defaults(train):
    Path("a.yaml").write_text("epochs: 7\nlearning_rate: 1e-4\naugment:\n  rotation: 5\n")
    settings = train("--config", "a.yaml", "--set", "augment.chance=1").report["settings"]
    assert (settings["epochs"], settings["learning_rate"], settings["patience"]) == (2, 1e-4, 25)
    assert (settings["augment"]["rotation"], settings["augment"]["chance"]) == (5, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--set", "learnin_rate=1"), "'learning_rate'"),
        (("--set", "augment.rotate=1"), "'augment.rotation'"),
        (("--set", "epochs=0"), "epochs"),
        (("--set", "best=iou"), "miou"),
        (("--init", "imagenet"), "no backbone"),
        (("--arch", "unnet", "--set", "width=64"), "unetplusplus"),
        (("--backbone", "resnet19", "--set", "width=64"), "resnet19"),
        (("--data", "nowhere"), "plantseg prep"),
        (("--config", "nowhere.yaml"), "nowhere.yaml"),
    ],
)
def test_wrong_usage_writes_nothing(train, options, message):
    ran = train(*options)
    assert ran.code == 2
    assert message in ran.err
    assert not Path("runs").exists()


def test_a_bad_file_in_an_unprepared_folder_is_found_first(train, sheets):
    shutil.copytree(sheets, "mine", ignore=shutil.ignore_patterns(".plantseg"))
    save(next(Path("mine/val/masks").iterdir()), np.zeros((9, 9), np.uint8))
    assert "9×9" in train("--data", "mine").err
    assert not Path("runs").exists()


def test_the_papers_schedules():
    cosine, steps = HerbariumSettings(), PanopticSettings()
    rates = [cosine.learning_rate * rate_factor(cosine, at) for at in (0, 0.5, 1)]
    assert rates == pytest.approx([1e-3, 5.005e-4, 1e-6])
    assert [rate_factor(steps, at) for at in (0.89, 0.9, 0.95)] == pytest.approx([1, 0.1, 0.01])


@pytest.mark.parametrize(
    ("data", "network"),
    [
        ("sheets", {"width": 8, "size": [64, 64]}),
        ("sheets", {"arch": "light", "size": [64, 64], "patch": 64}),
        ("fields", {"backbone": "compact", "augment.patch": 64}),
        ("fields", {"backbone": "resnet18", "augment.patch": 64, "queries": 16, "loss.points": 64}),
    ],
    ids=str,
)
def test_bf16_trains_and_validates(request, tmp_path, data, network):
    settings = network | {"init": "none", "epochs": 1, "epoch_size": 2}
    report = plantseg.train(
        data=request.getfixturevalue(data), out=tmp_path, settings=settings, precision="bf16"
    )
    assert (report.precision, report.details["skipped_steps"]) == ("bf16", 0)


@pytest.mark.parametrize(
    "recipe", sorted(Path(__file__).parents[2].glob("configs/*.yaml")), ids=lambda p: p.name
)
def test_recipes_are_valid(recipe):
    from plantseg.io.documents import read_yaml
    from plantseg.training.model_init import ModelInit

    chosen = read_yaml(recipe)
    assert ModelInit(chosen.pop("task"), chosen).settings.epochs > 0


@pytest.mark.parametrize("name", ["state.pt", "model.safetensors"])
def test_a_full_disk_damages_no_model_and_resumes(train, monkeypatch, name):
    real, count = Path.replace, itertools.count(1)

    def full_at_the_second(path, target):
        if target.name == name and next(count) == 2:
            raise OSError(errno.ENOSPC, "No space left on device", str(target))
        return real(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full_at_the_second)
        assert "No space left" in train("--set", "best=last").err
    assert plantseg.load_model(RUN).backend.model.settings.width == 8
    assert train("--set", "best=last", "--resume").code == 0
    train("--set", "best=last", "--out", "whole")
    assert same_weights(RUN, "whole")
