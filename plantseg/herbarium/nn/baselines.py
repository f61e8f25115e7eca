"""Two networks that the herbarium paper compares its own with, as its text describes them."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.herbarium.nn.multikernel import UnpoolingNet, conv_stack


class DeepDecoderUNet(nn.Module):
    """Shoaib et al. 2022: a U-Net with three more convolutions in each decoder block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(5)]
        self.encoder = nn.ModuleList(conv_stack(a, b, b) for a, b in pairwise([3, *widths]))
        rising = list(pairwise(reversed(widths)))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, stride=2) for a, b in rising)
        self.decoder = nn.ModuleList(conv_stack(a, *[b] * (2 + 3)) for a, b in rising)
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) with sides in multiples of 16 -> logits (B, 1, H, W)."""
        skips: list[Tensor] = []
        for block in self.encoder:
            skips.append(block(F.max_pool2d(skips[-1], 2) if skips else images))
        x = skips.pop()
        for enlarge, block in zip(self.enlarge, self.decoder, strict=True):
            x = block(torch.cat([skips.pop(), enlarge(x)], dim=1))
        return self.head(x)


class SegNetUNet(UnpoolingNet):
    """Kaur et al. 2023: SegNet's VGG-16 encoder, whose pooling indices feed a U-Net's decoder."""

    def __init__(self, width: int) -> None:
        w = width
        super().__init__(
            stem=conv_stack(3, w, w),
            encoder=[
                conv_stack(w, 2 * w, 2 * w),
                conv_stack(2 * w, *[4 * w] * 3),
                conv_stack(4 * w, *[8 * w] * 3),
                conv_stack(*[8 * w] * 4),
            ],
            decoder=[
                conv_stack(16 * w, 8 * w, 4 * w),
                conv_stack(8 * w, 4 * w, 2 * w),
                conv_stack(4 * w, 2 * w, w),
                conv_stack(2 * w, w, w),
            ],
            head=nn.Conv2d(w, 1, 1),
        )
