"""Backbones: (B, 3, H, W) -> feature maps at strides 4, 8, 16 and 32, with their `widths`."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from torchvision.models import resnet50
from torchvision.models.swin_transformer import SwinTransformer
from torchvision.ops import FrozenBatchNorm2d

STRIDES = (4, 8, 16, 32)


@dataclass(frozen=True)
class SwinShape:
    width: int
    depths: tuple[int, ...]
    window: int
    imagenet: str  # timm's name for its weights


SWINS = {
    "swint": SwinShape(96, (2, 2, 6, 2), 7, "swin_tiny_patch4_window7_224.ms_in1k"),
    "swinl": SwinShape(192, (2, 2, 18, 2), 12, "swin_large_patch4_window12_384.ms_in22k"),
}


class ResNet50(nn.Module):
    """`frozen` fixes batch norm, and all but the last stage, as suits pretrained weights."""

    widths = (256, 512, 1024, 2048)

    def __init__(self, frozen: bool) -> None:
        super().__init__()
        net = resnet50(norm_layer=FrozenBatchNorm2d if frozen else nn.BatchNorm2d)
        self.conv1, self.bn1, self.maxpool = net.conv1, net.bn1, net.maxpool
        self.stages = nn.ModuleList([net.layer1, net.layer2, net.layer3, net.layer4])
        for part in (self.conv1, *self.stages[:-1]):
            part.requires_grad_(not frozen)

    def forward(self, images: Tensor) -> list[Tensor]:
        x = self.maxpool(torch.relu_(self.bn1(self.conv1(images))))
        return [x := stage(x) for stage in self.stages]


class Swin(nn.Module):
    """torchvision's Swin, which pads before it shifts, as the original does and timm's does not."""

    def __init__(self, shape: SwinShape, recompute: bool) -> None:
        super().__init__()
        self.widths = [shape.width * 2**stage for stage in range(len(STRIDES))]
        parts = SwinTransformer(
            patch_size=[4, 4],
            embed_dim=shape.width,
            depths=list(shape.depths),
            num_heads=[width // 32 for width in self.widths],
            window_size=[shape.window] * 2,
            stochastic_depth_prob=0.3,
        ).features
        self.merges = nn.ModuleList(parts[0::2])  # the patch embedding, then each downsampling
        self.stages = nn.ModuleList(nn.ModuleList(blocks) for blocks in parts[1::2])
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in self.widths)
        self.recompute = recompute

    def forward(self, images: Tensor) -> list[Tensor]:
        x, maps = images, []
        for merge, blocks, norm in zip(self.merges, self.stages, self.norms, strict=True):
            x = merge(x)
            for block in blocks.children():
                x = (
                    checkpoint(block, x, use_reentrant=False)
                    if self.recompute and self.training
                    else block(x)
                )
            maps.append(norm(x).permute(0, 3, 1, 2))
        return maps
