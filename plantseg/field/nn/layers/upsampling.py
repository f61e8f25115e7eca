"""Bilinear upsampling of only those parts of masks that can change the result.

Between four neighbouring logits lies a square of pixels, here called a cell, and no pixel in it
leaves their range. Most of a mask can therefore be decided, exactly, at the network's resolution.
"""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor


class Cells:
    """For maps of `shape` that are upsampled `side` times, and cropped to an image of `size`."""

    def __init__(
        self, shape: tuple[int, int], side: int, size: tuple[int, int], device: torch.device
    ) -> None:
        self.rows, self.columns = shape[0] + 1, shape[1] + 1
        self.side, self.size, self.device = side, size, device
        self.count = self.rows * self.columns

    @staticmethod
    def corners(maps: Tensor) -> Tensor:
        """(n, h, w) -> (n, h + 2, w + 2): with the edge repeated, every cell has four corners."""
        return F.pad(maps, (1, 1, 1, 1), mode="replicate")

    def four_corners(self, maps: Tensor) -> list[Tensor]:
        """(..., h, w) -> (..., h + 1, w + 1) for each corner, in the order of `weights`."""
        padded, steps = self.corners(maps), ((0, 0), (0, 1), (1, 0), (1, 1))
        return [padded[..., y : y + self.rows, x : x + self.columns] for y, x in steps]

    @staticmethod
    def highest(corners: Tensor) -> Tensor:
        """(n, cells): the greatest value within each."""
        across = torch.maximum(corners[..., 1:], corners[..., :-1])
        return torch.maximum(across[:, 1:], across[:, :-1]).flatten(1)

    @staticmethod
    def lowest(corners: Tensor) -> Tensor:
        across = torch.minimum(corners[..., 1:], corners[..., :-1])
        return torch.minimum(across[:, 1:], across[:, :-1]).flatten(1)

    def upsample(self, corners: Tensor, maps: Tensor, cells: Tensor) -> Tensor:
        """(..., side²): the pixels of each pair of `maps` and `cells`, which broadcast."""
        first = maps * corners[0].numel() + cells + cells // self.columns
        below = self.columns + 1
        four = torch.stack(
            [corners.flatten()[first + step] for step in (0, 1, below, below + 1)], -1
        )
        with torch.autocast(self.device.type, enabled=False):
            return four @ self.weights

    def in_image(self, cells: Tensor) -> Tensor:
        """(n, side²): which of their pixels are not beyond the image's edge."""
        y = (cells // self.columns)[:, None] * self.side + self._offsets
        x = (cells % self.columns)[:, None] * self.side + self._offsets
        down, across = (y >= 0) & (y < self.size[0]), (x >= 0) & (x < self.size[1])
        return (down[:, :, None] & across[:, None]).flatten(1)

    def as_image(self, pixels: Tensor) -> Tensor:
        """(..., cells, side²) -> (..., H, W)."""
        side, margin, outer = self.side, self.side // 2, pixels.shape[:-2]
        squares = pixels.view(*outer, self.rows, self.columns, side, side).transpose(-3, -2)
        whole = squares.reshape(*outer, self.rows * side, self.columns * side)
        rows, columns = (slice(margin, margin + length) for length in self.size)
        return whole[..., rows, columns].contiguous()

    def of_image(self, image: Tensor) -> Tensor:
        """The padded image's (H, W) -> (cells, side²)."""
        before = self.side // 2
        whole = F.pad(image, (before, self.side - before) * 2)
        return (
            whole.view(self.rows, self.side, -1, self.side).transpose(1, 2).reshape(self.count, -1)
        )

    @cached_property
    def _offsets(self) -> Tensor:
        return torch.arange(self.side, device=self.device) - self.side // 2

    @cached_property
    def weights(self) -> Tensor:
        """(4, side²): each corner's bilinear weight in each pixel."""
        far = (self._offsets + 0.5) / self.side + 0.5
        along = torch.stack([1 - far, far])
        return torch.kron(along, along)
