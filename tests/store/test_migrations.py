"""A folder of format 4, which no release wrote, and so has no fixture in tests/released."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, correct, rows, save
from mosaic_files import coarse_field
from PIL import ExifTags, Image, PngImagePlugin
from stand_in import answer_from_paint, field_labels, paint, without_specks

import plantseg
from plantseg.io.images.read import Resolution
from plantseg.store.folder import Store
from plantseg.store.records import ImageRecord

OLD_RESOLUTIONS = [0, 1, 1, 2]  # by today's


def as_format_4(change=lambda data: None):
    job = Path("out/.plantseg/job.json")
    job.write_text(json.dumps(json.loads(job.read_text()) | {"format": 4}))
    (journal,) = Path("out/.plantseg").glob("*.jsonl")
    records = list(map(json.loads, journal.read_text().splitlines()))
    for data in (record["data"] for record in records if record["unit"][0] == "image"):
        del data["model"]["resolution"], data["model"]["scales"]
        data["resolution"] = OLD_RESOLUTIONS[data["resolution"]]
        change(data)
    journal.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize(
    ("allow_coarse", "resolution"), [(False, Resolution.TOO_COARSE), (True, Resolution.FORCED)]
)
def test_coarse_imagery_keeps_its_meaning_and_gains_its_flag(cli, allow_coarse, resolution):
    save("a.png", coarse_field(10)[0])
    plantseg.predict("a.png", "out", mm_per_pixel=10, allow_coarse=allow_coarse)
    expected = by_image()

    def unflagged(data):
        row = data["tables"]["images"][0]
        row["flags"] = [flag for flag in row["flags"] if flag != "too_coarse"]

    as_format_4(unflagged)
    assert plantseg.predict("a.png", "out").counts.reused == 1
    assert by_image() == expected
    assert ImageRecord.load(Store(Path("out")), "a.png").resolution is resolution


def test_counts_are_mended_without_the_network(cli, monkeypatch):
    passes = answer_from_paint(monkeypatch)
    save("a.png", paint(without_specks(field_labels()[:500, :500])))
    plantseg.count_leaves("a.png", "out", task="phenobench")
    expected = contents("out", "plants.csv")
    assert {row["class"] for row in rows("out/plants.csv")} == {"crop", "weed"}

    def spoil(data):
        data["tables"]["images"][0]["weed_cover"] = 6.9e-18
        for plant in data["tables"]["plants"]:
            plant["leaf_count"] = plant.get("leaf_count") or 0

    as_format_4(spoil)
    passes.clear()
    plantseg.count_leaves("a.png", "out")
    assert passes == []
    assert contents("out", "plants.csv") == expected
    assert by_image()["a.png"]["weed_cover"] == "0"


def exif(resolution=None, lens=None):
    tags = Image.Exif()
    if resolution:
        tags[ExifTags.Base.XResolution] = tags[ExifTags.Base.YResolution] = resolution
    if lens:
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = lens
    return tags


def test_a_sheet_takes_the_tag_that_was_set_and_keeps_its_mask(cli):
    save("a.jpg", np.full((64, 64, 3), 200, np.uint8), dpi=(72, 72), exif=exif(resolution=100))
    plantseg.predict("a.jpg", "out", task="herbarium", dpi="file")
    correct("out/a.png", side=50)
    as_format_4(lambda data: data.update(dpi=[72, 72]))
    plantseg.predict("a.jpg", "out")
    assert float(by_image()["a.jpg"]["plant_height_cm"]) == pytest.approx(1.27)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_only_what_was_misread_is_predicted_again(cli, monkeypatch, suffix):
    image = paint(without_specks(field_labels()[:300, :300]))
    answer_from_paint(monkeypatch)
    monkeypatch.setattr("plantseg.batch.photograph.screen", lambda *_: [])
    save("in/bare.png", np.full_like(image, 120))
    save("in/low.jpg", image, xmp=b'RelativeAltitude="+0.2"', exif=exif(lens=24))
    save("in/high.jpg", image, xmp=b'RelativeAltitude="+30"', exif=exif(lens=24), quality=80)
    save(f"in/turned{suffix}", image, **with_xmp(suffix, b'tiff:Orientation="3"'))
    save(f"in/upright{suffix}", image[::-1], **with_xmp(suffix, b'tiff:Orientation="1"'))
    plantseg.predict("in", "out", task="phenobench")

    def mark(data):
        row = data["tables"]["images"][0]
        row |= {"confidence": 0.125, "crops": int(row["image"] != "bare.png")}

    as_format_4(mark)
    plantseg.predict("in", "out")
    kept = {image for image, row in by_image().items() if row["confidence"] == "0.125"}
    assert kept == {"low.jpg", f"upright{suffix}"}


def with_xmp(suffix, xmp):
    if suffix != ".png":
        return {"xmp": xmp}
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", xmp.decode())
    return {"pnginfo": info}
