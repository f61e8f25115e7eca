import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import CRS
from user_files import encoded, tiff, tiff_with_preview

from plantseg.errors import BadFileError
from plantseg.geo.mosaic import open_mosaic
from plantseg.geo.nodata_border import find_nodata_border
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.io.images.geotiff import RasterHeader, read_headers

COARSE = np.random.default_rng(0).integers(50, 210, (9, 12, 3), np.uint8)
FIELD = cv2.resize(COARSE, (240, 180))
FOOTPRINT = cv2.fillConvexPoly(
    np.zeros((180, 240), np.uint8), np.array([(40, 0), (239, 30), (200, 179), (0, 140)]), 1
).view(bool)
PLACED = [(33550, "d", 3, (0.001, 0.001, 0)), (33922, "d", 6, (0, 0, 0, 500_000, 5_600_000, 0))]
WORLD_FILE = "0.001\n0\n0\n-0.001\n500000.0005\n5599999.9995\n"


@pytest.fixture
def read(tmp_path):
    def read(content, bands=None, name="m.tif"):
        (tmp_path / name).write_bytes(content)
        with open_mosaic(tmp_path / name, bands, Resampling(None, Scale())) as mosaic:
            halves = (mosaic.read(np.s_[0:180, x : x + 120]) for x in (0, 120))
            return *map(np.hstack, zip(*halves, strict=True)), mosaic

    return read


def in_border(pixels, level):
    return np.where(FOOTPRINT[..., None], pixels, pixels.dtype.type(level))


@pytest.mark.parametrize("overview", [2048, 50])
@pytest.mark.parametrize("level", [0, 255])
def test_an_untagged_nodata_border_was_not_imaged_but_a_shadow_was(
    read, monkeypatch, level, overview
):
    monkeypatch.setattr("plantseg.geo.nodata_border.OVERVIEW", overview)
    field = FIELD.copy()
    field[80:100, 100:130] = level
    pixels, valid, _ = read(tiff(in_border(field, level)))
    assert np.array_equal(valid, FOOTPRINT)
    assert np.array_equal(pixels, in_border(field, 0))


@pytest.mark.parametrize("level", [0, 255])
def test_a_nodata_border_survives_jpeg(read, level):
    _, valid, _ = read(encoded(in_border(FIELD, level), "JPEG", quality=85), name="m.jpg")
    assert np.mean(valid != FOOTPRINT) < 0.005


@pytest.mark.parametrize(
    ("kind", "white", "level"), [("u2", 4095, 65535), ("u2", 4095, 0), ("f4", 1, -9999)]
)
def test_a_nodata_border_does_not_set_the_brightness(read, kind, white, level):
    pixels, valid, _ = read(tiff(in_border((FIELD * (white / 255)).astype(kind), level)))
    assert np.array_equal(valid, FOOTPRINT)
    assert np.array_equal(pixels, in_border(FIELD, 0))


def test_a_nodata_border_is_followed_inwards_without_reading_the_rest(monkeypatch):
    monkeypatch.setattr("plantseg.geo.nodata_border.OVERVIEW", 320)
    monkeypatch.setattr("plantseg.geo.nodata_border.PIECE", 20)
    field = np.full((640, 640, 3), 90, np.uint8)
    field[:10] = field[:400, 100:110] = field[390:400, 100:300] = field[500:520, 400:420] = 0
    seen = np.zeros((320, 320), bool)

    def read(window, size):
        pixels = field[:: 640 // size[0], :: 640 // size[1]][window]
        seen[window] |= size == seen.shape
        return pixels, np.ones(pixels.shape[:2], bool)

    by_pieces = find_nodata_border(read, (640, 640), False, tiled=True).levels[0]
    assert by_pieces[197, 145] and not by_pieces[255, 205] and seen.mean() < 0.4
    assert np.array_equal(
        by_pieces, find_nodata_border(read, (640, 640), False, tiled=False).levels[0]
    )


def test_a_nodata_border_of_black_and_white_is_read_once():
    field, windows = np.full((40, 40, 3), 90, np.uint8), []
    field[:5], field[-5:] = 0, 255

    def read(window, _):
        windows.append(window)
        return field[window], np.ones(field[window].shape[:2], bool)

    levels = find_nodata_border(read, (40, 40), False, tiled=False).levels
    assert all(np.array_equal(levels[level], field[..., 0] == level) for level in (0, 255))
    assert windows.count(np.s_[0:40, 0:40]) == 1


def test_a_glint_on_the_edge_is_no_nodata_border(read):
    field = FIELD.copy()
    field[:9, 50:55] = 255
    assert read(tiff(field))[1].all()


@pytest.mark.parametrize("names", [[], ["Red", "Green", "Blue", "NIR"]])
def test_infrared_is_not_alpha(read, names):
    infrared = np.maximum(FIELD[::-1, :, 0], 100) - 100
    pixels, valid, _ = read(tiff(np.dstack([FIELD, infrared]), names, extrasamples=["unassalpha"]))
    assert valid.all() and np.array_equal(pixels, FIELD)


def test_described_false_colour_is_shown_as_true_unless_bands_are_named(read):
    content = tiff(FIELD, ["NIR", "Red", "Green"])
    assert np.array_equal(read(content)[0], FIELD[..., [1, 2, 2]])
    pixels, _, mosaic = read(content, "1,2,3")
    assert np.array_equal(pixels, FIELD)
    assert not any(mosaic.bands.measured)


@pytest.mark.parametrize("layout", ["tagged", "sub-IFD"])
def test_a_preview_is_not_the_mosaic(tmp_path, read, layout):
    pixels, _, mosaic = read(tiff_with_preview(FIELD, layout, PLACED))
    assert np.array_equal(pixels, FIELD) and mosaic.georeferenced
    assert read_headers(tmp_path, ["m.tif"]) == {"m.tif": RasterHeader(180 * 240, True, 3)}


@pytest.mark.parametrize(
    ("name", "world"),
    [
        ("m.jpg", "m.jgw"),
        ("m.JPEG", "m.JPEGW"),
        ("m.png", "m.pgw"),
        ("m.png", "m.wld"),
        ("m.jp2", "m.j2w"),
    ],
)
def test_a_world_file_makes_any_image_a_mosaic(tmp_path, read, name, world):
    (tmp_path / world).write_text(WORLD_FILE)
    (tmp_path / "m.prj").write_text(CRS("EPSG:32632").to_wkt("WKT1_ESRI"))
    for image in (name, "other.jpg"):
        Image.fromarray(FIELD).save(tmp_path / image)
    pixels, _, mosaic = read((tmp_path / name).read_bytes(), name=name)
    assert np.abs(pixels.astype(int) - FIELD).mean() < 3
    assert (mosaic.crs.to_epsg(), mosaic.millimetres) == (32632, pytest.approx((1, 1), 1e-3))
    assert read_headers(tmp_path, [name, "other.jpg"]) == {name: RasterHeader(0, True)}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "JPEG2000", "WEBP", "BMP"])
def test_half_a_file_is_not_a_mosaic(read, kind):
    content = encoded(FIELD, kind)
    with pytest.raises(BadFileError, match="cannot read"):
        read(content[: len(content) * 2 // 3])


def test_a_palette_gives_its_colours(tmp_path, read):
    image = Image.fromarray(FIELD).quantize()
    image.save(tmp_path / "m.png", transparency=3)
    pixels, valid, _ = read((tmp_path / "m.png").read_bytes())
    assert np.array_equal(valid, np.asarray(image) != 3)
    assert np.array_equal(pixels[valid], np.asarray(image.convert("RGB"))[valid])


def test_jpeg_2000_may_hold_its_own_georeference(tmp_path):
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.001, 0, 5e5, 0, -0.001, 56e5)}
    with rasterio.open(tmp_path / "m.jp2", "w", "JP2OpenJPEG", 240, 180, 3, dtype="uint8", **place):
        pass
    Image.fromarray(FIELD).save(tmp_path / "plain.jp2")
    assert read_headers(tmp_path, ["m.jp2", "plain.jp2"]) == {"m.jp2": RasterHeader(0, True)}


def test_a_format_that_can_name_other_files_is_not_opened(read):
    with pytest.raises(BadFileError, match="must be a TIFF"):
        read(b'<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand/></VRTDataset>')
