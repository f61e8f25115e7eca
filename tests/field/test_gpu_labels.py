"""From the same output of a network, a GPU's fixed shapes give the labels that a CPU's lists do."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pretend_cuda import pretend_cuda

from plantseg.field.labels.synthetic import generate_field
from plantseg.field.nn.anchored.labels import LEVELS, label_batch
from plantseg.field.nn.layers.outputs import DecoderOutput, EdgeMaps, LayerOutput, NetworkOutput
from plantseg.field.nn.mask2former.postprocess import QueryPostProcessor
from plantseg.field.predict.decode import label_foliage
from plantseg.field.result import AREA, FEATURES, LAYER_FIELDS, SCORE_FIELDS
from plantseg.field.settings import PanopticSettings
from plantseg.inference.models import find_model


@pytest.fixture(scope="module")
def batch():
    """Two fields and bare soil, of a size that needs padding, and the network's output for them."""
    rng, model = np.random.default_rng(0), find_model("field-rosettes").load().eval()
    images = [generate_field(rng, 384)[0][:301, :350] for _ in range(2)]
    pixels = torch.tensor(np.stack([*images, np.full_like(images[0], (120, 95, 70))]))
    with torch.no_grad():
        output, padded = model.run_network(list(pixels))
        maps = model._maps(output, padded)
    counts = [(~x.anchors[..., 0].isnan()).sum(1) for x in (output.plants, output.leaves)]
    return model.settings, pixels, maps, torch.stack(counts)


@pytest.mark.parametrize(
    ("chosen", "trained", "has_fragments"),
    [
        ({}, LAYER_FIELDS, False),
        ({"min_score": 0, "min_leaf_score": 0, "min_won": 0}, LAYER_FIELDS, False),
        ({"min_score": 0.999, "min_leaf_score": 0.7, "min_mask_score": 0.5}, LAYER_FIELDS, True),
        ({}, ["leaf_instances"], True),
        ({}, [], True),
    ],
)
def test_the_field_network(batch, chosen, trained, has_fragments):
    settings, pixels, maps, counts = batch
    settings, queries = settings.model_copy(update=chosen), int(counts.max()) + 3
    of_queries = {
        f"{level}_{name}": own
        for level, own in zip(LEVELS, counts, strict=True)
        for name in ("class_logits", "embeddings")
    }
    # The padding would win every pixel if it took part.
    padded = {
        name: F.pad(maps[name], (0, 0, 0, queries - maps[name].shape[1]), value=1)
        for name in of_queries
    }
    valid = torch.arange(queries) < counts[..., None]
    labels = label_batch(settings, trained, maps | padded, valid, pixels)

    def decoded(tensors, image):
        output = {name: x[image].numpy() for name, x in tensors.items()}
        output |= {k: output[k][: n[image]] for k, n in of_queries.items() if k in output}
        return label_foliage(settings, trained, lambda _: output, pixels[image].numpy())

    for image in range(3):
        got, wanted = decoded(labels, image), decoded(maps, image)
        assert got.keys() == wanted.keys()
        assert wanted["semantics"].any() == (image < 2)
        for name in LAYER_FIELDS:
            np.testing.assert_array_equal(got[name], wanted[name], strict=True)
        got["leaf_scores"] = got["leaf_scores"][: counts[1, image]]
        for name in (*SCORE_FIELDS, FEATURES):
            np.testing.assert_allclose(got[name], wanted[name], 1e-5, 1e-5, strict=True)
        if has_fragments and image < 2:
            assert (wanted["plant_scores"] * (wanted[FEATURES][:, AREA] == 0)).any()


@pytest.mark.parametrize("semantics", ["vote", "head", "edges"])
@pytest.mark.parametrize("seed", range(3))
def test_the_other_networks(monkeypatch, semantics, seed):
    monkeypatch.setattr("plantseg.field.nn.mask2former.assignment.PIXELS_AT_ONCE", 30_000)
    torch.manual_seed(seed)
    blobs = F.interpolate(torch.randn(1, 14, 4, 5), (16, 24), mode="bicubic") * 6 - 5
    logits = torch.randn(1, 14, 4) * 3
    logits[0, 0, -1] = 20  # too unsure to vote
    postprocess = QueryPostProcessor(
        PanopticSettings(min_score=0.5, min_won=0.6), (61, 90), (64, 96)
    )

    def labels(device):
        maps, queries = blobs.to(device), torch.eye(14, device=device)[None]
        answers = DecoderOutput([LayerOutput(logits.to(device), queries)], maps)
        edges = EdgeMaps(maps[:, :3] + 5, maps.new_zeros(1, 1, 64, 96))
        heads = {"vote": (), "head": (maps[:, :3],), "edges": (None, edges)}[semantics]
        output = NetworkOutput(answers, answers, *heads)
        return {name: x.cpu().numpy() for name, x in postprocess(output, 0).items()}

    wanted = labels("cpu")
    with pretend_cuda():
        got = labels("cuda")
    assert wanted["plant_instances"].any()
    for name, array in wanted.items():
        np.testing.assert_array_equal(got[name], array, strict=True)
