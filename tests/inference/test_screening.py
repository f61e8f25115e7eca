"""Without flags the images choose the task, and those that cannot be judged get no figures."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import by_image, contents, pixels, save
from PIL import Image

import plantseg
from plantseg.errors import BadFileError
from plantseg.imaging.appearance import Appearance
from plantseg.imaging.drawing import texture
from plantseg.inference.models import find_model
from plantseg.inference.screening import choose_task, screen
from plantseg.inference.task_classifier import FILE, guess_task
from plantseg.io.images.read import from_pillow, read_image
from plantseg.tasks import get_task

EXAMPLES = Path(__file__).parents[2] / "examples"
SHEET, FIELD = EXAMPLES / "sheets/generated_shoot.jpg", EXAMPLES / "fields/generated_rows.jpg"
KINDS = [("herbarium", SHEET, FIELD), ("phenobench", FIELD, SHEET)]
GROUNDS = [(245, 245, 245), (10, 10, 10), (40, 70, 190), (200, 60, 70)]


def flags(task, image):
    return screen(find_model(None, task), from_pillow(Image.fromarray(image)), "a", force=False)


def dim(image):
    noise = np.random.default_rng(0).normal(0, 8, image.shape)
    return (0.45 * image + noise).clip(0, 255).astype(np.uint8)


def magenta(image):
    return cv2.transform(image, np.diag([1.15, 0.55, 1.2]))


def sample(folder, count):
    paths = sorted(folder.iterdir())
    return paths[:: max(1, len(paths) // count)]


@pytest.mark.parametrize("command", ["predict", "count-leaves"])
@pytest.mark.parametrize(("task", "image", "other"), KINDS)
def test_the_images_choose_the_task_and_a_folder_keeps_it(cli, command, task, image, other):
    save("in/a.png", pixels(image))
    ran = cli(command, "in", "--out", "out", "--json")
    assert (ran.code, ran.report["task"]) == (0, task)
    seeks_ruler = (command, task) == ("predict", "herbarium")
    assert by_image()["a.png"]["flags"] == ("no_scale" if seeks_ruler else "")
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
    assert cli("predict", "blank.jpg", "--out", "out", "--dpi", 60).code == 0
    assert (by_image()["blank.jpg"]["plant_pixels"], by_image()["blank.jpg"]["flags"]) == ("0", "")


def test_one_small_sharp_seedling_is_not_blurred():
    agar = np.full((680, 1024, 3), 240, np.uint8)
    for centre in ((400, 300), (410, 300)):
        cv2.circle(agar, centre, 5, (90, 140, 50), cv2.FILLED, cv2.LINE_AA)
    assert "blurred" not in flags("phenobench", agar)


@pytest.mark.parametrize("task", ["herbarium", "phenobench"])
@pytest.mark.parametrize("ground", GROUNDS)
def test_a_named_task_is_obeyed_for_green_shapes_on_a_backdrop(task, ground):
    scan = np.full((700, 1000, 3), ground, np.uint8)
    for x, y in np.ndindex(3, 2):
        centre, angle = (180 + 320 * x, 180 + 340 * y), 50 + 35 * x + 20 * y
        cv2.ellipse(scan, centre, (140, 65), angle, 0, 360, (80, 125, 55), cv2.FILLED)
    assert flags(task, scan) in ([], ["wrong_kind"])


@pytest.mark.parametrize("light", [dim, magenta])
def test_a_field_under_poor_light_is_still_a_field(light):
    assert guess_task(Appearance(light(pixels(FIELD)))).task == "phenobench"


@pytest.mark.parametrize(("task", "image", "other"), KINDS)
def test_a_loaded_model_screens_as_predict_does(cli, task, image, other):
    images = {"black": pixels(image) // 12, "dim": pixels(image) // 4, "other": pixels(other)}
    for name, own in images.items():
        save(f"in/{name}.png", cv2.resize(own, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA))
    cli("predict", "in", "--out", "out", "--task", task)
    model = plantseg.load_model(task=task)
    for name in ("black.png", "other.png"):
        with pytest.raises(BadFileError) as refused:
            model(f"in/{name}")
        assert str(refused.value).partition(name)[2] == by_image()[name]["error"].partition(name)[2]
    with pytest.raises(BadFileError, match="the image at index 1 is almost black"):
        model(["in/dim.png", images["black"]])

    cli("predict", "in", "--out", "out", "--force")
    model = plantseg.load_model(task=task, force=True)
    for name, flag in {"black.png": "dark", "dim.png": "dark", "other.png": "wrong_kind"}.items():
        prediction = model(f"in/{name}")
        assert flag in prediction.flags
        assert ";".join(prediction.flags) == by_image()[name]["flags"]
        assert prediction.table()["flags"][0] == by_image()[name]["flags"]


def test_a_users_own_model_takes_any_kind_of_image(tmp_path):
    own = shutil.copy(find_model(None, "herbarium").file, tmp_path)
    assert screen(find_model(own), read_image(FIELD), FIELD, force=False) == []


def test_eval_scores_even_an_image_that_predict_refuses(cli):
    save("data/images/black.png", np.zeros((96, 64, 3), np.uint8))
    save("data/masks/black.png", np.zeros((96, 64), np.uint8))
    ran = cli("eval", "data", "--model", "herbarium-sheets", "--out", "out", "--json")
    assert ran.code == 0
    assert ran.report["counts"]["ok"] == 1


@pytest.mark.parametrize("ground", GROUNDS)
def test_a_scan_of_a_few_fresh_leaves_is_for_the_sheet_model(ground):
    page, along = np.full((700, 500, 3), ground, np.uint8), np.linspace(0, 1, 40)
    edge = np.column_stack([50 * np.sin(np.pi * along**1.4), 170 * along])
    for corner in [(130, 50), (360, 70), (140, 300), (350, 320)]:
        outline = np.vstack([edge, edge[::-1] * (-1, 1)]) + corner
        cv2.fillPoly(page, [outline.astype(np.int32)], (60, 110, 45))
        cv2.line(page, corner, (corner[0], corner[1] + 170), (110, 150, 80), 2)
    leaves = (page != ground).any(2)
    page[leaves] = (page * texture(np.random.default_rng(0), leaves.shape, {6: 0.08}))[leaves]
    assert guess_task(Appearance.of(from_pillow(Image.fromarray(page)))).task == "herbarium"


def test_the_classifier_is_small():
    assert FILE.stat().st_size < 2_000_000


def test_a_gate_on_the_share_of_flagged_images(cli):
    save("in/good.png", pixels(SHEET))
    save("in/dim.png", pixels(SHEET) // 4)
    command = ("predict", "in", "--out", "out", "--json", "--no-ruler", "--fail-over")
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


@pytest.mark.parametrize(
    ("task", "folder", "lights"),
    [
        ("herbarium", "herbarium/measured/images", [dim]),
        ("herbarium", "herbarium/leaf-frames/images", []),
        ("phenobench", "field/basil-tray/images", [dim, magenta]),
        ("phenobench", "field/phenobench/train/images", [dim, magenta]),
    ],
)
def test_real_sources_get_their_task_in_any_light(real_data, task, folder, lights):
    for path in sample(real_data / "data" / folder, 10):
        image = read_image(path, (512, 512)).pixels
        assert flags(task, image) == [], path
        for light in lights:
            assert guess_task(Appearance(light(image))).task == task, (path, light)


@pytest.mark.parametrize("ground", GROUNDS)
def test_a_real_leaf_on_any_ground_is_for_the_sheet_model(real_data, ground):
    for path in sample(real_data / "data/herbarium/oak-landmarks/images", 4):
        scan = read_image(path, (512, 512)).pixels
        moved = np.where(scan[..., 2:] < 120, scan, ground).astype(np.uint8)
        assert flags("herbarium", moved) == [], path


@pytest.mark.parametrize("name", ["rows-4band", "rows-uint16-no-crs", "trial-plots"])
def test_a_real_mosaic_is_a_field(real_data, name):
    assert choose_task(real_data / "data/field/ortho", [f"{name}.tif"]) == "phenobench"


@pytest.mark.parametrize(
    ("task", "folder"),
    [("phenobench", "herbarium/milleville/images"), ("herbarium", "field/phenobench/train/images")],
)
def test_plainly_the_other_tasks_real_images_are_refused(real_data, task, folder):
    for path in sample(real_data / "data" / folder, 4):
        with pytest.raises(BadFileError, match="try --task"):
            flags(task, read_image(path).pixels)


@pytest.mark.parametrize("task", ["herbarium", "phenobench"])
@pytest.mark.parametrize("size", [128, 320])
def test_small_generated_images_get_their_task(task, size, tmp_path):
    for seed in range(6):
        image = get_task(task).synthesize(np.random.default_rng(seed), size)[0]
        save(tmp_path / f"{seed}.jpg", image)
        assert choose_task(tmp_path, [f"{seed}.jpg"]) in (task, None)
    assert choose_task(tmp_path, sorted(contents(tmp_path))) == task
