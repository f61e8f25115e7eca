import cv2
import numpy as np
import pytest
from PIL import Image

from plantseg.herbarium.processor import SheetProcessor
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.io.images.read import read_image
from plantseg.task.predict import ModelSpec, PredictOptions


def toothed_leaf(height, width):
    y, x = np.indices((height, width)) - np.array([height, width])[:, None, None] / 2
    teeth = np.arctan2(y, x) * 9 % 1
    return np.hypot(y, x) < width * (0.4 + 0.025 * teeth)


def mask_of(leaf, name, plant=60, paper=230, edges="quick"):
    """What the processor makes of a network that is right, but rounds off the finest teeth."""
    Image.fromarray(np.where(leaf, plant, paper).astype(np.uint8)).save(name, quality=95)
    settings = HerbariumSettings.resolve({"arch": "light", "size": (128, 128), "edges": edges})
    processor = SheetProcessor(ModelSpec("herbarium", settings, ["masks"]), PredictOptions())
    image = read_image(name, processor.input.box)
    share = cv2.resize(
        leaf * np.uint8(255), image.pixels.shape[1::-1], interpolation=cv2.INTER_AREA
    )
    return processor.postprocess({"probability": cv2.GaussianBlur(share, (0, 0), 0.6)}, image).plant


def errors(leaf, *arguments, **options):
    mask = mask_of(leaf, *arguments, **options)
    assert set(np.unique(mask)) == {0, 255}
    return np.count_nonzero((mask > 0) != leaf)


@pytest.mark.parametrize("shape", [(701, 503), (505, 505), (250, 197)])
def test_teeth_that_the_network_cannot_see_are_drawn(tmp_path, shape):
    leaf, file = toothed_leaf(*shape), tmp_path / "leaf.png"
    assert errors(leaf, file) < 0.4 * errors(leaf, file, edges="network")


def test_a_jpeg_is_refined_as_decoded_and_on_request_at_full_size(tmp_path):
    leaf, file = toothed_leaf(981, 703), tmp_path / "leaf.jpg"
    unrefined, decoded = errors(leaf, file, edges="network"), errors(leaf, file)
    assert decoded < 0.7 * unrefined
    assert errors(leaf, file, edges="full") < 0.7 * decoded


@pytest.mark.parametrize("plant", [240, 180], ids=["paler than the paper", "as pale"])
def test_an_edge_that_grey_levels_do_not_explain_stays(tmp_path, plant):
    leaf, file = toothed_leaf(701, 503), tmp_path / "leaf.png"
    refined, plain = (mask_of(leaf, file, plant, 180, edges=e) for e in ("quick", "network"))
    assert np.count_nonzero(refined != plain) < 0.1 * np.count_nonzero((plain > 0) != leaf)


@pytest.mark.parametrize("shape", [(900, 1), (2, 900), (333, 257)])
@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize("is_plant", [True, False])
def test_all_or_nothing_stays_so_at_any_shape(tmp_path, shape, name, is_plant):
    mask = mask_of(np.full(shape, is_plant), tmp_path / name)
    assert np.array_equal(mask, np.full(shape, 255 * is_plant))
