"""Batch norm folded into the convolution before it, which saves a pass over every feature map."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from plantseg.nn.layers import FrozenBatchNorm

NORMS = nn.BatchNorm2d | FrozenBatchNorm


@torch.no_grad()
def fold_batch_norm(network: nn.Module) -> None:
    """Change `network`, which takes images (B, 3, H, W), for prediction only.

    Pairs are found by watching a small image go through, so this needs to know no architecture.
    If the folded network gives another output for it, it is put back as it was.
    """
    probe = torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    pairs, expected = _watch(network.eval(), probe)
    before = {name: network.get_submodule(name) for pair in pairs.items() for name in pair}
    for conv_name, norm_name in pairs.items():
        network.set_submodule(conv_name, with_norm(before[conv_name], before[norm_name]))
        network.set_submodule(norm_name, getattr(before[norm_name], "act", nn.Identity()))  # timm's
    if any(
        (got - wanted).norm() > 1e-3 * wanted.norm()
        for got, wanted in zip(network(probe), expected, strict=True)
    ):
        for name, module in before.items():
            network.set_submodule(name, module)


def _watch(network: nn.Module, probe: Tensor) -> tuple[dict[str, str], Any]:
    """The name of the norm after each convolution that has one, and the network's output."""
    outputs: list[tuple[Tensor, str]] = []
    pairs: dict[str, str] = {}
    names = {module: name for name, module in network.named_modules()}

    def watch(module: nn.Module, inputs: Any, output: Tensor) -> None:
        if type(module) is nn.Conv2d:
            outputs.append((output, names[module]))
        elif isinstance(module, NORMS) and outputs and inputs[0] is outputs[-1][0]:
            pairs[outputs[-1][1]] = names[module]

    hooks = [module.register_forward_hook(watch) for module in names]
    result = network(probe)
    for hook in hooks:
        hook.remove()
    return pairs, result


def with_norm(conv: Any, norm: Any) -> nn.Conv2d:
    shape = (conv.in_channels, conv.out_channels, conv.kernel_size, conv.stride, conv.padding)
    fused = nn.Conv2d(
        *shape, conv.dilation, conv.groups, padding_mode=conv.padding_mode, device="meta"
    )
    fused.weight, bias = fuse_conv_bn_weights(
        conv.weight,
        conv.bias,
        norm.running_mean,
        norm.running_var,
        norm.eps,
        norm.weight,
        norm.bias,
    )
    del fused.bias  # it stands for the norm's statistics, so it is no parameter either
    fused.register_buffer("bias", bias.detach())
    return fused
