"""Layers that convolutional networks are made of."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def conv_norm_relu(
    in_channels: int, out_channels: int, kernel: int = 3, *, groups: int = 1, bias: bool = False
) -> nn.Sequential:
    """A convolution that keeps the spatial size, then batch norm and ReLU."""
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel, padding=kernel // 2, groups=groups, bias=bias),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class FrozenBatchNorm(nn.Module):
    """Batch norm whose statistics, scale and shift never change."""

    eps = 1e-5
    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        for name, value in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            self.register_buffer(name, torch.full((channels,), float(value)))

    def forward(self, x: Tensor) -> Tensor:
        statistics = (self.running_mean, self.running_var)
        return nn.functional.batch_norm(x, *statistics, self.weight, self.bias, eps=self.eps)


def normalised(images: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """(B, 3, H, W). ONNX Runtime would take ten times as long with the channels last."""
    return (images - mean[:, None, None]) / std[:, None, None]


def reduced(images: Tensor, times: int) -> Tensor:
    return F.avg_pool2d(images, times) if times > 1 else images
