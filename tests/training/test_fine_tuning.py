"""A run from a trained model is compared with that model."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import plantseg
from plantseg.training.model_init import ModelInit
from plantseg.training.validation import Scores


@pytest.fixture
def tune(cli, sheets, sheet_model):
    command = ["train", "--data", sheets, "--init", sheet_model, "--out", "run", "--json"]
    return lambda *settings: cli(*command, *(word for s in settings for word in ("--set", s)))


def is_unchanged(start):
    one, other = (load_file(Path(run, "model.safetensors")) for run in (start, "run"))
    return all(torch.equal(one[name], other[name]) for name in one)


def test_a_run_that_does_harm_hands_back_the_starting_model(tune, sheets, sheet_model):
    ran = tune("epochs=1", "learning_rate=10", "best=miou")
    own = plantseg.evaluate(sheets, model=sheet_model).metrics
    assert ran.report["metrics"] == ran.report["details"]["starting_metrics"] == pytest.approx(own)
    assert (ran.code, ran.report["details"]["saved_epoch"]) == (0, 0)
    assert "No epoch had a better miou" in ran.err
    assert is_unchanged(sheet_model)


@pytest.mark.parametrize(("given", "saved"), [([], 2), (["best=last"], 3)])
def test_the_last_epoch_must_beat_the_start_unless_it_is_asked_for(tune, monkeypatch, given, saved):
    scores = iter([0.5, 0.9, 0.6, 0.4])
    monkeypatch.setattr(
        "plantseg.training.trainer.validate", lambda *_: Scores({"miou": next(scores)}, {})
    )
    preset = classmethod(lambda *_: {"best": "last"})
    monkeypatch.setattr("plantseg.herbarium.settings.HerbariumSettings.preset", preset)
    ran = tune("epochs=3", *given)
    assert ran.report["details"]["saved_epoch"] == saved
    assert "miou went from 0.5 to" in ran.err
    assert "starting model" in Path("run/report.html").read_text()


def test_a_few_sheets_get_longer_epochs_unless_the_user_sets_their_length():
    def epoch_size(images, **chosen):
        start = ModelInit(None, {"init": "herbarium-sheets", **chosen})
        start.apply_finetune_defaults(images)
        return start.settings.epoch_size

    assert (epoch_size(8), epoch_size(500), epoch_size(8, epochs=2)) == (100, None, None)
