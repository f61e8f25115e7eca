import numpy as np
import pytest
import zxingcpp
from drawn_sheets import ruled_sheet, with_barcode

from plantseg.herbarium.barcodes import read_barcodes
from plantseg.io.images.read import LoadedImage, read_image
from plantseg.io.names import names_another_code


def read(grey):
    return read_barcodes(LoadedImage(np.dstack([grey] * 3), grey.shape))


@pytest.mark.parametrize(
    ("kind", "encoded", "text"),
    [
        ("Code39", "K000123456", "K000123456"),
        ("Code128", "BM000123456", "BM000123456"),
        ("Codabar", "A00123456B", "00123456"),
        ("DataMatrix", "P00123456", "P00123456"),
        ("QRCode", "E00123456", "E00123456"),
    ],
)
def test_each_kind_is_read_at_any_angle(kind, encoded, text):
    for degrees in (0, 92, 140):
        assert read(with_barcode(ruled_sheet(), encoded, kind, 2.3, degrees)) == [text], degrees


def test_fine_slanting_bars_are_read_where_one_call_on_the_sheet_fails():
    sheet = with_barcode(ruled_sheet(), "K000123456", module=1.3, degrees=33)
    assert (read(sheet), zxingcpp.read_barcodes(sheet)) == (["K000123456"], [])


def test_every_barcode_of_a_sheet_is_listed():
    sheet = with_barcode(ruled_sheet(), "K000222222", place=(0.2, 0.3))
    assert read(with_barcode(sheet, "K000111111")) == ["K000111111", "K000222222"]


def test_bars_too_fine_to_read_give_nothing_or_the_right_text():
    for module in (0.6, 0.7, 0.8, 0.9, 1):
        assert read(with_barcode(ruled_sheet(), "K000123456", module=module)) in (
            [],
            ["K000123456"],
        )


@pytest.mark.parametrize("shape", [(1, 1), (3, 9000), (40, 33), (900, 600)])
def test_odd_images_have_no_barcode(shape):
    assert read(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)) == []


@pytest.mark.parametrize(
    ("name", "barcodes", "differs"),
    [
        ("box/K000123456.jpg", ["K000123456"], False),
        ("K000123457.jpg", ["K000123456"], True),
        ("NY_00123456_a.jpg", ["00123456"], False),
        ("NY_00123457.jpg", ["00123456"], True),
        ("123456.jpg", ["K000123456"], False),
        ("0002_V0576008F.jpg", ["C0576008F"], True),
        ("K000123456.jpg", ["K000123455", "K000123456"], False),
        ("K000123456.jpg", [], False),
        ("Viola odorata 12.jpg", ["K000123456"], False),
        ("1317726996.jpg", ["00427028"], False),
        ("IMG_20240517.jpg", ["00123456"], False),
        ("12345678-f1f9-418c-b026-606ba53340ba.jpg", ["00123456"], False),
    ],
)
def test_a_name_disagrees_only_if_it_holds_a_code_of_the_same_form(name, barcodes, differs):
    assert names_another_code(name, barcodes) is differs


@pytest.mark.parametrize(("name", "text"), [("ALF035400(1)", "ALF035400"), ("ANG005906",) * 2])
def test_real_barcodes(real_data, name, text):
    image = read_image(real_data / f"data/herbarium/full-size/{name}.jpg", (1024, 1024))
    assert read_barcodes(image) == [text]
