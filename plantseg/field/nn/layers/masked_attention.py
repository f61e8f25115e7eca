"""Cross-attention in which each query sees only the tokens inside its mask."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

DENSEST = 1 / 32  # of all pairs of a query and a token; with more, attending densely is faster
LOGITS_AT_ONCE = 2**17  # so that they stay in the cache


def dense_attention(
    embeddings: Tensor, features: Tensor, q: Tensor, k: Tensor, v: Tensor
) -> Tensor:
    """The masks' logits are `embeddings` (B, Q, D) times `features` (B, D, N).

    q (B, heads, Q, C), k and v (B, heads, N, C) -> (B, heads, Q, C). An empty mask sees all tokens.
    """
    with torch.autocast(k.device.type, enabled=False):
        logits = embeddings.detach().float() @ features.float()
    mask = logits >= torch.where(logits.amax(-1, keepdim=True) < 0, -torch.inf, 0.0)
    if torch.compiler.is_exporting():
        return _attend_by_head(q, k, v, torch.where(mask, 0.0, -torch.inf))
    if k.requires_grad and k.dtype == torch.float16:  # CUDA's kernel can give NaN gradients
        with torch.autocast(k.device.type, enabled=False):
            return F.scaled_dot_product_attention(q.float(), k.float(), v.float(), mask[:, None])
    return attention(q, k, v, mask[:, None])


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    """As `scaled_dot_product_attention`, which a CPU trains three times as slowly in bf16."""
    if mask is None or not (k.is_cpu and k.requires_grad and k.dtype == torch.bfloat16):
        return F.scaled_dot_product_attention(q, k, v, mask)
    bias = torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask
    return ((q * q.shape[-1] ** -0.5) @ k.mT).add_(bias.to(k.dtype)).softmax(-1) @ v


def _attend_by_head(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
    """An ONNX graph has no fused attention, and all heads' weights at once can take gigabytes."""
    heads = zip((q * q.shape[-1] ** -0.5).unbind(1), k.unbind(1), v.unbind(1), strict=True)
    return torch.stack([(q @ k.mT + bias).softmax(-1) @ v for q, k, v in heads], 1)


def sparse_attention(
    embeddings: Tensor, features: Tensor, q: Tensor, k: Tensor, v: Tensor
) -> Tensor:
    """The same in fp32, for prediction on a CPU. A leaf covers a thousandth of a tile's tokens."""
    attended = []
    for image in zip(embeddings.float(), features.float(), q.float(), k, v, strict=True):
        if (pairs := _pairs(*image[:2])) is None:
            attended.append(dense_attention(*(x[None].float() for x in image))[0])
        else:
            attended.append(_attend_pairs(*pairs, *image[2:]))
    return torch.stack(attended)


def _pairs(embeddings: Tensor, features: Tensor) -> tuple[Tensor, Tensor] | None:
    """Each query (P,) with each token (P,) of its mask, in order. None if they are too many."""
    tokens, found = features.shape[1], []
    step, room = max(1, LOGITS_AT_ONCE // tokens), DENSEST * len(embeddings) * tokens
    for first in range(0, len(embeddings), step):
        inside = np.flatnonzero((embeddings[first : first + step] @ features).numpy() >= 0)
        if (room := room - len(inside)) < 0:
            return None
        found.append(inside + first * tokens)
    query, token = map(torch.from_numpy, np.divmod(np.concatenate(found), tokens))
    return query, token


def _attend_pairs(query: Tensor, token: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """As `dense_attention`, for one image."""
    counts = torch.bincount(query, minlength=q.shape[1])
    queries, keys, values = (
        x.transpose(0, 1).index_select(0, index).float()  # (P, heads, C)
        for x, index in ((q, query), (k, token), (v, token))
    )
    logits = keys.mul_(queries).sum(-1) * q.shape[2] ** -0.5
    highest = logits.new_zeros(q.shape[1], len(q))
    highest.scatter_reduce_(0, query[:, None].expand_as(logits), logits, "amax", include_self=False)
    weights = (logits - highest[query]).exp_()
    weights /= torch.zeros_like(highest).index_add_(0, query, weights)[query]
    attended = q.new_zeros(q.shape[1], len(q) * q.shape[2])
    attended.index_add_(0, query, values.mul_(weights[..., None]).flatten(1))
    attended = attended.unflatten(1, (len(q), -1)).transpose(0, 1)
    if len(empty := torch.nonzero(counts == 0)[:, 0]):
        everything = q[None, :, empty], k[None].float(), v[None].float()
        attended[:, empty] = F.scaled_dot_product_attention(*everything)[0]
    return attended
