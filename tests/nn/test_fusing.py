import copy

import pytest
import torch
from torch import nn

from plantseg.field.nn.layers.resnet import ResNet50, halving_stage
from plantseg.herbarium.nn.build import STRIDES
from plantseg.herbarium.nn.light import LightUNet
from plantseg.nn.backbones import timm_pyramid
from plantseg.nn.folding import fold_batch_norm
from plantseg.nn.fusing import fuse_convolutions, has_bf16_kernels
from plantseg.nn.layers import conv_norm_relu

pytestmark = pytest.mark.skipif(not has_bf16_kernels(), reason="needs a processor with bf16")


def short_resnet50():
    network = ResNet50(frozen=False)
    network.stages = nn.ModuleList([network.stages[0][:2]])
    return network


NETWORKS = {
    "sequence": lambda: nn.Sequential(conv_norm_relu(3, 8), nn.Conv2d(8, 4, 3, 2, 2, 2, groups=2)),
    "basic": lambda: halving_stage(3, 8),
    "bottleneck": short_resnet50,
    "light": lambda: LightUNet(*timm_pyramid("mobilenetv3_large_100", STRIDES)),
}


@pytest.mark.parametrize("name", NETWORKS)
@torch.no_grad()
def test_a_fused_network_gives_the_same_output_without_its_own_convolutions(name):
    torch.manual_seed(0)
    network, images = NETWORKS[name]().eval(), torch.randn(2, 3, 64, 96)
    for norm in (x for x in network.modules() if isinstance(x, nn.BatchNorm2d)):
        for tensor in (norm.running_var, norm.weight, norm.bias, norm.running_mean):
            tensor.uniform_(0.5, 1)
    fused = copy.deepcopy(network)
    if name == "light":  # timm's norms hold their activations, and give them up when folded
        fold_batch_norm(fused)
    fuse_convolutions(fused)
    for conv in (x for x in fused.modules() if isinstance(x, nn.Conv2d)):
        conv.register_forward_pre_hook(lambda *_: pytest.fail("a convolution was not fused"))
    with torch.autocast("cpu", torch.bfloat16):
        got = fused(images.to(memory_format=torch.channels_last))
    for own, wanted in zip(got, network(images), strict=True):
        assert (own - wanted).norm() < 0.02 * wanted.norm()
