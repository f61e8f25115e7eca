"""Only what a person checked becomes a label, and an image keeps its split."""

from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, correct, pixels, save

import plantseg
from plantseg.field.result import CROP, UNKNOWN, WEED, PanopticResult
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.inference.predictor import Predictor
from plantseg.tasks import get_task


def labelled(layer, folder="data"):
    return sorted(path.name for path in Path(folder).glob(f"*/{layer}/*"))


@pytest.mark.parametrize("source", ["out", "out/coco.json"])
def test_unchecked_predictions_are_no_labels(batch, cli, connect, source):
    batch("herbarium", coco=True)
    refused = cli("prep", source, "--out", "data")
    assert refused.code == 2
    assert "plantseg review" in refused.err
    correct("out/a.png"), correct("out/b.png")
    connect().judge("b.png", "rejected")
    assert cli("prep", source, "--out", "data").code == 0
    assert labelled("masks") == ["a.png"]


def test_an_image_that_has_left_the_batch_is_no_failure(batch, cli):
    batch("herbarium")
    correct("out/a.png"), correct("out/b.png")
    Path("in/b.png").unlink()
    batch("herbarium")
    assert cli("prep", "out", "--out", "data").code == 0
    assert list(by_image("data")) == ["a.png"]


@pytest.mark.parametrize("seed", range(3))
def test_an_image_keeps_its_split_from_round_to_round(batch, seed):
    for number in range(17):
        save(f"in/{number}.png", np.full((100, 120, 3), 100 + number, np.uint8))
    batch("herbarium")
    masks, earlier = np.random.default_rng(seed).permutation(sorted(Path("out").glob("*.png"))), {}
    for count, val in ((6, 3), (10, 3), (20, 4)):
        for mask in masks[:count]:
            correct(mask)
        assert plantseg.prep("out", out=f"round-{count}").details["splits"]["val"] == val
        splits = {name: row["split"] for name, row in by_image(f"round-{count}").items()}
        assert earlier.items() < splits.items()
        earlier = splits


@pytest.mark.parametrize(
    ("scale", "values", "plants", "leaves"),
    [
        (1, {0, CROP, WEED}, True, True),
        (5, {0, CROP, WEED}, True, False),
        (10, {0, UNKNOWN}, False, False),
    ],
)
def test_what_the_imagery_is_too_coarse_for_is_unknown(
    batch, connect, scale, values, plants, leaves
):
    batch("phenobench", mm_per_pixel=scale)
    connect().judge("a.png", "accepted")
    plantseg.prep("out", out="data")
    assert set(np.unique(pixels("data/train/semantics/a.png"))) == values
    assert bool(labelled("plant_instances")) is plants
    assert bool(labelled("leaf_instances")) is leaves


def test_a_flag_does_not_undo_a_persons_own_layers():
    ids = np.array([[0, 1, 2]], np.uint8)
    labels, teachable = PanopticResult(ids, ids, ids), get_task("phenobench").without_unmeasured
    assert set(teachable(labels, ["closed_canopy"], ["semantics"]).layers) == {"semantics"}
    assert len(teachable(labels, ["closed_canopy"], list(labels.layers)).layers) == 3
    assert len(teachable(labels, ["doubtful_classes"], ["semantics"]).layers) == 3
    assert teachable(labels, ["small_plants"], []).semantics.min() == UNKNOWN
    all_crop = PanopticResult(ids.clip(0, CROP))
    assert teachable(all_crop, ["cover_only"], ["semantics"]).semantics.max() == UNKNOWN


@pytest.fixture
def leafy(batch, monkeypatch):
    """Adds leaves to the batch. Those of c.png, the darkest, are a grass's."""

    def extend(_, result, image, *__):
        ids = np.zeros(image.size, np.uint16)
        ids[15:30, 15:30], ids[32:48, 32:48] = 1, 2
        foliage = "narrow" if image.pixels[0, 0, 0] == 130 else "simple"
        return SheetMask(result.plant, result.confidence, leaves=Leaves(ids, foliage=foliage))

    monkeypatch.setattr(Predictor, "extend", extend)
    return lambda: batch("herbarium", leaves=True)


def test_leaves_are_labels_only_if_they_were_seen_and_could_be_counted(batch, leafy, connect):
    batch("herbarium")
    connect().judge("a.png", "accepted")
    leafy()
    client = connect()
    client.judge("b.png", "accepted"), client.judge("c.png", "accepted")
    plantseg.prep("out", out="data")
    assert len(labelled("masks")) == 3
    assert labelled("leaf_instances") == ["b.png"]


def test_corrected_leaves_are_taught_to_the_leaf_model(leafy, connect):
    leafy()
    client = connect()
    client.judge("a.png", "accepted")
    assert "--init herbarium-sheets" in client.commands()[1]
    client.edit("a.png", "leaves", "delete", (20, 20))
    assert "--init herbarium-leaves" in client.commands()[1]
    plantseg.prep("out", out="data")
    assert labelled("leaf_instances") == ["a.png"]
