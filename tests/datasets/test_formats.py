"""Every label format gives the same plants, and each tool's habits give the right ones."""

import base64
import itertools
import json
import shutil
from pathlib import Path

import fuzz_labels
import label_files as files
import numpy as np
import pytest
from helpers import contents, pixels, rows
from label_files import PLANTS, square, truth
from pycocotools import mask as rle
from pycocotools.coco import COCO

from plantseg.datasets.formats.coco import open_coco
from plantseg.instances.regions import Region

PREP = ("prep", "source", "--out", "data", "--task")
TO_PLANT = ("--class-map", "crop=plant", "--class-map", "weed=plant")
EVERY_FORMAT = [(writer, kind) for writer, kinds in files.GEOMETRIES.items() for kind in kinds]


@pytest.fixture
def prep(cli):
    def run(content, *options, task="phenobench"):
        files.write(content, Path("source"))
        return cli(*PREP, task, *options)

    return run


def label(layer, name):
    found = list(Path("data").glob(f"*/{layer}/**/{name}.*"))
    return None if not found else rows(found[0]) if layer == "plant_boxes" else pixels(found[0])


def column(name):
    return {Path(row["image"]).stem: row[name] for row in rows("data/images.csv")}


def assert_outlined(names="abc"):
    for name in names:
        semantics, plants = truth(name)
        assert np.array_equal(label("semantics", name), semantics)
        assert np.array_equal(label("plant_instances", name), plants)


def assert_marked(with_sides):
    for name, plants in PLANTS.items():
        assert label("semantics", name) is label("plant_instances", name) is None
        for row, (kind, x, y, side) in zip(label("plant_boxes", name), plants, strict=True):
            assert (row["class"], float(row["x"]), float(row["y"])) == (
                kind,
                x + side / 2,
                y + side / 2,
            )
            assert row["width"] == row["height"] == (f"{side}.00" if with_sides else "")


def labelme_of(*shapes):
    """Each shape is a label, a type, points, and perhaps more fields."""
    listed = [
        {"label": name, "shape_type": kind, "points": points} | dict(*more)
        for name, kind, points, *more in shapes
    ]
    return {"a.png": files.photo("a"), "a.json": {"shapes": listed, "imagePath": "a.png"}}


@pytest.mark.parametrize(("writer", "geometry"), EVERY_FORMAT)
def test_each_format_gives_the_same_plants(prep, writer, geometry):
    assert prep(writer(geometry)).code == 0
    if geometry in ("box", "point"):
        assert_marked(with_sides=geometry == "box")
    else:
        assert_outlined()
    assert len(rows("data/images.csv")) == 3


@pytest.mark.parametrize("writer", [files.cvat, files.voc, files.yolo])
def test_a_formats_own_splits_are_kept(prep, writer):
    prep(writer(), "--seed", 3)
    assert (
        json.loads(Path("data/report.json").read_text())["settings"]["split"] == "the source's own"
    )
    assert column("split") == files.SPLITS


@pytest.mark.parametrize(
    "content", [files.label_studio(minimal=True), files.voc(colour_list=False)], ids=["min", "voc"]
)
def test_a_formats_other_form(prep, content):
    assert prep(content).code == 0
    assert_outlined()


def test_voc_in_its_own_colours_with_a_list_that_gives_none(prep):
    content = files.voc() | {"labelmap.txt": "background:::\ncrop:::\nweed:::"}
    colours = np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0)])
    for name in PLANTS:
        content[f"SegmentationClass/{name}.png"] = files.png(colours[truth(name)[0]])
    assert prep(content).code == 0
    assert_outlined()


def test_a_class_is_mapped_however_its_accents_and_case_are_stored(prep):
    content = labelme_of(("Ble\u0301", "polygon", square(10, 10, 9)))
    assert prep(content, "--class-map", "bl\u00e9=crop", "--no-weeds").code == 0


@pytest.mark.parametrize("geometry", ["box", "point"])
def test_boxes_and_points_come_back_from_our_own_coco(prep, cli, geometry):
    prep(files.table(geometry), "--coco")
    shutil.rmtree("source")
    shutil.copytree(
        "data", "source", ignore=shutil.ignore_patterns("plant_boxes", "contact*", ".*")
    )
    assert cli(*PREP, "phenobench", "--overwrite").code == 0
    assert_marked(with_sides=geometry == "box")


def test_a_sheet_needs_outlines(prep):
    ran = prep(files.coco("box"), *TO_PLANT, task="herbarium")
    assert (ran.code, "a mask needs outlines" in ran.err) == (1, True)


def coco_with(change, geometry="polygon"):
    content = files.coco(geometry)
    change(content["export.json"])
    return content


def test_images_that_share_an_id_both_fail(prep):
    def change(coco):
        coco["images"][1]["id"] = 1
        coco["annotations"] = [
            a | {"image_id": 3 if a["image_id"] == 3 else 1} for a in coco["annotations"]
        ]

    ran = prep(coco_with(change), "--no-weeds")
    assert (ran.code, column("status")) == (1, {"a": "failed", "b": "failed", "c": "ok"})
    assert "a.png and b.png share the image id 1" in ran.err


def test_an_annotation_on_no_image_is_named(prep):
    ran = prep(coco_with(lambda coco: coco["annotations"][1].update(image_id=41)))
    assert (ran.code, "annotation 2 on the image id 41" in ran.err) == (1, True)
    assert_outlined("bc")


def test_coco_as_converters_write_it(prep):
    def change(coco):
        for number, entry in enumerate(coco["annotations"]):
            flat = entry["segmentation"][0]
            entry["segmentation"] = [flat, [np.reshape(flat, (-1, 2)).tolist()]][number % 2]
            entry.update(image_id=str(entry["image_id"]), category_id=float(entry["category_id"]))
        coco["images"][0].update(file_name="C:\\work\\a.jpg", height=0, width=0)
        coco["images"][1].update(file_name="images/3f9c1e07-b.png")
        coco["annotations"].append(coco["annotations"][0] | {"id": 9, "segmentation": []})
        coco["annotations"][-1].update(bbox=[0, 0, 0, 0], area=0)

    content = coco_with(change)
    captions = content["export.json"] | {"annotations": [{"image_id": 1, "caption": "beet"}]}
    content["annotations/panoptic_default/a.png"] = files.photo("d")
    ran = prep(content | {"captions.json": captions, "notes.json": {"by": "me"}})
    assert (ran.code, "annotation 9" in ran.err) == (0, True)
    assert_outlined()


@pytest.mark.parametrize("geometry", ["polygon", "mask"])
def test_a_crowd_is_cover_and_no_plant(prep, geometry):
    crowd = files.coco(geometry)["export.json"]["annotations"][-1] | {"iscrowd": 1}
    assert prep(coco_with(lambda coco: coco["annotations"][-1].update(crowd))).code == 0
    assert np.array_equal(label("semantics", "c"), truth("c")[0])
    assert not label("plant_instances", "c").any()


def test_a_plant_with_only_a_box_is_never_soil(prep):
    def change(coco):
        coco["annotations"][1]["segmentation"] = []
        coco["annotations"].append(coco["annotations"][1] | {"id": 9, "bbox": [1, 1, 2, 1]})

    ran = prep(coco_with(change))
    assert (ran.code, "annotation 2" in ran.err, "annotation 9" in ran.err) == (0, True, True)
    semantics, plants = truth("a")
    assert np.array_equal(label("semantics", "a"), np.where(plants == 2, 255, semantics))
    assert [row["x"] for row in label("plant_boxes", "a")] == ["35.00"]


@pytest.mark.parametrize("factor", [2, 0.01])
def test_coordinates_of_another_size_refuse_even_the_images_that_they_fit(prep, factor):
    def change(coco):
        for entry in coco["annotations"]:
            entry["segmentation"] = np.multiply(entry["segmentation"], factor).tolist()

    ran = prep(coco_with(change), "--no-weeds")
    assert (ran.code, "outside the image" in ran.err) == (1, True)
    assert not contents("data", "*.png")


def test_an_outline_may_run_a_little_over_the_edge(prep):
    assert prep(labelme_of(("crop", "polygon", square(-3, -2, 10))), "--no-weeds").code == 0


def test_an_image_with_no_annotation_is_bare_only_if_the_user_says_so(prep):
    content = coco_with(lambda coco: coco["annotations"].pop())
    ran = prep(content)
    assert (ran.code, label("images", "c"), "--bare" in ran.err) == (0, None, True)
    assert prep(content, "--overwrite", "--bare", "z*").code == 2
    assert prep(content | {"d.png": files.photo("d")}, "--overwrite", "--bare", "*").code == 0
    assert not label("semantics", "c").any()
    assert not label("semantics", "d").any()
    assert_outlined("ab")


def test_crops_only(prep):
    prep(files.coco(), "--crops-only", "--class-map", "weed=ignore")
    assert np.array_equal(label("semantics", "a"), np.where(truth("a")[0] == 1, 1, 254))


def test_leaves_are_unknown_on_an_image_whose_crops_have_none(prep):
    content = files.labelme()
    content["a.json"]["shapes"].append({"label": "leaf", "points": square(6, 6, 3)})
    prep(content)
    assert (label("leaf_instances", "a").max(), label("leaf_instances", "b")) == (1, None)


def test_labelme_files_go_by_their_own_names(prep):
    content = files.labelme()
    for name, stale in zip("abc", ["b.png", "..\\old\\IMG_1.JPG", None], strict=True):
        content[f"{name}.json"]["imagePath"] = stale
    assert prep(content).code == 0
    assert_outlined()


def test_labelme_files_may_hold_their_images(prep):
    content = files.labelme()
    for name in PLANTS:
        content[f"{name}.json"]["imageData"] = base64.b64encode(content.pop(f"{name}.png")).decode()
    content["c.json"]["imageData"] = "AAAA"
    ran = prep(content)
    assert (ran.code, "image inside source/c.json" in ran.err) == (1, True)
    assert_outlined("ab")
    assert label("images", "a").shape == (files.HEIGHT, files.WIDTH, 3)


@pytest.mark.parametrize(
    ("writer", "name", "damage"),
    [
        (files.labelme, "b.json", ""),
        (files.labelme, "b.json", '{"shapes": [{}]}'),
        (files.yolo, "labels/train/b.txt", "crop 0.5 0.5 0.1 0.1"),
        (files.yolo, "labels/train/b.txt", "0 20 20 10 10"),
        (files.voc, "SegmentationClass/b.png", "not a picture"),
    ],
)
def test_one_bad_file_fails_only_its_image(prep, writer, name, damage):
    ran = prep(writer() | {name: damage})
    assert (ran.code, column("status")) == (1, {"a": "ok", "b": "failed", "c": "ok"})
    assert name in column("error")["b"]


@pytest.mark.parametrize(
    ("hole", "options"),
    [
        (("_background_", "polygon", square(15, 15, 4)), ()),
        (("_background_", "polygon", square(15, 15, 4)), ("--class-map", "_background_=ignore")),
        (("tape", "rectangle", [[15, 15], [19, 19]]), ("--class-map", "tape=background")),
        (("plant", "polygon", square(15, 15, 4), {"group_id": 1, "difficult": True}), ()),
    ],
)
def test_a_hole_is_cut(prep, hole, options):
    plant = ("plant", "polygon", square(10, 10, 19), {"group_id": 1})
    assert prep(labelme_of(hole, plant), *options, task="herbarium").code == 0
    expected = np.zeros((files.HEIGHT, files.WIDTH), bool)
    expected[10:30, 10:30], expected[15:20, 15:20] = True, False
    assert np.array_equal(label("masks", "a") > 0, expected)


def test_a_line_is_never_background(prep):
    ran = prep(
        labelme_of(
            ("plant", "polygon", square(10, 5, 9), {"group_id": 1}),
            ("plant", "linestrip", [[15, 14], [15, 35]], {"group_id": 1}),
            ("plant", "line", [[40, 5], [40, 35]]),
        ),
        task="herbarium",
    )
    assert ("group 1" in ran.err, "shape 3" in ran.err) == (True, True)
    assert label("masks", "a")[30, 15]
    assert label("unknown_masks", "a")[30, [14, 16, 40]].all()


def test_a_mark_on_an_outlined_plant_is_not_a_second_plant(prep):
    outline = ("crop", "polygon", square(10, 10, 9))
    prep(
        labelme_of(
            outline, ("crop", "point", [[15, 15]]), ("crop", "rectangle", [[9, 9], [20, 20]])
        ),
        "--no-weeds",
    )
    assert (label("semantics", "a").max(), label("plant_boxes", "a")) == (1, None)


def test_yolo_classes_without_names_must_be_mapped(prep):
    content = files.yolo("box")
    del content["data.yaml"]
    assert "'0', '1'" in prep(content).err
    assert prep(content, "--class-map", "0=crop", "--class-map", "1=weed").code == 0
    assert_marked(with_sides=True)


def test_yolo_as_darknet_lays_it_out(prep):
    moved = {f"obj_train_data/{Path(n).name}": c for n, c in files.yolo("box").items() if "/" in n}
    lists = {"train.txt": "data/a.png\ndata/b.png", "valid.txt": "data/c.png"}
    assert prep(moved | lists | {"obj.names": "crop\r\nweed\r\n"}).code == 0
    assert_marked(with_sides=True)
    assert column("split") == files.SPLITS


def test_a_converted_copy_yields_to_the_original(prep):
    copies = {f"{name}.txt": "0 0.5 0.5 0.2 0.2" for name in PLANTS}
    assert prep(files.labelme() | copies).code == 0
    assert_outlined()


def test_a_table_beside_masks_can_be_the_source(cli):
    files.write(files.rasters() | {"plants.csv": files.table()["plants.csv"]}, Path("source"))
    assert cli("prep", "source/plants.csv", *PREP[2:], "phenobench").code == 0
    assert_marked(with_sides=False)


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "a.xml",
            f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><annotations>&e12;</annotations>',
            "entities",
        ),
        ("a.xml", "<annotations>" * 100_000, "no element found"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.xml", "<annotations><track/></annotations>", "video"),
    ],
    ids=["entities", "deep XML", "deep JSON", "video"],
)
def test_what_cannot_be_read_is_refused_by_name(prep, name, text, cause):
    ran = prep({name: text})
    assert (ran.code, name in ran.err, cause in ran.err) == (2, True, True)


@pytest.mark.parametrize("name", fuzz_labels.WRITERS)
def test_spoilt_files_are_read_or_refused(tmp_path, name):
    sources = itertools.islice(fuzz_labels.sources(name, 0, tmp_path), 60)
    usable = {fuzz_labels.usable_images(source, "phenobench") for source in sources}
    assert max(usable) > min(usable)


@pytest.mark.parametrize("box", [np.s_[:, :], np.s_[0:5, 2:4], np.s_[1:4, 1:3], np.s_[3:5, 4:6]])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_exported_run_lengths_are_those_of_the_whole_image(tmp_path, box, share):
    whole = np.zeros((5, 6), np.uint8, order="F")
    whole[box] = np.random.default_rng(0).random(whole[box].shape) < share
    with open_coco(tmp_path / "coco.json", ["crop"]) as add:
        add("a.png", whole.shape, [Region("crop", box, whole[box] > 0)])
    (written,) = json.loads((tmp_path / "coco.json").read_text())["annotations"]
    assert written["segmentation"]["counts"] == rle.encode(whole)["counts"].decode()
    assert written["area"] == whole.sum()


def label_studio_of(*values):
    size = {"original_width": files.WIDTH, "original_height": files.HEIGHT}
    results = [{"id": f"r{n}", "value": value} | size for n, value in enumerate(values)]
    results += [{"id": "c", "value": {"choices": ["sunny"]}}]
    results += [{"from_id": "r0", "to_id": "r1", "type": "relation", "labels": []}]
    task = {"data": {"image": "a.png"}, "annotations": [{"result": results}]}
    return {"a.png": files.photo("a"), "project.json": [task]}


def vector(name, x, y, side, **more):
    vertices = [{"x": 2 * a, "y": 2.5 * b} | more for a, b in square(x, y, side)]
    return {"vertices": vertices, "closed": True, "vectorlabels": [name]}


def test_label_studios_bitmasks_and_vectors(prep):
    painted = np.zeros((files.HEIGHT, files.WIDTH, 4), np.uint8)
    painted[truth("a")[1] == 1, 3] = 255
    url = "data:image/png;base64," + base64.b64encode(files.png(painted)).decode()
    bitmask = {"imageDataURL": url, "bitmasklabels": ["crop"]}
    assert prep(label_studio_of(bitmask, *(vector(*x) for x in PLANTS["a"][1:]))).code == 0
    assert_outlined("a")


@pytest.mark.parametrize(
    "value", [{"spline": [1, 2], "splinelabels": ["crop"]}, vector("crop", 5, 4, 9, isBezier=True)]
)
def test_a_label_studio_region_that_cannot_be_drawn_fails_its_image(prep, value):
    ran = prep(label_studio_of(vector("weed", 20, 20, 5), value))
    assert ran.code == 1
    assert "region r1" in ran.err


@pytest.mark.parametrize(
    ("folders", "description"),
    [
        (("siteA", "siteB"), "train: train.txt\nval: val.txt"),
        (("siteA", "siteB"), "train: lists/0/all.txt\nval: C:\\bob\\lists\\1\\all.txt"),
        (("train/siteA", "train/siteB"), "train: train.txt\nval: val.txt"),
        (("siteA/may", "siteB/may"), "train: images/siteA\nval: images/siteB"),
        (("siteA/may", "siteB/may"), "train: /bob/images/siteA/may\nval: [images/siteB/may]"),
    ],
)
def test_yolo_splits_go_by_whole_paths(prep, folders, description):
    content = {"data.yaml": f"{description}\nnames: [weed]"}
    for number, (folder, split) in enumerate(zip(folders, ("train", "val"), strict=True)):
        content[f"images/{folder}/DJI_0001.png"] = files.photo(split)
        content[f"labels/{folder}/DJI_0001.txt"] = "0 0.5 0.5 0.2 0.2"
        listed = f"/home/bob/images/{folder}/DJI_0001.png"
        content[f"{split}.txt"] = content[f"lists/{number}/all.txt"] = listed
    assert prep(content, "--seed", 1).code == 0
    assert [row["split"] for row in rows("data/images.csv")] == ["train", "val"]
    assert "source's own" in Path("data/report.json").read_text()


@pytest.mark.parametrize(("crop_order", "shown"), [(1, 1), (0, 2), (-1, 2)])
def test_cvats_z_order_outranks_size(prep, crop_order, shown):
    shapes = [
        ("crop", crop_order, 5, 20),
        ("weed", 0, 20, 10),
        ("leaf", 2, 6, 12),
        ("leaf", 1, 14, 6),
    ]
    polygons = "".join(
        f'<polygon label="{name}" z_order="{order}" '
        f'points="{";".join(f"{x},{y}" for x, y in square(at, at, side))}"/>'
        for name, order, at, side in shapes
    )
    xml = f'<annotations><image name="a.png">{polygons}</image></annotations>'
    assert prep({"a.png": files.photo("a"), "annotations.xml": xml}).code == 0
    assert label("semantics", "a")[22, 22] == shown
    assert label("leaf_instances", "a")[16, 16] == 1


@pytest.mark.parametrize("as_images", [False, True])
def test_labels_without_any_weed_need_a_choice(prep, as_images):
    content = labelme_of(("crop", "polygon", square(10, 10, 9)))
    if as_images:
        content = {"images/a.png": files.photo("a"), "semantics/a.png": files.png(truth("c")[0])}
    ran = prep(content)
    assert ran.code == 2
    assert "--crops-only" in ran.err and "--no-weeds" in ran.err
    assert not Path("data").exists()
    for option, ground in (("--crops-only", 254), ("--no-weeds", 0)):
        assert prep(content, option, "--overwrite").code == 0
        assert label("semantics", "a")[0, 0] == ground


def test_coco_with_polygons_keeps_pieces_and_holes_for_any_reader(prep):
    mask = np.zeros((files.HEIGHT, files.WIDTH), np.uint8)
    mask[4:30, 0:30] = mask[35:36, 40:41] = mask[10:20, 40:50] = 255
    mask[8:14, 8:16] = mask[20:24, 18:26] = 0
    content = {"images/a.png": files.photo("a"), "masks/a.png": files.png(mask)}
    assert prep(content, "--polygons", task="herbarium").code == 2
    assert prep(content, "--coco", "--polygons", task="herbarium").code == 0
    exported = COCO("data/train/coco.json")
    assert len(exported.anns[1]["segmentation"]) == 3
    assert np.array_equal(exported.annToMask(exported.anns[1]) * 255, mask)
