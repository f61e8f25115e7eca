"""Elliptic leaves of known size, and the maps that a perfect network would give for them."""

import cv2
import numpy as np

from plantseg.herbarium.organs.masks import ELLIPSE, FEATURES

# Each leaf's centre and two radii, in a picture of 512 by 384 pixels, and its angle.
LOOSE = [(100, 110, 70, 36, 30), (280, 130, 60, 30, 100), (190, 380, 100, 44, 160)]


def leaf_ids(leaves=LOOSE, size=(512, 384)):
    ids = np.zeros(size, np.uint16)
    for leaf, shape in enumerate(leaves, 1):
        ids[radii(shape, size) < 1] = leaf
    return ids


def scan(leaves=LOOSE, size=(512, 384)):
    """Dried leaves with a midrib, on white."""
    image, ids = np.full((*size, 3), 245, np.uint8), leaf_ids(leaves, size)
    for leaf, (x, y, long, _, angle) in enumerate(leaves, 1):
        image[ids == leaf] = 70 + 12 * leaf, 84 + 9 * leaf, 44
        reach = 0.9 * long * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
        ends = np.add((x, y), [-reach, reach]).astype(int).tolist()
        cv2.line(image, *ends, (120, 124, 76))
    return cv2.GaussianBlur(image, (0, 0), 0.5)


def matrix(shape):
    *_, long, short, angle = shape
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    turn = np.array([[cos, -sin], [sin, cos]])
    return turn @ np.diag([1 / long, 1 / short]) @ turn.T


def radii(shape, size):
    points = np.dstack(np.indices(size)[::-1]) + 0.5 - shape[:2]
    return np.linalg.norm(points @ matrix(shape), axis=2)


def silhouettes(leaves=LOOSE, size=(512, 384)):
    """A picture with each of up to three leaves in a channel of its own, hidden parts included."""
    image = np.zeros((*size, 3), np.uint8)
    for channel, shape in enumerate(leaves):
        image[..., channel] = (128 + 48 * shape[3] * (1 - radii(shape, size))).clip(0, 255)
    return image


def perfect_network(image, foliage=(1, 0, 0)):
    """The maps for any view of `silhouettes`."""
    height, width = image.shape[:2]
    kernels = np.zeros((height // 8, width // 8, ELLIPSE + FEATURES), np.float32)
    for mask in filter(np.any, np.moveaxis(image > 127, 2, 0)):
        pixels = np.argwhere(mask)[:, ::-1] + 0.5
        variances, turn = np.linalg.eigh(np.cov(pixels.T))
        to_circle, inside = turn / np.sqrt(4 * variances) @ turn.T, mask[4::8, 4::8]
        kernels[inside, :3] = to_circle.ravel()[[0, 1, 3]]
        kernels[inside, 3:5] = (pixels.mean(0) - np.argwhere(inside)[:, ::-1] * 8 - 4) @ to_circle
    return {
        "probability": image.max(2) / np.float32(255),
        "blade": (image.max(2) - np.float32(127.5)) / 16,
        "features": np.zeros((FEATURES, height // 4, width // 4), np.float32),
        "kernels": np.moveaxis(kernels, -1, 0),
        "quality": kernels.any(2) * np.float32(0.9),
        "whole": np.ones(kernels.shape[:2], np.float32),
        "foliage": np.tile(np.float32(foliage)[:, None, None], (height // 16, width // 16)),
    }


def stalked(radius, angle=0, stalk=90, size=(420, 420)):
    """The blade and the whole of a leaf whose outline is `radius(t)` from the picture's middle.

    At `angle` 0 its tip, where t is 0, points right, and its stalk runs left from t = π.
    """
    y, x = np.indices(size) - np.reshape(size, (2, 1, 1)) / 2
    at = (x + 1j * y) * np.exp(-1j * np.radians(angle))
    blade = np.abs(at) < radius(np.angle(at))
    return blade, blade | (abs(at.imag) < 3) & (at.real < 0) & (at.real > -radius(np.pi) - stalk)


def oval(t, long=100, short=50):
    return long * short / np.hypot(short * np.cos(t), long * np.sin(t))


def five_lobed(t):
    return 75 + 35 * np.cos(5 * t)
