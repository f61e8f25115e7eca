"""The bundled model's recipe, on stand-ins for its sources."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from helpers import contents, save

import plantseg
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.inference.models import WEIGHTS
from recipes.herbarium import build, stock
from recipes.herbarium.clutter import Clutter
from recipes.herbarium.composites import on_table, remount
from recipes.herbarium.drawn import drawn_plant
from recipes.herbarium.labelled import Labelled
from recipes.herbarium.model_labels import model_labelled
from recipes.herbarium.train import Effort


def paper(height=400, width=300):
    return np.full((height, width, 3), 235, np.uint8)


def test_a_review_corrects_the_teacher():
    image, teacher = paper(), np.zeros((400, 300), np.uint8)
    leaf, missed, packet, doubt = (np.s_[top : top + 40, 100:200] for top in (40, 80, 200, 130))
    for part in (leaf, missed, packet, doubt):
        image[part] = (90, 80, 40)
    teacher[leaf] = teacher[packet] = teacher[380:383, 10:13] = 255
    teacher[missed] = teacher[doubt] = 28
    review = {"not": [[0, 45, 100, 65]], "missed": [[0, 0, 100, 31]], "unsure": [[0, 31, 100, 44]]}
    sheet = model_labelled(image, teacher, review)
    expected = np.zeros((400, 300), bool)
    expected[leaf] = expected[missed] = True
    assert np.array_equal(sheet.mask > 127, expected)
    assert sheet.unknown[doubt].all()
    assert not sheet.unknown[:120].any()


@pytest.mark.parametrize("seed", range(3))
def test_a_mask_moves_with_its_plant(seed):
    rng, mask = np.random.default_rng(seed), np.zeros((400, 300), np.uint8)
    cv2.ellipse(mask, (150, 200), (30, 90), 20, 0, 360, [255], -1)
    source = Labelled.known(np.where(mask[..., None], np.uint8([90, 70, 30]), paper()), mask)
    moved = remount(rng, source, Labelled.known(paper()))
    far = cv2.dilate(moved.mask, np.ones((81, 81))) == 0
    assert np.abs(moved.image[far].astype(int) - 235).max() <= 2
    assert moved.image[moved.mask > 127].mean() < 215
    laid = on_table(rng, source)
    assert np.abs(np.median(laid.image[laid.mask > 127], 0) - (90, 70, 30)).max() <= 1


def test_what_lies_on_a_plant_leaves_its_mask():
    green = Labelled.known(np.full((400, 400, 3), (0, 200, 0), np.uint8), paper(400, 400)[..., 0])
    green.mask[:] = 255
    clutter = Clutter(np.random.default_rng(0), green)
    for add in (clutter.fold, clutter.seal, clutter.tag, clutter.washers, clutter.bar):
        add()
    image, mask = clutter.sheet.image, clutter.sheet.mask
    assert (image[mask == 255] == (0, 200, 0)).all()
    assert (image[mask == 0][:, 0] > 0).all()
    assert (mask == 0).sum() > 1000


def test_a_drawn_plant_is_all_that_is_on_its_paper():
    sheet = drawn_plant(np.random.default_rng(0), 300, 200)
    assert sheet.mask.any()
    assert np.ptp(sheet.image[sheet.mask == 0]) == 0


def test_no_herbarium_is_both_trained_and_validated_on():
    review = yaml.safe_load(Path(build.__file__).with_name("review.yaml").read_bytes())
    train, val = ({Path(name).parent for name in review[split]} for split in ("train", "val"))
    assert val
    assert not train & val


def test_it_packs_its_sources_and_trains_a_model_that_loads(sheets, tmp_path):
    shutil.copytree(sheets / "train", tmp_path / "piperaceae")
    names = sorted(contents(sheets / "train/images"))
    rows = [f"{name},{place}\n" for name, place in zip(names, ("IAN", "NY", "K"), strict=False)]
    (tmp_path / "piperaceae/metadata.csv").write_text("".join(["image,herbarium\n", *rows]))
    sheet, out = generate_sheet(np.random.default_rng(0), 400), tmp_path / "out"
    save(tmp_path / "kew/a.png", sheet.image)

    def teacher(path, size):
        return cv2.resize(sheet.mask * np.uint8(255), size[::-1])

    review = {"train": {"kew/a.png": {"photographs": [[0, 0, 20, 20]]}}, "val": {"kew/a.png": {}}}
    stock.pack(tmp_path, review, teacher, out / "stock")
    packed = stock.Stock.read(out / "stock")
    assert (list(packed.colour), len(packed.grey), len(packed.photographs)) == (["kew-a"], 1, 1)

    start = shutil.copyfile(WEIGHTS / "herbarium-sheets.safetensors", out / "start.safetensors")
    effort = Effort(patch=64, patches=2, shelf=6, workers=1)
    weights = build.build(tmp_path, out, 0, effort)
    assert weights.read_bytes() != start.read_bytes()
    assert plantseg.load_model(weights)(sheet.image).plant.any()
    finished = weights.read_bytes()
    assert build.build(tmp_path, out, 60, effort).read_bytes() == finished
