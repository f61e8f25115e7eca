"""The short cuts in reading an image at a small size, and in writing labels."""

from io import BytesIO

import cv2
import numpy as np
import pytest
from PIL import Image

from plantseg.errors import BadFileError
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.io.images.progressive import without_fine_scans
from plantseg.io.images.read import encode_png, read_image


@pytest.fixture(scope="module")
def sheet():
    return Image.fromarray(generate_sheet(np.random.default_rng(0), 803).image)


def jpeg(image, **options):
    image.save(stream := BytesIO(), "JPEG", **options)
    return stream.getvalue()


def error(first, second):
    return np.sqrt(np.mean((np.asarray(first, float) - second) ** 2))


@pytest.mark.parametrize("side", [800, 700, 550, 410, 333, 130])
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_reduced_image_is_in_register_with_pillows_bicubic(
    sheet, tmp_path, monkeypatch, side, suffix
):
    monkeypatch.setattr("plantseg.io.images.read.SLOW_TO_RESIZE", 0)
    sheet.save(path := tmp_path / f"a{suffix}", quality=95)
    pixels = read_image(path, (side, side)).pixels
    wanted = Image.open(path).resize(pixels.shape[1::-1], Image.Resampling.BICUBIC)
    nudged = [
        cv2.warpAffine(pixels, np.c_[np.eye(2), [d, d]], wanted.size, borderMode=1)
        for d in (-0.3, 0.3)
    ]
    assert max(pixels.shape) == side
    assert error(wanted, pixels) < min(3, *(error(wanted, moved) for moved in nudged))


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}, {"subsampling": 0}])
@pytest.mark.parametrize("quality", [40, 75, 95])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_progressive_jpeg_reads_as_its_baseline_twin(sheet, tmp_path, mode, quality, options):
    for name, progressive in (("a.jpg", False), ("b.jpg", True)):
        content = jpeg(sheet.convert(mode), quality=quality, progressive=progressive, **options)
        (tmp_path / name).write_bytes(content)
    for side, most in ((200, 1.5), (201, 0)):
        twins = (read_image(tmp_path / name, (side, side)).pixels for name in ("a.jpg", "b.jpg"))
        assert error(*twins) <= most


def test_only_fine_bits_are_skipped(sheet):
    content = jpeg(sheet.convert("L"), quality=95, progressive=True)
    scans = [without_fine_scans(content, {1: [q] * 64}).count(b"\xff\xda") for q in (9, 8, 4)]
    assert scans == [6, 5, 4]


def test_a_progressive_jpeg_cut_short_in_a_skipped_scan_is_refused(sheet, tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg(sheet, quality=95, progressive=True)[:-100])
    with pytest.raises(BadFileError, match="truncated"):
        read_image(tmp_path / "a.jpg", (100, 100))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (33, 50)])
def test_labels_open_unchanged_in_ordinary_readers(dtype, shape):
    labels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype).T[::-1]
    content = encode_png(labels)
    by_opencv = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    for read in (np.asarray(Image.open(BytesIO(content))), by_opencv):
        assert read.dtype == dtype
        assert np.array_equal(read, labels)
