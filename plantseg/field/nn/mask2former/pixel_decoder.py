"""Mask2Former's pixel decoder: a deformable attention encoder over the backbone's maps."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from plantseg.field.nn.layers.positions import cell_centres, sine_pos_embed
from plantseg.field.nn.mask2former.bilinear import Shapes
from plantseg.field.nn.mask2former.deformable import LEVELS, DeformableAttention
from plantseg.nn.device import chunk_size

WIDTH, HIDDEN, LAYERS = 256, 1024, 6
TOKENS_AT_ONCE = 4096


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = DeformableAttention(WIDTH)
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, HIDDEN), nn.ReLU(inplace=True), nn.Linear(HIDDEN, WIDTH)
        )
        self.mlp_norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, pos_embed: Tensor, centres: Tensor, shapes: Shapes) -> Tensor:
        """Tokens (B, N, C), level after level, with pos_embed (N, C) and centres (N, 2)."""
        sample = self.attention.sampler(x, shapes)

        def attend(x: Tensor, pos_embed: Tensor, centres: Tensor) -> Tensor:
            return x + self.attention(x + pos_embed, centres, shapes, sample)

        if torch.compiler.is_compiling():  # which exporting is too
            return self._feed_forward(attend(x, pos_embed, centres))
        step = chunk_size(x.device, TOKENS_AT_ONCE)
        if torch.is_grad_enabled():  # each part's backward pass would go over the whole table
            parts = attend(x, pos_embed, centres).split(step, 1)
            feed_forward: Callable[[Tensor], Tensor] = self._feed_forward
            if not torch.is_autocast_enabled(x.device.type):
                # In fp32, recomputing this in the backward pass saves a fifth of the step's memory.
                feed_forward = partial(
                    checkpoint, feed_forward, use_reentrant=False, preserve_rng_state=False
                )
            return torch.cat([feed_forward(part) for part in parts], 1)
        pieces = zip(x.split(step, 1), pos_embed.split(step), centres.split(step), strict=True)
        return torch.cat([self._feed_forward(attend(*piece)) for piece in pieces], 1)

    def _feed_forward(self, tokens: Tensor) -> Tensor:
        # In three dimensions the ReLU would change a view, for which autograd copies it all.
        x = self.attention_norm(tokens).flatten(0, 1)
        return self.mlp_norm(x + self.mlp(x)).view(tokens.shape)


class PixelDecoder(nn.Module):
    def __init__(self, in_channels: Sequence[int], checkpoint_activations: bool) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            _conv_norm(channels, 1, bias=True) for channels in in_channels[:0:-1]
        )
        self.level_codes = nn.Parameter(torch.randn(LEVELS, WIDTH))
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(LAYERS))
        self.lateral = _conv_norm(in_channels[0], 1)
        self.merge = _conv_norm(WIDTH, 3)
        self.mask_features = nn.Conv2d(WIDTH, WIDTH, 1)
        self.checkpoint_activations = checkpoint_activations

    def project(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """The backbone's maps at strides 4 to 32 -> (B, 256, h, w) at 32, 16, 8 and 4.

        It is a step of its own so that those maps can be freed before the rest.
        """
        layers = [*self.projections, self.lateral]
        return [layer(x) for layer, x in zip(layers, reversed(maps), strict=True)]

    def forward(self, projected: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """-> a pyramid at strides 32, 16 and 8, and mask features at 4. It changes its input."""
        *levels, fine = projected
        shapes = [(level.shape[2], level.shape[3]) for level in levels]
        x = torch.cat([level.flatten(2).transpose(1, 2) for level in levels], 1)
        pos_embed = torch.cat(
            [
                sine_pos_embed(*shape, WIDTH, x.device) + self.level_codes[i]
                for i, shape in enumerate(shapes)
            ]
        ).to(x.dtype)
        centres = torch.cat([cell_centres(*shape, x.device) for shape in shapes])
        for layer in self.layers:
            if self.checkpoint_activations and self.training:
                x = checkpoint(layer, x, pos_embed, centres, shapes, use_reentrant=False)
            else:
                x = layer(x, pos_embed, centres, shapes)

        parts = x.split([h * w for h, w in shapes], 1)
        pyramid = [p.transpose(1, 2).unflatten(2, s) for p, s in zip(parts, shapes, strict=True)]
        fine += F.interpolate(_channels_last(pyramid[-1]), fine.shape[2:], mode="bilinear")
        return pyramid, self.mask_features(self._merged(fine).relu_())

    def _merged(self, fine: Tensor) -> Tensor:
        if not (self.training and fine.is_cpu and fine.dtype == torch.float32):
            return self.merge(fine)
        # Channels-last, oneDNN takes five times as long over this one fp32 kernel's gradient.
        conv, norm = self.merge
        x = F.conv2d(fine.contiguous(), conv.get_parameter("weight").contiguous(), padding=1)
        return norm(_channels_last(x))


def _channels_last(x: Tensor) -> Tensor:
    """Always a copy: torch does not see that a slice of the tokens lies that way already."""
    return x.clone(memory_format=torch.channels_last)


def _conv_norm(in_channels: int, kernel: int, bias: bool = False) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, WIDTH, kernel, padding=kernel // 2, bias=bias)
    return nn.Sequential(conv, nn.GroupNorm(32, WIDTH))
