"""The field network's loss and post-processing, on inputs whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from plantseg.field.labels.synthetic import generate_field
from plantseg.field.nn.anchored.targets import make_field_example
from plantseg.field.nn.model import PanopticModel
from plantseg.field.predict.decode import label_foliage
from plantseg.field.result import (
    AREA,
    COLOUR,
    LAYER_FIELDS,
    NOT_CROP,
    PLACE,
    UNKNOWN,
    PanopticResult,
)
from plantseg.field.settings import PanopticSettings
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale

SETTINGS = PanopticSettings.resolve({"arch": "field", "init": "none"})


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    return PanopticModel(SETTINGS).eval()


def example(image, labels):
    return make_field_example(np.random.default_rng(0), image, labels, SETTINGS.downscale)


def losses(model, *examples):
    counts = np.sum([model.target_counts(one) for one in examples], 0)
    with torch.no_grad():
        return {name: value.item() for name, value in model.loss(examples, counts, 0).items()}


def test_a_batch_has_the_mean_loss_of_its_images(model):
    examples = [example(*generate_field(np.random.default_rng(seed), 128)) for seed in (1, 2)]
    together, (first, second) = losses(model, *examples), (losses(model, e) for e in examples)
    assert len(together) == 9
    assert together == pytest.approx({k: (first[k] + second[k]) / 2 for k in together}, rel=1e-3)


def test_unknown_labels_give_no_loss(model):
    image, nothing = generate_field(np.random.default_rng(1), 96)[0], np.zeros((96, 96), np.uint8)
    unknown = losses(model, example(image, PanopticResult(nothing + UNKNOWN, nothing, nothing)))
    assert unknown == pytest.approx(dict.fromkeys(unknown, 0), abs=1e-3)
    bare, not_crop = (
        losses(model, example(image, PanopticResult(nothing + value, nothing, nothing)))
        for value in (0, NOT_CROP)
    )
    assert 0.01 < not_crop["semantic"] < bare["semantic"]
    assert 0.01 < not_crop["plant_class"] < bare["plant_class"]


def test_an_image_of_any_size_has_a_loss(model):
    image, labels = generate_field(np.random.default_rng(1), 128)
    maps = (layer[:77, :101] for layer in labels.layers.values())
    found = losses(model, example(image[:77, :101], PanopticResult(*maps)))
    assert np.isfinite(list(found.values())).all()


def decoded(level, columns, scores, classes):
    """Queries whose masks are ranges of the columns of an 8 × 8 feature map."""
    embeddings = np.full((len(columns), 8), -9, np.float32)
    for row, (first, end) in zip(embeddings, columns, strict=True):
        row[first:end] = 9
    probabilities = np.full((len(columns), classes + 1), 1e-6, np.float32)
    probabilities[:, 1], probabilities[:, -1] = scores, 1 - np.array(scores)
    return {
        f"{level}_class_logits": np.log(probabilities),
        f"{level}_embeddings": embeddings,
        f"{level}_features": np.eye(8, dtype=np.float32)[:, None].repeat(8, 1),
    }


def postprocessed(plants, leaves, rows=10, **chosen):
    """Foliage is the top rows of a 30 × 32 image."""
    logits = np.full((2, 32, 32), -9, np.float32)
    logits[0, :rows] = logits[0, 30:] = 9  # the padding must not count
    output = {"semantic_logits": logits, "capacity": np.array(400)}
    output |= decoded("plant", *plants, 3) | decoded("leaf", *leaves, 2)
    pixels = np.full((30, 32, 3), (10, 200, 30), np.uint8)
    settings = SETTINGS.model_copy(update={"min_score": 0.35, "min_leaf_score": 0.4} | chosen)
    arrays = label_foliage(settings, LAYER_FIELDS, lambda _: output, pixels)
    return PanopticResult.from_arrays(arrays)


def test_queries_find_nothing_on_bare_soil():
    result = postprocessed(([(0, 8)], [0.9]), ([(0, 8)], [0.9]), rows=0)
    assert not any(layer.any() for layer in result.layers.values())
    assert result.plant_scores == result.leaf_scores == {}


def test_a_duplicate_is_suppressed_and_a_doubtful_query_keeps_free_foliage():
    result = postprocessed(([(0, 4), (0, 4), (4, 8)], [0.8, 0.9, 0.4]), ([(0, 8)], [0.1]))
    assert result.plants[0].tolist() == [2] * 16 + [3] * 16
    assert not result.plants[10:].any()
    assert not result.leaves.any()
    features = result.plant_features
    assert features[:, AREA].tolist() == [0, 160, 160]
    assert features[1:, PLACE].tolist() == [[7.5, 4.5], [23.5, 4.5]]
    assert features[1, COLOUR].tolist() == [10, 200, 30]


def test_a_leaf_goes_whole_to_one_plant():
    result = postprocessed(([(0, 4), (4, 8)], [0.9, 0.9]), ([(1, 5)], [0.9]))
    assert result.leaves[0].tolist() == [0] * 3 + [1] * 18 + [0] * 11  # with its faint rim
    assert result.plants[0].tolist() == [1] * 21 + [2] * 11


def test_a_higher_min_mask_score_leaves_out_the_faint_rim():
    result = postprocessed(([(0, 8)], [0.9]), ([(1, 5)], [0.9]), min_mask_score=0.1)
    assert result.leaves[0].tolist() == [0] * 4 + [1] * 16 + [0] * 12


def test_foliage_that_no_plant_takes_is_a_fragment_with_features_but_no_area():
    result = postprocessed(([(0, 2)], [0.9]), ([(6, 8)], [0.9]), min_mask_score=0.1)
    assert result.plants[0].tolist() == [1] * 8 + [2] * 16 + [3] * 8
    assert result.plant_features[:, AREA].tolist() == [80, 0, 0]
    assert result.plant_features[1:, COLOUR].tolist() == [[10, 200, 30]] * 2


def test_imagery_is_resampled_only_to_the_nearest_scale_in_range():
    resampling = Resampling(2, Scale(), finest=0.5)

    def side(mm, by=resampling):
        return by.size_for((100, 100), (mm, mm))[0]

    assert [side(mm) for mm in (0.3, 0.5, 1.3, 2, 4, 8)] == [60, 100, 100, 100, 200, 300]
    assert side(9) == 100  # it gets only its cover
    assert side(9, replace(resampling, allow_coarse=True)) == 300


def test_a_speck_of_foliage_with_no_query_is_cover():
    """The torch back end skips its decoders where there is too little foliage for a plant."""
    logits = np.full((2, 32, 32), -9, np.float32)
    logits[0, 5, 5:8] = 3
    output = {"semantic_logits": logits, "capacity": np.array(400)}
    for level, classes in (("plant", 4), ("leaf", 3)):
        output[f"{level}_class_logits"] = np.zeros((0, classes), np.float32)
        output[f"{level}_embeddings"] = np.zeros((0, 20), np.float32)
        output[f"{level}_features"] = np.zeros((20, 8, 8), np.float32)
    settings, pixels = PanopticSettings.resolve({"arch": "field"}), np.zeros((32, 32, 3), np.uint8)
    arrays = label_foliage(
        settings, ["plant_instances", "leaf_instances"], lambda _: output, pixels
    )
    assert arrays["semantics"].sum() == 3
    assert not arrays["plant_instances"].any()
