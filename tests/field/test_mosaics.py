import os
import shutil
import signal
import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import contents, rows, save
from mosaic_files import AT_1_MM, EAST, NORTH, UTM, band, write_mosaic, write_plots
from pyproj import CRS, Transformer
from stand_in import (
    PaintBackend,
    answer_from_paint,
    field_labels,
    one_plant,
    paint,
    painted_field,
    same_instances,
)

from plantseg.batch.options import request_type
from plantseg.batch.runner import run_batch
from plantseg.field.result import PanopticResult
from plantseg.field.task import TASK
from plantseg.geo.mosaic import open_mosaic
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import read_image
from plantseg.task.measure import Measurement, TableMeasurement

LAYERS = ("semantics", "plant_instances", "leaf_instances")
PREDICT = ("predict", "m.tif", "--out", "out", "--tile", 512)


@pytest.fixture
def passes(monkeypatch):
    monkeypatch.setattr("plantseg.batch.mosaic.stages.BLOCK", 512)
    return answer_from_paint(monkeypatch)


@pytest.fixture
def truth(cli, passes):
    write_mosaic(painted_field())
    return field_labels()


def test_the_measurement_in_the_architecture_page_works(truth, monkeypatch, request):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    exec(page.split("```python\n")[1].split("```")[0], names := {"__name__": "greenness"})
    offered = [*TASK.measurements["predict"], names["GREENNESS"]]
    monkeypatch.setitem(TASK.measurements, "predict", offered)
    request_type.cache_clear()
    request.addfinalizer(request_type.cache_clear)
    save("a.png", painted_field())
    run_batch("predict", [Path("a.png"), Path("m.tif")], Path("out"), {"least_green": 140})
    green = (painted_field()[truth[..., 0] == 1, 1] >= 140).sum()
    assert [int(row["green_px"]) for row in rows("out/images.csv")] == [green, green]


def test_a_mosaic_takes_a_new_table_measurement_and_names_what_it_cannot(cli, truth, monkeypatch):
    def derive(size, tables):
        return {"plants": [row | {"twice": 2 * row["area_px"]} for row in tables["plants"]]}

    cli(*PREDICT)
    added = [
        Measurement("twice", {"plants": ["twice"]}, TableMeasurement(derive, None)),
        Measurement("whole only", {"images": ["other"]}, None),
    ]
    monkeypatch.setitem(TASK.measurements, "predict", [*TASK.measurements["predict"], *added])
    assert "cannot be measured in a mosaic, and stay empty: whole only." in cli(*PREDICT).err
    plants = rows("out/plants.csv")
    assert [int(own["twice"]) for own in plants] == [2 * int(own["area_px"]) for own in plants]
    assert all(own["map_x"] for own in plants)


def test_a_mosaic_gives_the_truth_on_its_own_grid(cli, truth):
    assert cli(*PREDICT, "--json").report["task"] == "phenobench"
    semantics, plants, leaves = (band(f"out/{layer}/m.tif") for layer in LAYERS)
    assert np.array_equal(semantics, truth[..., 0])
    assert same_instances(plants, truth[..., 1])
    assert same_instances(leaves, truth[..., 2])
    with rasterio.open("out/leaf_instances/m.tif") as file:
        assert (file.crs, file.transform, file.dtypes) == (UTM, AT_1_MM, ("uint32",))
        assert (file.profile["tiled"], file.profile["compress"]) == (True, "deflate")

    points = geopandas.read_file("out/maps/m.plants.gpkg")
    assert points.crs == UTM
    for row, point in zip(rows("out/plants.csv"), points.itertuples(), strict=True):
        y, x = np.nonzero(plants == point.plant_id)
        assert int(row["area_px"]) == len(x) == pytest.approx(point.area_cm2 * 100, rel=1e-4)
        place = rasterio.transform.xy(AT_1_MM, y.mean(), x.mean())
        assert (point.geometry.x, point.geometry.y) == pytest.approx(place, abs=1e-4)
        assert (float(row["map_x"]), float(row["map_y"])) == pytest.approx(place, abs=1e-4)
    assert "<h2>Map</h2>" in Path("out/report.html").read_text()


def test_the_weed_grid_is_each_cells_share(cli, truth):
    cli(*PREDICT, "--weed-cell", 0.25)
    expected = (truth[..., 0] == 2).reshape(4, 250, 4, 250).mean((1, 3))
    with rasterio.open("out/maps/m.weed_cover.tif") as file:
        assert np.allclose(file.read(1), expected) and expected.any()
        assert file.xy(3, 3) == pytest.approx((EAST + 0.875, NORTH - 0.875), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "crs"), [("p.gpkg", "EPSG:3857"), ("p.geojson", "EPSG:4326"), ("p.shp", UTM)]
)
def test_plots_in_any_format_and_crs(cli, truth, name, crs):
    # The third overlaps the first two and hangs over the edge; the fourth misses the mosaic.
    boxes = [(0, 0, 400, 600), (400, 0, 1000, 600), (0, 500, 1000, 1500), (2000, 0, 3000, 900)]
    own = {
        "name": ["007", "=A1", "Weiß", "d"],
        "status": list("abcd"),
        "rep": [1, None, 2, 123456789],
    }
    write_plots(boxes, name, crs, **own)
    ran = cli("count-leaves", "m.tif", "--out", "out", "--tile", 512, "--plots", name)
    plots, plants = rows("out/plots.csv"), rows("out/plants.csv")
    assert (ran.code, "1 of 4 plots are not imaged" in ran.err) == (0, True)
    assert [(p["name"], p["plot_status"], p["rep"]) for p in plots] == [
        *[("007", "a", "1"), ("'=A1", "b", ""), ("Weiß", "c", "2"), ("d", "d", "123456789")]
    ]
    assert [float(p["imaged_fraction"]) for p in plots] == pytest.approx([1, 1, 0.5, 0], abs=1e-3)
    assert [plots[3][key] for key in ("status", "stand_count", "crop_cover")] == [
        "not_imaged",
        "",
        "",
    ]

    for plant in plants:
        x, y = float(plant["x"]) + 0.5, float(plant["y"]) + 0.5
        assert plant["plot_index"] == ("3" if y > 600 else "1" if x < 400 else "2")
    for plot, (left, top, right, bottom) in zip(plots[:3], boxes, strict=False):
        inside = [p for p in plants if left < float(p["x"]) + 0.5 < right]
        crops = [p for p in inside if top < float(p["y"]) + 0.5 < bottom and p["class"] == "crop"]
        leaves, ground = [int(p["leaf_count"]) for p in crops], truth[top:bottom, left:right, 0]
        expected = {
            "stand_count": len(crops),
            "plants_per_m2": len(crops) / ground.size * 1e6,
            "crop_cover": (ground == 1).mean(),
            "weed_cover": (ground == 2).mean(),
            "mean_leaves_per_plant": np.mean(leaves),
            "median_leaves_per_plant": np.median(leaves),
        }
        assert {key: float(plot[key]) for key in expected} == pytest.approx(expected, rel=1e-4)


def test_a_plot_whose_edge_cuts_a_crop_is_flagged(cli, passes):
    truth = np.zeros((100, 300, 3), np.uint8)
    truth[40:60, 85:125], truth[40:60, 199:240] = 1, (1, 2, 2)  # the second crosses by a pixel
    write_mosaic(paint(truth))
    write_plots([(0, 0, 100, 100), (100, 0, 200, 100), (200, 0, 300, 100)])
    assert cli(*PREDICT, "--plots", "plots.gpkg").code == 0
    found = [(row["stand_count"], row["flags"]) for row in rows("out/plots.csv")]
    assert found == [("0", "edge_cuts_plants"), ("1", "edge_cuts_plants"), ("1", "")]


def test_new_plots_redo_no_tile_and_replace_no_file_of_the_users(cli, truth, passes):
    cli(*PREDICT)
    before, labels = len(passes), contents("out/leaf_instances")
    write_plots([(0, 0, 500, 500)])
    Path("out/plots.csv").write_text("mine")
    assert cli(*PREDICT, "--plots", "plots.gpkg").code == 2
    Path("out/plots.csv").unlink()
    for options in (["--plots", "plots.gpkg"], []):
        assert cli(*PREDICT, *options, "--json").report["counts"]["reused"] == 1
        assert rows("out/plots.csv")[0]["status"] == "ok"
    assert (cli(*PREDICT, "--no-plots").code, Path("out/plots.csv").exists()) == (0, True)
    assert (len(passes), contents("out/leaf_instances")) == (before, labels)
    write_mosaic(paint(truth * 0))
    assert (cli(*PREDICT).code, Path("out/plots.csv").exists()) == (0, False)


def test_new_plots_stitch_nothing_and_give_the_tables_of_a_fresh_run(cli, truth, monkeypatch):
    write_plots([(0, 0, 500, 500)])
    cli("predict", "m.tif", "--out", "fresh", "--tile", 512, "--plots", "plots.gpkg", "--rows")
    cli(*PREDICT)
    monkeypatch.delattr("plantseg.field.mosaic.analysis.Stitched")
    assert cli(*PREDICT, "--plots", "plots.gpkg", "--rows").code == 0
    assert contents("out", "*.csv") == contents("fresh", "*.csv")


def test_an_edit_in_a_gis_changes_only_its_own_plants_row(cli, truth):
    cli(*PREDICT)
    first, *others = rows("out/plants.csv")
    for erased in (1, 2):
        with rasterio.open("out/plant_instances/m.tif", "r+") as file:
            ids = file.read(1)
            ids[tuple(np.argwhere(ids == 1)[0])] = 0
            file.write(ids, 1)
        assert cli(*PREDICT).code == 0
        changed, *kept = rows("out/plants.csv")
        assert int(changed["area_px"]) == int(first["area_px"]) - erased
        assert (changed["score"], kept) == ("", others)
        assert all(row["score"] and row["crop_probability"] for row in kept)


def test_plots_keep_their_own_values_through_a_zipped_folder(cli, truth):
    Path("trial").mkdir()
    ids = pandas.array([123456789012345678, None], "Int64")
    write_plots([(0, 0, 9, 9)] * 2, "trial/p.shp", barcode=ids, name=["Weiß", None])
    Path("trial/p.cpg").unlink()
    shutil.make_archive("plots", "zip", ".", "trial")
    Path("dates.csv").write_text("image,flown\nm.tif,2026-05-15\n")
    assert cli(*PREDICT, "--plots", "plots.zip", "--metadata", "dates.csv").code == 0
    found = [(row["barcode"], row["name"], row["flown"]) for row in rows("out/plots.csv")]
    assert found == [("123456789012345678", "Weiß", "2026-05-15"), ("", "", "2026-05-15")]
    Path("trial/p.prj").unlink()
    assert cli(*PREDICT, "--plots", "trial/p.shp").code == 2


@pytest.mark.parametrize("outline", [None, shapely.Polygon()])
def test_a_plot_with_no_outline_is_named(cli, truth, outline):
    geopandas.GeoSeries([shapely.box(0, 0, 1, 1), outline], crs=UTM).to_file("plots.gpkg")
    ran = cli(*PREDICT, "--plots", "plots.gpkg")
    assert (ran.code, "plot 2 of plots.gpkg has no outline" in ran.err) == (2, True)


@pytest.mark.parametrize("bigtiff", ["yes", "no"])
def test_a_big_endian_tiff_is_a_mosaic_too(cli, passes, bigtiff):
    truth = field_labels()[:300, :300]
    write_mosaic(paint(truth), endianness="big", bigtiff=bigtiff)
    assert cli(*PREDICT).code == 0
    assert np.array_equal(band("out/semantics/m.tif"), truth[..., 0])


@pytest.mark.parametrize(("image", "world"), [("m.tif", "m.TFW"), ("m.jpg", "m.jgw")])
def test_a_world_file_and_its_prj_are_a_georeference(cli, passes, image, world):
    save(image, one_plant(30, 30))
    Path(world).write_text(f"0.002\n0\n0\n-0.002\n{EAST}\n{NORTH}\n")
    Path("m.prj").write_text(CRS(UTM).to_wkt("WKT1_ESRI"))
    ran = cli("predict", image, "--out", "out")
    assert (ran.code, passes, rows("out/images.csv")[0]["crs"]) == (0, [(60, 60)], UTM)


def test_a_styled_map_is_kept_until_it_is_out_of_date_and_then_set_aside(cli, truth):
    cli(*PREDICT)
    geopandas.GeoSeries([shapely.Point(0, 0)], crs=UTM).to_file("out/maps/m.plants.gpkg", layer="x")
    styled = contents("out/maps", "*.gpkg")
    assert cli(*PREDICT, "--json").report["counts"]["reused"] == 1
    assert cli(*PREDICT, "--weed-cell", 1).code == 0
    assert contents("out/maps", "*.gpkg") == styled
    write_plots([(0, 0, 500, 500)])
    assert "m.plants.gpkg may hold" in cli(*PREDICT, "--plots", "plots.gpkg").err
    assert [*contents("out/.plantseg", "*.gpkg").values()] == [*styled.values()]


def test_a_stopped_mosaic_goes_on_from_its_tiles(cli, truth, passes, monkeypatch):
    cli("predict", "m.tif", "--out", "whole", "--tile", 256)
    total, answer = len(passes), PaintBackend.forward

    def answer_then_stop(*arguments):
        if len(passes) == total + 5:
            os.kill(os.getpid(), signal.SIGTERM)
        return answer(*arguments)

    monkeypatch.setattr(PaintBackend, "forward", answer_then_stop)
    assert cli("predict", "m.tif", "--out", "out", "--tile", 256).code == 143
    assert (total < len(passes) < 2 * total, contents("out/semantics")) == (True, {})
    assert cli("predict", "m.tif", "--out", "out", "--tile", 256).code == 0
    assert len(passes) == 2 * total
    assert contents("out", "*.tif") | contents("out", "*.csv") == (
        contents("whole", "*.tif") | contents("whole", "*.csv")
    )


def test_a_corrected_raster_is_kept_and_measured(cli, truth):
    cli(*PREDICT)
    count = len(rows("out/plants.csv"))
    with rasterio.open("out/plant_instances/m.tif", "r+") as file:
        file.write(file.read(1) * (file.read(1) != 1), 1)
    assert cli(*PREDICT, "--json").report["details"]["corrected"] == ["m.tif"]
    assert len(rows("out/plants.csv")) == count - 1 == band("out/plant_instances/m.tif").max() - 1

    os.utime("m.tif")
    Path("out/leaf_instances/m.tif").unlink()
    assert cli(*PREDICT, "--json").report["details"]["corrected"] == ["m.tif"]
    assert (len(rows("out/plants.csv")), band("out/leaf_instances/m.tif").any()) == (
        count - 1,
        True,
    )

    edited = Path("out/plant_instances/m.tif").read_bytes()
    write_mosaic(paint(truth * 0))
    assert (cli(*PREDICT).code, rows("out/plants.csv")) == (0, [])
    assert edited in contents("out/.plantseg/set-aside").values()


@pytest.mark.parametrize("kind", ["nodata", "alpha", "untagged alpha"])
def test_what_was_not_imaged_has_no_labels_and_no_area(cli, passes, kind):
    image, seen = painted_field().copy(), np.full((1000, 1000), 255, np.uint8)
    seen[:, 300:] = 0
    if kind == "nodata":
        image[seen == 0] = 255
        write_mosaic(image, nodata=255)
    else:
        write_mosaic(np.dstack([image, seen]), alpha="YES" if kind == "alpha" else "UNSPECIFIED")
    write_plots([(0, 0, 600, 1000), (700, 0, 900, 1000)])
    assert cli(*PREDICT, "--plots", "plots.gpkg").code == 0
    semantics = band("out/semantics/m.tif", masked=True)
    assert np.array_equal(semantics.mask, seen == 0)
    assert np.array_equal(semantics.data, field_labels()[..., 0] * (seen > 0))
    assert float(rows("out/images.csv")[0]["crop_cover"]) == pytest.approx((semantics == 1).mean())
    assert [float(row["imaged_fraction"]) for row in rows("out/plots.csv")] == [0.5, 0]
    assert np.isnan(band("out/maps/m.weed_cover.tif")[:, 1]).all()
    cut = {int(row["plant_id"]) for row in rows("out/plants.csv") if row["touches_edge"] == "true"}
    assert cut >= set(band("out/plant_instances/m.tif")[:, 299].tolist()) - {0}


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:4326", "EPSG:2263"])
def test_sizes_are_in_true_metres_whatever_the_crs(cli, passes, crs):
    """A plant of 40 by 30 cm, in pixels of 2 by 1 mm, near New York."""
    local = "+proj=aeqd +lat_0=40.7 +lon_0=-74 +ellps=WGS84"
    x, y = Transformer.from_crs(local, crs, always_xy=True).transform([0, 2, 0], [0, 0, -1])
    steps = [(axis[1] - axis[0]) / 1000 for axis in (x, y)], [(a[2] - a[0]) / 1000 for a in (x, y)]
    transform = Affine(steps[0][0], steps[1][0], x[0], steps[0][1], steps[1][1], y[0])
    write_mosaic(one_plant(300, 200), crs=crs, transform=transform)
    assert cli(*PREDICT).code == 0
    (plant,) = rows("out/plants.csv")
    assert (float(plant["area_cm2"]), float(plant["diameter_cm"])) == pytest.approx(
        (1200, 50), 1e-3
    )
    assert passes == [(300, 400)]


def test_ids_pass_16_bits(cli, passes, monkeypatch):
    def specks(_, image, **__):  # far more, and far smaller, than the decoder would give
        ids = np.zeros(image.size, np.int32)
        ids[::2, ::2].flat = np.arange(1, ids[::2, ::2].size + 1)
        scores = dict.fromkeys(range(1, ids.max() + 1), 1.0)
        return PanopticResult((ids > 0).view(np.uint8), ids * 0, ids, None, None, {}, scores)

    monkeypatch.setattr(Predictor, "predict", specks)
    write_mosaic(one_plant(500, 530))
    assert cli(*PREDICT).code == 0
    assert band("out/leaf_instances/m.tif").max() == 250 * 265 == len(rows("out/leaves.csv"))


def test_bands_are_named_or_refused(cli, passes):
    truth = field_labels()[:300, :300]
    write_mosaic(np.dstack([paint(truth)[..., ::-1], truth[..., :2]]))
    ran = cli(*PREDICT)
    assert (ran.code, "has 5 bands" in ran.err, "--bands" in ran.err) == (1, True, True)
    assert cli(*PREDICT, "--bands", "3,2,1", "--overwrite").code == 0
    assert np.array_equal(band("out/semantics/m.tif"), truth[..., 0])
    with rasterio.open("m.tif", "r+") as file:
        file.descriptions = ("Blue", "Green", "Red", "Red edge", "NIR")
    assert cli(*PREDICT, "--overwrite").code == 0
    assert np.array_equal(band("out/semantics/m.tif"), truth[..., 0])


@pytest.mark.parametrize(
    ("kind", "white"), [("uint16", 65535), ("uint16", 255), ("float32", 1), ("float32", 255)]
)
def test_deep_pixels_read_as_their_8_bit_copy(tmp_path, kind, white):
    pixels = np.random.default_rng(0).integers(0, 200, (40, 50, 3))
    path = write_mosaic((pixels * (white / 255)).astype(kind), tmp_path / "m.tif")
    with open_mosaic(path, None, Resampling(None, Scale())) as mosaic:
        assert np.array_equal(mosaic.read(np.s_[0:40, 0:50])[0], pixels)


@pytest.mark.parametrize("compress", [None, "lzw"])
def test_the_plain_reader_takes_16_bits_stored_band_by_band(tmp_path, compress):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 50, 3)).astype(np.uint16)
    options = {"interleave": "band", "photometric": "RGB", "compress": compress}
    path = write_mosaic(pixels * 257, tmp_path / "m.tif", **options)
    assert np.array_equal(read_image(path).pixels, pixels)


def test_a_bad_mosaic_gets_a_failed_row_and_leaves_its_plots_unknown(cli, truth):
    Path("m.tif").write_bytes(Path("m.tif").read_bytes()[:1_500_000])
    write_plots([(0, 0, 500, 500)])
    assert cli(*PREDICT, "--plots", "plots.gpkg").code == 1
    assert "cannot read" in rows("out/images.csv")[0]["error"]
    assert (rows("out/plots.csv")[0]["status"], contents("out", "*.tif")) == ("unknown", {})


def test_a_coarse_mosaic_skips_the_network_and_names_both_resolutions(cli, passes):
    write_mosaic(one_plant(30, 30), transform=Affine(0.02, 0, EAST, 0, -0.02, NORTH))
    ran = cli(*PREDICT)
    assert (ran.code, "20 mm" in ran.err, " 3 mm" in ran.err, passes) == (0, True, True, [])
    assert cli(*PREDICT, "--allow-coarse").code == 0
    assert passes == [(90, 90)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["m.tif", "--plots", "none.gpkg"], "is not a file"),
        (["m.tif", "--plots", "points.geojson"], "must be polygons"),
        (["m.tif", "--plots", "metres.geojson"], "said to be in degrees"),
        (["m.tif", "--plots", "two.gpkg"], "--plots-layer"),
        (["m.tif", "--plots", "two.gpkg", "--task", "herbarium"], "for field images"),
        (["a.png", "--plots", "two.gpkg"], "no input has a georeference"),
        (["m.tif", "--coco"], "--ignore-georeference"),
        (["m.tif", "--bands", "1,2"], "--bands takes"),
    ],
)
def test_wrong_usage_writes_nothing(cli, arguments, message):
    write_mosaic(one_plant(30, 30))
    save("a.png", one_plant(30, 30))
    box = geopandas.GeoSeries([shapely.box(EAST, NORTH, EAST + 1, NORTH + 1)], crs=UTM)
    box.centroid.to_file("points.geojson")
    Path("metres.geojson").write_text(shapely.to_geojson(box[0]))
    for layer in ("trial", "blocks"):
        box.to_file("two.gpkg", layer=layer)
    ran = cli("predict", *arguments, "--out", "out")
    assert (ran.code, message in ran.err, Path("out").exists()) == (2, True, False)


def test_without_the_extra_the_error_says_how_to_install_it(cli, truth, monkeypatch):
    monkeypatch.setitem(sys.modules, "plantseg.field.mosaic.analysis", None)
    ran = cli(*PREDICT)
    assert (ran.code, "pip install 'plantseg[geo]'" in ran.err) == (2, True)
    assert cli(*PREDICT, "--task", "phenobench", "--ignore-georeference").code == 0
    assert Path("out/semantics/m.png").exists()


@pytest.mark.parametrize("name", ["rows-4band", "rows-multispectral", "trial-plots"])
def test_real_rasters_line_up(cli, real_data, name):
    path = real_data / f"data/field/ortho/{name}.tif"
    if name == "trial-plots":  # a corner is enough
        with rasterio.open(path) as file:
            corner = np.moveaxis(file.read()[:, :200, :200], 0, -1)
            path = write_mosaic(corner, f"{name}.tif", file.crs, file.transform, nodata=255)
    bands = ["--bands", "3,2,1"] if name == "rows-multispectral" else []
    assert cli("predict", path, "--out", "out", "--allow-coarse", *bands).code == 0
    with rasterio.open(path) as source, rasterio.open(f"out/semantics/{name}.tif") as labels:
        assert (labels.crs, labels.bounds, labels.shape) == (
            source.crs,
            source.bounds,
            source.shape,
        )
        imaged = source.read(4) if name == "rows-4band" else source.dataset_mask()
        assert np.array_equal(labels.dataset_mask(), imaged)
        points = geopandas.read_file(f"out/maps/{name}.plants.gpkg")
        assert points.within(shapely.box(*source.bounds)).all()
