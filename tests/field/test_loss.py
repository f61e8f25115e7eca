import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.utils._python_dispatch import TorchDispatchMode

from plantseg.field.labels.synthetic import generate_field
from plantseg.field.labels.warping import warp_labels
from plantseg.field.nn.layers.anchoring import anchor_terms
from plantseg.field.nn.layers.outputs import DecoderOutput, LayerOutput, NetworkOutput
from plantseg.field.nn.layers.sampling import PointSampler, coverage, sample_bilinear
from plantseg.field.nn.mask2former import terms
from plantseg.field.nn.mask2former.distances import signed_distances
from plantseg.field.nn.mask2former.loss import SetCriterion
from plantseg.field.nn.mask2former.matcher import hungarian_match, matching_costs
from plantseg.field.nn.mask2former.targets import make_example
from plantseg.field.nn.model import PanopticModel
from plantseg.field.result import PanopticResult
from plantseg.field.settings import Loss, PanopticSettings
from plantseg.training.augment import random_patch

LOGITS = torch.tensor([[math.log(3), 0.0, -math.log(3)]])  # probabilities 3/4, 1/2, 1/4
TARGETS = torch.tensor([[1.0, 1.0, 0.0]])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_each_term_by_hand():
    near, far = -math.log(0.75), -math.log(0.5)
    assert float(terms.cross_entropy(LOGITS, TARGETS)) == pytest.approx((2 * near + far) / 3)
    focal = (0.25 * near / 16 + 0.25 * far / 4 + 0.75 * near / 16) / 3
    assert float(terms.focal(LOGITS, TARGETS, 0.25, 2)) == pytest.approx(focal)
    assert float(terms.dice(LOGITS, TARGETS)) == pytest.approx(1 - 3.5 / 4.5)
    distances = torch.tensor([[-1.0, 0.0, 5.0]])
    assert float(terms.boundary(LOGITS, distances)) == pytest.approx((-0.75 + 1.25) / 3)


@pytest.mark.parametrize("seed", range(6))
def test_distances_equal_scipys(seed):
    _, scene = generate_field(np.random.default_rng(seed), 128)
    targets = make_example(None, scene, background=True).leaves
    index = torch.from_numpy(targets.index)
    pixels = torch.cartesian_prod(torch.arange(128), torch.arange(128)).flip(1)
    for number, found in enumerate(signed_distances(index, targets.boxes, pixels)):
        mask = targets.index == number
        expected = np.where(
            mask, 1 - ndimage.distance_transform_edt(mask), ndimage.distance_transform_edt(~mask)
        )
        assert np.allclose(found, expected.ravel(), atol=1e-4)


def test_a_mask_with_no_edge_has_no_distance():
    boxes, pixels = np.array([[0, 4, 0, 4]]), torch.tensor([[1, 2]])
    assert not signed_distances(torch.zeros(4, 4).int(), boxes, pixels).any()


def test_more_masks_take_no_more_operations():
    class Counter(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            self.count += 1
            return function(*arguments, **(keywords or {}))

    def operations(side):
        leaves = np.arange(1, side**2 + 1).reshape(side, side).repeat(48 // side, 0)
        example = make_example(None, PanopticResult(leaves=leaves.repeat(48 // side, 1)), True)
        layer = LayerOutput(torch.randn(1, 150, 3), torch.randn(1, 150, 4))
        decoded = DecoderOutput([layer], torch.randn(1, 4, 12, 12))
        criterion = SetCriterion(Loss(points=100), 0, (48, 48), example.target_counts)
        with Counter() as counter:
            assert "leaf_boundary" in criterion(NetworkOutput(decoded, decoded), [example])
        return counter.count

    assert operations(12) == operations(2)


@pytest.mark.parametrize("seed", range(10))
def test_matching_is_the_cheapest_of_all_pairings(seed):
    torch.manual_seed(seed)
    class_logits, logits = torch.randn(5, 4) * 2, torch.randn(5, 12) * 2
    classes, targets = torch.randint(3, (3,)), (torch.rand(3, 12) < 0.4).float()

    def cost(query, target):
        masks = 5 * terms.cross_entropy(logits[query], targets[target]) + 5 * terms.dice(
            logits[query], targets[target]
        )
        return masks - 2 * class_logits[query].softmax(-1)[classes[target]]

    best = min(itertools.permutations(range(5), 3), key=lambda p: sum(map(cost, p, range(3))))
    (queries,), (numbers,) = hungarian_match(
        matching_costs(class_logits, logits, classes, targets)[None]
    )
    assert tuple(queries[numbers.argsort()].tolist()) == best


def test_three_quarters_of_the_points_are_the_least_certain():
    ramp = torch.linspace(-8, 8, 64).expand(64, 64)[..., None]
    sampler = PointSampler(ramp, torch.zeros(1024, 1024).int(), 1, 4000)
    from_middle = (sampler.pixels[sampler.for_loss(torch.ones(1, 1))[1][0], 0] / 1024 - 0.5).abs()
    # They are the best quarter of three times as many, so they fill a quarter of the width.
    assert from_middle[:3000].median() == pytest.approx(0.125 / 2, abs=0.005)
    assert from_middle[3000:].mean() == pytest.approx(0.25, abs=0.02)


def test_targets_are_sampled_nearest_and_logits_bilinear():
    index = (torch.arange(16) >= 8).int().expand(16, 16)
    sampler = PointSampler(torch.tensor([-3.0, -1, 1, 3]).expand(4, 4)[..., None], index, 2, 500)
    (logits,), (places,) = sampler.for_loss(torch.ones(1, 1))
    assert torch.equal(sampler.targets[1, places], (logits > 0).float())
    assert len(logits.unique()) > 400


def test_points_are_sampled_as_torch_samples_them():
    features, points = torch.randn(5, 7, 3), torch.rand(200, 2)
    expected = torch.nn.functional.grid_sample(
        features.permute(2, 0, 1)[None], points[None, None] * 2 - 1, align_corners=False
    )
    assert torch.allclose(sample_bilinear(features, points), expected[0, :, 0].T, atol=1e-5)


def test_coverage_is_each_cells_share():
    index = torch.tensor([[0, 0, 1, -1], [0, 1, -1, -1]])
    assert coverage(index, 2, (1, 2)).tolist() == [[[0.75, 0]], [[0.25, 0.25]]]


def test_anchor_terms_by_hand():
    # One instance covers the left two of three cells, with its centre in the first.
    index = torch.tensor([0] * 8 + [-1] * 4).expand(4, 12)
    centre, offset = anchor_terms(
        torch.zeros(1, 3), torch.zeros(2, 1, 3), index, torch.tensor([[3.0, 2, 1]]), index > 0
    )
    bell = [math.exp(-((d / 0.7) ** 2) / 2) for d in (1, 2)]
    assert float(centre) == pytest.approx(math.log(2) / 4 * (1 + sum((1 - b) ** 4 for b in bell)))
    assert float(offset) == pytest.approx((1 + 3) / 2 / 16)


def whole_loss(epoch=0, **switches):
    """An 8×8 image whose left half is a leaf, and three queries that all say one half."""
    leaves = (np.arange(8) < 4).astype(np.int32) * np.ones((8, 1), np.int32)
    example = make_example(None, PanopticResult(leaves=leaves), background=True)
    decoded = DecoderOutput(
        [LayerOutput(torch.zeros(1, 3, 3), torch.zeros(1, 3, 1))] * 4, torch.zeros(1, 1, 8, 8)
    )
    criterion = SetCriterion(Loss(points=None, **switches), epoch, (8, 8), example.target_counts)
    return {
        name: float(value)
        for name, value in criterion(NetworkOutput(decoded, decoded), [example]).items()
    }


def test_the_weighted_sum_by_hand():
    distances = (-3 - 2 - 1 + 0 + 1 + 2 + 3 + 4) / 8
    layer = {
        "leaf_class": math.log(3),
        "leaf_focal": 2.5 * 0.5 * 0.25 * math.log(2),
        "leaf_dice": 2.5 * (1 - 33 / 65),
        "leaf_boundary": (0.01 + 0.0006 * 10) * 0.5 * distances,
    }
    assert whole_loss(10.7) == pytest.approx({name: 4 * value for name, value in layer.items()})
    assert whole_loss(10.7, deep_supervision=False) == pytest.approx(layer)


def test_the_papers_base_ablation():
    base = whole_loss(pixel="cross_entropy", boundary=False)
    assert set(base) == {"leaf_class", "leaf_cross_entropy", "leaf_dice"}
    assert base["leaf_cross_entropy"] == pytest.approx(4 * 2.5 * math.log(2))


def small_model(backbone, **settings):
    chosen = {"backbone": backbone, "init": "none", "queries": 16, "loss": {"points": None}}
    return PanopticModel(PanopticSettings.resolve(chosen | settings))


def example_of(model, seed=1, **changes):
    image, scene = generate_field(np.random.default_rng(seed), 96)
    return model.make_example(image, replace(scene, **changes), np.random.default_rng(0))


def gradients(model, parts, batch):
    model.zero_grad()
    for part in parts:
        (
            sum(model.loss(part, sum(map(model.target_counts, batch)), 0).values())
            * len(part)
            / len(batch)
        ).backward()
    return {name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None}


@pytest.mark.parametrize("backbone", ["resnet18", "compact"])
def test_partial_labels_train_what_they_can(backbone):
    model = small_model(backbone)
    blank = np.zeros((96, 96), np.uint8)
    for changes, expected in [
        ({"plants": None, "leaves": None}, {"semantic"}),
        ({"leaves": None}, {"plant"}),
        ({"semantics": None, "plants": None}, {"leaf"}),
        ({"semantics": blank, "plants": blank, "leaves": blank}, {"plant", "leaf"}),
    ]:
        batch = [example_of(model, **changes)]
        losses = model.loss(batch, model.target_counts(batch[0]), 0)
        assert expected <= {name.split("_")[0] for name in losses} <= expected | {"semantic"}
        assert all(value.isfinite() for value in losses.values())
        trained = gradients(model, [batch], batch)
        assert any("leaf_decoder" in name for name in trained) == ("leaf" in expected)


def test_a_class_that_is_absent_is_not_driven_out_of_reach():
    """Dice would go on pushing a weed's logit down long after cross-entropy is content."""
    classes = np.zeros((64, 64), np.uint8)
    classes[:16] = 1
    logits = torch.full((1, 3, 64, 64), -8.0).scatter(
        1, torch.tensor(classes).long()[None, None], 0
    )
    example = make_example(
        np.zeros((64, 64, 3), np.uint8), PanopticResult(classes), background=False
    )
    unused = DecoderOutput([], torch.zeros(1, 1, 16, 16))
    criterion = SetCriterion(Loss(), 0, (64, 64), example.target_counts)
    assert criterion(NetworkOutput(unused, unused, logits), [example])["semantic"] < 0.02


def test_accumulation_gives_the_whole_batchs_gradient():
    model = small_model("resnet18").eval()
    batch = [example_of(model, 1), example_of(model, 2, leaves=None), example_of(model, 3)]
    whole, summed = (
        gradients(model, [batch], batch),
        gradients(model, [batch[:2], batch[2:]], batch),
    )
    for name in ("network.queries.weight", "network.leaf_decoder.classify.weight"):
        assert torch.allclose(whole[name], summed[name], rtol=1e-2, atol=1e-4)


def test_recomputing_activations_changes_no_gradient():
    found = []
    for checkpointing in (False, True):
        torch.manual_seed(0)
        model = small_model("swint", checkpoint_activations=checkpointing)
        batch = [example_of(model)]
        found.append(gradients(model, [batch], batch))
    assert all(torch.allclose(found[0][name], found[1][name], atol=1e-5) for name in found[0])


def test_the_papers_optimiser_groups():
    model = PanopticModel(PanopticSettings.resolve({}))
    groups = {
        id(p): (g["lr"], g["weight_decay"]) for g in model.parameter_groups() for p in g["params"]
    }
    of = {name: groups.get(id(parameter)) for name, parameter in model.network.named_parameters()}
    assert of["backbone.stages.2.5.conv3.weight"] is None
    assert of["backbone.stages.3.0.conv1.weight"] == pytest.approx((1e-5, 0.05))
    assert of["queries.weight"] == of["leaf_decoder.norm.weight"] == (1e-4, 0)
    assert of["leaf_decoder.classify.weight"] == (1e-4, 0.05)
    assert all(parameter.requires_grad for parameter in small_model("r50").parameters())


def test_an_instance_that_a_patch_misses_is_no_target():
    model = small_model("compact", augment={"patch": 64})
    image, scene = generate_field(np.random.default_rng(0), 400)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        warp = random_patch(rng, scene.plant_pixels, model.settings.geometry, (0.7, 1.3))
        leaves = model.make_example(image, warp_labels(scene, warp), rng).leaves
        assert len(leaves.classes) == len(np.unique(leaves.index)) - 1 < scene.leaves.max()
