"""`--grid`, `--plots` in pixels and `--field-book`, from the command line."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import judge, listed_in_report, pixels, rows, save
from mosaic_files import write_mosaic, write_plots
from stand_in import answer_from_paint, paint

import plantseg
from plantseg.field.measure.pots import POT_OUTLINES, POT_SUMS

RUN = ("predict", "in", "--out", "out")
GRID = (*RUN, "--grid", "2x3")
FIGURES = ("plot", "plant_area_px", "stand_count", "leaves")
SOWN = [
    ["A1", "400", "1", "2"],
    ["A2", "0", "0", "0"],
    ["A3", "400", "1", "2"],
    ["B1", "1000", "1", "2"],
    ["B2", "0", "0", "0"],
    ["B3", "400", "1", "2"],
]
LAYOUT = "Pot,Genotype\na01,wt\nA-3,<b>m\nB1,wt\nB3,<b>m\n"


def sow(name="a.png"):
    """Pots of 60 pixels. A leaf of B1 reaches far into B2."""
    labels = np.zeros((120, 180, 3), np.uint8)
    for plant, (y, x) in enumerate([(20, 20), (20, 140), (80, 140), (75, 15)], 1):
        labels[y : y + 20, x : x + 10] = 1, plant, 2 * plant - 1
        labels[y : y + 20, x + 10 : x + 20] = 1, plant, 2 * plant
    labels[75:105, 15:25], labels[75:105, 25:40], labels[85:90, 40:90] = (1, 4, 7), *[(1, 4, 8)] * 2
    return save(f"in/{name}", paint(labels))


def cells(table, *columns):
    return [[row[name] for name in columns] for row in rows(f"out/{table}.csv")]


@pytest.fixture(autouse=True)
def passes(cli, monkeypatch):
    sow()
    return answer_from_paint(monkeypatch)


def test_each_pot_has_its_whole_plants_and_the_geo_extra_is_not_needed(cli, monkeypatch):
    for name in ("shapely", "geopandas", "rasterio", "plantseg.trials.plot_file"):
        monkeypatch.setitem(sys.modules, name, None)
    Path("book.csv").write_text(LAYOUT)
    ran = cli(*GRID, "--field-book", "book.csv", "--mm-per-pixel", 1)
    assert (ran.code, "2 (A2, B2)" in ran.err) == (0, True)
    assert cells("plots", *FIGURES) == SOWN
    assert cells("plots", "Genotype", "plant_area_cm2")[:2] == [["wt", "4"], ["", "0"]]
    assert sorted(cells("plants", "plot", "area_px")) == [x[:2] for x in SOWN if x[2] == "1"]
    assert cells("treatments", "Genotype", "plots", "plant_area_px", "plant_area_px_se") == [
        ["<b>m", "2", "400", "0"],
        ["wt", "2", "700", "300"],
    ]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert ("7.0 ± 3.0" in page, "<b>" in page, "Plants stand in 4 of 6" in page) == (1, 0, 1)


def test_pots_can_be_added_changed_and_dropped_without_predicting_again(cli, passes):
    cli(*RUN, "--task", "phenobench")
    done = len(passes)
    Path("book.csv").write_text("row,column,line\n1,1,x\n2,1,y\n")
    cli(*GRID, "--field-book", "book.csv")
    assert [x for x in cells("plots", "plot", "line") if x[1]] == [["A1", "x"], ["B1", "y"]]
    for width, area in ((60, "400"), (180, "800")):
        Path("pots.csv").write_text(f"pot,x,y,width,height\nA1,0,0,{width},60\n")
        assert cli(*RUN, "--plots", "pots.csv").code == 0
        assert cells("plots", "plot", "line", "plant_area_px") == [["A1", "x", area]]
    assert sorted(cells("plants", "plot")) == [[""], [""], ["A1"], ["A1"]]
    assert cli(*RUN, "--no-plots").code == 0
    assert {path.name for path in Path("out").glob("*.csv")} == {
        f"{name}.csv" for name in ("images", "plants", "leaves")
    }
    assert len(passes) == done


def test_corrected_rejected_and_failed_images(cli):
    sow("b.png").write_bytes(b"no image")
    save("in/c.png", pixels("in/a.png")[::-1])
    cli(*GRID)
    for layer in ("semantics", "plant_instances", "leaf_instances"):
        labels = pixels(f"out/{layer}/a.png").copy()
        labels[:60, :60] = 0
        save(f"out/{layer}/a.png", labels)
    judge("c.png", "rejected")
    assert cli(*RUN).code == 1
    assert cells("plots", "image", "status", "stand_count")[::6] == [
        ["a.png", "ok", "0"],
        ["b.png", "failed", ""],
        ["c.png", "rejected", ""],
    ]


@pytest.mark.parametrize(("score", "counted"), [(0.7, False), (0.97, True), (None, True)])
def test_a_grey_thing_is_no_plant_if_the_model_doubts_it(score, counted):
    ids = np.zeros((20, 80), np.int32)
    ids[5:15] = np.repeat([1, 2, 3, 4], 20)
    colours = np.array([(0, 0, 0), (60, 130, 50), (60, 130, 50), (90, 40, 100), (170, 170, 150)])
    image = SimpleNamespace(pixels=colours.astype(np.uint8)[ids], resolution=None)
    Path("pots.csv").write_text("x,y,width,height\n40,0,20,20\n60,0,20,20\n")

    def last_two(accepted):
        result = SimpleNamespace(plants=ids, plant_pixels=ids > 0)
        result.predicted = SimpleNamespace(accepted=accepted)
        tables = POT_OUTLINES.measure(image, result, None, Path("pots.csv"))
        tables["images"][0]["crops"] = 4
        plant = {"area_px": 200, "class": "crop", "leaf_count": 2, "touches_edge": False}
        scores = enumerate([0.97, 0.97, 0.9, score], 1)
        tables["plants"] = [plant | {"plant_id": n, "score": x} for n, x in scores]
        pots = POT_SUMS.measure.derive(ids.shape, tables)["plots"]
        return [(x["stand_count"], x["plant_cover"], x["flags"]) for x in pots]

    plant = 1, 0.5, []  # the first is purple, and doubtful too
    assert last_two(False) == [plant, plant if counted else (0, 0, ["grey_object"])]
    assert last_two(True) == [plant, plant]


def test_a_grey_thing_counts_once_its_image_is_accepted(cli, monkeypatch):
    monkeypatch.setattr("plantseg.field.measure.pots.greyest", lambda _, ids: [int(ids[30, 30])])
    monkeypatch.setattr("plantseg.field.measure.pots.grey_objects", lambda grey, _: set(grey))
    cli(*GRID)
    assert cells("plots", "stand_count", "flags")[0] == ["0", "grey_object"]
    assert sorted(cells("plants", "plot")) == [[""], ["A3"], ["B1"], ["B3"]]
    judge("a.png", "accepted")
    cli(*RUN)
    assert cells("plots", *FIGURES) == SOWN


def test_count_leaves_and_python_take_a_grid():
    plantseg.count_leaves("in", "out", grid=(2, 3))
    assert cells("plots", *FIGURES) == SOWN


def polygon(name, flip=1):
    ring = [[x, flip * y] for x, y in [(0, 60), (60, 60), (60, 120), (0, 120), (0, 60)]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return json.dumps({"type": "Feature", "properties": {"name": name}, "geometry": geometry})


CIRCLE = {"label": "p", "shape_type": "circle", "points": [[30, 90], [30, 62]]}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("p.geojson", polygon("p")),
        ("qgis.geojson", polygon("p", flip=-1)),
        ("labelme.json", json.dumps({"shapes": [CIRCLE]})),
        ("p.csv", "plot;x;y;radius\np;30,5;90;28\n"),
        ("p.csv", "name,x0,y0,x1,y1\np,0,60,60,120\n"),
        ("imagej.csv", " ,Label,X,Y,BX,BY,Width,Height\n1,p,30,90,0,60,60,60\n"),
    ],
)
def test_outlines_as_tools_save_them(cli, file, text):
    Path(file).write_text(text)
    assert cli(*RUN, "--plots", file).code == 0
    assert cells("plots", *FIGURES) == [["p", "1000", "1", "2"]]


def test_pots_that_are_cut_off_overgrown_or_hold_unparted_foliage(cli, monkeypatch):
    labels = np.zeros((100, 200, 3), np.uint8)
    labels[:40, :60], labels[50:80, 100:120] = (1, 1, 1), (1, 2, 2)
    save("in/a.png", paint(labels))
    boxes = "cut,0,0,40,40 under,40,0,80,40 tuft,90,40,130,90 half,180,0,220,40 off,300,0,340,40"
    Path("p.csv").write_text("\n".join(["plot,x0,y0,x1,y1", *boxes.split()]))
    cli(*RUN, "--plots", "p.csv")
    plants = pixels("out/plant_instances/a.png").copy()
    plants[50:] = 0
    save("out/plant_instances/a.png", plants)
    cli(*RUN)
    assert cells("plots", "status", "imaged_fraction", *FIGURES[1:3], "flags") == [
        ["ok", "1", "2400", "1", "cut_by_edge"],
        ["ok", "1", "0", "0", "overgrown"],
        ["ok", "1", "600", "", "closed_canopy"],
        ["ok", "0.5", "0", "0", ""],
        ["not_imaged", "0", "", "", ""],
    ]
    assert listed_in_report("Flagged plots")["overgrown"] == ["a.png under"]


def test_each_tray_has_its_own_layout(cli):
    Path("in/a.png").unlink()
    for name in ("tray1_day2.png", "Tray-02_day1.png", "x.png", "y.png"):
        sow(name)
    Path("book.csv").write_text("tray,pot,genotype\n1,A1,wt\n2,A1,m\n3,A1,n\n")
    Path("images.csv").write_text("image,tray\nx.png,3\n")
    ran = cli(*GRID, "--field-book", "book.csv", "--metadata", "images.csv")
    assert "get no layout: 1, such as y.png" in ran.err
    assert dict(cells("plots", "image", "genotype")[::6]) == {
        "tray1_day2.png": "wt",
        "Tray-02_day1.png": "m",
        "x.png": "n",
        "y.png": "",
    }
    assert sorted(cells("treatments", "genotype")) == [["m"], ["n"], ["wt"]]


def test_a_mosaics_plots_take_a_field_book(cli):
    write_mosaic(pixels("in/a.png"), "m.tif")
    write_plots([(0, 0, 90, 120), (90, 0, 180, 120)], plot=["101", "102"])
    Path("book.csv").write_text("entry,plot,variety\n101,102.0,b\n102,101.0,a\n")
    options = "--plots", "plots.gpkg", "--field-book", "book.csv", "--treatment", "variety"
    assert cli("predict", "m.tif", "--out", "out", *options).code == 0
    assert cells("plots", "plot", "variety") == [["101", "a"], ["102", "b"]]
    assert cells("treatments", "variety", "stand_count") == [["a", "2"], ["b", "2"]]
    assert "--grid is for photographs" in cli("predict", "m.tif", "--out", "x", *GRID[-2:]).err


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ("--grid 24", "", "ROWSxCOLUMNS"),
        ("--grid 0x3", "", "ROWSxCOLUMNS"),
        ("--grid 2x3 --plots f.csv", "", "only one"),
        ("--grid 2x3 --task herbarium", "", "for field images"),
        ("--grid 2x3 --treatment line", "", "--field-book"),
        ("--field-book f.csv", LAYOUT, "needs --plots or --grid"),
        ("--grid 2x3 --field-book f.csv", "pot,line\n1,a\n2,b\n", "a name such as A1"),
        ("--grid 2x3 --field-book f.csv", "pot,line\nA1,a\nA1,b\n", "different rows for A1"),
        ("--grid 2x3 --field-book f.csv", "tray,pot\n1,A1\n2,A1\n", "which tray"),
        ("--plots f.csv", LAYOUT, "use --field-book"),
        ("--plots f.csv", "x,y,radius\n1,2,wide\n", "needs numbers"),
        ("--plots f.csv", "x,y,radius\n9.1,50.2,0.001\n", "hardly a pixel"),
        ("--plots f.csv", "x,y,radius\n500000,5500000,9\n", "not in a photograph's pixels"),
    ],
)
def test_wrong_usage_writes_nothing(cli, options, text, message):
    Path("f.csv").write_text(text)
    ran = cli(*RUN, *options.split())
    assert (ran.code, message in ran.err, Path("out").exists()) == (2, True, False)
