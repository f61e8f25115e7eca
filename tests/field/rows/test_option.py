"""`--rows` through the commands, on an exact stand that a stand-in for the network finds."""

from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import by_image, contents, rows, save
from scipy import ndimage

import plantseg
from plantseg.errors import UsageError
from plantseg.field.result import CROP, WEED, PanopticResult
from plantseg.inference.predictor import Predictor
from plantseg.review.routes import create_app
from plantseg.review.session import Session

# Four rows down the image, 100 px apart. Each has two runs of 10 plants, 40 px apart, and an alley.
XS, YS = (100, 200, 300, 400), (*range(40, 401, 40), *range(600, 961, 40))
MISSING = {(100, 120), (300, 200), (300, 240)}
CROPS = [(x, y) for x in XS for y in YS if (x, y) not in MISSING]
WEEDS = [(100, 120), (150, 300), (250, 700)]
MM = 2
TRANSFORM = Affine(0.002 * 0.9996, 0, 500_000, 0, -0.002 * 0.9996, 5_600_000)
UTM = "EPSG:32632"


def picture(crops=CROPS, weeds=WEEDS):
    """A plant is a square whose red says its class."""
    pixels = np.full((1000, 500, 3), 100, np.uint8)
    for kind, places in ((CROP, crops), (WEED, weeds)):
        for x, y in places:
            pixels[y - 8 : y + 9, x - 8 : x + 9, 0] = kind
    return pixels


@pytest.fixture(autouse=True)
def passes(tmp_path, monkeypatch):
    passes = []

    def predict(_, image, **__):
        passes.append(image.size)
        semantics = np.where(image.pixels[..., 0] <= WEED, image.pixels[..., 0], 0)
        plants, count = ndimage.label(semantics)
        scores = dict.fromkeys(range(1, count + 1), 0.9)
        leaves = plants * (semantics == CROP)
        return PanopticResult(semantics, plants, leaves, plant_scores=scores, leaf_scores=scores)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Predictor, "predict", predict)
    monkeypatch.setattr("plantseg.batch.photograph.screen", lambda *_: [])
    save("in/stand.png", picture())
    save("in/pot.png", picture([(250, 500)], []))
    return passes


def run(command=plantseg.predict, **options):
    return command("in", "out", task="phenobench", **{"mm_per_pixel": MM, "rows": True} | options)


def write_mosaic(pixels, transform=TRANSFORM):
    shape = {"height": len(pixels), "width": pixels.shape[1], "count": 3, "dtype": "uint8"}
    with rasterio.open("m.tif", "w", "GTiff", crs=UTM, transform=transform, **shape) as file:
        file.write(np.moveaxis(pixels, -1, 0))


def write_plots(*shapes):
    outlines = geopandas.GeoSeries(shapes, crs=UTM).affine_transform(TRANSFORM.to_shapely())
    outlines.to_file("plots.gpkg")


def check_rows(table):
    table = table.sort_values(["start_x", "start_y"])
    assert table["stand_count"].tolist() == [9, 10, 10, 10, 8, 10, 10, 10]
    assert table["gaps"].tolist() == [1, 0, 0, 0, 1, 0, 0, 0]
    assert table["missing_plants"].tolist() == [1, 0, 0, 0, 2, 0, 0, 0]
    assert np.allclose(table[["length_m", "spacing_cm"]], (0.72, 8), 1e-3)
    intervals = [40] * 7 + [80]
    cv = np.std(intervals, ddof=1) / np.mean(intervals)
    assert table["spacing_cv"].tolist()[:2] == pytest.approx([cv, 0], abs=1e-3)


def test_a_photograph_gives_its_rows_and_gaps_and_a_pot_gives_none(cli):
    ran = cli(
        "predict", "in", "--out", "out", "--task", "phenobench", "--rows", "--mm-per-pixel", MM
    )
    assert ran.code == 0 and "1 no_rows" in ran.err
    table, plants, gaps = (pandas.read_csv(f"out/{n}.csv") for n in ("rows", "plants", "gaps"))
    check_rows(table)
    assert (
        table["row_id"].tolist() == list(range(1, 9)) and table["start_x"].is_monotonic_increasing
    )
    assert plants.groupby("row_id").size().tolist() == table["stand_count"].tolist()
    assert plants[plants["row_id"].isna()]["class"].tolist() == ["crop", *["weed"] * 3]
    assert gaps[["start_y", "end_y", "length_m"]].to_numpy().tolist() == [
        [80, 160, 0.16],
        [160, 280, 0.24],
    ]
    pot, stand = by_image().values()
    assert (pot["rows"], pot["gaps"], pot["flags"]) == ("0", "", "no_rows")
    assert (stand["rows"], stand["missing_plants"], stand["row_spacing_cm"]) == ("8", "3", "20")
    assert "rows: 8, gaps: 2, missing plants: 3" in Path("out/report.html").read_text()


def test_with_no_scale_lengths_are_in_pixels_alone():
    run(mm_per_pixel=None)
    lengths = {
        (r["row_length_px"], r["spacing_px"], r["length_m"], r["spacing_cm"])
        for r in rows("out/rows.csv")
    }
    assert lengths == {("360", "40", "", "")}


@pytest.mark.parametrize("command", [plantseg.predict, plantseg.count_leaves])
def test_a_finished_folder_gains_rows_with_no_new_prediction(command, passes):
    run(command, rows=False)
    plain = contents("out", "*.csv")
    assert run(command).counts.reused == len(passes) == 2
    check_rows(pandas.read_csv("out/rows.csv"))
    added = contents("out", "*.csv")
    run(command, rows=False)
    assert plain.items() <= contents("out", "*.csv").items()
    run(command, overwrite=True)
    assert contents("out", "*.csv") == added


@pytest.mark.parametrize("latest_run_had_rows", [True, False])
def test_rows_follow_a_correction_in_review(latest_run_had_rows):
    run()
    run(rows=latest_run_had_rows)
    page = create_app(Session(Path("out")), "token").test_client()
    number = next(r[0] for r in page.get("/token/api/images").json if r[1] == "stand.png")
    path = f"/token/api/images/{number}"
    edit = {"kind": "edit", "view": "plants", "tool": "switch", "points": [(100, 120)], "width": 1}
    page.post(path, json={"result": page.get(path).json["result"], "actions": [edit]})
    if not latest_run_had_rows:
        run()
    assert [gap["missing_plants"] for gap in rows("out/gaps.csv")] == ["2"]
    assert sum(int(row["stand_count"]) for row in rows("out/rows.csv")) == len(CROPS) + 1
    edited = contents("out", "*.csv")
    run()
    assert contents("out", "*.csv") == edited


def test_a_closed_canopy_has_no_figures_for_rows(monkeypatch):
    found = Predictor.predict
    monkeypatch.setattr("plantseg.field.measure.quality.CLOSED_PLANT_COVER", 0.01)
    sure = {"crop_probabilities": np.full(100, 0.99)}
    monkeypatch.setattr(Predictor, "predict", lambda *given: replace(found(*given), **sure))
    run()
    stand = by_image()["stand.png"]
    assert (stand["rows"], stand["flags"], rows("out/rows.csv")) == ("", "closed_canopy", [])


def test_sheets_have_no_rows():
    with pytest.raises(UsageError, match="--rows has no effect"):
        plantseg.predict("in", "out", task="herbarium", rows=True)


def test_a_loaded_model_gives_rows_too():
    result = plantseg.load_model("field-rosettes", mm_per_pixel=MM)("in/stand.png")
    check_rows(result.table("rows"))
    assert result.table("plants", rows=True)["row_id"].count() == len(CROPS)
    assert "row_id" not in result.table("plants")
    plain, drawn = result.plot(), result.plot(rows=True)
    assert drawn.getpixel((300, 220))[1] < 50 < plain.getpixel((300, 220))[1]
    assert drawn.getpixel((300, 500)) == plain.getpixel((300, 500))


def test_a_finished_mosaic_gains_layers_and_sums_for_its_plots(passes):
    write_mosaic(picture())
    write_plots(
        shapely.box(50, 10, 250, 430), shapely.box(250, 10, 450, 430), shapely.box(0, 450, 500, 550)
    )
    plantseg.predict("m.tif", "out", plots="plots.gpkg")
    assert "missing_plants" not in rows("out/plots.csv")[0]
    passes.clear()
    report = plantseg.predict("m.tif", "out", plots="plots.gpkg", rows=True)
    assert not passes
    check_rows(table := report.table("rows"))
    assert table.groupby("plot_index")["stand_count"].sum().tolist() == [19, 18]
    plots = report.table("plots")
    assert plots["rows"].tolist() == [2, 2, 0] and plots["flags"].isna().all()
    sums = plots[["row_length_m", "spacing_cm", "gaps", "missing_plants"]]
    assert np.allclose(sums[:2], [(1.44, 8, 1, 1), (1.44, 8, 1, 2)], 1e-3)

    lines, gaps, plants = (
        geopandas.read_file(f"out/maps/m.{n}.gpkg") for n in ("rows", "gaps", "plants")
    )
    assert lines.crs == UTM and np.allclose(lines.length, 0.72, 1e-3)
    for row in lines.itertuples():
        own = plants[plants["row_id"] == row.row_id]
        assert len(own) == row.stand_count and own.distance(row.geometry).max() < 1e-4
    assert gaps["plot_index"].tolist() == [1, 2]
    assert gaps.centroid[0].coords[0] == pytest.approx(
        rasterio.transform.xy(TRANSFORM, 120, 100), abs=1e-4
    )


def test_a_plot_is_flagged_where_its_edge_cuts_a_row():
    write_mosaic(picture())
    whole = shapely.box(50, 570, 450, 990)
    plots = {
        whole: False,
        shapely.box(50, 660, 450, 900): False,  # a buffer at both ends
        shapely.box(50, 570, 300.5, 990): True,  # along a row
        shapely.box(50, 460, 450, 820): True,  # slipped
        shapely.Polygon([(50, 570), (150, 570), (350, 990), (50, 990)]): True,  # aslant
    }
    write_plots(*plots)
    plantseg.count_leaves("m.tif", "out", plots="plots.gpkg", rows=True)
    assert ["edge_cuts_row" in plot["flags"] for plot in rows("out/plots.csv")] == [*plots.values()]


def test_lengths_are_true_where_pixels_are_not_square():
    write_mosaic(
        picture(),
        Affine(0.0006 * 0.9996, 0.0016 * 0.9996, 500_000, 0.0008 * 0.9996, -0.0012 * 0.9996, 5e6),
    )
    check_rows(plantseg.predict("m.tif", "out", rows=True).table("rows"))


def test_a_mosaic_with_no_rows_has_empty_layers():
    write_mosaic(picture([], WEEDS))
    write_plots(shapely.box(0, 0, 500, 500))
    plantseg.predict("m.tif", "out", plots="plots.gpkg", rows=True)
    assert by_image()["m.tif"]["flags"] == "no_rows" and rows("out/plots.csv")[0]["rows"] == "0"
    assert geopandas.read_file("out/maps/m.rows.gpkg").empty and not rows("out/gaps.csv")
