"""Queries initialised at the peaks of a centre heatmap, in place of learned embeddings.

Learned queries take tens of thousands of steps to specialise, and suit only the image size that
they were trained at. Here a head predicts instance centres and each cell's offset to its centre, as
in Panoptic-DeepLab, and each peak becomes a query.
"""

from contextlib import nullcontext
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.field.nn.layers.mask_decoder import Level, MaskDecoder
from plantseg.field.nn.layers.masked_attention import dense_attention, sparse_attention
from plantseg.field.nn.layers.outputs import DecoderOutput, LayerOutput
from plantseg.field.nn.layers.positions import ANCHOR_STRIDE, UNIT, cell_centres
from plantseg.nn.layers import conv_norm_relu, predicts_on_cpu, predicts_on_cuda

MIN_QUERIES, MIN_PEAK = 12, 0.05  # every peak above this becomes a query, and the best few always
CELLS_FOR_QUERIES = 128**2
HEADS, DEPTH = 4, 2
VOTES = slice(-4, -2)  # the mask features that hold each cell's vote for its centre, in UNITs


class AnchoredDecoder(nn.Module):
    def __init__(
        self, classes: int, queries: int, in_channels: int, embed_dim: int, mask_dim: int
    ) -> None:
        super().__init__()
        self.max_queries = queries
        self.describe = conv_norm_relu(in_channels, in_channels)
        self.locate = nn.Conv2d(in_channels, 3, 1)  # the centre logit, and the offset's x and y
        self.start = nn.Linear(in_channels + embed_dim + 1, embed_dim)
        # Four more outputs give each mask its spatial prior: see `_with_spatial_prior`.
        self.decoder = MaskDecoder(classes, DEPTH, embed_dim, HEADS, 2 * embed_dim, mask_dim + 4)
        with torch.no_grad():
            self.locate.weight *= 0.1
            self.locate.get_parameter("bias").copy_(torch.tensor([-4.0, 0, 0]))
            self.decoder.embed[-1].get_parameter("weight").mul_(0.1)

    def forward(self, coarse: Tensor, fine: Tensor, pixels: Tensor) -> DecoderOutput:
        """Maps (B, C, h, w) at strides 8, 4 and 2."""
        hidden = self.describe(fine)
        with torch.autocast(fine.device.type, enabled=False):  # 16 bits would flatten a broad peak
            head = self.locate(hidden.float())
        centres, offsets = head[:, 0], head[:, 1:]
        scores, cells, valid = self._peaks(centres.detach())

        def at_peaks(x: Tensor) -> Tensor:
            return x.flatten(2).gather(2, cells[:, None].expand(-1, x.shape[1], -1)).transpose(1, 2)

        anchors = at_peaks(_positions(fine, ANCHOR_STRIDE) + offsets).detach()
        context = at_peaks(F.interpolate(coarse, fine.shape[2:]))
        described = torch.cat([at_peaks(hidden), context, scores[..., None]], -1)

        votes = _positions(pixels, 2) + F.interpolate(offsets, pixels.shape[2:], mode="bilinear")
        square = votes.square().sum(1, keepdim=True)
        features = torch.cat([pixels.float(), votes, square, torch.ones_like(square)], 1)
        tokens = coarse.flatten(2).transpose(1, 2)
        level = Level(tokens, tokens, features.detach()[:, :, 2::4, 2::4].flatten(2))
        # In 16 bits, oneDNN would compile and keep new kernels for every number of queries.
        on_cpu = predicts_on_cpu(fine)
        with torch.autocast("cpu", enabled=False) if on_cpu else nullcontext():
            x = self.start(described)
            layers = self.decoder(
                x,
                x.new_zeros(()),
                [level] * DEPTH,
                bias=_distance_bias(anchors, valid),
                adjust=lambda queries: _with_spatial_prior(queries, anchors, valid),
                cross_attention=sparse_attention if on_cpu else dense_attention,
            )
        places = torch.where(valid[..., None], anchors * UNIT, torch.nan)
        return DecoderOutput(layers, features, centres, offsets, places)

    def no_queries(self, pixels: Tensor) -> DecoderOutput:
        """An output in the shapes of `forward`, which takes no time or memory."""
        (batch, channels, height, width), zero = (
            pixels.shape,
            pixels.new_zeros((), dtype=torch.float32),
        )
        channels, classes = channels + 4, self.decoder.classify.out_features
        queries = LayerOutput(zero.expand(batch, 0, classes), zero.expand(batch, 0, channels))
        return DecoderOutput([queries], zero.expand(batch, channels, height, width))

    def capacity(self, cells: int) -> int:
        """The most queries that a map of so many cells gets. A large one gets more."""
        return cast(
            int, torch.sym_max(self.max_queries, self.max_queries * cells // CELLS_FOR_QUERIES)
        )

    def _peaks(self, centres: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The strongest local maxima (B, Q): their scores, their cells, and which are valid.

        The others only pad the batch, and must not change any image's result.
        """
        heatmap = centres.sigmoid()
        is_peak, heatmap = (
            (heatmap == F.max_pool2d(heatmap, 3, stride=1, padding=1)).flatten(1),
            heatmap.flatten(1),
        )
        # Where peaks run out, cells are taken in order; each runtime would break a tie its own way.
        order = torch.arange(heatmap.shape[1], device=heatmap.device).float()
        heatmap = torch.where(is_peak, heatmap, -(order + 1))
        most = torch.sym_min(self.capacity(heatmap.shape[1]), heatmap.shape[1])
        count: Any = most  # on a GPU, as the host would have to wait to learn a smaller number
        if not predicts_on_cuda(centres):
            count = (heatmap > MIN_PEAK).sum(1).max().clamp(min=MIN_QUERIES).clamp(max=most).item()
            torch._check(count >= MIN_QUERIES)  # for the exporter, which cannot see the number
        scores, cells = heatmap.topk(count)
        rank = torch.arange(cells.shape[1], device=cells.device)
        return scores.clamp(min=0), cells, (scores > MIN_PEAK) | (rank < MIN_QUERIES)


def _positions(like: Tensor, stride: int) -> Tensor:
    """(2, h, w): the x and y of each cell of a map, in UNITs."""
    height, width = like.shape[2:]
    shares = cell_centres(height, width, like.device).T.unflatten(1, (height, width))
    return torch.stack([shares[0] * width, shares[1] * height]) * stride / UNIT


def _distance_bias(anchors: Tensor, valid: Tensor) -> Tensor:
    """(B, heads, Q, Q): an attention bias that falls with distance, at one slope a head."""
    across, down = (along[:, :, None] - along[:, None] for along in anchors.unbind(-1))
    distances = (across.square() + down.square()).sqrt()
    slopes = 2.0 ** (1 - torch.arange(HEADS, device=anchors.device).float())
    bias = -distances[:, None] * slopes[:, None, None]
    return bias.masked_fill(~valid[:, None, None], -torch.inf)


def _with_spatial_prior(queries: LayerOutput, anchors: Tensor, valid: Tensor) -> LayerOutput:
    """Add `height − sharpness × |vote − centre|²` to each mask's logits.

    Multiplied out, that is linear in the last four features, so a mask is still one product.
    """
    appearance, shift, log_sharpness, height = queries.embeddings.float().tensor_split(
        [-4, -2, -1], -1
    )
    centre, sharpness = anchors + shift, log_sharpness.clamp(-6, 2).exp()
    constant = 2 + height - sharpness * centre.square().sum(-1, keepdim=True)
    embeddings = torch.cat([appearance, 2 * sharpness * centre, -sharpness, constant], -1)
    no_object = F.pad(torch.zeros_like(queries.class_logits[0, 0, 1:]), (0, 1), value=30)
    return LayerOutput(torch.where(valid[..., None], queries.class_logits, no_object), embeddings)
