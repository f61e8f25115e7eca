"""A semantic head that predicts soil, crop and weed at the image's full resolution.

A network that sees a reduced image rounds off stalks, grass and the gaps between leaves. Colour
finds those edges to the pixel, but the colours that separate plant from soil vary with the light.
The head therefore predicts local gains for a few colour contrasts of the full image, as a guided
filter does, and adds them to the upsampled logits.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.field.nn.layers.outputs import PLANT_CLASSES, EdgeMaps
from plantseg.nn.layers import conv_norm_relu, reduced, thin_convolution

# The initial contrasts: green against red, green against blue, and brightness.
CONTRASTS = ((-3.0, 3.0, 0.0), (0.0, 2.0, -2.0), (0.3, 0.3, 0.3))


class EdgeHead(nn.Module):
    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.context = conv_norm_relu(in_channels, channels)
        self.merge = conv_norm_relu(2 * channels, channels)
        self.describe = nn.Conv2d(channels, PLANT_CLASSES + len(CONTRASTS), 1)
        self.contrasts = nn.Conv2d(3, len(CONTRASTS), 3, padding=1, bias=False)
        with torch.no_grad():
            soften = torch.tensor([0.15, 0.7, 0.15])
            self.contrasts.weight.copy_(
                torch.tensor(CONTRASTS)[:, :, None, None] * soften.outer(soften)
            )
            self.describe.get_parameter("bias").copy_(torch.tensor([2.0, 0, 0, 1, 0, 0]))

    def forward(self, fine: Tensor, pixels: Tensor, images: Tensor) -> EdgeMaps:
        """From maps at strides 4 and 2, and the unreduced images (B, 3, H, W)."""
        context = F.interpolate(self.context(fine), pixels.shape[2:])
        head = self.describe(self.merge(torch.cat([pixels, context], 1))).float()
        with torch.autocast(images.device.type, enabled=False):
            logits, gains = head.contiguous().split(PLANT_CLASSES, 1)
            contrasts = thin_convolution(images, self.contrasts.weight)
            # Subtracting each cell's mean contrast leaves its mean logit unchanged.
            means = reduced(contrasts, images.shape[2] // pixels.shape[2])
            plants = logits[:, 1:] - logits[:, :1] - (gains * means).sum(1, keepdim=True)
            return EdgeMaps(torch.cat([plants, gains], 1), contrasts)
