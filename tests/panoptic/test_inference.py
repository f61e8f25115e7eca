import numpy as np
import pytest
import torch

from plantseg.panoptic.inference import Reader
from plantseg.panoptic.merging import reconcile, vote
from plantseg.panoptic.model import PanopticModel
from plantseg.panoptic.network.answers import Answers, Output, Queries
from plantseg.panoptic.overlaps import Overlaps
from plantseg.panoptic.scene import WHOLE_CLASS, Scene
from plantseg.panoptic.settings import PanopticSettings
from plantseg.panoptic.synthetic import generate_field
from plantseg.panoptic.tables import measure


def read(*queries):
    """Each query is its class probabilities, and its mask's probabilities along one row."""
    classes, masks = (torch.tensor(values) for values in zip(*queries, strict=True))
    layer = Queries(classes.log()[None], torch.eye(len(queries))[None])
    answers = Answers([layer], masks.logit()[None, :, None])
    size = (1, masks.shape[1])
    return Reader(PanopticSettings(), size, size).scene(Output(answers, answers), 0)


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
    tables = measure(Scene(row("111111002200"), row("111222003300"), row("112233334400")))
    assert {r["leaf_id"]: r["plant_id"] for r in tables["leaves"]} == {1: 1, 2: 1, 3: None, 4: None}
    assert [(r["class"], r["leaf_count"], r["x"]) for r in tables["plants"]] == [
        ("crop", 2, 1),
        ("crop", 0, 4),
        ("weed", 0, 8.5),
    ]
    assert tables["images"] == [
        {"crops": 2, "weeds": 1, "leaves": 4, "crop_cover": 0.5, "weed_cover": 1 / 6}
    ]


def test_reconciled_layers_agree():
    scene = Scene(
        row("2110002"), row("5550009"), row("0007700"), None, None, {5: 0.9, 9: 0.8}, {7: 0.7}
    )
    result = reconcile(scene, opaque=row("1111110") > 0)
    assert result.semantics.tolist() == row("1111100").tolist()
    assert (result.plants.tolist(), result.plant_scores) == (row("1110000").tolist(), {1: 0.9})
    assert (result.leaves.tolist(), result.visible_pixels) == (row("0001100").tolist(), 6)


def test_views_are_matched_by_their_masks_not_their_ids():
    views = [
        (row("11102200"), {1: 0.6, 2: 0.9}),
        (row("22001100"), {1: 0.9, 2: 0.8}),
        (row("33000007"), {3: 1.0, 7: 1.0}),
    ]
    ids, scores = vote(views)
    assert ids.tolist() == row("11002200").tolist()
    assert scores == pytest.approx({1: 0.8, 2: 0.9})


@pytest.fixture
def oracle(monkeypatch):
    """A model that reads the truth out of its frames, for as many instances as it has queries."""

    def build(**settings):
        chosen = {"backbone": "compact", "downscale": 1} | settings
        model = PanopticModel(PanopticSettings.resolve(chosen))
        model.taught.fill_(True)
        monkeypatch.setattr(model, "answer", lambda frames: (frames, None))

        def scene(_, frames, image):
            semantics, *maps = np.moveaxis(frames[image].numpy(), -1, 0)
            ids = [np.searchsorted(np.union1d(x, [0]), x) for x in maps]
            plants, leaves = (np.where(x <= model.settings.queries, x, 0) for x in ids)
            scores = (dict.fromkeys(range(1, x.max() + 1), 1.0) for x in (plants, leaves))
            return Scene(semantics, plants, leaves, None, None, *scores)

        monkeypatch.setattr(Reader, "scene", scene)
        return model

    return build


@pytest.mark.parametrize(
    ("settings", "tta"), [({"tile": 400}, False), ({"queries": 60}, False), ({}, True)], ids=str
)
def test_parts_and_views_give_back_every_instance_once_and_whole(oracle, settings, tta):
    _, truth = generate_field(np.random.default_rng(0), 1000)
    maps = [x[:830] for x in (WHOLE_CLASS[truth.semantics], truth.plants, truth.leaves)]
    assert len(np.unique(maps[2])) > 61
    found = reconcile(oracle(**settings).infer(torch.tensor(np.dstack(maps))[None], tta)[0], None)
    assert np.array_equal(found.semantics, maps[0])
    for ids, true in ((found.plants, maps[1]), (found.leaves, maps[2])):
        assert len(Overlaps.of(ids, true).pixels) == len(np.unique(true)) == len(np.unique(ids))


def test_bare_soil_is_a_row_of_zeros():
    scene = reconcile(read(([0.97, 0.01, 0.01, 0.01], [0.9, 0.9])), None)
    zeros = dict.fromkeys(["crops", "weeds", "leaves", "crop_cover", "weed_cover"], 0)
    assert measure(scene) == {"images": [zeros], "plants": [], "leaves": []}
