"""The multiple-kernel network of Lee, Moon, Kim and Lee, Electronics Letters 61 (2025)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.runtime.layers import conv_norm_relu

KERNELS = (1, 3, 5, 7)


class MultiKernelBlock(nn.Module):
    """A bottleneck that looks through four kernel sizes at once and adds up what they see."""

    def __init__(self, source: int, inner: int) -> None:
        super().__init__()
        width = inner * len(KERNELS)
        self.prepare = nn.Sequential(
            conv_norm_relu(source, inner, 1), conv_norm_relu(inner, width, groups=len(KERNELS))
        )
        self.branches = nn.ModuleList(conv_norm_relu(inner, inner, kernel) for kernel in KERNELS)
        self.expand = _projection(inner, width)
        self.shortcut = nn.Identity() if source == width else _projection(source, width)

    def forward(self, x: Tensor) -> Tensor:
        """(B, source, H, W) -> (B, 4 × inner, H, W)."""
        parts = self.prepare(x).chunk(len(KERNELS), dim=1)
        fused = sum(branch(part) for branch, part in zip(self.branches, parts, strict=True))
        return F.relu(self.expand(fused) + self.shortcut(x))


class MultiKernelNet(nn.Module):
    """An encoder and decoder joined by both skips and pooling indices. The paper's width is 64."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        w = width
        self.stem = nn.Sequential(_stack(3, w, w), conv_norm_relu(w, w, 1, bias=True))
        self.encoder = nn.ModuleList(
            MultiKernelBlock(source, inner)
            for source, inner in [(w, w // 2), (2 * w, w), (4 * w, 2 * w), (8 * w, 2 * w)]
        )
        self.decoder = nn.ModuleList(
            [
                _stack(16 * w, 8 * w, 8 * w, 4 * w),
                _stack(8 * w, 4 * w, 4 * w, 2 * w),
                _stack(4 * w, 2 * w, w),
                _stack(2 * w, 2 * w),
            ]
        )
        self.head = nn.Conv2d(2 * w, 1, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) with sides in multiples of 16 -> logits (B, 1, H, W)."""
        x = self.stem(images)
        skips = []
        for block in self.encoder:
            pooled, indices = F.max_pool2d(x, 2, return_indices=True)
            skips.append((x, indices))
            x = block(pooled)
        for stage, (skip, indices) in zip(self.decoder, reversed(skips), strict=True):
            x = stage(torch.cat([skip, F.max_unpool2d(x, indices, [2, 2])], dim=1))
        return self.head(x)


def _stack(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(conv_norm_relu(a, b, bias=True) for a, b in pairwise(widths)))


def _projection(source: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(source, width, 1, bias=False), nn.BatchNorm2d(width))
