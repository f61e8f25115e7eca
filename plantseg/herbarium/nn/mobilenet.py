"""MobileNetV3-Large (Howard et al. 2019), with timm's names for its tensors.

It is written out because importing timm would take a third of the time to the first mask.
"""

from collections.abc import Callable
from functools import partial

import torch.nn.functional as F
from torch import Tensor, nn

# Each block's kernel, inner width, output width, and the width of its squeeze and excitation.
STAGES = (
    [(3, 16, 16, 0)],
    [(3, 64, 24, 0), (3, 72, 24, 0)],
    [(5, 72, 40, 24), (5, 120, 40, 32), (5, 120, 40, 32)],
    [(3, 240, 80, 0), (3, 200, 80, 0), (3, 184, 80, 0), (3, 184, 80, 0)],
    [(3, 480, 112, 120), (3, 672, 112, 168)],
    [(5, 672, 160, 168), (5, 960, 160, 240), (5, 960, 160, 240)],
)
HALVING, FIRST_WITH_HARDSWISH, TAPPED = (1, 2, 3, 5), 3, (0, 1, 2, 4, 6)  # stages
hardswish, relu = partial(F.hardswish, inplace=True), partial(F.relu, inplace=True)


class Excitation(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce = nn.Conv2d(width, squeezed, 1)
        self.conv_expand = nn.Conv2d(squeezed, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        summary = relu(self.conv_reduce(x.mean((2, 3), keepdim=True)))
        return x * F.hardsigmoid(self.conv_expand(summary))


class Separable(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw, self.bn1 = _conv_and_norm(width, width, 3, groups=width)
        self.conv_pw, self.bn2 = _conv_and_norm(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.bn2(self.conv_pw(relu(self.bn1(self.conv_dw(x))))).add_(x)


class InvertedResidual(nn.Module):
    def __init__(
        self, source: int, shape: tuple[int, ...], stride: int, act: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        kernel, inner, width, squeezed = shape
        self.conv_pw, self.bn1 = _conv_and_norm(source, inner)
        self.conv_dw, self.bn2 = _conv_and_norm(inner, inner, kernel, stride, groups=inner)
        self.se = Excitation(inner, squeezed) if squeezed else nn.Identity()
        self.conv_pwl, self.bn3 = _conv_and_norm(inner, width)
        self.act, self.residual = act, stride == 1 and source == width

    def forward(self, x: Tensor) -> Tensor:
        y = self.act(self.bn2(self.conv_dw(self.act(self.bn1(self.conv_pw(x))))))
        y = self.bn3(self.conv_pwl(self.se(y)))
        return y.add_(x) if self.residual else y


class Widening(nn.Module):
    def __init__(self, source: int, width: int) -> None:
        super().__init__()
        self.conv, self.bn1 = _conv_and_norm(source, width)

    def forward(self, x: Tensor) -> Tensor:
        return hardswish(self.bn1(self.conv(x)))


class MobileNetV3(nn.Module):
    traceable = True
    name, strides, widths = "mobilenetv3_large_100", (2, 4, 8, 16, 32), (16, 24, 40, 112, 960)

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = _conv_and_norm(3, 16, 3, 2)
        self.blocks = nn.ModuleList([nn.Sequential(Separable(16))])
        source = 16
        for number, shapes in list(enumerate(STAGES))[1:]:
            stage, act = nn.Sequential(), hardswish if number >= FIRST_WITH_HARDSWISH else relu
            for shape in shapes:
                stride = 2 if number in HALVING and not stage else 1
                stage.append(InvertedResidual(source, shape, stride, act))
                source = shape[2]
            self.blocks.append(stage)
        self.blocks.append(nn.Sequential(Widening(source, self.widths[-1])))

    def forward(self, images: Tensor) -> list[Tensor]:
        """(B, 3, H, W) -> a map at each of `strides`."""
        x = hardswish(self.bn1(self.conv_stem(images)))
        maps = [x := stage(x) for stage in self.blocks]
        return [maps[number] for number in TAPPED]


def _conv_and_norm(
    source: int, width: int, kernel: int = 1, stride: int = 1, groups: int = 1
) -> tuple[nn.Module, nn.Module]:
    conv = nn.Conv2d(source, width, kernel, stride, kernel // 2, groups=groups, bias=False)
    return conv, nn.BatchNorm2d(width)
