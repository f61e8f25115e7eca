"""The field recipes at their smallest, on generated stand-ins for the public data."""

import json

import numpy as np
import pytest
from helpers import save

import plantseg
from plantseg.field.labels.synthetic import generate_field
from plantseg.field.result import CROP, WEED
from recipes.field import sources
from recipes.field.build import Effort, build
from recipes.field.refine import refine
from recipes.field.train import Budget


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("field-data"), np.random.default_rng(0)
    image, labels = generate_field(rng, 512)
    maps = {name: array.astype(np.uint8) for name, array in labels.layers.items()}
    maps["semantics"] = np.uint8([0, CROP, WEED, CROP, WEED])[maps["semantics"]]
    maps["crop_masks"] = (maps["semantics"] == CROP) * np.uint8(255)
    for folder, names, layers in (
        ("maize-beet", ["beet-clods_01", "weeds-only_02", "maize-dark_01"], ["semantics"]),
        ("acre-bean", "abcde", ["semantics", "plant_instances"]),
        ("cauliflower", "a", ["crop_masks"]),
        ("phenobench/train", ["a", sources.TEST_TILE], list(labels.layers)),
    ):
        for name in names:
            save(root / folder / f"images/{name}.png", image)
            for layer in layers:
                save(root / folder / layer / f"{name}.png", maps[layer])
    discs = np.stack([np.hypot(*np.ogrid[-48:48, -x : 96 - x]) < 16 for x in (28, 68)], -1)
    leaves = np.pad(discs * np.uint8(255), ((0, 0), (0, 0), (0, 1)))
    plant = np.where(discs.any(-1)[..., None], (40, 90, 30), 250).astype(np.uint8)
    for number in range(7):
        name = f"00_0{3 * (number == 6)}_00{number}_00"
        save(root / f"komatsuna/images/rgb_{name}.png", plant)
        save(root / f"komatsuna/labels/label_{name}.png", leaves)
        for species in ("sugar-beet", "fat-hen"):
            save(root / f"seedlings/{species}/{number}.png", np.dstack([plant, leaves.max(-1)]))
    save(root / "stand-count/train/images/train_01.png", image)
    (root / "stand-count/train/labels").mkdir()
    (root / "stand-count/train/labels/train_01.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    save(root / "growingsoy/1-GX010015_frame0.png", image)
    coco = {
        "categories": [{"id": 3, "name": "soy_plant"}],
        "images": [{"id": 0, "file_name": "1-GX010015_frame0.png"}],
        "annotations": [{"image_id": 0, "category_id": 3, "segmentation": [[0, 0, 90, 0, 0, 90]]}],
    }
    (root / "growingsoy/_annotations.coco.json").write_text(json.dumps(coco))
    return root


def test_the_test_images_are_set_aside(data):
    train, test = (
        {photo.name for photo in sources.read_photos(data, split)} for split in ("train", "test")
    )
    assert test == {"maize-dark_01", "e", sources.TEST_TILE, "rgb_00_03_006_00"}
    assert train.isdisjoint(test)


def test_the_recipe_builds_a_model_and_resumes(data, tmp_path):
    train = [refine(photo) for photo in sources.read_photos(data, "train")]
    arguments = train, [], data / "seedlings", tmp_path, "none", Effort(Budget(2), 2, 2, 0)
    built = build(*arguments).read_bytes()
    spec = plantseg.load_model(tmp_path / "field-rosettes.safetensors").spec
    assert (spec.settings.arch, len(spec.trained_layers)) == ("field", 3)
    assert built != (tmp_path / "first-stage.safetensors").read_bytes()
    assert build(*arguments).read_bytes() == built
