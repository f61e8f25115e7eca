"""Swin as a backbone: (B, 3, H, W) -> feature maps at strides 4, 8, 16 and 32."""

from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from torchvision.models.swin_transformer import SwinTransformer, SwinTransformerBlock

from plantseg.field.nn.mask2former.windows import FusedWindowAttention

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


class Swin(nn.Module):
    """torchvision's Swin, which pads before it shifts, as the original does and timm's does not."""

    def __init__(self, shape: SwinShape, checkpoint_activations: bool) -> None:
        super().__init__()
        self.widths = [shape.width * 2**stage for stage in range(len(STRIDES))]
        parts = SwinTransformer(
            patch_size=[4, 4],
            embed_dim=shape.width,
            depths=list(shape.depths),
            num_heads=[width // 32 for width in self.widths],
            window_size=[shape.window] * 2,
            stochastic_depth_prob=0.3,
            block=partial(SwinTransformerBlock, attn_layer=FusedWindowAttention),
        ).features
        self.merges = nn.ModuleList(parts[0::2])  # the patch embedding, then each downsampling
        self.stages = nn.ModuleList(nn.ModuleList(blocks) for blocks in parts[1::2])
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in self.widths)
        self.checkpoint_activations = checkpoint_activations

    def forward(self, images: Tensor) -> list[Tensor]:
        x, maps = images, []
        for merge, blocks, norm in zip(self.merges, self.stages, self.norms, strict=True):
            x = merge(x)
            for block in blocks.children():
                x = (
                    checkpoint(block, x, use_reentrant=False)
                    if self.checkpoint_activations and self.training
                    else block(x)
                )
            maps.append(norm(x).permute(0, 3, 1, 2))
        return maps
