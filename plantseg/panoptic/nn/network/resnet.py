"""ResNet (He et al. 2016), with torchvision's names for its tensors.

It is written out because importing torchvision takes as long as ten images do.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.nn.layers import FrozenBatchNorm

Norm = Callable[[int], nn.Module]


class BasicBlock(nn.Module):
    traceable = True

    def __init__(self, in_channels: int, out_channels: int, stride: int, norm: Norm) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(in_channels, out_channels, 3, stride), norm(out_channels)
        self.conv2, self.bn2 = _conv(out_channels, out_channels, 3), norm(out_channels)
        self.downsample = _shortcut(in_channels, out_channels, stride, norm)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


class Bottleneck(nn.Module):
    traceable = True

    def __init__(self, in_channels: int, out_channels: int, stride: int, norm: Norm) -> None:
        super().__init__()
        inner = out_channels // 4
        self.conv1, self.bn1 = _conv(in_channels, inner, 1), norm(inner)
        self.conv2, self.bn2 = _conv(inner, inner, 3, stride), norm(inner)
        self.conv3, self.bn3 = _conv(inner, out_channels, 1), norm(out_channels)
        self.downsample = _shortcut(in_channels, out_channels, stride, norm)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).relu_()
        return self.bn3(self.conv3(y)).add_(self.downsample(x)).relu_()


class ResNet18(nn.Module):
    """Without its last stage: (B, 3, H, W) -> maps at strides 2, 4, 8 and 16."""

    widths, traceable = (64, 64, 128, 256), True

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(3, 64, 7, 2), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = _stages(
            BasicBlock, self.widths[1:], (2, 2, 2), nn.BatchNorm2d
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        stem = self.bn1(self.conv1(images)).relu_()
        fine = self.layer1(F.max_pool2d(stem, 3, 2, 1))
        middle = self.layer2(fine)
        return [stem, fine, middle, self.layer3(middle)]


class ResNet50(nn.Module):
    """(B, 3, H, W) -> maps at strides 4, 8, 16 and 32.

    `frozen` fixes batch norm, and all but the last stage, as suits pretrained weights.
    """

    widths = (256, 512, 1024, 2048)

    def __init__(self, frozen: bool) -> None:
        super().__init__()
        norm: Norm = FrozenBatchNorm if frozen else nn.BatchNorm2d
        self.conv1, self.bn1 = _conv(3, 64, 7, 2), norm(64)
        self.stages = nn.ModuleList(_stages(Bottleneck, self.widths, (3, 4, 6, 3), norm))
        for part in (self.conv1, *self.stages[:-1]):
            part.requires_grad_(not frozen)

    def forward(self, images: Tensor) -> list[Tensor]:
        # Pooling first leaves a quarter as much for the ReLU, with the same result.
        x = torch.relu(F.max_pool2d(self.bn1(self.conv1(images)), 3, 2, 1))
        return [x := stage(x) for stage in self.stages]


def _stages(
    block: Callable[[int, int, int, Norm], nn.Module],
    widths: tuple[int, ...],
    depths: tuple[int, ...],
    norm: Norm,
) -> list[nn.Sequential]:
    stages: list[nn.Sequential] = []
    in_channels = 64
    for out_channels, depth in zip(widths, depths, strict=True):
        first = block(in_channels, out_channels, 2 if stages else 1, norm)
        stages.append(
            nn.Sequential(
                first, *(block(out_channels, out_channels, 1, norm) for _ in range(1, depth))
            )
        )
        in_channels = out_channels
    return stages


def _conv(in_channels: int, out_channels: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


def _shortcut(in_channels: int, out_channels: int, stride: int, norm: Norm) -> nn.Module:
    if in_channels == out_channels and stride == 1:
        return nn.Identity()
    return nn.Sequential(_conv(in_channels, out_channels, 1, stride), norm(out_channels))
