"""A caller's transform and callback, and experiment trackers."""

from dataclasses import replace
from functools import partial

import pytest
from accelerate import tracking

import plantseg
from plantseg.datasets.dataset import open_dataset
from plantseg.training.dataset import ExampleDataset
from plantseg.training.mixture import Mixture
from plantseg.training.model_init import ModelInit


@pytest.fixture
def train(sheets, tiny, tmp_path):
    return partial(plantseg.train, data=sheets, out=tmp_path / "run", settings=tiny)


def test_a_transform_changes_what_the_network_is_fed(sheets, tiny):
    start = ModelInit("herbarium", tiny)
    samples = open_dataset(sheets, start.task).samples
    dataset = partial(ExampleDataset, start.build(load_weights=False), Mixture.of(samples))
    plain = dataset()

    def flip(image, labels, _):
        return image[::-1], replace(labels, plant=labels.plant[::-1])

    flipped = dataset(transform=flip)[4]
    assert (flipped.image == plain[4].image[::-1]).all()
    assert (flipped.target == plain[4].target[::-1]).all()
    noisy = dataset(transform=lambda image, _, rng: rng.permutation(image))
    assert (noisy[4].image == noisy[4].image).all()
    assert "uint8" in str(dataset(transform=lambda image, *_: image / 255)[4])


def test_a_callback_ends_a_run_which_remembers_its_transform(train):
    seen, black = [], lambda image, *_: 0 * image
    report = train(transform=black, callback=lambda row, _: seen.append(row["epoch"]) or True)
    assert (seen, report.details["epochs"], report.exit_code) == ([1], 1, 0)
    assert train(transform=black, resume=True).details["epochs"] == 1
    with pytest.raises(plantseg.UsageError, match="transform"):
        train(resume=True)
    with pytest.raises(plantseg.UsageError, match="callback takes"):
        train(callback="print")


def test_a_tracker_gets_the_history_only_if_it_is_installed(train, monkeypatch):
    calls = []

    class Recorder(tracking.GeneralTracker):
        requires_logging_directory = True

        def __init__(self, *names):
            self.store_init_configuration, self.finish = calls.append, lambda: calls.append("end")

        def log(self, values, step):
            calls.append((step, "miou" in values))

    monkeypatch.setitem(tracking.LOGGER_TYPE_TO_CLASS, "tensorboard", Recorder)
    monkeypatch.setattr(tracking, "_available_trackers", installed := [])
    with pytest.raises(plantseg.UsageError, match="pip install tensorboard"):
        train(track="tensorboard")
    installed.append(tracking.LoggerType.TENSORBOARD)
    train(track="tensorboard")
    assert (calls[0]["augment.rotation"], calls[1:]) == (30, [(1, True), (2, True), "end"])
