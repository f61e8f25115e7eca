"""Layers that convolutional networks are made of."""

from collections.abc import Sequence
from functools import reduce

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


def predicts_on_cpu(x: Tensor) -> bool:
    """Whether a path may be taken that only repays on a CPU, and has no gradient or fixed graph."""
    return x.is_cpu and torch.is_inference_mode_enabled() and not torch.compiler.is_compiling()


def predicts_on_cuda(x: Tensor) -> bool:
    """Whether no shape may depend on a tensor's values, as the host would have to wait for them."""
    return x.is_cuda and torch.is_inference_mode_enabled()


def normalised(images: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """(B, 3, H, W). ONNX Runtime would take ten times as long with the channels last.

    `mean` and `std` have a value for each channel, or one for all.
    """
    if predicts_on_cpu(images) and images.stride(1) == 1:
        # Along whole rows, since torch does not vectorise over three channels.
        pixels = images.permute(0, 2, 3, 1).to(mean.dtype, copy=True)
        mean, std = (x.expand(pixels.shape[2:]).flatten() for x in (mean, std))
        rows = pixels.flatten(2).sub_(mean).div_(std)
        return rows.view(pixels.shape).permute(0, 3, 1, 2)
    return (images - mean[:, None, None]) / std[:, None, None]


def thin_convolution(images: Tensor, weight: Tensor, rows: int = 4) -> Tensor:
    """(B, C, H, W) by `weight` (K, C, 3, 3) -> (B, K, H, W), where K is small and `rows` divides H.

    A CPU's kernels make 16 channels at a time, however few are wanted. So several rows of each
    channel are made at once, in a third of the time and a quarter of the memory.
    """
    shifted = [F.pad(weight, (0, 0, row, rows - 1 - row)) for row in range(rows)]
    stacked = F.conv2d(images, torch.stack(shifted, 1).flatten(0, 1), stride=(rows, 1), padding=1)
    return stacked.unflatten(1, (-1, rows)).transpose(2, 3).flatten(2, 3)


def reduced(images: Tensor, times: int) -> Tensor:
    """(B, C, H, W) -> the means of its squares of that side."""
    if times == 1:
        return images
    is_plain = images.is_cpu and not (images.requires_grad or torch.compiler.is_compiling())
    if not is_plain or images.shape[2] % times or images.shape[3] % times:
        return F.avg_pool2d(images, times)
    # With so few channels, this is five times as fast as pooling.
    rows = reduce(torch.add, (images[:, :, first::times] for first in range(times)))
    return reduce(torch.add, (rows[..., first::times] for first in range(times))).div_(times**2)


def enlarged(maps: Tensor, size: Sequence[int]) -> Tensor:
    """(B, C, h, w) -> `size`, bilinearly."""
    if not predicts_on_cpu(maps) or size[0] % (2 * maps.shape[2]):
        return F.interpolate(maps, tuple(size), mode="bilinear")
    # Blending whole rows is three times as fast as looking up each pixel's neighbours.
    rows = F.interpolate(maps, (maps.shape[2], size[1]), mode="bilinear")
    rows = F.pad(rows, (0, 0, 1, 1), mode="replicate")[:, :, :, None]
    times = size[0] // maps.shape[2]
    shares = (torch.arange(times, dtype=maps.dtype)[:, None] + 0.5) / times
    blended = torch.lerp(rows[:, :, :-1], rows[:, :, 1:], shares)
    return blended.flatten(2, 3)[:, :, times // 2 : -(times // 2)]
