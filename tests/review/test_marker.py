"""An edit in a photograph that has a marker."""

import numpy as np
import pytest
from helpers import by_image, save
from marked_scenes import Scene

import plantseg
from plantseg.herbarium.labels import SheetMask
from plantseg.inference.predictor import Predictor


def test_an_edit_keeps_the_slant_until_a_scale_is_set(tmp_path, monkeypatch, connect):
    monkeypatch.chdir(tmp_path)
    scene = Scene().card().ellipse(40, 45, 70, 35).ellipse(80, -50, 20, 20)
    save("in/a.png", scene.photograph(tilt=25, width=800)[0])

    def green(self, image):
        red, green, _ = np.moveaxis(image.whole(), 2, 0)
        return SheetMask.of((green > 1.18 * red) & image.opaque)

    monkeypatch.setattr(Predictor, "predict", green)
    plantseg.predict("in", "out", task="herbarium", marker="card:15", force=True)
    before, client = by_image()["a.png"], connect()
    client.edit("a.png", "mask", "clear", (400, 0), (799, 0), (799, 280), (400, 280))
    after = by_image()["a.png"]
    assert float(after["area_cm2"]) == pytest.approx(np.pi / 4 * 7 * 3.5, rel=0.02)
    imaged = [int(row["plant_pixels"]) / float(row["plant_fraction"]) for row in (before, after)]
    assert imaged[1] == pytest.approx(imaged[0])  # without what the card hides

    client.act("a.png", {"kind": "scale", "mm_per_pixel": 1})
    row = by_image()["a.png"]
    assert float(row["area_cm2"]) == pytest.approx(int(row["plant_pixels"]) / 100)
