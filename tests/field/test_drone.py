"""Raw drone photographs: their scale, place and time, from their tags."""

import io
import math

import numpy as np
import pytest
from helpers import by_image, rows, save
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from stand_in import answer_from_paint, paint

import plantseg
from plantseg.io.images.drone import read_shot

DJI = 'drone-dji:RelativeAltitude="+{}" drone-dji:GimbalPitchDegree="{}"'
FROM_20_M = DJI.format("20.00", "-89.90")


def tags(xmp=FROM_20_M, north=(40, 31, 6.537), **camera):
    exif = Image.Exif()
    camera = {"FocalLengthIn35mmFilm": 24, "DateTimeOriginal": "2026:05:15 10:30:05"} | camera
    exif.get_ifd(IFD.Exif).update({Base[name]: value for name, value in camera.items()})
    place = {GPS.GPSLatitude: north, GPS.GPSLongitude: (96, 14, 1.932)}
    exif.get_ifd(IFD.GPSInfo).update(place | {GPS.GPSLatitudeRef: "N", GPS.GPSLongitudeRef: "W"})
    return {"exif": exif, "xmp": xmp.encode()}


def shot(size=(540, 360), **options):
    Image.new("L", size).save(content := io.BytesIO(), "JPEG", **tags(**options))
    return read_shot(Image.open(content))


SENSOR = {"FocalLength": 4, "FocalPlaneXResolution": 900, "FocalPlaneResolutionUnit": 3}


@pytest.mark.parametrize(
    ("options", "metres_across"),
    [
        ({}, 30),  # 36 mm of film behind a lens of 24
        ({"ExifImageWidth": 5400, "ExifImageHeight": 3600}, 30),
        ({"size": (400, 300)}, 28.84),
        ({"size": (400, 225)}, 28.84),
        ({"FocalLengthIn35mmFilm": 0, **SENSOR}, 30),
        ({"xmp": "<Camera:AboveGroundAltitude>40/2</><Camera:Pitch>1.5</>"}, 30),
    ],
)
def test_height_and_camera_give_the_ground_that_a_photograph_spans(options, metres_across):
    found, width = shot(**options), options.get("size", [540])[0]
    assert found.is_to_scale
    assert found.mm_per_pixel * width / 1000 == pytest.approx(metres_across, rel=0.001)


@pytest.mark.parametrize(
    "options",
    [
        {"xmp": DJI.format(20, -60)},
        {"xmp": 'drone-dji:RelativeAltitude="+20"'},
        {"xmp": FROM_20_M.replace("+", "-")},
        {"xmp": "<Camera:AboveGroundAltitude>20</><Camera:Pitch>0</><Camera:Roll>20</>"},
        {"ExifImageWidth": 4000, "ExifImageHeight": 3000},
        {"DigitalZoomRatio": 2},
        {"FocalLengthIn35mmFilm": 0},
    ],
)
def test_a_slant_a_crop_or_a_missing_tag_gives_a_place_but_no_scale(options):
    found = shot(**options)
    assert not found.is_to_scale
    assert (found.latitude, found.longitude) == pytest.approx((40.5184825, -96.23387))


def test_a_photograph_gets_centimetres_and_plants_a_hectare(cli, monkeypatch):
    answer_from_paint(monkeypatch)
    labels = np.zeros((120, 180, 3), np.uint8)
    for number, left in enumerate((0, 50, 100), 1):  # the first is on the edge
        labels[40:60, left : left + 20] = 1, number, number
    low = DJI.format(0.12, -90)  # a millimetre to a pixel
    save("in/down.webp", paint(labels), lossless=True, **tags(low))
    save("in/aslant.webp", paint(labels), lossless=True, **tags(DJI.format(0.12, -45)))
    save("in/phone.webp", paint(labels), lossless=True, **tags(""))
    predict = "predict", "in", "--out", "out", "--task", "phenobench", "--force"
    assert cli(*predict).code == 0
    aslant, down, phone = by_image().values()
    assert (down["scale_source"], down["camera_time"]) == ("estimate", "2026-05-15T10:30:05")
    assert (down["camera_latitude"], down["camera_longitude"]) == ("40.5184825", "-96.2338700")
    density = 2.5 / (0.12 * 0.18) * 10_000
    assert int(down["plants_per_ha"]) == pytest.approx(density, abs=1)
    assert [plant["area_cm2"] for plant in rows("out/plants.csv")][2:5] == ["", "4", "4"]
    assert aslant["camera_latitude"] and aslant["scale_source"] == aslant["plants_per_ha"] == ""
    assert phone["camera_latitude"] == ""
    model = plantseg.load_model("field-rosettes", force=True)
    assert math.isclose(model("in/down.webp").table()["plants_per_ha"][0], density, abs_tol=1)

    save("in/down.webp", paint(labels), lossless=True, **tags(low, north=(41, 0, 0)))
    assert cli(*predict, "--json").report["counts"]["reused"] == 3
    assert by_image()["down.webp"]["camera_latitude"] == "41.0000000"
    cli(*predict, "--mm-per-pixel", 1.01, "--overwrite")
    down = by_image()["down.webp"]
    assert down["scale_source"] == "mm-per-pixel"
    assert int(down["plants_per_ha"]) == pytest.approx(density / 1.01**2, abs=1)
