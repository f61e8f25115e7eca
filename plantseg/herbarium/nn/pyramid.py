"""The U-Net decoder that the light network and the leaf network share."""

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.nn.layers import conv_norm_relu


class PyramidUNet(nn.Module):
    """A pretrained encoder under a decoder that adds its skips. A subclass adds the heads.

    Both lists of widths are at strides 2, 4, 8, 16 and 32. `context` works on the coarsest map.
    """

    def __init__(
        self,
        encoder: nn.Module,
        encoder_widths: Sequence[int],
        widths: Sequence[int],
        context: nn.Module,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.skips = nn.ModuleList(
            nn.Conv2d(source, width, 1, bias=False)
            for source, width in zip(encoder_widths, widths, strict=True)
        )
        self.context = context
        self.narrow = nn.ModuleList(
            nn.Conv2d(coarse, fine, 1, bias=False) for fine, coarse in pairwise(widths)
        )
        self.merge = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm2d(width), nn.ReLU(inplace=True), conv_norm_relu(width, width)
            )
            for width in widths[:-1]
        )
        self.detail = nn.Conv2d(3, widths[0], 4, stride=2, padding=1, bias=False)

    def pyramid(self, images: Tensor) -> list[Tensor]:
        """(B, 3, H, W) -> a map (B, C, h, w) at each stride. The finest also sees the image."""
        maps = [skip(x) for skip, x in zip(self.skips, self.encoder(images), strict=True)]
        maps[0] = maps[0] + self.detail(images)
        maps[-1] = self.context(maps[-1])
        for level in reversed(range(len(self.merge))):
            coarse = self.enlarge(self.narrow[level](maps[level + 1]))
            maps[level] = self.merge[level](coarse + maps[level])
        return maps

    def enlarge(self, x: Tensor) -> Tensor:
        return F.interpolate(x, scale_factor=2.0, mode="bilinear")
