"""The paper's network: Mask2Former with one decoder for plants and another for leaves."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.field.nn.layers.mask_decoder import Level, MaskDecoder
from plantseg.field.nn.layers.outputs import (
    LEAF_CLASSES,
    PLANT_CLASSES,
    DecoderOutput,
    NetworkOutput,
)
from plantseg.field.nn.layers.positions import sine_pos_embed
from plantseg.field.nn.mask2former.deformable import LEVELS
from plantseg.field.nn.mask2former.pixel_decoder import WIDTH, PixelDecoder
from plantseg.nn.layers import reduced


class HierarchicalMask2Former(nn.Module):
    stride = 32  # of its coarsest map; images are padded to a multiple
    background_query = True  # soil, and what is not leaf, are each one query's mask

    def __init__(
        self,
        backbone: nn.Module,
        in_channels: Sequence[int],
        queries: int,
        checkpoint_activations: bool,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.pixel_decoder = PixelDecoder(in_channels, checkpoint_activations)
        self.queries = nn.Embedding(queries, WIDTH)
        self.query_codes = nn.Embedding(queries, WIDTH)
        self.level_codes = nn.Embedding(LEVELS, WIDTH)
        self.plant_decoder, self.leaf_decoder = (
            MaskDecoder(
                classes, depth=LEVELS, embed_dim=WIDTH, heads=8, hidden_dim=2048, mask_dim=WIDTH
            )
            for classes in (PLANT_CLASSES, LEAF_CLASSES)
        )

    def capacity(self, pixels: int) -> int:
        """The most instances of either level that it can find in an input of that area."""
        return self.queries.num_embeddings

    def forward(self, images: Tensor, downscale: int = 1) -> NetworkOutput:
        """Normalised images (B, 3, H, W) -> outputs with features at stride 4 × `downscale`."""
        images = reduced(images, downscale)
        pyramid, features = self.pixel_decoder(self.pixel_decoder.project(self.backbone(images)))
        levels = [self._level(index, x, features) for index, x in enumerate(pyramid)]
        start = self.queries.weight.expand(images.shape[0], -1, -1)
        plants, leaves = (
            DecoderOutput(decoder(start, self.query_codes.weight, levels), features)
            for decoder in (self.plant_decoder, self.leaf_decoder)
        )
        return NetworkOutput(plants, leaves)

    def _level(self, index: int, x: Tensor, features: Tensor) -> Level:
        height, width = x.shape[2:]
        values = x.flatten(2).transpose(1, 2) + self.level_codes.weight[index]
        resampled = F.interpolate(features.detach(), (height, width), mode="bilinear").flatten(2)
        return Level(values + sine_pos_embed(height, width, WIDTH, x.device), values, resampled)
