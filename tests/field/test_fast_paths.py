"""Each piece that was written for speed, against the plain way of doing the same."""

import pytest
import timm
import torch
from torchvision.models.swin_transformer import ShiftedWindowAttention

from plantseg.field.nn.layers.resnet import ResNet18
from plantseg.field.nn.mask2former import bilinear
from plantseg.field.nn.mask2former.bilinear import DeformableSampler, sample_on_grid
from plantseg.field.nn.mask2former.pixel_decoder import PixelDecoder
from plantseg.field.nn.mask2former.windows import FusedWindowAttention

SHAPES = [(2, 3), (4, 5), (7, 9)]


@pytest.mark.parametrize("products", ["_products_by_matmul", "_products_by_gradient"])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
def test_gathering_gives_the_samples_and_gradients_of_a_grid(monkeypatch, products, dtype, error):
    monkeypatch.setattr(bilinear, "_products_by_matmul", getattr(bilinear, products))
    monkeypatch.setattr(bilinear, "BAGS_AT_ONCE", 100)
    torch.manual_seed(0)
    values, weights = torch.randn(2, 89, 4, 5), torch.rand(2, 30, 24)
    x, y = torch.randn(2, 2, 30, 24) * 4 + 2  # many fall off a level's edge
    inputs = [tensor.requires_grad_() for tensor in (values, x, y, weights)]
    fast = DeformableSampler(values.to(dtype), SHAPES, points=2)(x, y, weights).float()
    plain = sample_on_grid(values, SHAPES, x, y, weights)
    assert (fast - plain).abs().max() < error * (1 if dtype == torch.float32 else plain.max())
    pull = torch.randn_like(fast)
    for got, wanted in zip(
        *(torch.autograd.grad(z, inputs, pull) for z in (fast, plain)), strict=True
    ):
        assert (got - wanted).norm() < error * wanted.norm()
        assert dtype != torch.float32 or torch.allclose(got, wanted, atol=1e-4)


def test_a_position_that_is_not_a_number_is_passed_on():
    x = torch.full((1, 1, 12), torch.nan)
    assert (
        DeformableSampler(torch.ones(1, 89, 4, 5), SHAPES, 1)(x, x, torch.ones_like(x))
        .isnan()
        .all()
    )


def test_taking_tokens_in_parts_changes_nothing(monkeypatch):
    monkeypatch.setattr("plantseg.field.nn.mask2former.pixel_decoder.TOKENS_AT_ONCE", 25)
    decoder = PixelDecoder([8] * 4, checkpoint_activations=False)
    maps = [torch.randn(2, 8, side, side) for side in (16, 8, 4, 2)]
    whole = decoder(decoder.project(maps))[1]
    with torch.no_grad():
        assert torch.allclose(decoder(decoder.project(maps))[1], whole, atol=1e-4)


def test_the_short_resnet_takes_timms_weights():
    torch.manual_seed(0)
    theirs, ours = (
        timm.create_model("resnet18", features_only=True, out_indices=range(4)),
        ResNet18(),
    )
    for tensor in theirs.parameters():
        tensor.data += torch.randn_like(tensor) * 0.02
    ours.load_state_dict(theirs.state_dict())
    images = torch.randn(2, 3, 64, 96)
    for got, wanted in zip(ours(images), theirs(images), strict=True):
        assert torch.allclose(got, wanted, atol=1e-4)


@pytest.mark.parametrize("shift", [0, 3])
@pytest.mark.parametrize("size", [(14, 21), (9, 16), (5, 12), (3, 7)], ids=str)
def test_fused_windows_are_torchvisions(size, shift):
    torch.manual_seed(0)
    ours, x = FusedWindowAttention(16, [7, 7], [shift] * 2, 2), torch.randn(2, *size, 16)
    assert torch.allclose(ours(x), ShiftedWindowAttention.forward(ours, x), atol=1e-5)
