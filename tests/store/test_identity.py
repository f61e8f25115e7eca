"""Images and labels are known by their pixels."""

import numpy as np
import pytest
import tifffile
from helpers import pixels, save
from PIL import ExifTags, Image, PngImagePlugin

from plantseg.io.images.read import read_image
from plantseg.store.folder import Owner, Store
from plantseg.store.identity import identify
from plantseg.store.journal import Unit

IMAGE = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)


def exif(**tags):
    data = Image.Exif()
    data.update({ExifTags.Base[name]: value for name, value in tags.items()})
    return data


def text():
    info = PngImagePlugin.PngInfo()
    info.add_text("Author", "A. Collector")
    return info


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("a.jpg", {"exif": exif(Artist="A. Collector", Orientation=1), "comment": "x"}),
        ("a.png", {"pnginfo": text(), "compress_level": 0}),
        ("a.tif", {"description": "A sheet", "dpi": (600, 600)}),
    ],
)
def test_a_tag_changes_nothing_and_a_pixel_does(tmp_path, name, tags):
    known = identify(save(tmp_path / name, IMAGE))
    tagged = identify(save(tmp_path / name, IMAGE, **tags), known)
    assert tagged.file != known.file
    assert tagged.same_image(known)
    changed = IMAGE.copy()
    changed[-1, -1] ^= 128
    assert not identify(save(tmp_path / name, changed, **tags), known).same_image(known)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_a_turned_image_is_another(tmp_path, name):
    known = identify(save(tmp_path / name, IMAGE))
    turned = save(tmp_path / name, IMAGE, exif=exif(Orientation=3))
    assert not identify(turned, known).same_image(known)


@pytest.mark.parametrize("box", [None, (20, 20), (90, 90)])
def test_an_image_that_is_read_for_a_model_is_known_by_its_own_pixels(tmp_path, box):
    path = save(tmp_path / "a.png", IMAGE)
    assert identify(path, None, lambda: read_image(path, box, digested=True)) == identify(path)


def test_a_mosaic_that_was_moved_on_the_map_is_another(tmp_path):
    def placed(east):
        tiepoint = (33922, "d", 6, (0, 0, 0, east, 5e6, 0))
        tifffile.imwrite(tmp_path / "m.tif", IMAGE, extratags=[tiepoint])
        return identify(tmp_path / "m.tif")

    assert not placed(1).same_image(placed(2))


@pytest.mark.parametrize("mode", ["L", "1", "RGB"])
def test_a_mask_that_is_saved_again_is_not_edited(tmp_path, mode):
    mask, store = (IMAGE[..., 0] > 127) * np.uint8(255), Store(tmp_path)
    with store.open({"command": "predict"}, [], False), store.write(Unit("x", "a")) as draft:
        draft.write_labels("a.png", mask)
    save(tmp_path / "a.png", Image.fromarray(pixels(tmp_path / "a.png")).convert(mode))
    assert store.owner("a.png") is Owner.OURS
    mask[0, 0] ^= 255
    save(tmp_path / "a.png", Image.fromarray(mask).convert(mode))
    assert store.owner("a.png") is Owner.EDITED
