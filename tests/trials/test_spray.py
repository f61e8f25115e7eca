"""A spray map is one that a terminal can use as it is."""

import base64
import io
import re
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from helpers import rows
from mosaic_files import AT_1_MM, UTM, at_mm, write_mosaic, write_plots
from PIL import Image
from pyproj import CRS
from stand_in import answer_from_paint, paint

SPRAY = ("predict", "m.tif", "--out", "out", "--weed-cell", 0.1, "--spray-threshold", 0)


@pytest.fixture
def field(cli, monkeypatch):
    """Of 6 by 4 cells, with a weed in the field and one on the verge, which is the last column."""
    answer_from_paint(monkeypatch)
    labels = np.zeros((400, 600, 3), np.uint8)
    labels[110:140, 110:140, :2], labels[210:240, 520:550, :2] = (2, 1), (2, 2)
    write_mosaic(paint(labels))
    return paint(labels)


def in_pixels():
    zones = geopandas.read_file("out/maps/m.spray.shp")
    assert zones.crs == "EPSG:4326"
    assert set(zones.geom_type) == {"Polygon"} and zones.is_valid.all()
    return zones.set_geometry(zones.to_crs(UTM).affine_transform((~AT_1_MM).to_shapely()))


def is_same(shapes, true):
    return shapely.symmetric_difference(shapes.union_all(), true).area < 10


@pytest.mark.parametrize("option", ["--spray-boundary", "--plots"])
def test_the_map_has_a_rate_in_the_zones_and_zero_in_the_rest_of_the_field(cli, field, option):
    cli(*SPRAY, "--spray-rate", 50)
    assert rows("out/spray.csv")[0]["zones"] == "2"
    write_plots([(120, 30, 300, 370), (300, 30, 500, 370)], "edge.geojson", "EPSG:4326")
    ran = cli(
        *SPRAY, "--spray-rate", 187.5, "--spray-buffer", 0.05, option, "edge.geojson", "--json"
    )
    assert ran.report["counts"]["reused"] == 1
    zones = in_pixels()
    assert zones["rate"].tolist() == [187.5, 0]
    assert zones["spray"].tolist() == [1, 0]
    assert is_same(zones[:1], shapely.box(120, 50, 250, 250))
    assert is_same(zones, shapely.box(120, 30, 500, 370))
    (row,) = rows("out/spray.csv")
    assert float(row["field_m2"]) == pytest.approx(0.38 * 0.34, rel=1e-3)
    assert float(row["saved_fraction"]) == pytest.approx(1 - 130 * 200 / (380 * 340), abs=1e-3)


def test_the_report_draws_the_zones_and_the_boundary(cli, field):
    write_plots([(0, 0, 500, 400)], "edge.gpkg")
    cli(*SPRAY, "--spray-boundary", "edge.gpkg", "--spray-boundary-layer", "edge")
    assert cli(*SPRAY[:-2], "--no-spray-threshold").code == 0
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Spray map of m.tif" in page
    encoded = re.findall(r"data:image/jpeg;base64,([\w+/=]+)", page)[-1]
    picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded)))).astype(int)
    sprayed, spared, verge = picture[[170, 170, 20], [170, 400, 570]]
    assert sprayed[0] > sprayed[1] + 120
    assert spared == pytest.approx(field[170, 400], abs=4)
    assert verge.min() > 170


def test_ground_that_was_not_imaged_gets_no_rate_and_is_counted(cli, field):
    write_plots([(0, 0, 500, 600)], "edge.gpkg")
    assert (
        "0.1 m² of the field have no weed cover" in cli(*SPRAY, "--spray-boundary", "edge.gpkg").err
    )
    assert is_same(in_pixels(), shapely.box(0, 0, 500, 400))
    write_plots([(9000, 0, 9500, 600)], "edge.gpkg")
    assert "is empty, as no weed cell is within the boundary" in cli(*SPRAY).err
    assert rows("out/spray.csv")[0]["saved_fraction"] == ""


@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_a_mosaic_that_cannot_be_put_in_wgs_84_is_refused(cli, field, crs):
    write_mosaic(field, crs=crs)
    ran = cli(*SPRAY, "--mm-per-pixel", 1)
    assert (ran.code, Path("out").exists()) == (2, False)
    assert "cannot be put in WGS 84" in ran.err
    assert ("give --mm-per-pixel" in ran.err) == (crs is None)


def test_a_conversion_that_is_good_only_to_metres_is_named_on_every_run(cli, field):
    write_mosaic(field, crs="EPSG:27700", transform=Affine(0.001, 0, 450_000, 0, -0.001, 250_000))
    for _ in range(2):
        assert "may be off by 2 m here. So may the spray zones of m.tif" in cli(*SPRAY).err


def test_a_mosaic_with_no_weed_map_names_its_flag(cli, field):
    write_mosaic(field[:60, :60], transform=at_mm(16))
    assert "has no weed map: it is flagged cover_only." in cli(*SPRAY).err


def test_a_projection_with_heights_gets_all_its_maps(cli, field):
    write_mosaic(field, crs=CRS(UTM).to_3d().to_wkt())
    write_plots([(0, 0, 500, 400)])
    assert cli(*SPRAY, "--plots", "plots.gpkg").code == 0
    assert geopandas.read_file("out/maps/m.plants.gpkg").crs.to_epsg() == 32632
    assert is_same(in_pixels(), shapely.box(0, 0, 500, 400))
