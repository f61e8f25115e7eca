"""Batches of views of the shelf's sheets, warped and relit on the device."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.nn.device import to_device
from recipes.herbarium.shelf import SPOTS, Shelf
from recipes.herbarium.stock import SIDE

REACH = 12  # of the widest blur, in pixels


class Batch(NamedTuple):
    images: Tensor  # (B, H, W, 3), from 0 to 255
    targets: Tensor  # (B, H, W), from 0 to 1
    known: Tensor  # (B, H, W), 0 or 1


def draw_views(rng: np.random.Generator, shelf: Shelf, count: int, size: tuple[int, int]) -> Batch:
    """`size` is a height and a width. A view that is `SIDE` high shows about a whole sheet."""
    device = shelf.sheets.device
    chosen = rng.integers(len(shelf), size=count)
    warps = np.array([_warp(rng, shelf, index, size) for index in chosen], np.float32)
    sheets = shelf.sheets[to_device(chosen, device)].permute(0, 3, 1, 2).float()
    grid = _grid(to_device(warps, device), size)
    images = F.grid_sample(sheets[:, :3], grid, "bicubic", align_corners=False)
    plant, unknown = F.grid_sample(sheets[:, 3:] / 255, grid, align_corners=False).unbind(1)
    images = _photographed(rng, images.clamp(0, 255) / 255)
    # Prediction pads with black, which no light or noise touches.
    images *= (grid.abs() <= 1).all(-1)[:, None]
    # A stalk that covers a little under half of its pixels is still plant to a person.
    targets = ((plant - 0.47) * 2.5 + 0.5).clamp(0, 1)
    return Batch(images.permute(0, 2, 3, 1).contiguous(), targets, (unknown < 0.4).float())


def _warp(rng: np.random.Generator, shelf: Shelf, index: int, size: tuple[int, int]) -> np.ndarray:
    """The matrix (2, 3) from a view's pixels, counted from its middle, to the sheet's -1 to 1."""
    extent, view = shelf.sizes[index], np.array(size[::-1])
    if size[0] == SIDE:
        zoom = 1.0 if rng.random() < 0.4 else np.exp(rng.uniform(-0.15, 0.4))
        angle = rng.choice([0, rng.normal(0, 0.03), rng.uniform(0, 7)], p=[0.6, 0.25, 0.15])
        centre = rng.random(2) * extent
    else:
        zoom = np.exp(rng.uniform(-0.3, 0.35) if rng.random() < 0.9 else rng.uniform(0.35, 0.9))
        angle = rng.uniform(0, 7) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
        on_plant = shelf.spots[index, rng.integers(SPOTS)] + rng.normal(0, view / 6)
        centre = on_plant if rng.random() < 0.6 else rng.random(2) * extent
    margin = np.minimum(view / zoom, extent) / 2
    centre = np.clip(centre, margin, extent - margin).round()
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = np.column_stack([turn * rng.choice([-1, 1], 2) / zoom, centre - SIDE / 2])
    return matrix * 2 / SIDE


def _grid(warps: Tensor, size: tuple[int, int]) -> Tensor:
    """(B, H, W, 2). A matrix product could round to a few bits on a GPU, so this is written out."""
    y, x = (torch.arange(side, device=warps.device) - (side - 1) / 2 for side in size)
    by_x, by_y, shift = warps[:, None, None].unbind(-1)
    return by_x * x[:, None] + by_y * y[:, None, None] + shift


def _photographed(rng: np.random.Generator, images: Tensor) -> Tensor:
    """(B, 3, H, W) from 0 to 1, as other cameras would take them, from 0 to 255."""
    count = len(images)

    def each(values: np.ndarray) -> Tensor:
        return to_device(values.astype(np.float32), images.device).reshape(count, -1, 1, 1)

    def some(share: float, low: float, high: float, otherwise: float = 0) -> np.ndarray:
        return np.where(rng.random(count) < share, rng.uniform(low, high, count), otherwise)

    cast = rng.normal(0, 0.04, (count, 3))
    cast -= some(0.2, 0, 0.6)[:, None] * (0, 0.4, 1)  # tungsten light, or paper browned with age
    images = images.lerp(images.mean(1, keepdim=True), each(rng.uniform(-0.4, 0.4, count)))
    images = images.clamp(0, 1) ** each(np.exp(rng.normal(0, 0.2, count)))
    veil = each(some(0.5, -0.05, 0.14))
    images = (veil + (1 - veil) * images) * each(np.exp(cast + rng.normal(-0.03, 0.1, (count, 1))))
    lamps = to_device(rng.normal(0, 1, (count, 1, 3, 3)).astype(np.float32), images.device)
    lamps = F.interpolate(lamps, images.shape[2:], mode="bilinear", align_corners=True)
    images = (images * (1 + lamps * each(some(0.4, 0, 0.14)))).clamp(0, 1)
    images = images.lerp(images.mean(1, keepdim=True), each(some(0.08, 1, 1)))

    is_soft = rng.random(count) < 0.26
    sigma = np.where(is_soft, rng.triangular(0.4, 1.8, 4.2, count), rng.uniform(0.5, 1.2, count))
    amount = np.where(is_soft, 1, some(0.4, -0.9, 0))  # less than none sharpens
    images = images.lerp(_blurred(images, sigma), each(amount))
    images = images * each(255 * np.exp(some(0.08, -1.6, -0.2)))
    return (images + torch.randn_like(images) * each(some(0.3, 0.3, 3.5))).round().clamp(0, 255)


def _blurred(images: Tensor, sigma: np.ndarray) -> Tensor:
    """Each image under its own Gaussian."""
    taps = np.exp(-0.5 * (np.arange(-REACH, REACH + 1) / sigma[:, None]) ** 2).repeat(3, 0)
    kernel = to_device((taps / taps.sum(1, keepdims=True)).astype(np.float32), images.device)
    planes = F.pad(images.reshape(1, -1, *images.shape[2:]), [REACH] * 4, "replicate")
    planes = F.conv2d(planes, kernel[:, None, None, :], groups=len(kernel))
    return F.conv2d(planes, kernel[:, None, :, None], groups=len(kernel)).reshape(images.shape)
