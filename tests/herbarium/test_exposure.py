import numpy as np
import pytest
from helpers import example_of

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.nn.model import HerbariumModel
from plantseg.herbarium.processor import SheetProcessor
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.io.images.read import LoadedImage
from plantseg.task.predict import ModelSpec, PredictOptions


@pytest.mark.parametrize(
    ("brighten", "levels", "seen"),
    [
        (True, (55, 20), (220, 80)),
        (True, (240, 90), (240, 90)),
        (True, (2, 0), (32, 0)),
        (False, (55, 20), (55, 20)),
    ],
)
def test_prediction_and_training_see_a_dim_sheet_alike(brighten, levels, seen):
    settings = HerbariumSettings.resolve({"width": 8, "size": (64, 64), "brighten": brighten})
    processor = SheetProcessor(ModelSpec("herbarium", settings, ["masks"]), PredictOptions())
    pixels = np.full((64, 64, 3), levels[0], np.uint8)
    pixels[40:] = levels[1]
    image = LoadedImage(pixels, (64, 64))
    prepared = processor.preprocess(image)
    assert (prepared[0, 0, 0], prepared[-1, 0, 0]) == seen
    example = example_of(HerbariumModel(settings), pixels, SheetMask(pixels[..., 0] * 0))
    assert np.array_equal(example.image, prepared)
