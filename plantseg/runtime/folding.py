"""Batch norm folded into the convolution before it, which saves a pass over every feature map."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


@torch.no_grad()
def fold_batch_norm(network: nn.Module, probe: Tensor) -> nn.Module:
    """A copy for prediction only, or `network` itself if that copy would answer `probe` otherwise.

    Pairs are found by watching `probe` go through, so this needs to know no architecture.
    """
    folded = copy.deepcopy(network).eval()
    outputs: list[tuple[Tensor, str]] = []
    pairs: dict[str, str] = {}
    names = {module: name for name, module in folded.named_modules()}

    def watch(module: nn.Module, inputs: Any, output: Tensor) -> None:
        if type(module) is nn.Conv2d:
            outputs.append((output, names[module]))
        elif outputs and inputs[0] is outputs[-1][0]:
            pairs[outputs[-1][1]] = names[module]

    watched = [module for module in names if isinstance(module, nn.Conv2d | nn.BatchNorm2d)]
    hooks = [module.register_forward_hook(watch) for module in watched]
    expected = folded(probe)
    for hook in hooks:
        hook.remove()
    for conv_name, norm_name in pairs.items():
        conv, norm = (folded.get_submodule(name) for name in (conv_name, norm_name))
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            folded.set_submodule(conv_name, fuse_conv_bn_eval(conv, norm))
            folded.set_submodule(norm_name, getattr(norm, "act", nn.Identity()))  # timm's hold one
    return folded if torch.allclose(folded(probe), expected, rtol=1e-3, atol=1e-3) else network
