import struct
import zlib

import cv2
import numpy as np
import pytest
from helpers import save
from PIL import Image, ImageOps, PngImagePlugin

from plantseg.errors import BadFileError
from plantseg.io.images.in_memory import to_pillow
from plantseg.io.images.read import image_size, read_image


@pytest.fixture
def picture():
    coarse = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8)
    return cv2.resize(coarse, (160, 96), interpolation=cv2.INTER_CUBIC)


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, picture, suffix, orientation):
    stored = Image.fromarray(picture)
    stored.getexif()[0x0112] = orientation
    displayed = np.asarray(ImageOps.exif_transpose(stored))
    path = save(tmp_path / f"a{suffix}", picture, exif=stored.getexif().tobytes())

    assert difference(read_image(path).pixels, displayed) < 4
    small = read_image(path, fit=(40, 40))
    assert small.size == image_size(path) == displayed.shape[:2]
    assert difference(small.pixels, cv2.resize(displayed, None, fx=0.25, fy=0.25)) < 6


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("lzw.TIFF", {"compression": "tiff_lzw"}, 0),
        ("deflate.tif", {"compression": "tiff_adobe_deflate"}, 0),
        ("jpeg.tif", {"compression": "jpeg"}, 4),
        ("pages.tif", {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}, 0),
        ("progressive.JPG", {"progressive": True}, 4),
        ("really-png.jpg", {"format": "PNG"}, 0),
        ("a.webp", {"lossless": True}, 0),
        ("a.jp2", {}, 0),
        ("a.bmp", {}, 0),
    ],
)
def test_formats_give_the_plain_picture(tmp_path, picture, name, options, tolerance):
    path = save(tmp_path / name, picture, **options)
    assert difference(read_image(path).pixels, picture) <= tolerance


@pytest.mark.parametrize(("mode", "name"), [("L", "a.png"), ("P", "a.png"), ("CMYK", "a.tif")])
def test_colour_modes(tmp_path, picture, mode, name):
    image = Image.fromarray(picture).convert(mode)
    result = read_image(save(tmp_path / name, image))
    assert difference(result.pixels, np.asarray(image.convert("RGB"))) == 0


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("grey", [True, False])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, picture, suffix, grey):
    expected = np.repeat(picture[..., :1], 3, 2) if grey else picture
    deep = (picture[..., 0] if grey else picture[..., ::-1]).astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / f"a{suffix}"), deep)
    assert difference(read_image(tmp_path / f"a{suffix}").pixels, expected) == 0


def test_transparent_pixels_are_white_and_known(tmp_path, picture):
    alpha = np.full(picture.shape[:2], 255, np.uint8)
    alpha[:, :30] = 0
    result = read_image(save(tmp_path / "a.png", np.dstack([picture, alpha])))
    assert (result.pixels[:, :30] == 255).all()
    assert np.array_equal(result.opaque, alpha > 0)


def test_reduced_decoding_stays_in_register(tmp_path):
    # 1,609 is not a multiple of eight, so the reduced JPEG has a partial last pixel.
    image = np.zeros((801, 1609), np.uint8)
    image[:, 1500:] = 255
    reduced = read_image(save(tmp_path / "a.jpg", image), fit=(100, 200)).pixels
    assert reduced[50, :, 0].sum() / 255 == pytest.approx(109 * 200 / 1609, abs=0.15)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".jp2"])
def test_half_a_file_is_not_a_picture(tmp_path, picture, suffix):
    path = save(tmp_path / f"a{suffix}", picture)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(BadFileError, match="cannot read"):
        read_image(path, fit=(32, 32))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jpg", b"", "empty"),
        ("a.jpg", b"<html>404</html>", "not an image"),
        ("a.HEIC", b"ftypheic", "HEIC"),
        ("a.nef", b"II*\0", "camera raw"),
        ("a.png", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
    ],
)
def test_the_cause_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadFileError, match=cause):
        read_image(tmp_path / name)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [25_000, 900_000])
def test_a_huge_header_is_refused_without_decoding(tmp_path, side):
    path = save(tmp_path / "a.png", np.zeros((4, 4), np.uint8))
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(BadFileError, match="500 megapixels"):
        read_image(path)


def test_a_200_megapixel_scan_is_read(tmp_path):
    path = save(tmp_path / "a.jpg", Image.new("L", (12_500, 16_000), 200))
    assert read_image(path, fit=(1024, 1024)).size == (16_000, 12_500)


def test_only_a_real_tag_gives_a_resolution(tmp_path, picture):
    exif = Image.Exif()
    exif[0x0112] = 1
    assert read_image(save(tmp_path / "a.jpg", picture, dpi=(600, 600))).dpi == (600, 600)
    assert read_image(save(tmp_path / "b.jpg", picture, exif=exif)).dpi is None
    assert read_image(save(tmp_path / "c.tif", picture)).dpi is None


def test_a_pngs_size_is_read_without_decoding_it(tmp_path, picture):
    content = save(tmp_path / "a.png", picture).read_bytes()
    (tmp_path / "a.png").write_bytes(content[: len(content) // 2])
    assert image_size(tmp_path / "a.png") == (96, 160)


def test_an_orientation_after_a_pngs_pixels_turns_its_size(tmp_path, picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    body = b"eXIf" + exif.tobytes()[6:]
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    content = save(path := tmp_path / "a.png", picture).read_bytes()
    path.write_bytes(content[:-12] + chunk + content[-12:])
    assert image_size(path) == read_image(path).size == (160, 96)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_an_orientation_in_xmp_alone_turns_nothing_as_in_opencv(tmp_path, picture, suffix):
    xmp, text = b'<rdf:Description tiff:Orientation="6"/>', PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp.decode())
    path = save(tmp_path / f"a{suffix}", picture, xmp=xmp, pnginfo=text, tiffinfo={700: xmp})
    with Image.open(path) as file:
        assert file.getexif()[0x0112] == 6
        assert suffix == ".tif" or to_pillow(file).size == (160, 96)
    assert image_size(path) == (96, 160)
    assert difference(read_image(path).pixels, cv2.imread(str(path))[..., ::-1]) < 1


@pytest.mark.parametrize(
    ("header", "tagged", "width", "expected"),
    [
        (72, 100, None, 100),
        (600, 72, 160, 600),
        (300, 299.9, None, 300),
        (300, 600, None, None),
        (72, 600, 1600, None),  # it has been reduced since it was scanned
    ],
)
def test_of_two_resolutions_only_a_default_gives_way(
    tmp_path, picture, header, tagged, width, expected
):
    exif = Image.Exif()
    exif.update({282: tagged, 283: tagged, 296: 2})
    if width:
        exif.get_ifd(0x8769)[0xA002] = width
    dpi = read_image(save(tmp_path / "a.jpg", picture, dpi=(header,) * 2, exif=exif)).dpi
    assert dpi == (expected and (expected, expected))
