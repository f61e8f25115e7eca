"""The field network's shortcuts for prediction on a CPU give what its plain operations give."""

import numpy as np
import pytest
import torch

from plantseg.field.labels.synthetic import generate_field
from plantseg.field.nn.anchored.decoder import AnchoredDecoder
from plantseg.field.nn.layers import masked_attention
from plantseg.field.predict.decode import label_foliage
from plantseg.field.result import LAYER_FIELDS, PanopticResult
from plantseg.inference.models import find_model
from plantseg.nn.layers import enlarged, normalised, reduced


def both(function, *arguments):
    with torch.inference_mode():
        fast = function(*arguments)
    with torch.no_grad():
        return fast, function(*arguments)


@pytest.fixture(scope="module")
def model():
    return find_model("field-rosettes").load().eval()


def labels(model, pixels):
    def forward(pixels):
        (tensors,) = model.predict(torch.tensor(pixels[None]))
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    return PanopticResult.from_arrays(label_foliage(model.settings, LAYER_FIELDS, forward, pixels))


@pytest.mark.parametrize("times", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(12, 24), (7, 9), (4, 4)])
def test_resizing_and_normalising(times, size):
    torch.manual_seed(0)
    maps = torch.randn(2, *size, 3).permute(0, 3, 1, 2)
    torch.testing.assert_close(*both(reduced, maps, times))
    torch.testing.assert_close(*both(enlarged, maps, [times * side for side in size]))
    for count in (3, 1):
        mean, std = torch.rand(count), torch.rand(count) + 1
        torch.testing.assert_close(*both(normalised, maps, mean, std))


@pytest.mark.parametrize(("offset", "is_sparse"), [(-99, True), (-6, True), (0, False)])
def test_sparse_attention(monkeypatch, offset, is_sparse):
    """All masks are empty; or some are, and the rest small; or they are too large to gain."""
    torch.manual_seed(0)
    monkeypatch.setattr(masked_attention, "LOGITS_AT_ONCE", 3000)
    embeddings, features = torch.randn(2, 30, 6), torch.randn(2, 6, 400)
    embeddings[..., -1], features[:, -1] = offset, 1
    inputs = embeddings, features, 40 * torch.randn(2, 4, 30, 8), *torch.randn(2, 2, 4, 400, 8)
    assert (masked_attention._pairs(embeddings[0], features[0]) is not None) == is_sparse
    torch.testing.assert_close(
        masked_attention.sparse_attention(*inputs),
        masked_attention.dense_attention(*inputs),
        atol=1e-4,
        rtol=1e-4,
    )


def test_a_field_gets_the_same_labels(model):
    fast, plain = both(labels, model, generate_field(np.random.default_rng(0), 448)[0])
    assert len(plain.leaf_scores) > 5
    for name, wanted in plain.layers.items():
        assert np.count_nonzero(fast.layers[name] != wanted) < 1e-3 * np.count_nonzero(wanted)


def test_bare_soil_skips_the_decoders(model, monkeypatch):
    calls, forward = [], AnchoredDecoder.forward
    monkeypatch.setattr(AnchoredDecoder, "forward", lambda *x: calls.append(0) or forward(*x))
    soil = np.random.default_rng(0).normal((120, 95, 70), 4, (128, 128, 3)).astype(np.uint8)
    fast, plain = both(labels, model, soil)
    assert len(calls) == 2  # both for the plain path
    assert (fast.plant_scores, fast.leaf_scores) == (plain.plant_scores, plain.leaf_scores)
    assert all(np.array_equal(x, plain.layers[name]) for name, x in fast.layers.items())
