"""Multispectral mosaics as cameras and a GIS deliver them give the figures of the plain stack."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import by_image, rows, save
from mosaic_files import UTM, at_mm, write_mosaic, write_plots

from plantseg.errors import BadFileError
from plantseg.field.labels.synthetic import generate_field
from plantseg.geo.mosaic import open_mosaic
from plantseg.geo.sources import open_raster
from plantseg.imaging.false_colour import is_false_colour
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.io.images.bands import BandError, find_colours

NAMES = ("Blue", "Green", "Red", "Red edge", "NIR")
SOIL, LEAF = np.array([600, 850, 1100, 1300, 1600]), np.array([300, 900, 400, 2500, 5000])
IS_LEAF = np.tile(np.arange(60) % 20 < 6, (60, 1))
LIGHT = np.random.default_rng(0).uniform(0.9, 1.1, (60, 60, 1))
VALUES = (np.where(IS_LEAF[..., None], LEAF, SOIL) * LIGHT).astype(np.uint16)
COARSE = at_mm(16)  # so that no network runs


def moved(x, y):
    """The grid, by so many pixels."""
    return Affine(COARSE.a, 0, COARSE.c + x * COARSE.a, 0, COARSE.e, COARSE.f + y * COARSE.e)


def write(values, path="m.tif", transform=COARSE, nodata=None, **attributes):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_mosaic(np.atleast_3d(values), path, transform=transform, nodata=nodata)
    with rasterio.open(path, "r+") as file:
        for name, value in attributes.items():
            setattr(file, name, value)


def write_bands(pattern, names=NAMES):
    for name, band in zip(names, np.moveaxis(VALUES, -1, 0), strict=True):
        if name:
            write(band, pattern.format(name))


def write_vrt(path, *bands, crs=UTM):
    place = f"<SRS>{crs}</SRS><GeoTransform>{str(COARSE.to_gdal())[1:-1]}</GeoTransform>"
    listed = "".join(f'<VRTRasterBand dataType="UInt16">{band}</VRTRasterBand>' for band in bands)
    Path(path).write_text(
        f'<VRTDataset rasterXSize="60" rasterYSize="60">{place}{listed}</VRTDataset>'
    )


def source(name, band=1, more=""):
    file = f'<SourceFilename relativeToVRT="1">{name}</SourceFilename>'
    return f"<SimpleSource>{file}<SourceBand>{band}</SourceBand>{more}</SimpleSource>"


@pytest.fixture
def predict(cli):
    write_plots([(0, 0, 960, 960)])
    return lambda *given: cli("predict", *given, "--out", "out", "--plots", "plots.gpkg")


def assert_usual(ran, has_blue=True):
    assert ran.code == 0
    (plot,) = rows("out/plots.csv")
    assert float(plot["plant_cover"]) == pytest.approx(0.3, abs=0.04)
    assert float(plot["ndvi"]) == pytest.approx(46 / 54, abs=0.01)
    assert float(plot["ngrdi"]) == pytest.approx(5 / 13, abs=0.01)
    if has_blue:
        assert float(plot["exg"]) == pytest.approx(11 / 16, abs=0.01)
    else:
        assert plot["exg"] == plot["gli"] == plot["vari"] == ""


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([f"Trial_R1_{name}" for name in NAMES], [2, 1, 0]),
        ([*(f"Red Farm {name} DSM-corrected" for name in NAMES), "Alpha"], [2, 1, 0]),
        (["Red", "Green", "NIR", "RedEdge"], [0, 1, 1]),
        (["Red", "Green", "", "NIR"], None),
        (["", "", "", "NIR"], None),
        (["Blue-444", "Blue", "Green-531", "Green", "Red-650", "Red"], None),
    ],
)
def test_bands_are_taken_only_where_one_reading_is_certain(names, expected):
    if expected:
        assert find_colours(names, range(len(names))) == expected
    else:
        with pytest.raises(BandError, match="say which are red"):
            find_colours(names, range(len(names)))


def test_a_camera_with_no_blue_band_gives_every_figure_that_needs_none(predict):
    write(VALUES[..., [2, 1, 4, 3]], descriptions=("Red", "Green", "NIR", "RedEdge"))
    assert_usual(predict("m.tif"), has_blue=False)


def test_scales_and_offsets_are_applied_even_if_they_are_stated_later(predict):
    write(VALUES * np.uint16([1, 2, 1, 1, 3]) + 1000, descriptions=NAMES)
    predict("m.tif")
    with rasterio.open("m.tif", "r+") as file:
        file.scales = (1e-4 / np.array([1, 2, 1, 1, 3])).tolist()
        file.offsets = [-1000 * scale for scale in file.scales]
    assert_usual(predict("m.tif"))


def test_scaled_reflectances_look_alike_whether_the_soil_is_dark_or_pale(cli):
    views = []
    for scale in (1e-4, 3e-4):
        write(VALUES, descriptions=NAMES, scales=[scale] * 5)
        with open_mosaic(Path("m.tif"), None, Resampling(None, Scale())) as mosaic:
            views.append(mosaic.read(np.s_[0:60, 0:60])[0].astype(int))
    assert np.abs(views[0] - views[1]).max() <= 1


def test_false_colour_that_does_not_say_so_fails_with_advice_that_works(predict):
    write((VALUES[..., [4, 2, 1]] // 22).astype(np.uint8))
    ran = predict("m.tif")
    assert ran.code == 1
    assert "not in true colour" in ran.err and "--bands 2,3,3,1" in ran.err
    assert_usual(predict("m.tif", "--bands", "2,3,3,1", "--overwrite"), has_blue=False)


def test_a_photograph_in_false_colour_is_flagged(cli):
    save("a.png", (VALUES[..., [2, 1, 4]] // 22).astype(np.uint8))
    assert cli("predict", "a.png", "--out", "out", "--mm-per-pixel", 16).code == 0
    assert "false_colour" in by_image()["a.png"]["flags"]


def test_a_tray_under_a_red_grow_lamp_is_not_refused(cli):
    lamp = generate_field(np.random.default_rng(0), 320)[0] * (1.5, 0.3, 0.9)
    save("a.png", lamp.clip(0, 255).astype(np.uint8))
    assert cli("predict", "a.png", "--out", "out", "--task", "phenobench").code == 0


@pytest.mark.parametrize(
    "colours",
    [
        [(170, 90, 60), (120, 70, 50)],  # bare red soil
        [(125, 97, 74), (90, 35, 45)],  # red leaves
        [(230, 90, 200), (90, 50, 70)],  # under a grow light
        [(160, 140, 120), (30, 35, 60)],  # shadows under a clear sky
        [(125, 97, 74), (60, 130, 40), (220, 60, 120)],  # flowers among leaves
    ],
)
def test_true_colours_are_not_taken_for_false_ones(colours):
    assert not is_false_colour(np.repeat(np.uint8(colours), 50, axis=0))


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("in/trial_reflectance_{}.tif", ("blue", "green", "red", "red edge", "nir")),
        ("in/Red farm_{}.TIF", (None, "Green", "Red", "RedEdge", "NIR")),
        ("in/{}-may.tif", ("B_475", "G_560", "R_668", "RE_717", "NIR_842")),
    ],
)
def test_a_file_for_each_band_is_one_mosaic(predict, pattern, names):
    write_bands(pattern, names)
    assert_usual(predict("in"), has_blue=bool(names[0]))
    assert list(by_image()) == [Path(pattern.format(names[2])).name]


def test_a_change_to_any_bands_file_is_seen(predict):
    write_bands("in/{}.tif")
    predict("in")
    assert predict("in", "--json").report["counts"]["reused"] == 1
    write(VALUES[..., 2] * 3, "in/NIR.tif")
    assert predict("in", "--json").report["counts"]["reused"] == 0
    assert float(rows("out/plots.csv")[0]["ndvi"]) == pytest.approx(0.5, abs=0.01)
    write(VALUES[..., 4], "in/NIR.tif", moved(3, 0))
    assert "NIR.tif has another grid" in predict("in").err


def test_ground_that_any_bands_file_lacks_was_not_imaged(predict):
    for index, name in enumerate(NAMES[:3]):
        band, alpha = VALUES[..., index] / np.float32(10_000), np.full((60, 60), 255, np.float32)
        band[: 6 * index], alpha[-18:] = -10_000, 0
        write(np.dstack([band, alpha]), f"in/{name}.tif", nodata=-10_000)
    assert predict("in").code == 0
    assert float(rows("out/plots.csv")[0]["imaged_fraction"]) == pytest.approx(0.5)


def test_a_vrts_bands_are_known_by_their_files(predict):
    write_bands("in/bands/{}.tif")
    write_vrt("in/stack.vrt", *(source(f"bands/{name}.tif") for name in sorted(NAMES)))
    assert_usual(predict("in"))
    assert list(by_image()) == ["stack.vrt"]


def test_pieces_of_a_mosaic_are_refused_until_a_vrt_joins_them(predict):
    write(VALUES[:, :33], "in/west.tif", descriptions=NAMES)
    write(VALUES[:, 33:], "in/east.tif", moved(33, 0), descriptions=NAMES)
    ran = predict("in")
    assert (ran.code, Path("out").exists()) == (2, False)
    assert "east.tif and west.tif are pieces of one mosaic" in ran.err

    def placed(name, band, left, width):
        size = f'yOff="0" xSize="{width}" ySize="60"'
        return source(name, band, f'<SrcRect xOff="0" {size}/><DstRect xOff="{left}" {size}/>')

    bands = (placed("west.tif", n, 0, 33) + placed("east.tif", n, 33, 27) for n in range(1, 6))
    write_vrt("in/field.vrt", *bands)
    assert_usual(predict("in"))


@pytest.mark.parametrize("shift", [(0, 0), (7, -5), (61, 0), (60, 60), (50.4, 0)])
def test_other_flights_and_other_fields_are_no_pieces(predict, shift):
    write(VALUES, "in/a.tif", descriptions=NAMES)
    write(VALUES, "in/b.tif", moved(*shift), descriptions=NAMES)
    assert predict("in").code == 0


PYTHON = "<PixelFunctionLanguage>Python</PixelFunctionLanguage>"


@pytest.mark.parametrize(
    ("band", "cause"),
    [
        (source("/vsimem/a.tif"), "only name files on this computer"),
        (source("file:///a.tif"), "only name files on this computer"),
        (source("GTIFF_DIR:1:a.tif"), "which is missing"),
        (source("inner.vrt"), "only join TIFF"),
        (source("disguised.tif"), "only join TIFF"),
        (source("a.tif", 9), "has no band 9"),
        (source("a.tif") + PYTHON, "has a PixelFunctionLanguage"),
        (source("a.tif").replace("SourceFilename", "sourcefilename"), "has a sourcefilename"),
        (source("a.tif", more="<OpenOptions/>"), "has a OpenOptions"),
        (source("shadowed.tif"), "is no TIFF"),
    ],
)
def test_a_vrt_may_only_join_local_tiffs(cli, band, cause):
    write(VALUES, "a.tif")
    write(VALUES, "shadowed.tif")
    for name in ("inner.vrt", "disguised.tif", "shadowed.tif.ovr"):
        write_vrt(name, source("a.tif"))
    write_vrt("m.vrt", band)
    with pytest.raises(BadFileError, match=cause):
        open_raster(Path("m.vrt"))


def test_gdal_sees_no_attribute_of_a_vrt_that_could_name_a_file(cli):
    write(VALUES, "a.tif")
    write(VALUES * 0, "other.tif")
    hidden = source("a.tif").replace("<SimpleSource>", '<SimpleSource SourceFilename="other.tif">')
    write_vrt("m.vrt", hidden)
    with open_raster(Path("m.vrt")) as file:
        assert np.array_equal(file.read(1), VALUES[..., 0])
    Path("m.vrt").write_text('<VRTDataset subClass="VRTWarpedDataset"/>')
    ran = cli("predict", "m.vrt", "--out", "out")
    assert ran.code == 1
    assert "has a VRTWarpedDataset; save it as a GeoTIFF" in ran.err
