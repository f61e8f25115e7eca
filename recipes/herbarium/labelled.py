"""An image with its labels, and the paper that lies under its plant."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


@dataclass(frozen=True)
class Labelled:
    image: np.ndarray  # (H, W, 3) uint8 RGB
    mask: np.ndarray  # (H, W) uint8: the share of each pixel that is plant, out of 255
    unknown: np.ndarray  # (H, W) uint8: 255 where the mask is not to be trusted

    @classmethod
    def known(cls, image: np.ndarray, mask: np.ndarray | None = None) -> "Labelled":
        """With no `mask`, there is no plant."""
        nothing = np.zeros(image.shape[:2], np.uint8)
        return cls(image, nothing.copy() if mask is None else mask, nothing)

    def resized(self, height: int, width: int) -> "Labelled":
        shrinking = height < len(self.mask)
        sharp, smooth = [cv2.INTER_AREA] * 2 if shrinking else [cv2.INTER_CUBIC, cv2.INTER_LINEAR]
        return Labelled(
            cv2.resize(self.image, (width, height), interpolation=sharp),
            cv2.resize(self.mask, (width, height), interpolation=smooth),
            cv2.resize(self.unknown, (width, height), interpolation=smooth),
        )

    @cached_property
    def paper(self) -> np.ndarray:
        """The sheet (H, W, 3) with its plant, and the shadow around it, painted out."""
        height, width = self.mask.shape
        hole = cv2.dilate(((self.mask | self.unknown) > 0).view(np.uint8), np.ones((13, 13)))
        small = cv2.resize(self.image, (width // 8, height // 8), interpolation=cv2.INTER_AREA)
        hidden = cv2.resize(hole * 255, small.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
        if not hidden.all():  # ink and rulers beside the plant would smear into the hole
            grey = small.mean(2)
            hidden |= grey < 0.85 * np.median(grey[~hidden])
        filled = cv2.inpaint(small, hidden.view(np.uint8), 3, cv2.INPAINT_TELEA)
        filled = cv2.resize(cv2.GaussianBlur(filled, (0, 0), 1.5), (width, height))
        share = cv2.GaussianBlur(hole.astype(np.float32), (0, 0), 1.5)
        return cv2.blendLinear(filled, self.image, share, 1 - share)
