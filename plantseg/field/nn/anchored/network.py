"""`compact` and `field`: the same hierarchy of queries, small enough for a CPU."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.field.nn.anchored.decoder import ANCHOR_STRIDE, AnchoredDecoder
from plantseg.field.nn.anchored.edges import EdgeHead
from plantseg.field.nn.anchored.embedding import EmbeddingHead
from plantseg.field.nn.layers.outputs import (
    LEAF_CLASSES,
    PLANT_CLASSES,
    EdgeMaps,
    NetworkOutput,
)
from plantseg.field.nn.layers.resnet import ResNet18, halving_stage
from plantseg.nn.backbones import timm_pyramid
from plantseg.nn.layers import conv_norm_relu, reduced

STRIDES = (2, 4, 8, 16)
RESNET18 = "resnet18.a1_in1k"
WIDTHS = (16, 48, 96, 96)  # of the feature pyramid at those strides


class WideContext(nn.Module):
    """A narrow stage at stride 32, so that a plant is seen whole and beside its neighbours."""

    def __init__(self, in_channels: int, out_channels: int, channels: int = 128) -> None:
        super().__init__()
        self.blocks = halving_stage(in_channels, channels)
        self.project = nn.Conv2d(channels, out_channels, 1, bias=False)
        nn.init.zeros_(self.project.weight)

    def forward(self, x: Tensor) -> Tensor:
        """(B, in_channels, h, w) -> (B, out_channels, h, w), at stride 16."""
        wide = self.project(self.blocks(x))
        with torch.autocast(x.device.type, enabled=False):
            wide = F.interpolate(wide, scale_factor=2.0, mode="bilinear")
        return F.pad(wide, (0, x.shape[3] - wide.shape[3], 0, x.shape[2] - wide.shape[2]))


class AnchoredNet(nn.Module):
    stride = STRIDES[-1]
    background_query = False  # a head of its own gives the semantics

    def __init__(
        self,
        backbone: str,
        queries: int,
        fine_edges: bool,
        wide_context: bool = False,
        embedding: int = 0,
    ) -> None:
        super().__init__()
        self.backbone, widths = build_backbone(backbone)
        self.stem = None
        if len(widths) < len(STRIDES):  # its finest map is at stride 4
            self.stem = nn.Sequential(nn.PixelUnshuffle(2), conv_norm_relu(12, WIDTHS[0]))
            widths = [WIDTHS[0], *widths]
        self.laterals = nn.ModuleList(
            conv_norm_relu(in_channels, out_channels, 1)
            for in_channels, out_channels in zip(widths, WIDTHS, strict=True)
        )
        self.narrow = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels, 1)
            for in_channels, out_channels in zip(WIDTHS[1:], WIDTHS, strict=False)
        )
        self.merge = nn.ModuleList(conv_norm_relu(width, width) for width in WIDTHS[:-1])
        self.semantics = (
            EdgeHead(WIDTHS[1], WIDTHS[0]) if fine_edges else nn.Conv2d(WIDTHS[0], PLANT_CLASSES, 1)
        )
        self.plant_decoder, self.leaf_decoder = (
            AnchoredDecoder(
                classes, queries, in_channels=WIDTHS[1], embed_dim=WIDTHS[2], mask_dim=WIDTHS[0]
            )
            for classes in (PLANT_CLASSES, LEAF_CLASSES)
        )
        self.context = WideContext(widths[-1], WIDTHS[-1]) if wide_context else None
        self.embed = EmbeddingHead(widths[1:], embedding) if embedding else None

    def capacity(self, pixels: int) -> int:
        """The most instances of either level that it can find in an input of that area."""
        return self.leaf_decoder.capacity(pixels // ANCHOR_STRIDE**2)

    def forward(
        self, images: Tensor, downscale: int = 1, is_bare: Callable[[EdgeMaps], bool] | None = None
    ) -> NetworkOutput:
        """Normalised images (B, 3, H, W) -> outputs with features at stride 2 × `downscale`.

        If `is_bare` finds only soil in the semantics, the decoders are skipped and give no queries.
        """
        small = reduced(images, downscale)
        stages = self.backbone(small)
        if self.stem:
            stages = [self.stem(small), *stages]
        maps = [lateral(x) for lateral, x in zip(self.laterals, stages, strict=True)]
        if self.context:
            maps[-1] = maps[-1] + self.context(stages[-1])
        for level in reversed(range(len(self.merge))):
            above = self.narrow[level](maps[level + 1])
            with torch.autocast(above.device.type, enabled=False):  # CUDA's would go to fp32
                above = F.interpolate(above, scale_factor=2.0, mode="bilinear")
            maps[level] = self.merge[level](maps[level] + above)
        pixels, fine, coarse, _ = maps
        edges = (
            self.semantics(fine, pixels, images) if isinstance(self.semantics, EdgeHead) else None
        )
        skip = edges and is_bare and is_bare(edges)
        plants, leaves = (
            decoder.no_queries(pixels) if skip else decoder(coarse, fine, pixels)
            for decoder in (self.plant_decoder, self.leaf_decoder)
        )
        semantics = None if edges else self.semantics(pixels)
        embeddings = self.embed(stages[1:]) if self.embed else None
        return NetworkOutput(plants, leaves, semantics, edges, embeddings)


def build_backbone(name: str, pretrained: bool = False) -> tuple[nn.Module, list[int]]:
    """A pyramid at the `STRIDES`, or at all but the first, and its widths."""
    if name == "resnet18" and not pretrained:  # timm's has the same tensors, but is slow to import
        return ResNet18(), list(ResNet18.widths)
    return timm_pyramid(RESNET18 if name == "resnet18" else name, STRIDES, pretrained, optional=[2])
