"""A run from a trained model is compared with that model."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import plantseg
from plantseg.evaluation.intervals import jackknife
from plantseg.training.model_init import ModelInit
from plantseg.training.state import read_state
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


@pytest.fixture
def scripted(monkeypatch):
    """Validation gives each list of images' scores in turn, and the last epoch is the default."""

    def script(*epochs):
        scores = (Scores(miou(x), {}, jackknife(miou, x, range(len(x)))) for x in epochs)
        monkeypatch.setattr("plantseg.training.trainer.validate", lambda *_: next(scores))

    def miou(values):
        return {"miou": sum(values) / len(values)}

    preset = classmethod(lambda *_: {"best": "last"})
    monkeypatch.setattr("plantseg.herbarium.settings.HerbariumSettings.preset", preset)
    return script


@pytest.mark.parametrize(("given", "saved"), [([], 2), (["best=last"], 3)])
def test_the_last_epoch_must_beat_the_start_unless_it_is_asked_for(tune, scripted, given, saved):
    scripted([0.5] * 4, *([x, x + 1e-3, x, x - 1e-3] for x in (0.9, 0.6, 0.4)))
    ran = tune("epochs=3", *given)
    assert ran.report["details"]["saved_epoch"] == saved
    assert "miou went from 0.5 to" in ran.err
    assert "starting model" in Path("run/report.html").read_text()


def test_a_modest_gain_on_two_images_is_no_evidence(tune, scripted, sheet_model):
    scripted([0.5, 0.6], [0.55, 0.63])
    ran = tune("epochs=1")
    assert ran.report["details"]["saved_epoch"] == 0
    assert "fewer than 3 images" in ran.err
    assert is_unchanged(sheet_model)


def test_the_loss_is_compared_image_by_image(tune):
    assert tune("epochs=1").code == 0
    moves = read_state(Path("run/state.pt"))[0].start_jackknife["val_loss"]
    assert moves[0] == pytest.approx(-moves[1]) and moves[0] != 0


def test_the_field_network_is_announced_by_its_name():
    settings = ModelInit(None, {"init": "field-rosettes"}).settings
    assert (settings.network_name, settings.folder_name) == ("field", "compact")


def test_a_few_sheets_get_longer_epochs_unless_the_user_sets_their_length():
    def epoch_size(images, **chosen):
        start = ModelInit(None, {"init": "herbarium-sheets", **chosen})
        start.apply_finetune_defaults(images)
        return start.settings.epoch_size

    assert (epoch_size(8), epoch_size(500), epoch_size(8, epochs=2)) == (100, None, None)
