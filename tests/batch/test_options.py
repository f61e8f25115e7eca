"""A folder keeps its options and takes more inputs, and a measurement brings its own options."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, correct, pixels, save

import plantseg
from plantseg.herbarium.task import TASK

NEW_MEASUREMENT = """
from typing import Annotated

from plantseg.cli.app import main
from plantseg.herbarium.task import TASK
from plantseg.task.measure import Measurement
from plantseg.task.options import Option, Options

class MarginOptions(Options):
    margin: Annotated[int, Option("The width of the sheet's margin.", "PIXELS")] = 10

def measure(image, result, margin):
    return {"images": [{"margin_pixels": int((result.plant[:, :margin] > 0).sum())}]}

MARGIN = Measurement("margin", {"images": ["margin_pixels"]}, measure, options=MarginOptions)
TASK.measurements["predict"].append(MARGIN)
main()
"""


@pytest.fixture
def catalogue(predict):
    Path("book.csv").write_bytes("file;place\na.jpg;Łódź\n".encode("cp1250"))
    return "--metadata", "book.csv", "--metadata-key", "file", "--encoding", "cp1250"


def test_a_plain_rerun_changes_no_table(predict, catalogue):
    predict("--leaves", "--barcodes", "--dpi", 100, *catalogue)
    tables = contents("out", "*.csv")
    assert by_image()["a.jpg"]["place"] == "Łódź"
    assert tables.keys() == {"images.csv", "leaves.csv"}
    for options in ([], ["--overwrite"]):
        assert predict(*options).code == 0
        assert contents("out", "*.csv") == tables


def test_each_option_can_be_changed_or_turned_off(predict, catalogue, sheet_model):
    predict("--leaves", "--barcodes", "--dpi", 100, *catalogue)
    predict("--mm-per-pixel", 1, "--no-leaves", "--no-metadata")
    row = by_image()["a.jpg"]
    assert row["scale_source"] == "mm-per-pixel"
    assert row.keys() & {"barcode", "place", "whole_leaves"} == {"barcode"}
    assert not Path("out/leaves.csv").exists()
    plantseg.predict("in", "out", model=sheet_model, mm_per_pixel=None, barcodes=False)
    assert by_image()["a.jpg"]["scale_source"] == ""
    assert "barcode" not in by_image()["a.jpg"]
    assert predict(*catalogue, "--no-metadata").code == 2


def test_a_kept_file_is_found_after_a_move_and_missed_with_advice(predict, catalogue, sheet_model):
    predict(*catalogue)
    Path("deep").mkdir()
    Path("out").rename("deep/out")
    plantseg.predict("in", "deep/out", model=sheet_model)
    assert by_image("deep/out")["a.jpg"]["place"] == "Łódź"
    Path("book.csv").unlink()
    with pytest.raises(plantseg.UsageError, match=r"book.csv, which is gone.*--no-metadata"):
        plantseg.predict("in", "deep/out", model=sheet_model)


def test_other_images_do_not_inherit_the_folders_scale(predict, catalogue, sheet_model):
    predict("--dpi", 100, *catalogue)
    save("others/c.jpg", pixels("in/a.jpg")[::-1])
    plantseg.predict("others", "out", model=sheet_model, overwrite=True)
    assert by_image()["c.jpg"]["scale_source"] == ""


def test_a_growing_pattern_and_a_second_folder_are_the_same_job(predict, sheet_model):
    plantseg.predict("in/a.jpg", "out", model=sheet_model)
    content = correct("out/a.png")
    assert plantseg.predict(["in/a.jpg", "in/b.jpg"], "out", model=sheet_model).counts.reused == 1
    save("more/c.jpg", pixels("in/a.jpg")[::-1])
    report = plantseg.predict(["in", "more"], "out", model=sheet_model)
    assert (report.counts.ok, report.counts.reused) == (3, 2)
    assert contents("out", "*.png").keys() == {"in/a.png", "in/b.png", "more/c.png"}
    assert Path("out/in/a.png").read_bytes() == content
    with pytest.raises(plantseg.UsageError, match="another job"):
        plantseg.predict("more", "out", model=sheet_model)


def test_a_copy_of_the_inputs_is_the_same_job_and_their_namesakes_are_not(predict, sheet_model):
    predict()
    for name in ("a.jpg", "b.jpg"):
        save(f"others/{name}", pixels(f"in/{name}")[::-1])
    with pytest.raises(plantseg.UsageError, match="another job"):
        plantseg.predict("others", "out", model=sheet_model)
    shutil.copytree("in", "copy")
    shutil.copy("others/b.jpg", "copy")
    assert plantseg.predict("copy", "out", model=sheet_model).counts.reused == 1


def test_a_new_version_of_a_measurement_measures_the_saved_labels(predict, monkeypatch):
    predict()
    before, (size, *others) = by_image(), TASK.measurements["predict"]

    def doubled(image, result):
        row = size.measure(image, result)["images"][0]
        return {"images": [row | {"plant_pixels": 2 * row["plant_pixels"]}]}

    monkeypatch.setitem(
        TASK.measurements, "predict", [replace(size, measure=doubled, version=2), *others]
    )
    assert predict().report["counts"]["reused"] == 2
    for image, row in before.items():
        assert by_image()[image] == row | {"plant_pixels": str(2 * int(row["plant_pixels"]))}


def test_a_new_measurement_brings_its_option_to_the_command_and_the_folder(cli):
    save("in/a.png", np.full((64, 64, 3), 200, np.uint8))
    cli("predict", "in", "--out", "out", "--task", "herbarium")
    correct("out/a.png", side=30)
    for options, expected in [(["--margin", "4"], "120"), ([], "120"), (["--margin", "5"], "150")]:
        command = [sys.executable, "-c", NEW_MEASUREMENT, "predict", "in", "--out", "out"]
        subprocess.run([*command, *options], check=True)
        assert by_image()["a.png"]["margin_pixels"] == expected
