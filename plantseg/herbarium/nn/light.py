"""A U-Net for CPUs: a pretrained encoder under a decoder that narrows as the resolution grows."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.nn.layers import conv_norm_relu

DECODER_WIDTHS = (16, 32, 48, 96, 96)  # at strides 2, 4, 8, 16 and 32


class LightUNet(nn.Module):
    """Spends its arithmetic at coarse strides, yet decides every pixel on its own.

    Nothing runs at full resolution. The last stage sees the image itself at stride 2 and emits the
    four logits of each 2x2 cell, which keeps stems and roots that are one pixel wide.
    """

    def __init__(self, encoder: nn.Module, encoder_widths: Sequence[int]) -> None:
        super().__init__()
        self.encoder, self.traceable = encoder, getattr(encoder, "traceable", False)
        fine, coarse = DECODER_WIDTHS[:-1], DECODER_WIDTHS[1:]
        self.skips = nn.ModuleList(
            nn.Conv2d(source, width, 1, bias=False)
            for source, width in zip(encoder_widths, DECODER_WIDTHS, strict=True)
        )
        self.narrow = nn.ModuleList(
            nn.Conv2d(source, width, 1, bias=False)
            for source, width in zip(coarse, fine, strict=True)
        )
        self.merge = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm2d(width), nn.ReLU(inplace=True), conv_norm_relu(width, width)
            )
            for width in fine
        )
        self.detail = nn.Conv2d(3, fine[0], 4, stride=2, padding=1, bias=False)
        self.head = nn.Conv2d(fine[0], 4, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) with sides in multiples of 32 -> logits (B, 1, H, W)."""
        skips = [skip(x) for skip, x in zip(self.skips, self.encoder(images), strict=True)]
        skips[0] = skips[0] + self.detail(images)
        x = skips.pop()
        for level in reversed(range(len(skips))):
            x = F.interpolate(self.narrow[level](x), scale_factor=2.0, mode="bilinear")
            x = self.merge[level](x + skips[level])
        return F.pixel_shuffle(self.head(x), 2)
