import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, pixels, rows, save
from pycocotools import mask as rle
from pycocotools.coco import COCO

import plantseg

SIZE = (20, 30)
LAYERS = ("semantics", "plant_instances", "leaf_instances")
PREP = ("prep", "source", "--out", "data", "--task")


def square(x, y, side):
    return [x, y, x + side, y, x + side, y + side, x, y + side]


def filled(*squares):
    mask = np.zeros(SIZE, bool)
    for x, y, side in squares:
        mask[y : y + side, x : x + side] ^= True
    return mask


def coco(*objects, path="source/_annotations.coco.json", image="source/a.png", **changes):
    """Each object is a class name and a segmentation."""
    names = ["unused", *dict.fromkeys(name for name, _ in objects)]
    content = {
        "categories": [{"id": index, "name": name} for index, name in enumerate(names)],
        "images": [{"id": 5, "file_name": "a.png", "height": 20, "width": 30} | changes],
        "annotations": [
            {
                "id": 70 + index,
                "image_id": 5,
                "category_id": names.index(name),
                "segmentation": shape,
            }
            for index, (name, shape) in enumerate(objects)
        ],
    }
    save(image, np.full(SIZE, len(image), np.uint8))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content), encoding="utf-8-sig")


RING = filled((2, 2, 10), (5, 5, 3))
PACKED = rle.encode(np.asfortranarray(RING, np.uint8))["counts"].decode()


@pytest.mark.parametrize(
    ("segmentation", "expected"),
    [
        ([square(2, 2, 4), square(10, 10, 5)], filled((2, 2, 4), (10, 10, 5))),
        ([square(5, 5, 3), square(2, 2, 10)], RING),
        ([square(2, 2, 4), square(2, 2, 4), [1, 1, 9, 9]], filled((2, 2, 4))),
        ({"size": list(SIZE), "counts": PACKED}, RING),
        ({"size": list(SIZE), "counts": [21, 2, 18, 2, 557]}, filled((1, 1, 2))),
    ],
    ids=["parts", "hole", "repeated", "packed runs", "plain runs"],
)
def test_coco_shapes(cli, segmentation, expected):
    coco(("Plant", segmentation))
    assert cli(*PREP, "herbarium").code == 0
    assert np.array_equal(pixels("data/train/masks/a.png") > 0, expected)
    assert Path("data/contact_sheet.jpg").exists()


@pytest.mark.parametrize(
    ("segmentation", "code"),
    [
        ([[1, 1, 5, 5]], 0),
        ([[1, 1, 2, 2, 3, 3]], 0),
        ([], 1),
        ([square(0, 0, 1e12)], 1),
        ({"size": list(SIZE), "counts": [5, 5]}, 1),
        ({"size": list(SIZE), "counts": PACKED[:-3]}, 1),
        ({"size": [30, 20], "counts": PACKED}, 1),
    ],
)
def test_a_bad_annotation_is_reported_by_id(cli, segmentation, code):
    coco(("plant", [square(2, 2, 4)]), ("plant", segmentation))
    ran = cli(*PREP, "herbarium")
    assert ran.code == code
    assert "annotation 71" in ran.err


def test_class_names_are_mapped_and_the_unmapped_are_listed(cli):
    coco(("soy", [square(0, 0, 20)]), ("a=b", [square(4, 4, 3)]), ("stake", [square(22, 2, 4)]))
    ran = cli(*PREP, "phenobench", "--class-map", "soy=crop")
    assert (ran.code, Path("data").exists()) == (2, False)
    assert "'a=b', 'stake'" in ran.err
    assert "unused" not in ran.err
    mapping = [
        word for pair in ("soy=crop", "a=b=weed", "stake=ignore") for word in ("--class-map", pair)
    ]
    assert cli(*PREP, "phenobench", *mapping).code == 0
    expected = filled((0, 0, 20)).astype(int) + filled((4, 4, 3))
    assert np.array_equal(pixels("data/train/semantics/a.png"), expected)
    assert np.array_equal(pixels("data/train/plant_instances/a.png"), expected)
    assert not Path("data/train/leaf_instances").exists()


def test_labels_drawn_on_another_size_are_refused(cli):
    coco(("plant", [square(2, 2, 4)]), height=30, width=20)
    assert "20×30 pixels" in cli(*PREP, "herbarium").err


@pytest.mark.parametrize(
    ("path", "image"),
    [
        ("source/annotations/instances_{}.json", "source/images/{}/a.png"),
        ("source/{}/_annotations.coco.json", "source/{}/a.png"),
    ],
    ids=["CVAT", "Roboflow"],
)
def test_exports_keep_their_splits(cli, path, image):
    for side, split in ((4, "Train"), (6, "Validation")):
        coco(("plant", [square(2, 2, side)]), path=path.format(split), image=image.format(split))
    assert cli(*PREP, "herbarium").code == 0
    assert [
        np.count_nonzero(pixels(f"data/{split}/masks/a.png")) for split in ("train", "val")
    ] == [16, 36]


def test_labelme(cli):
    patch = base64.b64encode(save("patch.png", np.eye(3, dtype=np.uint8)).read_bytes()).decode()
    shapes = [
        {"label": "crop", "group_id": 1, "shape_type": "rectangle", "points": [[5, 5], [2, 2]]},
        {"label": "crop", "group_id": 1, "points": [[10, 2], [13, 2], [13, 5], [10, 5]]},
        {"label": "leaf", "shape_type": "mask", "points": [[2, 2], [4, 4]], "mask": patch},
        {"label": "weed", "shape_type": "circle", "points": [[20, 12], [20, 16]]},
        {"label": "weed", "shape_type": "point", "points": [[1, 1]]},
    ]
    save("source/photos/a.png", np.zeros(SIZE, np.uint8))
    Path("source/a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "photos\\a.png"}))
    assert cli(*PREP, "phenobench").code == 0
    semantics, plants, leaves = (pixels(f"data/train/{layer}/a.png") for layer in LAYERS)
    assert np.array_equal(plants == 1, filled((2, 2, 4), (10, 2, 4)))
    assert np.array_equal(leaves[2:5, 2:5], np.eye(3))
    assert np.count_nonzero(semantics == 2) == pytest.approx(np.pi * 4.5**2, rel=0.1)
    assert "shape 5" in rows("data/images.csv")[0]["problem"]
    assert rows("data/train/plant_boxes/a.csv")[0]["class"] == "weed"
    assert set(np.unique(semantics)) == {1, 2, 255}  # that weed's pixels may be anywhere


@pytest.mark.parametrize(
    ("task", "data", "model"),
    [("herbarium", "sheets", "sheet_model"), ("phenobench", "fields", "field_model")],
)
def test_predictions_come_back_from_coco_pixel_for_pixel(cli, request, task, data, model):
    images, model = request.getfixturevalue(data) / "train/images", request.getfixturevalue(model)
    predict = ["predict", images, "--model", model, "--out", "out", "--coco"]
    assert cli(*predict).code == cli(*predict).code == 0
    assert len(COCO("out/coco.json").anns) >= 6
    shutil.copy("out/coco.json", "export.json")
    options = ["--images", images, "--task", task, "--out", "data", "--split", "100/0"]
    options += ["--no-weeds"] if task == "phenobench" else []
    assert cli("prep", "export.json", *options).code == 0
    written = contents("out", "*.png")
    assert written
    for name in written:
        again = Path("data/train", name if "/" in name else f"masks/{name}")
        assert np.array_equal(pixels(again), pixels(f"out/{name}"))

    with Path("out/coco.json").open("a") as corrected:
        corrected.write(" ")
    edited = Path("out/coco.json").read_bytes()
    assert cli(*predict).code == 0
    assert Path("out/coco.json").read_bytes() == edited


def test_real_field_labels_survive_coco(real_data, tmp_path):
    classes = {"soy_plant": "crop", "caruru_weed": "weed", "grassy_weed": "weed"}
    first, second = tmp_path / "first", tmp_path / "second"
    source = real_data / "data/field/growingsoy"
    report = plantseg.prep(
        source, task="phenobench", out=first, class_map=classes, group_by="^(.*)_frame", coco=True
    )
    assert (report.counts.ok, report.counts.failed) == (197, 0)
    assert (
        len(
            {
                (row["image"].partition("_frame")[0], row["split"])
                for row in rows(first / "images.csv")
            }
        )
        == 9
    )
    shutil.copytree(
        first, tmp_path / "exported", ignore=shutil.ignore_patterns("*.png", "contact*")
    )
    plantseg.prep(tmp_path / "exported", task="phenobench", out=second)
    assert contents(second, "*.png") == contents(first, "*.png")
