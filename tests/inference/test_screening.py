"""Without flags the images choose the task, and those that cannot be judged get no figures."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import by_image, contents, pixels, save

from plantseg.inference.models import find_model
from plantseg.inference.screening import choose_task, screen
from plantseg.io.images.read import read_image
from plantseg.tasks import get_task

EXAMPLES = Path(__file__).parents[2] / "examples"
SHEET, FIELD = EXAMPLES / "sheets/generated_shoot.jpg", EXAMPLES / "fields/generated_rows.jpg"
KINDS = [("herbarium", SHEET, FIELD), ("phenobench", FIELD, SHEET)]


@pytest.mark.parametrize("command", ["predict", "count-leaves"])
@pytest.mark.parametrize(("task", "image", "other"), KINDS)
def test_the_images_choose_the_task_and_a_folder_keeps_it(cli, command, task, image, other):
    save("in/a.png", pixels(image))
    ran = cli(command, "in", "--out", "out", "--json")
    assert (ran.code, ran.report["task"], by_image()["a.png"]["flags"]) == (0, task, "")
    assert f"look like the {task}" in ran.err
    for name in "bc":
        shutil.copy(other, f"in/{name}.jpg")
    ran = cli(command, "in", "--out", "out", "--json")
    assert (ran.report["task"], ran.report["counts"]) == (task, {"ok": 1, "failed": 2, "reused": 1})
    assert "--task" in by_image()["b.jpg"]["error"]


@pytest.mark.parametrize(("task", "image", "_"), KINDS)
def test_useless_images_fail_unless_forced(cli, task, image, _):
    save("in/black.png", pixels(image) // 12)
    save("in/blurred.png", cv2.GaussianBlur(pixels(image), (0, 0), 12))
    command = ("predict", "in", "--out", "out", "--task", task)
    assert (cli(*command).code, contents("out", "*.png")) == (1, {})
    assert "black" in by_image()["black.png"]["error"].removeprefix("in/black.png")
    assert "out of focus" in by_image()["blurred.png"]["error"]
    assert cli(*command, "--force").code == 0
    black, blurred = (row["flags"].split(";") for row in by_image().values())
    assert ("dark" in black, "blurred" in blurred) == (True, True)


def test_an_unevenly_lit_blank_sheet_is_a_row_of_zeros(cli):
    light = np.linspace(170, 245, 700)[None, :, None] + np.zeros((1000, 1, 3))
    save("blank.jpg", light.astype(np.uint8))
    assert cli("predict", "blank.jpg", "--out", "out").code == 0
    assert (by_image()["blank.jpg"]["plant_pixels"], by_image()["blank.jpg"]["flags"]) == ("0", "")


def test_a_gate_on_the_share_of_flagged_images(cli):
    save("in/good.png", pixels(SHEET))
    save("in/dim.png", pixels(SHEET) // 4)
    command = ("predict", "in", "--out", "out", "--json", "--fail-over")
    ran = cli(*command, "flagged=0.4")
    assert (ran.code, ran.report["metrics"]) == (3, {"flagged": 0.5, "failed": 0})
    assert [cli(*command, gate).code for gate in ("flagged=0.5", "flagged=50", "x=0")] == [0, 2, 2]


@pytest.mark.parametrize(
    ("task", "folder"),
    [
        *(("herbarium", f"herbarium/{name}/images") for name in ("milleville", "piperaceae")),
        *(("phenobench", f"field/{name}/images") for name in ("komatsuna", "cauliflower")),
    ],
)
def test_real_images_get_their_task_and_pass(real_data, task, folder):
    root, model = real_data / "data" / folder, find_model(None, task)
    names = sorted(path.name for path in root.iterdir())
    for name in names[:: len(names) // 8]:
        assert choose_task(root, [name]) == task
        assert screen(model, read_image(root / name), root / name, force=False) == []


@pytest.mark.parametrize("task", ["herbarium", "phenobench"])
@pytest.mark.parametrize("size", [128, 320])
def test_small_generated_images_get_their_task(task, size, tmp_path):
    for seed in range(6):
        image = get_task(task).synthesize(np.random.default_rng(seed), size)[0]
        save(tmp_path / f"{seed}.jpg", image)
        assert choose_task(tmp_path, [f"{seed}.jpg"]) in (task, None)
    assert choose_task(tmp_path, sorted(contents(tmp_path))) == task
