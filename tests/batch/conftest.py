import shutil
from pathlib import Path

import pytest


@pytest.fixture
def predict(cli, sheets, sheet_model):
    """Predicts `in/`, which starts with a.jpg and b.jpg, into `out/`."""
    Path("in").mkdir()
    for name, source in zip("ab", sorted((sheets / "train/images").iterdir()), strict=False):
        shutil.copy(source, f"in/{name}.jpg")
    return lambda *more: cli(
        "predict", "in", "--out", "out", "--model", sheet_model, "--json", *more
    )
