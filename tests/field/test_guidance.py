"""`--no-weeds` and `--examples`: classes are decided again from stored predictions."""

import shutil
from collections import Counter
from itertools import product
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from helpers import by_image, contents, pixels, rows, save
from mosaic_files import AT_1_MM, UTM, band, write_mosaic
from stand_in import answer_from_paint, paint

from plantseg.field.result import CROP, WEED
from plantseg.geo.ground import to_map

PREDICT = ("predict", "in", "--out", "out", "--task", "phenobench")
CROPS, WEEDS, SPECKS = 30, 110, 190  # the row of pixels through the middle of each sort
COLUMNS = (30, 90, 150, 210)


def bed():
    """Four crops, four large weeds and four small ones, each with two leaves."""
    labels = np.zeros((240, 240, 3), np.uint8)
    sorts = (CROPS, CROP, 16), (WEEDS, WEED, 12), (SPECKS, WEED, 4)
    for plant, ((y, kind, half), x) in enumerate(product(sorts, COLUMNS), 1):
        labels[y - half : y + half, x - half : x] = kind, plant, 2 * plant
        labels[y - half : y + half, x : x + half] = kind, plant, 2 * plant + 1
    return paint(labels)


def mark(*marks, path="marks.csv"):
    lines = [",".join(map(str, cells)) for cells in [("Image", "Class", "X", "Y"), *marks]]
    Path(path).write_text("\n".join(lines))
    return "--examples", path


def plants(image):
    """How many there are of each class and kind, by the row that they stand in."""
    own = [row for row in rows("out/plants.csv") if row["image"] == image]
    return Counter((round(float(row["y"]), -1), row["class"], row["kind"]) for row in own)


@pytest.fixture
def passes(cli, monkeypatch):
    save("in/a.png", bed())
    save("in/b.png", bed()[:, ::-1])
    return answer_from_paint(monkeypatch)


@pytest.mark.parametrize("command", ["predict", "count-leaves"])
def test_no_weeds_makes_every_plant_a_crop_with_its_leaves(cli, passes, command):
    arguments = command, *PREDICT[1:]
    cli(*arguments)
    default, made = contents("out", "*.csv"), len(passes)
    assert [by_image()["a.png"][name] for name in ("crops", "weeds", "leaves")] == ["4", "8", "8"]
    for options in (["--no-weeds"], []):
        assert cli(*arguments, *options).code == 0
        row = by_image()["a.png"]
        assert (row["crops"], row["weeds"], row["weed_cover"]) == ("12", "0", "0")
        assert {row["leaf_count"] for row in rows("out/plants.csv")} == {"2"}
    assert len(passes) == made
    cli(command, "in", "--out", "fresh", "--no-weeds")
    assert contents("fresh", "[!.]*.[pc][ns][gv]") == contents("out", "[!.]*.[pc][ns][gv]")
    cli(*arguments, "--weeds")
    assert contents("out", "*.csv") == default


def test_examples_name_weeds_and_remove_soil_in_every_image(cli, passes):
    cli(*PREDICT)
    default, made = contents("out", "*.csv"), len(passes)
    marks = [("a.png", "Crop", x, CROPS) for x in COLUMNS[:2]]
    marks += [("a.png", "Fat hen", x + 14, WEEDS) for x in COLUMNS[:2]]  # just beside them
    marks += [("a.png", "soil", x, SPECKS) for x in COLUMNS]
    for options in (mark(*marks, ("a.png", "soil", 0, 0)), []):
        ran = cli(*PREDICT, *options)
        assert (ran.code, "left out" in ran.err) == (0, False)
        assert plants("a.png") == {(CROPS, "crop", ""): 4, (WEEDS, "weed", "Fat hen"): 4}
        assert not pixels("out/semantics/a.png")[SPECKS].any()
        assert plants("b.png")[WEEDS, "weed", "Fat hen"] == 4
    assert len(passes) == made
    cli(*PREDICT, "--no-examples")
    assert contents("out", "*.csv") == default


def test_a_class_is_known_however_it_is_spelt_and_other_names_are_listed(cli, passes):
    crops = zip(("crops", "Crop.", "\uff43rop", "CROP"), COLUMNS, strict=True)
    weeds = zip(("Che\u0301nopode", "Ch\xe9nopode", "ch\xe9nopode"), COLUMNS, strict=False)
    marks = [("a.png", name, x, CROPS) for name, x in crops]
    ran = cli(*PREDICT, *mark(*marks, *(("a.png", name, x, WEEDS) for name, x in weeds)))
    assert "each of these is a kind of weed: Ch\xe9nopode.\n" in ran.err
    found = plants("a.png")
    assert found[CROPS, "crop", ""] == found[WEEDS, "weed", "Ch\xe9nopode"] == 4


def test_examples_beside_their_table_teach_other_images_and_are_predicted_once(cli, passes):
    save("site/taught.png", bed())
    marks = ("taught.png", "Fat hen", 30, WEEDS), ("taught.png", "Chickweed", 30, SPECKS)
    assert cli(*PREDICT, *mark(*marks, path="site/marks.csv")).code == 0
    found = plants("b.png")
    assert found[WEEDS, "weed", "Fat hen"] == found[SPECKS, "weed", "Chickweed"] == 4
    made = len(passes)
    shutil.copy("in/a.png", "in/c.png")
    assert (cli(*PREDICT).code, len(passes)) == (0, made + 1)
    assert plants("c.png") == plants("a.png")


def test_a_marked_plant_takes_its_class_whatever_the_others_say(cli, passes):
    marks = [("a.png", "crop", x, CROPS) for x in COLUMNS[1:]]
    cli(*PREDICT, *mark(*marks, ("a.png", "weed", COLUMNS[0], CROPS)))
    assert plants("a.png")[CROPS, "weed", ""] == 1
    assert plants("b.png")[CROPS, "crop", ""] == 4


def test_a_correction_outranks_new_classes_until_it_is_undone(cli, passes):
    cli(*PREDICT)
    path = Path("out/semantics/a.png")
    original, labels = path.read_bytes(), pixels(path).copy()
    labels[0, 0] = WEED
    content = save(path, labels).read_bytes()
    cli(*PREDICT, "--no-weeds")
    assert [row["weeds"] for row in by_image().values()] == ["8", "0"]
    assert path.read_bytes() == content
    path.write_bytes(original)
    cli(*PREDICT)
    assert [row["weeds"] for row in by_image().values()] == ["0", "0"]


@pytest.mark.parametrize("finished", [False, True])
def test_a_mosaic_takes_points_in_any_crs(cli, passes, finished):
    """The examples are in the last of its tiles."""
    write_mosaic(np.pad(bed(), ((400, 0), (400, 0), (0, 0)), "edge"))
    arguments = "predict", "m.tif", "--out", "out", "--tile", 512
    if finished:
        cli(*arguments)
    made = len(passes)
    marked = [*((x, WEEDS) for x in COLUMNS), (COLUMNS[0], SPECKS)]
    places = to_map(AT_1_MM, np.array(marked) + 400.5)
    classes = {"class": ["crop"] * 4 + ["Chickweed"]}
    points = geopandas.GeoDataFrame(classes, geometry=shapely.points(places), crs=UTM)
    points.to_crs("EPSG:4326").to_file("marks.gpkg")
    assert cli(*arguments, "--examples", "marks.gpkg").code == 0
    found = plants("m.tif")
    assert found[400 + WEEDS, "crop", ""] == found[400 + SPECKS, "weed", "Chickweed"] == 4
    assert band("out/leaf_instances/m.tif")[400 + WEEDS].any()
    assert "Chickweed" in set(geopandas.read_file("out/maps/m.plants.gpkg")["kind"])
    assert not finished or len(passes) == made
    cli(*arguments, "--no-weeds")
    assert by_image()["m.tif"]["weeds"] == "0"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("c.png", "crop", 30, 30), "neither among the inputs nor beside it"),
        (("a.png", "crop", 240, 30), "lies outside a.png, which is 240×240"),
        (("a.png", "crop", "left", 30), "not a number"),
        (("a.png", "", 30, 30), "has no class"),
        (("a.png", "crop", 60, 70), "no example lies on a plant"),
    ],
)
def test_wrong_examples_are_refused_before_anything_is_written(cli, passes, cells, message):
    ran = cli(*PREDICT, *mark(cells))
    assert (ran.code, Path("out").exists()) == (2, False)
    assert message in ran.err


def test_sheets_have_no_weeds(cli, passes):
    ran = cli("predict", "in", "--out", "out", "--task", "herbarium", "--no-weeds")
    assert (ran.code, "--no-weeds has no effect on the herbarium task" in ran.err) == (2, True)


def test_withheld_counts_come_with_advice(cli, monkeypatch):
    labels = np.zeros((240, 240, 3), np.uint8)
    labels[40:160, 40:160] = WEED, 1, 1
    save("in/a.png", paint(labels))
    answer_from_paint(monkeypatch)
    assert "pass --examples" in cli(*PREDICT).err
    assert by_image()["a.png"]["crops"] == ""
    assert "pass --examples" not in cli(*PREDICT, "--no-weeds").err
    assert by_image()["a.png"]["crops"] == "1"
