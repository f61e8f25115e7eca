import cv2
import numpy as np
import pytest
from helpers import save
from PIL import Image

from plantseg.errors import BadFileError
from plantseg.io.images.labels import read_ids, read_mask

Y, X = np.mgrid[:64, :80]
DISC = (X - 30) ** 2 + (Y - 30) ** 2 < 400


def paletted(indices, palette):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    return image


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("ones.png", DISC.astype(np.uint8)),
        ("full.png", DISC * np.uint8(255)),
        ("bit.png", DISC),
        ("deep.png", DISC * np.uint16(65535)),
        ("rgb.png", np.dstack([DISC] * 3) * np.uint8(255)),
        ("red.png", DISC[..., None] * np.uint8([128, 0, 0])),
        ("black-on-clear.png", DISC[..., None] * np.uint8([0, 0, 0, 255])),
        ("viridis.png", np.uint8([[68, 1, 84], [253, 231, 36]])[DISC * 1]),
        ("green-on-white.png", np.uint8([[255, 255, 255], [0, 160, 0]])[DISC * 1]),
        ("soft.png", cv2.GaussianBlur(DISC * np.uint8(255), (3, 3), 0.5)),
        ("palette.png", paletted(DISC, [0, 0, 0, 128, 0, 0])),
        ("white-first.png", paletted(~DISC, [255, 255, 255, 0, 0, 0])),
        ("ringing.jpg", np.where(DISC, 255, 1).astype(np.uint8)),
    ],
)
def test_every_way_of_saving_gives_the_same_mask(tmp_path, name, stored):
    assert np.array_equal(read_mask(save(tmp_path / name, stored)), DISC)


def test_a_blank_jpeg_whose_background_is_one_is_blank(tmp_path):
    assert not read_mask(save(tmp_path / "a.jpg", np.ones((16, 16), np.uint8))).any()


@pytest.mark.parametrize("step", [1, 127])
def test_a_third_level_is_not_guessed_at(tmp_path, step):
    levels = (DISC * 2 + (X > 60)).astype(np.uint8) * step
    with pytest.raises(BadFileError, match="more than two levels"):
        read_mask(save(tmp_path / "a.png", levels))


def test_a_wrong_size_names_both(tmp_path):
    with pytest.raises(BadFileError, match=r"a\.png is 80×64, but its image is 10×20"):
        read_mask(save(tmp_path / "a.png", DISC), (20, 10))


def test_ids_keep_their_indices_depth_and_gaps(tmp_path):
    ids = (X // 4 + Y // 4 * 40).astype(np.uint16) * 7
    assert np.array_equal(read_ids(save(tmp_path / "deep.png", ids)), ids)
    palette = paletted(X // 20, [9, 9, 9, 0, 0, 0, 200, 0, 0, 200, 0, 0])
    assert np.array_equal(read_ids(save(tmp_path / "palette.png", palette)), X // 20)


@pytest.mark.parametrize("ground", [0, 255])
def test_each_colour_is_one_id(tmp_path, ground):
    # The last three have the same sum, and so the same grey by a careless conversion.
    colours = np.uint8([[ground] * 3, [0, 0, 255], [0, 255, 0], [255, 0, 0]])
    ids = read_ids(save(tmp_path / "a.png", colours[X // 20]), colours=True)
    assert np.array_equal(ids, X // 20)


def test_ids_cannot_come_from_a_jpeg(tmp_path):
    with pytest.raises(BadFileError, match="JPEG"):
        read_ids(save(tmp_path / "a.jpg", DISC.astype(np.uint8)))


@pytest.mark.parametrize("levels", [[0, 1, 255], [[0, 0, 0], [0, 128, 0], [128, 0, 0]]])
def test_a_second_class_is_not_merged_or_dropped(tmp_path, levels):
    with pytest.raises(BadFileError, match="save plant as 255"):
        read_mask(save(tmp_path / "a.png", np.uint8(levels)[DISC + 2 * (X > 66)]))


def test_sixteen_bit_ids_in_three_channels(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([X * 5] * 3).astype(np.uint16))
    assert np.array_equal(read_ids(tmp_path / "a.png"), X * 5)


@pytest.mark.parametrize("shape", [(16, 16), (16, 16, 3), (16, 16, 4)])
def test_an_empty_mask_is_a_mask(tmp_path, shape):
    assert not read_mask(save(tmp_path / "a.png", np.zeros(shape, np.uint8))).any()
