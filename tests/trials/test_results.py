"""A trial's results: layers, heat maps, treatments, flights and spray zones."""

import base64
import io
import re
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from helpers import contents, judge, listed_in_report, rows
from mosaic_files import AT_1_MM, UTM, write_mosaic, write_plots
from PIL import Image
from stand_in import answer_from_paint, paint

from plantseg.io.tables.metadata import Metadata
from plantseg.trials.flights import flight_dates
from plantseg.trials.heat_map import EMPTY, SHADES, STRIPE, ColourScale, TrialMap
from plantseg.trials.levels import levels_of
from plantseg.trials.treatments import Mean

# The fifth hangs over the mosaic's edge, and the sixth misses it.
BOXES = [(x, 0, x + 100, 100) for x in range(0, 600, 100)]
BOOK = {
    "Plot": ["007", "008", "<b>9", "10", "11", "12"],
    "Variety": ["N120", "N80", "N120", "N80", "N80", "N80"],
    "rep": ["1", "1", "2", "2", "3", "4"],
}
TRIAL = ("predict", "in", "--out", "out", "--plots", "plots.gpkg")


def sow(name, stands):
    labels, number = np.zeros((100, 450, 3), np.uint8), 0
    for plot, stand in enumerate(stands):
        for row in range(stand):
            number += 1
            labels[10 + 20 * row : 20 + 20 * row, 100 * plot + 10 :][:, :10] = 1, number, number
    Path("in").mkdir(exist_ok=True)
    write_mosaic(paint(labels), f"in/{name}")


@pytest.fixture
def passes(cli, monkeypatch):
    write_plots(BOXES, **BOOK)
    return answer_from_paint(monkeypatch)


def test_plots_come_as_a_layer_and_plants_know_their_plot(cli, passes):
    sow("m.tif", [1, 2, 3, 4, 1])
    assert cli(*TRIAL).code == 0
    layer = geopandas.read_file("out/maps/m.plots.gpkg")
    assert layer.geom_equals(geopandas.read_file("plots.gpkg")).all()
    assert (layer["Plot"].tolist(), layer["rep"].tolist()) == (BOOK["Plot"], [1, 1, 2, 2, 3, 4])
    assert layer["stand_count"].fillna(-1).tolist() == [1, 2, 3, 4, 1, -1]
    assert layer["crop_cover"][1] == pytest.approx(0.02)
    for plant in rows("out/plants.csv"):
        assert plant["plot"] == BOOK["Plot"][int(float(plant["x"]) // 100)]


def test_flights_stand_side_by_side_and_are_never_summed(cli, passes):
    sow("a_2026-06-02.tif", [2, 4, 4, 4, 1])
    sow("b_20260515.tif", [1, 2, 3, 4, 1])
    assert cli(*TRIAL).code == 0
    keys = ("Variety", "flight_date", "plots", "stand_count", "stand_count_se")
    assert [[row[key] for key in keys] for row in rows("out/treatments.csv")] == [
        ["N80", "2026-05-15", "2", "3", "1"],
        ["N80", "2026-06-02", "2", "4", "0"],
        ["N120", "2026-05-15", "2", "2", "1"],
        ["N120", "2026-06-02", "2", "3", "1"],
    ]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert ("<dt>crops</dt>" in page, "<b>" in page, "3.0 ± 1.0" in page) == (False, False, True)
    assert "<td>11</td>" in page.partition("<h2>Mosaics</h2>")[2].partition("<td>15</td>")[0]
    maps = re.findall(r'<image href="data:image/png;base64,(.*?)"', page)
    for picture, stands in zip(maps, ([1, 2, 3, 4], [2, 4, 4, 4]), strict=False):
        shades = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture))))
        assert shades[100, 100:800:200].tolist() == [(n - 1) * (SHADES - 1) // 3 for n in stands]
        assert (set(shades[100, 850:950]), shades[100, 1100]) == ({STRIPE, EMPTY}, EMPTY)
    assert len(maps) == 2 * page.count('type="radio"') > 0


def test_a_rejected_mosaic_is_in_no_table_or_map_until_the_verdict_is_lifted(cli, passes):
    sow("a.tif", [2, 4, 4, 4, 1])
    sow("b.tif", [1, 2, 3, 4, 1])
    cli(*TRIAL, "--spray-threshold", 0)
    before = rows("out/plots.csv"), rows("out/treatments.csv"), rows("out/spray.csv")
    judge("a.tif", "rejected")
    assert "a.tif was rejected, so it has no spray zones" in cli(*TRIAL).err
    own = [row for row in rows("out/plots.csv") if row["image"] == "a.tif"]
    assert [(row["status"], row["stand_count"]) for row in own] == [("rejected", "")] * 5
    assert geopandas.read_file("out/maps/a.plots.gpkg")["stand_count"].isna().all()
    assert {row["image"] for row in rows("out/treatments.csv") + rows("out/spray.csv")} == {"b.tif"}
    assert contents("out/maps", "a.spray.*") == {}
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count("<image ") == page.count('type="radio"') > 0
    assert "<td>15</td>" not in page
    assert listed_in_report("Rejected images") == {"rejected": ["a.tif"]}

    judge("b.tif", "rejected")
    assert cli(*TRIAL).code == 0
    assert not Path("out/treatments.csv").exists()
    judge("a.tif", ""), judge("b.tif", "")
    cli(*TRIAL)
    assert (rows("out/plots.csv"), rows("out/treatments.csv"), rows("out/spray.csv")) == before


def test_a_changed_book_redoes_nothing_and_leaves_nothing_stale(cli, passes):
    sow("m.tif", [1, 2, 3, 4])
    cli(*TRIAL)
    write_plots(BOXES, name=list("abcdef"), rate=list("112233"))
    assert cli(*TRIAL, "--json").report["counts"]["reused"] == 1
    assert rows("out/plants.csv")[0]["plot"] == "a"
    assert 'top: 50.0%">b</span>' in Path("out/report.html").read_text(encoding="utf-8")
    assert not Path("out/treatments.csv").exists()
    assert cli(*TRIAL, "--treatment", "RATE").code == 0
    assert [row["stand_count"] for row in rows("out/treatments.csv")] == ["1.5", "3.5", ""]
    assert "its columns are name, rate" in cli(*TRIAL, "--treatment", "dose").err
    sow("m.tif", [1])
    assert cli(*TRIAL[:4], "--no-plots").code == 0
    assert contents("out", "treatments.csv") | contents("out", "*.plots.gpkg") == {}


def test_a_lost_table_of_plants_is_made_again_from_the_tiles(cli, passes):
    sow("m.tif", [1, 2])
    cli(*TRIAL)
    before = len(passes), rows("out/plants.csv")
    for path in Path("out/.plantseg/results").iterdir():
        path.unlink()
    assert (cli(*TRIAL).code, len(passes), rows("out/plants.csv")) == (0, *before)


@pytest.mark.parametrize("degrees", [0, 20, -35])
def test_a_heat_map_is_squared_with_the_page_and_not_mirrored(degrees):
    boxes = [shapely.box(x, y, x + 1, y + 1) for y in (0, 1) for x in (0, 1)]
    turned = [shapely.affinity.rotate(box, degrees, (0, 0)) for box in boxes]
    drawn = TrialMap(list(enumerate(map(shapely.get_coordinates, turned), 1)), list("abcd"), {})
    panel = drawn.draw({1: 0, 2: 1, 3: 2}, [], ColourScale(0, 3, 0))
    shades = np.asarray(Image.open(io.BytesIO(panel.picture)))[[[30], [-30]], [30, -30]]
    assert (shades.tolist(), drawn.north) == ([[42, EMPTY], [0, 21]], degrees)
    assert sorted(label.lines for label in panel.labels)[2:] == [["c", "2"], ["d", "—"]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2026-06-02 10:30", "2026/5/15"], {"b": "2026-05-15", "a": "2026-06-02"}),
        (["02/06/2026", "15/05/2026"], {"b": "2026-05-15", "a": "2026-06-02"}),
        (["6/2/2026", "5/15/2026"], {"b": "2026-05-15", "a": "2026-06-02"}),
        (["02.06.2026", ""], {"a": "2026-06-02", "b": None}),
        (["02/06/2026", "03/05/2026"], {"a": None, "b": None}),
        (["02/06/2026 10:30", "15-05-2026"], {"b": "2026-05-15", "a": "2026-06-02"}),
        (["soon", "15/05/2026"], {"b": "2026-05-15", "a": None}),
        (["2 June 2026", "15-May-2026"], {"b": "2026-05-15", "a": "2026-06-02"}),
    ],
)
def test_dates_are_read_only_where_they_can_mean_one_day(tmp_path, cells, expected):
    (path := tmp_path / "flights.csv").write_text("image,Date\na,{}\nb,{}\n".format(*cells))
    found = flight_dates("ab", Metadata(path, None, ["a", "b"]), tmp_path)
    assert list(found.items()) == list(expected.items())


def test_a_date_that_cannot_be_read_does_not_give_way_to_the_name(tmp_path, caplog):
    names = ["a_20260701.tif", "b_20260701.tif", "c_20260701.tif"]
    text = "image,flight date\n{},02/06/2026\n{},04/05/2026\n{},NA\n".format(*names)
    (path := tmp_path / "flights.csv").write_text(text)
    found = flight_dates(names, Metadata(path, None, names), tmp_path)
    assert [found[name] for name in names] == [None, None, "2026-07-01"]
    assert "Cannot tell which day '02/06/2026'" in caplog.text


@pytest.mark.parametrize(
    ("root", "image", "day"),
    [
        (".", "DJI_202605151030_001/result.tif", "2026-05-15"),
        (".", "20260515103059.tif", "2026-05-15"),
        ("2026-05-15", "ortho.tif", "2026-05-15"),
        ("2026-05-15/odm_orthophoto", "ortho.tif", "2026-05-15"),
        ("sown_2026-04-01", "2026-05-15.tif", "2026-05-15"),
        (".", "2026-05-15/stitched_20260701.tif", None),
        (".", "202605159999.tif", None),
    ],
)
def test_a_date_in_the_path(tmp_path, root, image, day):
    assert flight_dates([image], Metadata(None, None, []), tmp_path / root) == {image: day}


def test_treatments_ignore_letter_case_and_say_which_plots_have_none(cli, passes):
    write_plots(BOXES, Plot=list("123456"), Variety=["Alba", "alba ", "NA", "", "Alba", "#N/A"])
    sow("m.tif", [1, 0, 3, 4, 1])
    warnings = cli(*TRIAL, "--quiet").err
    assert "'Alba' and 'alba' differ only in letter case" in warnings
    assert "no Variety are left out of the treatment means: 3 (3, 4, 6)" in warnings
    assert "partly imaged are left out of the treatment means: 1" in warnings
    (row,) = rows("out/treatments.csv")
    assert [row[key] for key in ("Variety", "plots", "stand_count_n")] == ["Alba", "2", "2"]
    assert [row[f"exg{ending}"] for ending in ("_n", "_se", "_ci95")] == ["1", "", ""]


def test_genotypes_may_differ_in_letter_case_alone():
    assert levels_of("Genotype", ["Aa", "aa"] * 2) == ["Aa", "aa"] * 2
    assert levels_of("Genotype", ["Alba", "alba", "Alba", "Na"]) == ["Alba"] * 3 + ["Na"]


@pytest.mark.parametrize("plots", [3, 4, 8])
def test_a_treatments_interval_holds_its_level(plots):
    random = np.random.default_rng(0)
    for draws in (random.normal(12, 3, (1000, plots)), random.poisson(12, (1000, plots))):
        means = [Mean.of(values) for values in draws.tolist()]
        misses = [abs(mean.mean - 12) > mean.ci95 for mean in means if mean.ci95]
        assert 0.02 < np.mean(misses) <= 0.07


def test_plots_far_from_the_mosaic_are_refused_with_the_distance(cli, passes):
    sow("m.tif", [1])
    geopandas.read_file("plots.gpkg").set_crs(32633, allow_override=True).to_file("plots.gpkg")
    ran = cli(*TRIAL)
    assert (ran.code, passes) == (2, [])
    assert re.search(r"lie 42\d\.\d km from .*zone 33N, is wrong", ran.err)


def test_plots_that_convert_only_roughly_are_reported_on_every_run(cli, passes):
    sow("m.tif", [1])
    assert "may be off" not in cli(*TRIAL).err
    write_plots(BOXES, crs=31467, **BOOK)  # DHDN
    assert all("may be off by 3 m" in cli(*TRIAL).err for _ in range(2))


@pytest.mark.parametrize(("threshold", "buffer"), [(0, 0), (0.04, 0.03), (0.04, 0.25), (0.5, 1)])
def test_spray_zones_are_the_weedy_cells_and_their_buffer(cli, passes, threshold, buffer):
    labels, alpha = np.zeros((450, 600, 3), np.uint8), np.zeros((450, 600), np.uint8)
    alpha[:, :500] = 255
    weeds = {(0, 0): 30, (1, 1): 30, (4, 4): 30, (3, 0): 20}  # by cell; the last is just 4%
    for number, ((x, y), side) in enumerate(weeds.items(), 1):
        labels[100 * y + 5 :, 100 * x + 5 :][:side, :side, :2] = 2, number
    write_mosaic(np.dstack([paint(labels), alpha]), alpha="YES")
    predict = ("predict", "m.tif", "--out", "out", "--weed-cell", 0.1, "--json")
    cli(*predict, "--spray-threshold", 0.01)
    ran = cli(*predict, "--spray-threshold", threshold, "--spray-buffer", buffer)
    assert (ran.code, ran.report["counts"]["reused"]) == (0, 1)

    cells = [
        shapely.box(x, y, x + 1, y + 1) for (x, y), n in weeds.items() if n**2 > threshold * 1e4
    ]
    true = shapely.union_all(shapely.buffer(cells, 10 * buffer, join_style="mitre"))
    true = shapely.intersection(true, shapely.box(0, 0, 5, 4.5)) if cells else shapely.Polygon()
    zones = geopandas.read_file("out/maps/m.spray.shp")
    assert zones["area_m2"].sum() == pytest.approx(0.225, abs=1e-3)
    zones = zones[zones["spray"] == 1]
    found = zones.to_crs(UTM).affine_transform((~AT_1_MM).to_shapely()).scale(0.01, 0.01, 1, (0, 0))
    assert (zones.crs, zones.is_valid.all()) == ("EPSG:4326", True)
    assert shapely.symmetric_difference(found.union_all(), true).area < 1e-3
    assert zones["area_m2"].sum() == pytest.approx(true.area / 100, abs=1e-3)
    saved = float(rows("out/spray.csv")[0]["saved_fraction"])
    assert saved == pytest.approx(1 - true.area / 22.5, abs=1e-4)

    assert (cli(*predict, "--no-spray-threshold").code, len(contents("out", "*spray*"))) == (0, 7)
    assert (cli(*predict, "--weed-cell", 0.2).code, contents("out", "*spray*")) == (0, {})
