"""The multiple-kernel network of Lee, Moon, Kim and Lee, Electronics Letters 61 (2025)."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.nn.layers import conv_norm_relu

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


class Bottleneck(nn.Module):
    """An ablation: ResNet's block, which is the one above without its four kernels."""

    def __init__(self, source: int, inner: int) -> None:
        super().__init__()
        width = inner * len(KERNELS)
        self.branch = nn.Sequential(
            conv_norm_relu(source, inner, 1),
            conv_norm_relu(inner, inner),
            _projection(inner, width),
        )
        self.shortcut = nn.Identity() if source == width else _projection(source, width)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.branch(x) + self.shortcut(x))


def unet_block(source: int, inner: int) -> nn.Module:
    """The other ablation: two plain convolutions to the same width."""
    return conv_stack(source, *[inner * len(KERNELS)] * 2)


class UnpoolingNet(nn.Module):
    """An encoder and decoder joined by both skips and pooling indices."""

    def __init__(
        self,
        stem: nn.Module,
        encoder: Sequence[nn.Module],
        decoder: Sequence[nn.Module],
        head: nn.Module,
    ) -> None:
        super().__init__()
        self.stem, self.encoder = stem, nn.ModuleList(encoder)
        self.decoder, self.head = nn.ModuleList(decoder), head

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


class MultiKernelNet(UnpoolingNet):
    """The paper's width is 64."""

    def __init__(
        self, width: int = 64, block: Callable[[int, int], nn.Module] = MultiKernelBlock
    ) -> None:
        w = width
        super().__init__(
            stem=nn.Sequential(conv_stack(3, w, w), conv_norm_relu(w, w, 1, bias=True)),
            encoder=[
                block(source, inner)
                for source, inner in [(w, w // 2), (2 * w, w), (4 * w, 2 * w), (8 * w, 2 * w)]
            ],
            decoder=[
                conv_stack(16 * w, 8 * w, 8 * w, 4 * w),
                conv_stack(8 * w, 4 * w, 4 * w, 2 * w),
                conv_stack(4 * w, 2 * w, w),
                conv_stack(2 * w, 2 * w),
            ],
            head=nn.Conv2d(2 * w, 1, 3, padding=1),
        )


def conv_stack(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(conv_norm_relu(a, b, bias=True) for a, b in pairwise(widths)))


def _projection(source: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(source, width, 1, bias=False), nn.BatchNorm2d(width))
