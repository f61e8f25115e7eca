"""Each sheet model's YAML file trains on the datasets that the recipe makes."""

from pathlib import Path

import pytest
from helpers import rows

import plantseg
import recipes
from plantseg.inference.models import find_model
from plantseg.io.documents import read_yaml

SMALL = {"size": [128, 128], "patch": 64, "epochs": 3, "epoch_size": 40, "batch_size": 4}


@pytest.mark.parametrize("name", ["herbarium-sheets", "herbarium-leaves"])
def test_the_loss_falls(built, tmp_path, monkeypatch, name):
    config = Path(recipes.__file__).with_name(f"{name}.yaml")
    assert read_yaml(config)["init"] == "imagenet"
    monkeypatch.chdir(built)
    plantseg.train(config=config, out=tmp_path, init="none", settings=SMALL)
    first, *_, last = (float(row["train_loss"]) for row in rows(tmp_path / "history.csv"))
    assert last < 0.9 * first

    # The bundled model's ONNX graph serves the new one, and both see a sheet alike.
    trained, bundled = (find_model(model).spec.settings for model in (tmp_path, name))
    for key in (*bundled.ARCHITECTURE, "brighten", "edges"):
        assert getattr(trained, key) == getattr(bundled, key)
