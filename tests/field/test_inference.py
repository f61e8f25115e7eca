import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import measured

from plantseg.field.measure.plants import PLANTS
from plantseg.field.nn.layers.outputs import (
    DecoderOutput,
    LayerOutput,
    NetworkOutput,
    mask_logits,
)
from plantseg.field.nn.mask2former.postprocess import QueryPostProcessor
from plantseg.field.predict.consistency import reconcile
from plantseg.field.predict.tta import vote
from plantseg.field.result import PanopticResult
from plantseg.field.settings import PanopticSettings
from plantseg.io.images.read import LoadedImage


def as_result(tensors):
    return PanopticResult.from_arrays({name: x.numpy() for name, x in tensors.items()})


def read(*queries):
    """Each query is its class probabilities, and its mask's probabilities along one row."""
    classes, masks = (torch.tensor(values) for values in zip(*queries, strict=True))
    layer = LayerOutput(classes.log()[None], torch.eye(len(queries))[None])
    answers = DecoderOutput([layer], masks.logit()[None, :, None])
    size = (1, masks.shape[1])
    return as_result(
        QueryPostProcessor(PanopticSettings(), size, size)(NetworkOutput(answers, answers), 0)
    )


def test_the_papers_rules_by_hand():
    scene = read(
        (
            [0.97, 0.01, 0.01, 0.01],
            [0.9, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1],
        ),  # soil competes, and is no plant
        (
            [0.01, 0.95, 0.01, 0.03],
            [0.1, 0.9, 0.9, 0.9, 0.4, 0.1, 0.1],
        ),  # wins a pixel under a half
        (
            [0.01, 0.85, 0.01, 0.13],
            [0.1, 0.1, 0.9, 0.9, 0.1, 0.9, 0.1],
        ),  # wins under 80% of its own
        ([0.01, 0.01, 0.70, 0.28], [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.9]),  # unsure, but still a weed
    )
    assert scene.plants.tolist() == [[0, 2, 2, 2, 0, 0, 0]]
    assert scene.plant_scores == {2: pytest.approx(0.95)}
    assert scene.semantics.tolist() == [[0, 1, 1, 1, 1, 1, 2]]


def row(text):
    return np.array([[int(digit) for digit in text]])


def test_a_leaf_belongs_to_whatever_holds_most_of_it():
    tables = measured(
        "phenobench", PanopticResult(row("111111002200"), row("111222003300"), row("112233334400"))
    )
    assert {r["leaf_id"]: r["plant_id"] for r in tables["leaves"]} == {1: 1, 2: 1, 3: None, 4: None}
    assert [(r["class"], r.get("leaf_count"), r["x"]) for r in tables["plants"]] == [
        ("crop", 2, 1),
        ("crop", 0, 4),
        ("weed", None, 8.5),
    ]
    covers = {"crop_cover": 0.5, "weed_cover": 1 / 6, "plant_cover": 0.5 + 1 / 6}
    assert tables["images"] == [{"crops": 2, "weeds": 1, "leaves": 4, "unparted_px": 0, **covers}]


def test_reconciled_layers_agree():
    scene = PanopticResult(
        row("2110002"), row("5550009"), row("0007700"), None, None, {5: 0.9, 9: 0.8}, {7: 0.7}
    )
    result = reconcile(scene, opaque=row("1111110") > 0)
    assert result.semantics.tolist() == row("1111100").tolist()
    assert (result.plants.tolist(), result.plant_scores) == (row("1110000").tolist(), {1: 0.9})
    assert result.leaves.tolist() == row("0001100").tolist()
    image = LoadedImage(np.zeros((1, 7, 3), np.uint8), (1, 7), opaque=row("1111110") > 0)
    assert PLANTS.measure(image, result)["images"][0]["crop_cover"] == 5 / 6


def test_views_are_matched_by_their_masks_not_their_ids():
    views = [
        (row("11102200"), {1: 0.6, 2: 0.9}),
        (row("22001100"), {1: 0.9, 2: 0.8}),
        (row("33000007"), {3: 1.0, 7: 1.0}),
    ]
    ids, scores = vote(views)
    assert ids.tolist() == row("11002200").tolist()
    assert scores == pytest.approx({1: 0.8, 2: 0.9})


def in_full(answers, size, settings, floor):
    """The paper's rules with every mask enlarged: the map of ids, and the semantic votes."""
    (layer,) = answers.layers
    shares = layer.class_logits[0].softmax(-1)
    logits = mask_logits(layer.embeddings[0], answers.features[0])
    masks = F.interpolate(logits[None], scale_factor=4.0, mode="bilinear")[0].sigmoid()
    masks = masks[:, : size[0], : size[1]]
    scores, classes = shares.max(-1)
    bidding = (classes < shares.shape[1] - 1) & (scores > settings.min_score)
    best, winners = (masks * (scores * bidding)[:, None, None]).max(0)
    ids = torch.zeros(size, dtype=torch.int32)
    for query in torch.nonzero(bidding & (classes > 0))[:, 0].tolist():
        won, likely = (winners == query) & (best > floor), masks[query] >= 0.5
        if won.sum() >= settings.min_won * likely.sum():
            ids[won & likely] = query + 1
    return ids, classes, torch.einsum("qc,qhw->chw", shares[:, :-1], masks)


@pytest.mark.parametrize("with_head", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_enlarging_only_the_cells_in_doubt_changes_no_pixel(seed, with_head):
    torch.manual_seed(seed)
    blobs = F.interpolate(torch.randn(1, 14, 4, 5), (16, 24), mode="bicubic") * 6 - 5
    answers = DecoderOutput([LayerOutput(torch.randn(1, 14, 4) * 3, torch.eye(14)[None])], blobs)
    head = blobs[:, :3] if with_head else None
    settings, size = PanopticSettings(min_score=0.5, min_won=0.6), (61, 90)
    scene = as_result(
        QueryPostProcessor(settings, size, (64, 96))(NetworkOutput(answers, answers, head), 0)
    )

    ids, classes, votes = in_full(answers, size, settings, 0.25 * with_head)
    if with_head:
        votes = F.interpolate(head, scale_factor=4.0, mode="bilinear")[0, :, :61, :90]
    assert ids.any()
    assert np.array_equal(scene.plants, ids)
    assert np.array_equal(scene.semantics, torch.where(ids > 0, classes[ids - 1], votes.argmax(0)))
    assert list(scene.plant_scores) == ids[ids > 0].unique().tolist()


def test_bare_soil_is_a_row_of_zeros():
    scene = reconcile(read(([0.97, 0.01, 0.01, 0.01], [0.9, 0.9])), None)
    zeros = dict.fromkeys(
        ["crops", "weeds", "leaves", "crop_cover", "weed_cover", "plant_cover", "unparted_px"], 0
    )
    assert measured("phenobench", scene) == {"images": [zeros], "plants": [], "leaves": []}
