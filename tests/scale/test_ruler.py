import cv2
import numpy as np
import pytest
from drawn_sheets import DECOYS, FINE, INCH, RULERS, Strip, lay, ruled_sheet
from helpers import rows, save
from PIL import Image

from plantseg.io.images.read import LoadedImage, read_image
from plantseg.scale.ruler.picture import COLOUR, draw_span
from plantseg.scale.ruler.reading import read_ruler

POSES = [(0, 22, (0.5, 0.02)), (91.5, 30, (0.98, 0.3)), (215, 38, (0.3, 0.4))]


def loaded(grey, **more):
    return LoadedImage(np.dstack([grey] * 3), grey.shape, **more)


def scale_of(grey, **more):
    span = read_ruler(loaded(grey, **more))
    return span and span.px_per_cm


@pytest.mark.parametrize("design", RULERS)
def test_each_design_is_read_at_any_angle_light_or_dark(design):
    for seed, (degrees, px_per_cm, place) in enumerate(POSES):
        sheet = ruled_sheet(design, px_per_cm, seed, degrees, place)
        found = scale_of(255 - sheet if seed == 1 else sheet)
        assert found == pytest.approx(px_per_cm, rel=0.005), degrees


@pytest.mark.parametrize("design", DECOYS)
def test_what_is_regular_but_not_metric_gives_no_scale(design):
    for seed, (degrees, px_per_cm, place) in enumerate(POSES):
        assert scale_of(ruled_sheet(design, px_per_cm, seed, degrees, place)) is None, degrees


def test_two_rulers_that_disagree_give_no_scale():
    """One may be in a photograph that is mounted on the sheet."""
    sheet, ruler = ruled_sheet(), RULERS["ticks"]().pixels
    assert scale_of(lay(sheet, ruler, 30 / FINE, place=(0.5, 0.5))) == pytest.approx(30, rel=0.005)
    assert scale_of(lay(sheet, ruler, 27 / FINE, place=(0.5, 0.5))) is None


def test_a_stem_across_the_ruler_does_not_end_the_span():
    sheet = lay(ruled_sheet(), np.full((200, 12), 60, np.uint8), 1, 10, place=(0.5, 0))
    span = read_ruler(loaded(sheet))
    assert span.cm >= 12
    assert span.px_per_cm == pytest.approx(30, rel=0.005)


def test_millimetre_ticks_are_read_on_a_page_smaller_than_a_sheet_but_bare_blocks_are_not():
    assert scale_of(ruled_sheet("ticks")[:890, 100:730]) == pytest.approx(30, rel=0.005)
    assert scale_of(ruled_sheet("blocks")[:890, 100:730]) is None  # they might be half inches


def close_up(design, px_per_cm):
    """A scan of 1,300 by 500 pixels, which cuts off a long ruler."""
    ruler = (RULERS | DECOYS)[design]().pixels[:, : 1100 * FINE // px_per_cm]
    return lay(np.full((1300, 500), 220, np.uint8), ruler, px_per_cm / FINE, 93, (0.8, 0.5))


@pytest.mark.parametrize("px_per_cm", [45, 62, 110])
@pytest.mark.parametrize("design", ["ticks", "beside inches", "first centimetre divided"])
def test_millimetres_are_read_in_a_close_up(design, px_per_cm):
    assert scale_of(close_up(design, px_per_cm)) == pytest.approx(px_per_cm, rel=0.005)


@pytest.mark.parametrize(
    "design", ["sixteenths", "tenths of inches", "long tenths", "twentieths", "blocks"]
)
def test_a_close_up_of_what_may_be_inches_gives_no_scale(design):
    assert [scale_of(close_up(design, px_per_cm)) for px_per_cm in (45, 62)] == [None, None]


def test_half_centimetres_beside_inches_are_not_taken_for_whole_ones():
    blurred = cv2.GaussianBlur(close_up("beside inches", 50), (0, 0), 3)  # of its millimetres
    assert scale_of(blurred) is None


@pytest.mark.parametrize(("paper_cm", "numbered"), [(48, False), (51, False), (58, True)])
def test_half_inch_blocks_on_a_long_sheet_give_no_scale(paper_cm, numbered):
    bar = DECOYS["half-inch blocks"]()
    bar = Strip(12.7, 1.5).blocks(INCH / 2, 0.2, 0.7).numerals(INCH, 1.2) if numbered else bar
    sheet = np.full((paper_cm * 22, 700), 215, np.uint8)
    assert scale_of(lay(sheet, bar.pixels, 22 / FINE)) is None


@pytest.mark.parametrize(("table", "degrees"), [(250, 0), (222, 2), (190, 0)])
def test_blocks_are_judged_by_the_sheet_and_not_by_a_light_table_under_it(table, degrees):
    def on_table(design):
        return lay(
            np.full((55 * 22, 900), table, np.uint8),
            ruled_sheet(design, 22),
            1,
            degrees,
            (0.5, 0.5),
        )

    assert scale_of(on_table("half-inch blocks")) is None
    assert scale_of(on_table("blocks")) == pytest.approx(22, rel=0.005)


def test_pixels_that_are_not_square_have_no_one_scale():
    assert scale_of(ruled_sheet(), dpi=(300, 600)) is None


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (40, 30), (2000, 30), (900, 600)])
def test_odd_images_have_no_ruler(shape):
    for level in (0, 255, np.random.default_rng(0).integers(256, size=shape)):
        assert scale_of(np.full(shape, level, np.uint8)) is None


@pytest.mark.parametrize("name", ["large.jpg", "large.tif"])
def test_the_span_is_in_the_pixels_of_the_whole_upright_image(tmp_path, name):
    sheet, exif = ruled_sheet("blocks", 100, place=(0, 0)), Image.Exif()
    exif[0x0112] = 6
    image = read_image(save(tmp_path / name, np.rot90(sheet).copy(), exif=exif), (1024, 1024))
    span = read_ruler(image)
    assert span.px_per_cm == pytest.approx(100, rel=0.003)
    for x, y in (span[:2], span[2:4]):  # the blocks' edges are at 50, 150, and so on
        assert (x % 100, y) == (pytest.approx(50, abs=8), pytest.approx(40, abs=30))
    assert (draw_span(image, span) == COLOUR).all(-1).any()


def test_a_jpeg_is_decoded_again_only_for_more_detail(tmp_path):
    path = save(tmp_path / "a.jpg", np.zeros((4400, 3000), np.uint8))
    image = read_image(path, (1024, 1024))
    assert [image.grey(side).shape[0] for side in (1400, 9000)] == [2200, 4400]
    path.unlink()
    assert image.grey(1000).shape == (1100, 750)


def test_real_sheets_without_a_ruler_get_no_scale(real_data):
    paths = sorted((real_data / "data/herbarium/unlabelled/aix").glob("*.jpg"))
    assert paths
    assert [path.name for path in paths if read_ruler(read_image(path, (1024, 1024)))] == []


@pytest.mark.parametrize("herbarium", ["field-museum", "new-york", "connecticut", "harvard"])
def test_a_real_ruler_reads_alike_when_turned(real_data, herbarium):
    path = min((real_data / "data/herbarium/unlabelled" / herbarium).glob("*.jpg"))
    grey = Image.open(path).convert("L")
    upright = scale_of(np.asarray(grey))
    assert 41 < grey.height / upright < 52  # centimetres
    for degrees in (90, 200):
        turned = np.asarray(grey.rotate(degrees, Image.Resampling.BICUBIC, expand=True))
        assert scale_of(turned) == pytest.approx(upright, rel=0.01)


def test_a_real_ferns_even_pinnae_are_no_blocks(real_data):
    grey = Image.open(real_data / "data/herbarium/unlabelled/field-museum/C0604087F.jpg")
    assert scale_of(np.asarray(grey.convert("L"))[384:1152, 256:768].copy()) is None


def test_the_real_oaks_rulers(real_data):
    folder = real_data / "data/herbarium/oak-landmarks"
    for row in rows(folder / "measurements.csv")[::8]:
        span = read_ruler(read_image(folder / "images" / row["image"], (1024, 1024)))
        assert span.px_per_cm == pytest.approx(10 / float(row["mm_per_px"]), rel=0.02)


def test_real_rulers_of_known_scale(real_data):
    folder, errors = real_data / "data/herbarium/measured", []
    for row in rows(folder / "scale.csv"):
        if span := read_ruler(read_image(folder / "images" / row["image"], (1024, 1024))):
            errors.append(abs(span.px_per_cm / float(row["px_per_cm"]) - 1))
    assert sum(error <= 0.015 for error in errors) >= 17
    assert max(errors) <= 0.03
