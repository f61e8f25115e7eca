"""`--marker` from the command line and from Python, with a colour threshold for a network."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import by_image, pixels, rows, save
from marked_scenes import Scene
from PIL import Image

import plantseg
from plantseg.field.result import CROP, PanopticResult
from plantseg.herbarium.labels import SheetMask
from plantseg.inference.predictor import Predictor

LEAF_CM2 = np.pi / 4 * 7 * 3.5


@pytest.fixture
def seen(monkeypatch):
    """The images that reached the network, whose plants are whatever is green."""
    images = []

    def predict(self, image, anchor=None):
        images.append(image)
        red, green, _ = cv2.split(image.whole())
        plant = (green > 1.18 * red) & (True if image.opaque is None else image.opaque)
        if self.spec.task == "herbarium":
            return SheetMask.of(plant)
        ids = cv2.connectedComponents(plant.view(np.uint8), ltype=cv2.CV_16U)[1]
        scores = dict.fromkeys(range(1, ids.max() + 1), 0.9)
        semantics = plant * np.uint8(CROP)
        return PanopticResult(semantics, ids, ids, plant_scores=scores, leaf_scores=scores)

    monkeypatch.setattr(Predictor, "predict", predict)
    return images


def take(name, scene, tilt=0, width=800):
    return save(name, scene.photograph(tilt, width=width)[0])


def run(cli, *more, task="herbarium"):
    ran = cli("predict", "in", "--out", "out", "--task", task, "--force", "--json", *more)
    assert ran.code == 0, ran.err
    return ran


def leaf(scene):
    return scene.ellipse(40, 45, 70, 35)


def scale_flags(row):
    return [flag for flag in row["flags"].split(";") if flag.endswith(("scale", "marker", "slant"))]


def test_a_sheets_sizes_are_right_at_a_slant_and_the_folder_keeps_the_marker(cli, seen):
    take("in/level.png", leaf(Scene().dots()))
    take("in/slanted.png", leaf(Scene().dots()), tilt=30)
    take("in/bare.png", leaf(Scene()))
    run(cli, "--marker", "dots:150")
    assert run(cli).report["counts"]["reused"] == 3
    bare, level, slanted = by_image().values()
    for row in (level, slanted):
        assert (row["scale_source"], scale_flags(row)) == ("marker", [])
        assert float(row["area_cm2"]) == pytest.approx(LEAF_CM2, rel=0.015)
        assert int(row["plant_pixels"]) == np.count_nonzero(pixels(f"out/{row['mask']}"))
    assert float(level["mm_per_pixel"]) == pytest.approx(300 / 800, rel=0.002)
    assert (bare["area_cm2"], scale_flags(bare)) == ("", ["no_marker", "no_scale"])
    assert "mm to a pixel" in Path("out/report.html").read_text()

    run(cli, "--marker", "dots:300")
    assert float(by_image()["slanted.png"]["area_cm2"]) == pytest.approx(4 * LEAF_CM2, rel=0.015)
    run(cli, "--mm-per-pixel", 1)  # which replaces the marker
    row = by_image()["slanted.png"]
    assert float(row["area_cm2"]) == pytest.approx(int(row["plant_pixels"]) / 100)
    assert "mm_per_pixel" not in row


def test_a_corrected_mask_is_measured_by_a_marker_that_is_named_later(cli, seen):
    take("in/a.png", leaf(Scene().dots()).ellipse(-30, -40, 30, 30), tilt=30)
    run(cli)
    mask = pixels("out/a.png").copy()
    mask[:290] = 0
    save("out/a.png", mask)
    run(cli, "--marker", "dots:150")
    assert len(seen) == 1
    assert float(by_image()["a.png"]["area_cm2"]) == pytest.approx(LEAF_CM2, rel=0.015)


def test_a_fields_plants_and_rows_are_right_at_a_slant(cli, seen):
    scene = Scene().aruco(0, -70)
    for x in range(-90, 91, 30):
        for y in (-15, 30, 75):
            scene.ellipse(x, y, 20, 14)
    take("in/a.png", scene, tilt=15)
    run(cli, "--marker", "aruco:50", "--rows", task="phenobench")
    plants = rows("out/plants.csv")
    assert [float(row["diameter_cm"]) for row in plants] == pytest.approx([2] * 21, rel=0.04)
    assert [float(row["area_cm2"]) for row in plants] == pytest.approx([2.2] * 21, rel=0.04)
    assert [float(row["spacing_cm"]) for row in rows("out/rows.csv")] == pytest.approx(
        [3] * 3, rel=0.02
    )
    assert float(by_image()["a.png"]["row_spacing_cm"]) == pytest.approx(4.5, rel=0.02)


def test_a_field_is_resampled_by_a_markers_scale_as_by_a_stated_one(seen):
    picture = leaf(Scene().aruco()).photograph(width=400)[0]
    for options in ({"marker": "aruco:200"}, {"mm_per_pixel": 3}):
        plantseg.load_model(task="phenobench", force=True, **options)(picture)
    marked, stated = seen
    assert len(marked.pixels) == pytest.approx(len(stated.pixels), rel=0.01)
    assert len(stated.pixels) > len(picture)


def test_a_loaded_model_takes_a_marker(seen):
    model = plantseg.load_model(marker="card:15", force=True)
    picture = Image.fromarray(leaf(Scene().card()).photograph(25, width=800)[0])
    assert model(picture).table()["area_cm2"][0] == pytest.approx(LEAF_CM2, rel=0.02)
    assert "no_marker" in model(np.full((300, 400, 3), 230, np.uint8)).flags


@pytest.mark.parametrize("task", ["herbarium", "phenobench"])
def test_a_green_marker_is_no_plant_to_the_real_networks(task):
    ground = (235, 233, 228) if task == "herbarium" else (110, 85, 65)
    picture = Scene(ground).square(colour=(60, 130, 45)).photograph(width=300)[0]
    found = plantseg.load_model(task=task, marker="square:50", force=True)(picture)
    assert found.table()["mm_per_pixel"][0] == pytest.approx(1, rel=0.01)
    assert not found.task.labels.foreground(found.result)[47:97, 55:105].any()


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (("--marker", "dots"), "dots:170"),
        (("--marker", "coin:20"), "disc"),
        (("--marker", "dots:17cm"), "millimetres"),
        (("--marker", "dots:0"), "millimetres"),
        (("--marker", "dots:170", "--dpi", "300"), "only one"),
    ],
)
def test_wrong_usage_writes_nothing(cli, more, said):
    save("in/a.png", np.zeros((40, 40, 3), np.uint8))
    ran = cli("predict", "in", "--out", "out", *more)
    assert ran.code == 2
    assert said in ran.err
    assert not Path("out").exists()
