"""A U-Net for CPUs: a pretrained encoder under a decoder that narrows as the resolution grows."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.herbarium.nn.pyramid import PyramidUNet

DECODER_WIDTHS = (16, 32, 48, 96, 96)  # at strides 2, 4, 8, 16 and 32


class LightUNet(PyramidUNet):
    """Spends its arithmetic at coarse strides, yet decides every pixel on its own.

    Nothing runs at full resolution. The last stage sees the image itself at stride 2 and emits the
    four logits of each 2x2 cell, which keeps stems and roots that are one pixel wide.
    """

    def __init__(self, encoder: nn.Module, encoder_widths: Sequence[int]) -> None:
        super().__init__(encoder, encoder_widths, DECODER_WIDTHS, context=nn.Identity())
        self.traceable = getattr(encoder, "traceable", False)
        self.head = nn.Conv2d(DECODER_WIDTHS[0], 4, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) with sides in multiples of 32 -> logits (B, 1, H, W)."""
        finest = self.pyramid(images)[0]
        return F.pixel_shuffle(self.head(finest), 2)
