"""Pixels as cameras and scanners store them give the pixels of the plain file."""

import os
import subprocess
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import rasterio
from mosaic_files import write_mosaic
from PIL import Image
from user_files import encoded, tiff, tiff_with_preview, with_chunk, with_segment

from plantseg.errors import BadFileError
from plantseg.io.images.read import image_size, is_image_file, open_image, read_image
from plantseg.store.discovery import find_inputs

COARSE = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8)
PICTURE = cv2.resize(COARSE, (80, 48), interpolation=cv2.INTER_CUBIC)
GREY = PICTURE[..., 0].copy()
INFRARED = PICTURE[::-1, :, 1] // 2 + 20
MAX_SAMPLE_VALUE, ORIENTATION, NODATA = 281, 274, 42113


@pytest.fixture
def read(tmp_path):
    def read(content, name="image"):
        (tmp_path / name).write_bytes(content)
        image = read_image(tmp_path / name)
        assert image_size(tmp_path / name) == image.size
        return image

    return read


def same(image, expected, tolerance=0):
    expected = np.dstack([expected] * 3) if expected.ndim == 2 else expected
    assert image.pixels.shape == expected.shape
    return np.abs(image.pixels.astype(int) - expected).mean() <= tolerance


def deepened(pixels, bits):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


def ppm(values, maximum=65535):
    header = f"P{5 if values.ndim == 2 else 6} {values.shape[1]} {len(values)} {maximum}\n"
    return header.encode() + values.astype(">u2").tobytes()


def packed_tiff(values):
    """With 12 bits a sample, and none spare."""
    options = {"count": 3, "dtype": "uint16", "nbits": 12, "photometric": "RGB"}
    with rasterio.MemoryFile() as memory:
        with memory.open("GTiff", 80, 48, transform=rasterio.Affine.scale(2), **options) as file:
            file.write(np.moveaxis(values, -1, 0))
        return memory.read()


def jp2(values, bits=16):
    return imagecodecs.jpeg2k_encode(values, reversible=True, bitspersample=bits)


@pytest.mark.parametrize("write", [tiff, imagecodecs.png_encode, ppm, jp2])
@pytest.mark.parametrize("pixels", [GREY, PICTURE], ids=["grey", "colour"])
def test_any_depth_kept_in_16_bits(read, write, pixels):
    for bits in (8, *range(10, 17)):
        assert same(read(write(deepened(pixels, bits))), pixels), bits


@pytest.mark.parametrize(
    ("bits", "write"),
    [
        (16, lambda x: tiff(x, tags=[(MAX_SAMPLE_VALUE, "H", 1, 65535)])),
        (14, lambda x: tiff(x, tags=[(MAX_SAMPLE_VALUE, "H", 1, 16383)])),
        (16, lambda x: with_chunk(imagecodecs.png_encode(x), b"sBIT", b"\x10" * 3)),
        (14, lambda x: with_chunk(imagecodecs.png_encode(x), b"sBIT", b"\x0e" * 3)),
        (12, lambda x: ppm(x, 4095)),
        (12, lambda x: jp2(x, 12)),
        (12, packed_tiff),
    ],
)
def test_a_dark_scan_stays_dark_where_the_file_states_its_depth(read, bits, write):
    assert same(read(write(deepened(PICTURE, bits) // 5)), PICTURE / 5, 1)


def test_dark_8_bits_widened_to_16_stay_dark(read):
    assert same(read(tiff(deepened(PICTURE // 20, 16))), PICTURE // 20)


def test_a_stuck_pixel_does_not_set_the_depth(read):
    values = deepened(PICTURE, 12)
    values[5, 5] = 65535
    assert same(read(tiff(values)), PICTURE, 0.1)


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_min_is_white(read, bits):
    values = deepened(255 - GREY, bits).astype(np.uint8 if bits == 8 else np.uint16)
    assert same(read(tiff(values, photometric="miniswhite")), GREY)


@pytest.mark.parametrize(
    ("kind", "white"), [("f2", 1), ("f4", 1), ("f4", 255), ("f8", 65535), ("i2", 4095), ("u4", 255)]
)
def test_floats_and_other_types(read, kind, white):
    assert same(read(tiff((PICTURE * (white / 255)).astype(kind))), PICTURE, 0.1)


def test_nan_and_nodata_are_transparent(read):
    values = (PICTURE / 255).astype(np.float32)
    values[:, :5], values[:, 5:10] = np.nan, -9999
    image = read(tiff(values, tags=[(NODATA, "s", 0, "-9999")]))
    assert not image.opaque[:, :10].any() and image.opaque[:, 10:].all()
    assert np.array_equal(image.pixels[:, 10:], PICTURE[:, 10:])


@pytest.mark.parametrize(
    "compression",
    ["packbits", "lzma", "zstd", "webp", "png", "jpeg2000", "jpegxl", "jpegxr", "lerc", "jpeg"],
)
def test_any_tiff_compression(read, compression):
    lossy = compression in ("jpeg", "webp", "jpegxl", "jpegxr")
    assert same(read(tiff(PICTURE, compression=compression, tile=(32, 32))), PICTURE, 4 * lossy)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr"])
def test_tifffile_converts_colour_modes_as_pillow_does(tmp_path, monkeypatch, mode):
    monkeypatch.setattr("plantseg.io.images.tiff.PILLOW_COMPRESSIONS", ())
    image = Image.fromarray(PICTURE).convert(mode)
    image.save(tmp_path / "a.tif", compression="tiff_lzw")
    expected = np.asarray(image.convert("RGB"))
    assert same(read_image(tmp_path / "a.tif"), expected, mode == "YCbCr")


def test_deep_files_keep_their_orientation_resolution_and_alpha(read):
    alpha = np.where(np.arange(80) < 20, 0, 65535).astype(np.uint16) * np.ones((48, 1), np.uint16)
    values = np.dstack([deepened(PICTURE, 12), alpha])
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    png = with_chunk(imagecodecs.png_encode(values), b"eXIf", exif.tobytes()[6:], last=True)
    options = {"extrasamples": ["unassalpha"], "resolution": (600, 600)}
    scan = read(tiff(values, tags=[(ORIENTATION, "H", 1, 6)], **options))
    assert scan.dpi == (600, 600)
    for image in (scan, read(png)):
        assert same(image, np.rot90(np.where(alpha[..., None], PICTURE, 255), -1))
        assert np.array_equal(image.opaque, np.rot90(alpha > 0, -1))


@pytest.mark.parametrize("layout", ["tagged", "untagged", "sub-IFD"])
def test_a_preview_is_not_the_scan(read, layout):
    content = tiff_with_preview(PICTURE, layout)
    assert same(read(content), PICTURE)
    with pytest.raises(BadFileError, match="cut short"):
        read(content[: len(content) // 2])


def test_a_preview_is_not_read_for_a_scan_that_is_cut_off(read):
    with pytest.raises(BadFileError, match="only its preview"):
        read(tiff_with_preview(PICTURE, "tagged")[:950])


@pytest.mark.parametrize("write", [tiff, imagecodecs.png_encode, ppm, jp2])
def test_half_a_deep_file_is_refused(read, write):
    content = write(deepened(PICTURE, 12))
    with pytest.raises(BadFileError, match="cannot read"):
        read(content[: len(content) * 2 // 3])


@pytest.mark.parametrize(
    ("marker", "data"),
    [
        (0xE1, b"Exif\0\0not a TIFF header"),
        (0xE1, b"Exif\0\0II*\0\xff\xff\xff\x7f"),
        (0xE1, b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x02\0\x03\0\0\0up\0\0\0\0\0\0"),
        (0xE2, b"ICC_PROFILE\0"),
        (0xE2, b"MPF\0II*\0\x08\0\0\0\0\0\0\0\0\0"),
        (0xED, b"Photoshop 3.0\08BIM\x03\xed"),
        (0xE0, b"JFIF"),
    ],
)
def test_damaged_jpeg_metadata_is_ignored(read, marker, data):
    clean = encoded(PICTURE, "JPEG")
    assert same(read(with_segment(clean, marker, data)), read(clean).pixels)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("kind", "data", "damaged"),
    [
        (b"iCCP", b"p\0\0" + zlib.compress(bytes(2**21)), False),
        (b"zTXt", b"k\0\0" + zlib.compress(bytes(2**21)), False),
        (b"tEXt", b"k\0v", True),
        (b"eXIf", b"nonsense", False),
        (b"pHYs", b"\0", False),
    ],
    ids=["profile", "text", "checksum", "exif", "resolution"],
)
def test_damaged_or_huge_png_metadata_is_ignored(tmp_path, read, kind, data, damaged, last):
    assert same(read(with_chunk(encoded(PICTURE, "PNG"), kind, data, damaged, last)), PICTURE)
    with open_image(tmp_path / "image") as file:
        assert file.size == (80, 48)


def test_a_damaged_tiff_tag_is_ignored(read):
    tag = b"\x3b\x01\x02\0\x0a\0\0\0"  # Artist, of ten letters
    head, _, tail = tiff(PICTURE, tags=[(315, "s", 0, "A. Person")]).partition(tag)
    assert same(read(head + tag + b"\xff\xff\xff\x7f" + tail[4:]), PICTURE)


@pytest.mark.parametrize(
    ("order", "names", "extra"),
    [
        ([0, 1, 2, 3], ["Red", "Green", "Blue", "NIR"], "unassalpha"),
        ([0, 1, 2, 3], [], "unassalpha"),
        ([0, 1, 2, 3], [], "unspecified"),
        ([2, 1, 0, 3], ["B2 blue", "Green (560 nm)", "band_red", "Red edge"], "unspecified"),
        ([3, 0, 1, 2], ["Near infra-red", "R", "G", "B"], "unassalpha"),
    ],
)
def test_infrared_is_neither_colour_nor_alpha(read, order, names, extra):
    image = read(tiff(np.dstack([PICTURE, INFRARED])[..., order], names, extrasamples=[extra]))
    assert same(image, PICTURE) and image.opaque is None


def test_bands_that_are_named_after_their_file_are_rgb(read):
    assert same(read(tiff(PICTURE, [f"site_B_mosaic_{band}" for band in (1, 2, 3)])), PICTURE)


def test_green_stands_in_for_a_missing_blue(read):
    assert same(read(tiff(PICTURE, ["NIR", "Red", "Green"])), PICTURE[..., [1, 2, 2]])
    with pytest.raises(BadFileError, match=r"\(NIR, Red edge, Green\); say which"):
        read(tiff(PICTURE, ["NIR", "Red edge", "Green"]))


def test_a_tiffs_scales_and_offsets_are_applied(tmp_path):
    path = write_mosaic(PICTURE.astype("u2") * 40 + 1000, tmp_path / "a.tif", photometric="RGB")
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [1 / 10200] * 3, [-1000 / 10200] * 3
    assert same(read_image(path), PICTURE)


@pytest.mark.parametrize("write", [tiff, imagecodecs.png_encode])
@pytest.mark.parametrize("level", [120, 520])
def test_a_deep_frame_of_noise_alone_stays_dark(read, write, level):
    noise = np.random.default_rng(0).normal(level, 12, (200, 300, 3)).astype(np.uint16)
    assert read(write(noise)).pixels.max() < 4
    noise[80:100, 100:120] += 120  # as little as one seedling is a picture
    assert read(write(noise)).pixels.mean() > 20


def test_an_unread_format_is_named_whatever_its_extension(read):
    with pytest.raises(BadFileError, match="HEIC"):
        read(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "a.jpg")
    with pytest.raises(BadFileError, match="camera raw"):
        read(tiff(deepened(GREY, 12), photometric="cfa"), "a.tif")


def test_images_are_known_by_extension_or_else_by_content(tmp_path):
    jpeg = encoded(PICTURE, "JPEG")
    images = {"a.JPG": b"", "b.mpo": jpeg, "NY123": jpeg, "c.2024": tiff(GREY), "d.heic": b""}
    others = {"README": b"BMX", "e.dat": b"", "._a.jpg": jpeg, "m.tif.ovr": tiff(GREY)}
    for name, content in (images | others).items():
        (tmp_path / name).write_bytes(content)
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
    assert {path.name for path in tmp_path.iterdir() if is_image_file(path)} == set(images)
    assert find_inputs([tmp_path], tmp_path / "out").images == sorted(images)


def test_an_ordinary_image_imports_no_other_decoder(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encoded(PICTURE, "JPEG"))
    script = (
        "import pathlib, sys, plantseg.io.tables.metadata, plantseg.io.images.read as images;"
        "images.read_image(pathlib.Path(sys.argv[1]));"
        "print({'tifffile', 'imagecodecs', 'openpyxl'}"
        " & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.jpg"]).strip()
        == b"set()"
    )
