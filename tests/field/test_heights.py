"""`--dsm`: heights above sloping ground."""

from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.warp
from helpers import by_image, rows
from mosaic_files import EAST, NORTH, UTM, at_mm, write_mosaic, write_plots
from stand_in import answer_from_paint, paint

from plantseg.field.mosaic.bare_ground import BareGround
from plantseg.instances.percentiles import UpperPercentile

TALL = [0.12, 0.4, 0.9]  # metres; the last is a weed
PREDICT = "predict", "in", "--out", "out", "--plots", "plots.gpkg", "--dsm", "in/dsm.tif"


def ground(y, x):
    """Of places in metres."""
    return 412 + 0.15 * x - 0.08 * y


@pytest.fixture
def field(cli, monkeypatch):
    """Three plants in two plots, on 0.8 m of a slope. Returns the surface, at 4 mm."""
    passes = answer_from_paint(monkeypatch)
    monkeypatch.setattr("plantseg.batch.mosaic.stages.BLOCK", 512)
    labels, surface = np.zeros((400, 800, 3), np.uint8), ground(*np.indices((100, 200)) * 0.004)
    for number, (left, tall) in enumerate(zip((100, 480, 700), TALL, strict=True), 1):
        labels[160:220, left : left + 60] = (1, number, number) if number < 3 else (2, number, 0)
        surface[40:55, left // 4 : left // 4 + 15] += tall
    Path("in").mkdir()
    write_mosaic(paint(labels), "in/m.tif")
    write_plots([(0, 0, 300, 400), (400, 0, 800, 400), (300, 0, 400, 400)])
    return surface, passes


def write_model(values, path="in/dsm.tif", kind=np.float32, **options):
    write_mosaic(values.astype(kind)[..., None], path, **{"transform": at_mm(4)} | options)


def heights(table):
    return [float(row["height_m"] or "nan") for row in rows(f"out/{table}.csv")]


def test_plants_and_plots_get_their_heights_and_new_models_predict_nothing(cli, field):
    surface, passes = field
    write_model(surface)
    assert cli(*PREDICT).code == 0
    assert (list(by_image()), by_image()["m.tif"]["flags"]) == (["m.tif"], "")
    assert heights("plants") == pytest.approx(TALL, abs=0.005)
    assert heights("plots") == pytest.approx([*TALL[:2], np.nan], abs=0.005, nan_ok=True)
    layer = geopandas.read_file("out/maps/m.plants.gpkg")
    assert layer["height_m"].tolist() == pytest.approx(TALL, abs=0.005)

    passes.clear()
    terrain = ground(*np.indices((100, 200)) * 0.004)
    for lower, flags, offset in (
        (0.05, "", 0.05),
        (0.3, "dtm_mismatch", 0.3),
        (47, "dtm_mismatch", np.nan),
    ):
        write_model(terrain - lower, "dtm.tif")
        cli(*PREDICT, "--dtm", "dtm.tif")
        assert heights("plants") == pytest.approx(np.add(TALL, offset), abs=0.005, nan_ok=True)
        assert by_image()["m.tif"]["flags"] == rows("out/plots.csv")[0]["flags"] == flags

    surface[:, :70] = -32767  # a nodata value that is not declared
    write_model(surface)
    cli(*PREDICT, "--no-dtm")
    assert heights("plants") == pytest.approx([np.nan, *TALL[1:]], abs=0.005, nan_ok=True)
    assert [row["flags"] for row in rows("out/plots.csv")] == ["no_height", "", ""]
    assert not passes


def test_a_surface_may_have_another_crs_and_be_in_whole_hundredths_of_a_foot(cli, field):
    (lon,), (lat,) = rasterio.warp.transform(UTM, "EPSG:4326", [EAST], [NORTH])
    grid = rasterio.Affine(5e-8, 0, lon, 0, -3e-8, lat)
    warped = np.zeros((120, 230))
    place = {"src_transform": at_mm(4), "src_crs": UTM, "dst_crs": "EPSG:4326"}
    rasterio.warp.reproject(field[0], warped, dst_transform=grid, **place)
    values = (warped / 0.003048 - 130_000).round().clip(0)
    write_model(values, kind=np.uint16, crs="EPSG:4326", transform=grid, nodata=0)
    with rasterio.open("in/dsm.tif", "r+") as file:
        file.units, file.scales, file.offsets = ["ft"], [0.01], [1300]
    assert cli(*PREDICT).code == 0
    assert heights("plants") == pytest.approx(TALL, abs=0.01)


def test_each_flight_takes_its_own_surface(cli, field):
    Path("in/m.tif").rename("in/may.tif")
    Path("in/june.tif").write_bytes(Path("in/may.tif").read_bytes())
    write_model(field[0], "dsm.tif")
    predict = "predict", "in", "--out", "out", "--dsm"
    assert "may belong to in/june.tif or to in/may.tif" in cli(*predict, "dsm.tif").err
    Path("dsm.tif").rename("may_dsm.tif")
    assert "no --dsm, and so no heights: 1" in cli(*predict, "may_dsm.tif").err
    assert heights("plants") == pytest.approx([np.nan] * 3 + TALL, abs=0.005, nan_ok=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": np.uint8}, "is a picture"),
        ({"crs": None}, "has no map grid with a CRS"),
        ({"crs": "EPSG:32633"}, "shows no part of"),
        ({"crs": "EPSG:2263"}, "in feet or in metres"),
    ],
)
def test_an_unfit_surface_is_refused_before_any_work(cli, field, options, message):
    write_model(field[0] % 256, **options)
    ran = cli(*PREDICT)
    assert (ran.code, message in ran.err, Path("out").exists()) == (2, True, False)


def test_the_ground_is_followed_under_closed_plots_but_not_far_into_a_closed_field():
    y, x = (np.indices((200, 400)) + 0.5) * 0.05
    true = ground(y, x) + 0.05 * np.sin(x / 2)
    is_soil = ((y % 5 < 0.6) | (x % 2.5 < 0.4)) & (x < 13)
    is_bridged = is_soil & (abs(x - 5.2) < 0.3) & (abs(y - 3) < 1)
    bare, whole = BareGround(x.shape, 0.05), np.s_[0:200, 0:400]
    bare.add(whole, true + 0.5 * (is_bridged | ~is_soil), is_soil)
    bare.fit()
    errors = bare.level(whole) - true
    assert abs(errors[(x < 13) & (y < 8)]).max() < 0.02
    assert np.isnan(errors[x > 16.5]).all()


def test_a_percentile_by_blocks_is_that_of_the_whole():
    rng = np.random.default_rng(0)
    ids, values = rng.integers(1, 5, 9000), rng.random(9000)
    values[(ids == 4) & (values < 0.6)] = np.nan
    tops = UpperPercentile(0.98, 0.001)
    for part in np.split(np.arange(9000), 3):
        tops.add(ids[part], values[part])
    true = [np.quantile(values[ids == n], 0.98, method="inverted_cdf") for n in (1, 2, 3)]
    found = tops.of(np.arange(1, 6), least=3)
    assert found[:3].tolist() == pytest.approx(true, abs=0.001)
    assert found.mask.tolist() == [False, False, False, True, True]
