"""`--no-weeds` and `--examples`: classes are decided again from stored predictions."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from helpers import by_image, contents, pixels, rows, save
from mosaic_files import AT_1_MM, UTM, band, write_mosaic, write_plots
from seed_bed import COLUMNS, CROPS, SPECKS, WEEDS, bed
from stand_in import answer_from_paint, paint

from plantseg.field.classifier import decide
from plantseg.field.result import AREA, CROP, WEED
from plantseg.geo.ground import to_map

PREDICT = ("predict", "in", "--out", "out", "--task", "phenobench")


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


@pytest.mark.parametrize("out", ["out", "other"])
def test_a_reviewed_folder_gives_its_plants_as_examples(cli, passes, out):
    """In one image, a person makes the large weeds crops and deletes the small ones."""
    cli(*PREDICT)
    teach = "predict", "in" if out == "out" else "in/b.png", "--out", out, "--examples", "out"
    refused = cli(*teach)
    assert (refused.code, "is accepted or corrected" in refused.err) == (2, True)
    assert "not an output folder" in cli(*teach[:-1], "in").err
    for layer in ("semantics", "plant_instances"):
        labels = pixels(path := Path(f"out/{layer}/a.png")).copy()
        labels[SPECKS - 10 :] = 0
        save(path, np.minimum(labels, CROP) if layer == "semantics" else labels)
    made = len(passes)
    assert cli(*teach).code == 0
    found = Counter(row["class"] for row in rows(f"{out}/plants.csv") if row["image"] == "b.png")
    assert found == {"crop": 8}
    assert len(passes) == made + 2 * (out == "other")
    tables = contents(out, "*.csv")
    assert cli(*teach[:-2]).code == 0
    assert (contents(out, "*.csv"), len(passes)) == (tables, made + 2 * (out == "other"))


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
        (("a.png", "crop", '"1,200"', 30), "thousands or decimals"),
        (("a" * 300, "crop", 30, 30), "neither among the inputs"),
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


def trial(doubtful):
    """Plots of 200 pixels: one sure, one closed, one bare, and some that are all weeds."""
    labels = np.zeros((200, 200 * (3 + doubtful), 3), np.uint8)
    boxes = [(CROP, 20, x, 30) for x in (20, 80, 140)] + [(WEED, 120, 80, 20)]
    boxes += [(CROP, y, x, 90) for y in (5, 105) for x in (205, 305)]
    boxes += [(WEED, 20, 620 + 200 * plot, 160) for plot in range(doubtful)]
    for plant, (kind, y, x, side) in enumerate(boxes, 1):
        labels[y : y + side, x : x + side] = kind, plant, plant
    labels[5:95, 395:405] = labels[50, 350]  # a leaf of the closed plot reaches into the bare one
    write_mosaic(paint(labels))
    write_plots([(x, 0, x + 200, 200) for x in range(0, labels.shape[1], 200)])
    return "predict", "m.tif", "--out", "out", "--plots", "plots.gpkg", "--weed-cell", 0.1


def test_a_mosaic_is_judged_plot_by_plot(cli, passes):
    arguments = trial(doubtful=1)
    ran = cli(*arguments, "--spray-threshold", 0)
    assert "pass --examples" in ran.err
    assert "leave out 1 plots" in ran.err
    assert by_image()["m.tif"]["flags"] == "closed_canopy"
    assert by_image()["m.tif"]["crops"] == ""

    def plots():
        names = "flags", "stand_count", "weeds", "mean_leaves_per_plant", "weed_cover"
        return [[row[name] for name in names] for row in rows("out/plots.csv")]

    judged = plots()
    assert judged == [
        ["", "3", "1", "1", "0.01"],
        ["closed_canopy", "", "", "", "0"],
        ["", "0", "0", "", "0"],
        ["doubtful_classes", "", "", "", ""],
    ]
    crops = [row for row in rows("out/plants.csv") if row["class"] == "crop"]
    assert {(row["plot_index"], row["leaf_count"]) for row in crops} == {("1", "1"), ("2", "")}
    assert np.isnan(band("out/maps/m.weed_cover.tif")).tolist() == [[False] * 6 + [True] * 2] * 2
    assert float(rows("out/spray.csv")[0]["sprayed_m2"]) == pytest.approx(0.01, rel=0.01)

    with rasterio.open("out/semantics/m.tif", "r+") as file:  # no edit lifts a flag
        file.write(np.zeros((1, 1, 1), np.uint8), window=((20, 21), (620, 621)))
    cli(*arguments)
    assert by_image()["m.tif"]["corrected"] == "true"
    assert plots() == judged

    cli(*arguments[:3], "taught", *arguments[4:], *mark(("m.tif", "crop", 700, 100)))
    assert rows("taught/plots.csv")[3]["stand_count"] == "1"


def test_a_sure_plot_keeps_its_figures_in_a_doubtful_mosaic(cli, passes, monkeypatch):
    def doubt_the_largest(features, *others):
        found = decide(features, *others)
        probabilities = np.where(features[:, AREA] > 20_000, 0.45, found.probabilities)
        return replace(found, probabilities=probabilities)

    monkeypatch.setattr("plantseg.field.mosaic.analysis.decide", doubt_the_largest)
    cli(*trial(doubtful=4))
    assert by_image()["m.tif"]["flags"] == "doubtful_classes;closed_canopy"
    assert by_image()["m.tif"]["crops"] == ""
    assert [row["stand_count"] for row in rows("out/plots.csv")] == ["3", "", "0", "", "", "", ""]
    assert np.isfinite(band("out/maps/m.weed_cover.tif")).tolist() == [[True] * 6 + [False] * 8] * 2


def test_withheld_counts_come_with_advice(cli, monkeypatch):
    labels = np.zeros((240, 240, 3), np.uint8)
    labels[40:160, 40:160] = WEED, 1, 1
    save("in/a.png", paint(labels))
    answer_from_paint(monkeypatch)
    assert "pass --examples" in cli(*PREDICT).err
    assert by_image()["a.png"]["crops"] == ""
    assert "pass --examples" not in cli(*PREDICT, "--no-weeds").err
    assert by_image()["a.png"]["crops"] == "1"
