"""Each setting that researchers vary does what it says, or is refused."""

import math

import numpy as np
import pytest
import torch
from helpers import example_of, rows
from torchvision.ops import sigmoid_focal_loss

import plantseg
from plantseg.herbarium.nn.loss import sheet_loss
from plantseg.herbarium.settings import Loss
from plantseg.nn.device import choose_compute
from plantseg.nn.focal import focal_loss
from plantseg.runtime.world import World
from plantseg.training.model_init import ModelInit
from plantseg.training.step import TrainStep
from plantseg.training.validation import Scores


def test_the_sheet_loss_by_hand():
    def terms(**settings):
        found = sheet_loss(Loss(**settings), torch.zeros(1, 1, 4), torch.eye(4)[None, :1])
        return pytest.approx({name: float(value) for name, value in found.items()})

    weighted = terms(class_weights=(1, 5), pixel_weight=3, dice_weight=2)
    assert weighted == {"cross_entropy": 3 * 2 * math.log(2), "dice": 2 * (1 - 2 / 4)}
    focal = terms(pixel="focal", focal_alpha=0.1, focal_gamma=3)
    assert focal == {"focal": (0.1 + 3 * 0.9) / 4 / 8 * math.log(2), "dice": 0.5}


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_focal_loss_is_torchvisions_with_a_finite_gradient(gamma):
    logits, targets = torch.tensor([-200.0, -1, 2, 50], requires_grad=True), torch.eye(4)[3]
    losses = focal_loss(logits, targets, 0.3, gamma)
    torch.testing.assert_close(losses, sigmoid_focal_loss(logits, targets, 0.3, gamma))
    assert torch.autograd.grad(losses.sum(), logits)[0].isfinite().all()


@pytest.mark.parametrize("network", [{"arch": "field"}, {"arch": "compact", "loss.pixel": "focal"}])
def test_a_loss_key_changes_the_loss_unless_it_is_unused(network):
    start = ModelInit("phenobench", network | {"init": "none", "queries": 16})
    torch.manual_seed(0)
    model, settings = start.build(load_weights=False), start.settings
    image, labels = start.task.synthesize(np.random.default_rng(0), 128)
    example = example_of(model, image, labels)
    output = model.run_network([torch.tensor(example.image)])
    model.run_network = lambda _: output

    def total(**changes):
        model.settings = settings.model_copy(
            update={"loss": settings.loss.model_copy(update=changes)}
        )
        with torch.no_grad():
            return float(sum(model.loss([example], model.target_counts(example), 3).values()))

    others = {"pixel": "cross_entropy", "points": 50, "class_weights": (1, 3, 3)}
    others |= {"boundary": True, "deep_supervision": False}
    usual = total()
    for key, value in settings.loss:
        changed = total(**{key: others[key] if key in others else value / 2})
        assert (changed == usual) == (f"loss.{key}" in settings.unused()), key


@pytest.mark.parametrize("name", ["AdamW", "Adam", "SGD"])
def test_the_optimizer_is_a_setting(tiny, name):
    start = ModelInit("herbarium", tiny | {"optimizer": name.lower(), "momentum": 0.5})
    built = TrainStep(start.build(False), choose_compute("cpu"), World()).optimizer.optimizer
    momentum = built.defaults.get("momentum") or built.defaults["betas"][0]
    assert (type(built).__name__, momentum) == (name, 0.5)


@pytest.mark.parametrize(("patience", "validated"), [(9, ["2", "4", "5"]), (1, ["2", "4"])])
def test_only_a_validated_epoch_is_judged(sheets, tiny, tmp_path, monkeypatch, patience, validated):
    losses = iter([1.0, 2.0, 3.0])
    monkeypatch.setattr(
        "plantseg.training.trainer.validate", lambda *_: Scores({"val_loss": next(losses)}, {})
    )
    monkeypatch.setattr("plantseg.training.run_folder.plot_curves", lambda path, *_: path.touch())
    settings = tiny | {"epochs": 5, "epoch_size": 2, "val_interval": 2, "patience": patience}
    report = plantseg.train(data=sheets, out=tmp_path, settings=settings | {"optimizer": "sgd"})
    assert [row["epoch"] for row in rows(tmp_path / "history.csv") if row["val_loss"]] == validated
    assert (report.details["saved_epoch"], report.details["epochs"]) == (2, int(validated[-1]))


def test_muon_lowers_the_loss(sheets, tiny, tmp_path):
    settings = tiny | {"optimizer": "muon", "epochs": 3, "epoch_size": 8, "learning_rate": 0.01}
    plantseg.train(data=sheets, out=tmp_path, settings=settings)
    first, _, last = (float(row["train_loss"]) for row in rows(tmp_path / "history.csv"))
    assert last < 0.9 * first


def test_the_threshold_trades_recall_for_precision(sheets, sheet_model, tmp_path):
    def recall(threshold):
        options = {"model": sheet_model, "settings": {"threshold": threshold}}
        return plantseg.evaluate(sheets, out=tmp_path / str(threshold), **options).metrics["recall"]

    assert recall(0.1) > recall(0.9)


@pytest.mark.parametrize(
    ("task", "key", "meant"),
    [
        ("herbarium", "lr", "learning_rate"),
        ("herbarium", "optimiser", "optimizer"),
        ("herbarium", "imgsz", "size"),
        ("phenobench", "imgsz", "augment.patch"),
        ("phenobench", "loss.gamma", "loss.focal_gamma"),
        ("phenobench", "dice_weight", "loss.dice_weight"),
    ],
)
def test_hints_know_other_tools_names(task, key, meant):
    with pytest.raises(plantseg.UsageError, match=f"nearest is '{meant}'"):
        ModelInit(task, {key: 1})
