"""Imagery whose scale is not given, or is given twice."""

import numpy as np
import pytest
import rasterio
from helpers import by_image, rows, save
from mosaic_files import AT_1_MM, UTM, at_mm, coarse_field, write_mosaic, write_plots
from PIL import Image
from stand_in import answer_from_paint, one_plant, painted_field

import plantseg


def test_a_loaded_model_takes_a_geotiffs_scale_unless_it_is_given_one(cli):
    image, truth = coarse_field(16)
    write_mosaic(image, transform=at_mm(16))
    (row,) = plantseg.load_model("field-rosettes")("m.tif").table().to_dict("records")
    assert row["flags"] == "cover_only"
    assert np.isnan(row["crops"])
    assert row["plant_cover"] == pytest.approx(truth.mean(), rel=0.15)
    assert "cover_only" not in plantseg.load_model("field-rosettes", mm_per_pixel=4)("m.tif").flags


@pytest.mark.parametrize(
    "tag", ['drone-dji:RelativeAltitude="+{}"', "<Camera:AboveGroundAltitude>{}/1</Camera:>"]
)
def test_a_drones_height_and_lens_show_that_its_photograph_is_coarse(cli, monkeypatch, tag):
    answer_from_paint(monkeypatch)
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0xA405] = 24  # the focal length, as on 35 mm film
    for name, metres in (("high", 8), ("low", 0.5)):  # 10.2 and 0.64 mm to a pixel
        save(f"in/{name}.jpg", painted_field(), exif=exif, xmp=tag.format(metres).encode())
    predict = "predict", "in", "--task", "phenobench", "--force", "--out"
    assert cli(*predict, "out").code == 0
    high, low = by_image().values()
    assert "cover_only" in high["flags"] and "cover_only" not in low["flags"]
    assert high["crops"] == high["scale_source"] == ""
    cli(*predict, "given", "--mm-per-pixel", 1)
    assert "cover_only" not in by_image("given")["high.jpg"]["flags"]


def test_foliage_in_which_no_plant_is_found_gets_no_counts_but_bare_soil_does(cli, monkeypatch):
    answer_from_paint(monkeypatch)  # it finds nothing that was not painted
    image, truth = coarse_field(16)
    image = np.tile(image, (4, 4, 1))
    save("in/coarse.png", image)
    save("in/bare.png", np.full((240, 240, 3), (130, 100, 70), np.uint8))
    predict = "predict", "in", "--out", "out", "--task", "phenobench", "--force"
    assert "give --mm-per-pixel" in cli(*predict).err
    for options in ([], ["--rows"]):
        cli(*predict, *options)
        bare, coarse = by_image().values()
        assert (bare["crops"], bare["plant_cover"]) == ("0", "0")
        assert "small_plants" in coarse["flags"]
        assert coarse["crops"] == coarse["weeds"] == ""
        assert float(coarse["plant_cover"]) == pytest.approx(truth.mean(), rel=0.15)


def test_a_mosaic_with_no_crs_is_flagged_and_counted_only_if_its_plants_are_large(cli, monkeypatch):
    answer_from_paint(monkeypatch)
    write_mosaic(one_plant(40, 40), "fine.tif", crs=None)
    write_mosaic(coarse_field(16)[0], "coarse.tif", crs=None)
    assert "give --mm-per-pixel" in cli("predict", "coarse.tif", "fine.tif", "--out", "out").err
    coarse, fine = by_image().values()
    assert "no_scale" in fine["flags"] and "small_plants" not in fine["flags"]
    assert {"no_scale", "small_plants"} <= set(coarse["flags"].split(";"))
    assert coarse["crops"] == coarse["plant_cover"] == ""


@pytest.mark.parametrize(("given", "is_flagged"), [(2, True), (1.02, False)])
def test_a_scale_that_contradicts_the_georeference_is_flagged(cli, monkeypatch, given, is_flagged):
    answer_from_paint(monkeypatch)
    write_mosaic(one_plant(40, 40))
    write_plots([(0, 0, 40, 40)])
    cli("predict", "m.tif", "--out", "out", "--plots", "plots.gpkg", "--mm-per-pixel", given)
    for table in ("images", "plots"):
        assert ("scale_mismatch" in rows(f"out/{table}.csv")[0]["flags"]) == is_flagged


def test_a_mosaic_over_the_limit_fails_before_any_network_is_built(cli, monkeypatch):
    monkeypatch.delattr("plantseg.inference.predictor.Batcher")
    layout = {"tiled": True, "blockxsize": 8192, "blockysize": 8192, "sparse_ok": True}
    rasterio.open(
        "m.tif", "w", "GTiff", 240_000, 240_000, 3, UTM, AT_1_MM, "uint8", **layout
    ).close()
    ran = cli("predict", "m.tif", "--out", "out")
    assert ran.code == 1
    assert "over the limit of 50 gigapixels" in ran.err
