"""Faster training of mobile networks in bf16 on a CPU."""

from functools import partial

import torch
from torch import Tensor, nn


def depthwise_in_fp32(network: nn.Module) -> None:
    """oneDNN has no fast gradients in bf16 for a depthwise convolution that is wide or strided."""
    for module in network.modules():
        if type(module) is nn.Conv2d and module.groups == module.in_channels > 1:
            module.forward = partial(_in_fp32, module)  # type: ignore[method-assign]


def _in_fp32(convolution: nn.Conv2d, x: Tensor) -> Tensor:
    if not (torch.is_grad_enabled() and (x.requires_grad or convolution.weight.requires_grad)):
        return nn.Conv2d.forward(convolution, x)
    with torch.autocast("cpu", enabled=False):
        return nn.Conv2d.forward(convolution, x.float()).to(x.dtype)
