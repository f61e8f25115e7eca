"""Fit the two perceptrons to pixels from many views."""

import logging
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn

from plantseg.field.measure.unmixing import CELL, describe
from recipes.cover.flights import fly
from recipes.cover.scenes import BARE, CANOPY, COMPOSITE, Scene
from recipes.field.patches import pick

log = logging.getLogger(__name__)

# How often each is drawn. A field that is not listed has 4.
USES = {COMPOSITE: 24, CANOPY: 14, BARE: 7, "bean": 9, "soy": 8, "beet-clods": 6, "maize-grey": 6}
CELLS, PIXELS = 6, 12  # of each view, and of each of those cells
SUMMARY = 7  # the numbers that describe a cell's surroundings
BATCH = 64  # views
SPARSE = 0.03  # below this cover, an error counts by its size, and not as a share of the cover


class Examples(NamedTuple):
    cells: np.ndarray  # (views, CELLS, m)
    pixels: np.ndarray  # (views, CELLS, PIXELS, n)
    shares: np.ndarray  # (views, CELLS, PIXELS)
    weights: np.ndarray  # like `shares`; they sum to 1 over a view
    cover: np.ndarray  # (views,)


class Unmixer(nn.Module):
    def __init__(self, cell_features: int, pixel_features: int) -> None:
        super().__init__()
        self.cells = _perceptron(cell_features, 128, 96, SUMMARY)
        self.pixels = _perceptron(pixel_features + SUMMARY, 32, 16, 1)

    def forward(self, cells: torch.Tensor, pixels: torch.Tensor) -> torch.Tensor:
        summary = self.cells(cells)[:, :, None].expand(-1, -1, pixels.shape[2], -1)
        return self.pixels(torch.cat([pixels, summary], -1))[..., 0]


def draw_examples(scenes: Mapping[str, Sequence[Scene]], views: int, seed: int = 0) -> Examples:
    rng, uses = np.random.default_rng(seed), np.array([USES.get(kind, 4) for kind in scenes])
    kinds = rng.choice(list(scenes), views, p=uses / uses.sum())
    examples = [_example(rng, *fly(rng, pick(rng, scenes[kind]))) for kind in kinds]
    return Examples(*map(np.stack, zip(*examples, strict=True)))


def fit(examples: Examples, steps: int) -> dict[str, np.ndarray]:
    """The loss is each pixel's error, and that of its view's cover as a share of that cover."""
    torch.manual_seed(0)
    data = [torch.from_numpy(array) for array in examples]
    model = Unmixer(examples.cells.shape[-1], examples.pixels.shape[-1])
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, steps, pct_start=0.05)
    for step in range(steps):
        chosen = torch.randint(len(examples.cover), (BATCH,))
        cells, pixels, shares, weights, cover = (array[chosen].float() for array in data)
        raw = model(cells, pixels)
        # Shares are clipped, so bare soil is exactly 0. The slight slope keeps a gradient there.
        found = raw.clamp(0, 1)
        wrong_side = ((raw < 0) & (shares > 0)) | ((raw > 1) & (shares < 1))
        errors = found + 0.1 * (raw - raw.detach()) * wrong_side - shares
        each = (weights * errors**2).sum((1, 2)) / (cover + SPARSE)
        overall = (weights * errors).sum((1, 2)) / (cover + SPARSE)
        loss = (each + nn.functional.smooth_l1_loss(overall, 0 * overall, beta=0.05)).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        if step % 2000 == 0:
            log.info("Step %d: loss %.3f", step, loss.item())
    return {name: tensor.numpy() for name, tensor in model.state_dict().items()}


def _example(rng: np.random.Generator, pixels: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
    """Cells near plants are drawn more often, and weighted less to make up for it."""
    own, cells = describe(pixels, np.ones(shares.shape, bool))
    near = cv2.blur(shares, (CELL, CELL)).ravel().astype(float).clip(0)
    odds = near + near.mean() + 1e-3
    centres = rng.choice(shares.size, CELLS, p=odds / odds.sum())
    corners = np.array(np.unravel_index(centres, shares.shape)) // CELL
    sides = np.minimum(np.array(shares.shape)[:, None] - corners * CELL, CELL)
    places = rng.integers(0, sides[..., None], (2, CELLS, PIXELS))
    rows, columns = corners[..., None] * CELL + places
    odds = odds.reshape(shares.shape)
    weights = np.array([1 / odds[y:, x:][:CELL, :CELL].mean() for y, x in corners.T * CELL])
    arrays = (
        cells[*corners],
        np.dstack([part[rows, columns] for part in own]),
        shares[rows, columns],
        np.tile(weights[:, None] / weights.sum() / PIXELS, PIXELS),
        np.array(shares.mean()),
    )
    return [array.astype(np.float16) for array in arrays]


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])
