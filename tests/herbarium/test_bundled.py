from pathlib import Path

import numpy as np
import pytest
from helpers import rows, save

import plantseg
from plantseg.inference.models import WEIGHTS

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_it_is_small_and_has_its_card():
    assert (WEIGHTS / "herbarium-sheets.safetensors").stat().st_size <= 12_000_000
    assert (WEIGHTS / "herbarium-sheets.md").is_file()


def test_the_two_sheet_models_are_small_together():
    assert sum(file.stat().st_size for file in WEIGHTS.glob("herbarium-*")) <= 24_000_000
    assert (WEIGHTS / "herbarium-leaves.md").is_file()


def test_it_is_the_default_and_says_so(cli):
    ran = cli("predict", EXAMPLES / "sheets", "--out", "masks", "--json")
    assert (ran.code, ran.report["model"]["name"]) == (0, "herbarium-sheets")
    assert "bundled model herbarium-sheets" in ran.err
    assert all(0.01 < float(row["plant_fraction"]) < 0.5 for row in rows("masks/images.csv"))


@pytest.mark.parametrize("colour", [(255, 255, 255), (232, 220, 190), (0, 0, 0)])
def test_a_blank_sheet_is_a_row_of_zeros(cli, colour):
    save("blank.png", np.full((300, 200, 3), colour, np.uint8))
    cli("predict", "blank.png", "--out", "masks", *["--force"] * (not any(colour)))
    row = rows("masks/images.csv")[0]
    assert (row["plant_pixels"], row["plant_fraction"]) == ("0", "0")


def test_its_score_on_sheets_it_never_saw(real_data, tmp_path):
    report = plantseg.evaluate(real_data / "data/herbarium/milleville", out=tmp_path)
    assert report.counts.ok == 8
    assert report.metrics["miou"] >= 0.95
