"""The network that finds each leaf blade on a sheet, and the plant as a whole."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.herbarium.leaves import FOLIAGE
from plantseg.herbarium.nn.leaves.organs import OrganHead
from plantseg.herbarium.nn.pyramid import PyramidUNet
from plantseg.herbarium.organs.masks import ELLIPSE, FEATURES
from plantseg.nn.layers import conv_norm_relu

DECODER_WIDTHS = (16, 48, 80, 112, 128)  # at strides 2, 4, 8, 16 and 32
USUAL_RADIUS = 32  # of a blade, in pixels


class LeafOutputs(NamedTuple):
    """All but `features` and `kernels` are logits. `organs/masks.py` says what those two mean."""

    plant: Tensor  # (B, 1, H, W)
    blade: Tensor  # (B, 1, H, W)
    edge: Tensor  # (B, 1, H/2, W/2): a blade's outline, also where it lies on another
    features: Tensor  # (B, FEATURES, H/4, W/4)
    kernels: Tensor  # (B, ELLIPSE + FEATURES, H/8, W/8)
    quality: Tensor  # (B, 1, H/8, W/8): the IoU of a point's mask with the true blade
    whole: Tensor  # (B, 1, H/8, W/8)
    foliage: Tensor  # (B, len(FOLIAGE), H/16, W/16)


class Context(nn.Module):
    """Widens the view, since a blade may be half as long as the sheet."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, bias=False)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        return x + F.relu(self.norm(self.conv(x)))


class LeafNetwork(PyramidUNet):
    def __init__(self, encoder: nn.Module, encoder_widths: Sequence[int], organs: bool) -> None:
        by2, by4, by8, by16, by32 = DECODER_WIDTHS
        context = nn.Sequential(*(Context(by32, dilation) for dilation in (1, 2, 4)))
        super().__init__(encoder, encoder_widths, DECODER_WIDTHS, context)
        self.merge[2] = nn.Sequential(*self.merge[2].children(), Context(by8, 2))
        self.merge[3] = nn.Sequential(*self.merge[3].children(), Context(by16, 2), Context(by16, 4))
        self.pixel_head = nn.Conv2d(by2, 9, 3, padding=1)
        self.feature_head = nn.Conv2d(by4, FEATURES, 1)
        self.point_neck = conv_norm_relu(by8, 96)
        self.point_head = nn.Conv2d(96, ELLIPSE + FEATURES + 2, 1)
        self.foliage_head = nn.Conv2d(by16, len(FOLIAGE), 1)
        self.organ_head = OrganHead(by4, by8, by16) if organs else None
        nn.init.normal_(self.point_head.weight, std=0.01)
        # Until labels teach it otherwise, it flags no sheet.
        nn.init.zeros_(self.foliage_head.weight)
        self.foliage_head.bias = nn.Parameter(torch.eye(len(FOLIAGE))[0].clone())

    def enlarge(self, x: Tensor) -> Tensor:
        # Autocast would enlarge in 32 bits on a GPU, and double the largest maps.
        with torch.autocast("cuda", enabled=False):
            return super().enlarge(x)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Take normalised images (B, 3, H, W), with sides in multiples of 32.

        Return the fields of `LeafOutputs`, and then those of any `OrganOutputs`.
        """
        maps = self.pyramid(images)
        plant, blade, edge = self.pixel_head(maps[0]).split([4, 4, 1], 1)
        points = self.point_head(self.point_neck(maps[2])).float()
        size, stretch, shear, rest, quality, whole = points.split([1, 1, 1, 2 + FEATURES, 1, 1], 1)
        # The determinant follows from `size` alone, so the ellipse can never collapse.
        scale = torch.exp(-size.clamp(-4, 4)) / USUAL_RADIUS
        diagonal = (1 + stretch * stretch + shear * shear).sqrt()
        matrix = torch.cat([diagonal + stretch, shear, diagonal - stretch], 1) * scale
        leaves = LeafOutputs(
            F.pixel_shuffle(plant, 2),
            F.pixel_shuffle(blade, 2),
            edge,
            self.feature_head(maps[1]),
            torch.cat([matrix, rest], 1),
            quality,
            whole,
            self.foliage_head(maps[3]),
        )
        return *leaves, *(self.organ_head(*maps[1:4]) if self.organ_head else ())
