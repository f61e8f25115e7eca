"""Training patches as other soils, crops, light and cameras would have shown them."""

import cv2
import numpy as np

from plantseg.imaging.drawing import clouds


def recolour(rng: np.random.Generator, pixels: np.ndarray, gentle: bool = False) -> np.ndarray:
    """Vary the colours, light and sharpness of a patch (H, W, 3) uint8.

    A `gentle` change keeps the faint edges between dark leaves.
    """
    if not gentle and rng.random() < 0.5:
        pixels = _tint_foliage(rng, pixels)
    if not gentle and rng.random() < 0.25:
        pixels = _shade(rng, pixels)
    strength = 0.5 if gentle else rng.choice([0.3, 0.7, 1.0, 1.4, 2.0], p=[0.23] * 4 + [0.08])
    saturation = np.exp(rng.normal(-0.05, 0.28) * strength).clip(0.35, 1.9)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.55, 0.15])
    hue = cv2.Rodrigues(np.full(3, rng.normal(0, 0.045) * strength))[0]
    pixels = cv2.transform(pixels, hue @ mixing)
    cast = rng.normal(0, 0.03, 3) + rng.normal(0, 0.06) * np.array([1, 0, -1])
    gain = np.exp((cast + rng.normal(-0.04, 0.2)) * strength)
    if not gentle and rng.random() < 0.08:  # under a robot's hood, or at dusk
        gain *= rng.uniform(0.3, 0.6)
    veil = rng.uniform(-0.07, 0.12) * strength
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.22) * strength)
    tones = (veil + (1 - veil) * levels) * gain * 255
    pixels = cv2.LUT(pixels, tones.clip(0, 255).astype(np.uint8)[None])
    return pixels if gentle else _through_lens(rng, pixels)


def _tint_foliage(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Move green towards yellow, blue or grey. Going by colour, this cannot leak the labels."""
    green = cv2.transform(pixels, np.array([[-1.0, 1.3, -0.3]]))
    shift = np.array([rng.uniform(-0.4, 0.3), 0, rng.uniform(-0.5, 0.9)]) + rng.normal(0, 0.35)
    return cv2.transform(cv2.merge([*cv2.split(pixels), green]), np.c_[np.eye(3), shift])


def _shade(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Cast a large shadow, as of a tractor or a cloud, which the sky lights blue."""
    blobs = clouds(rng, pixels.shape, rng.uniform(90, 400)) * np.float32(2 ** rng.uniform(-1, 5))
    shadow = cv2.cvtColor((blobs.clip(0, 1) * 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    lost = rng.uniform(0.3, 0.72) * (1 - rng.uniform(0, 0.22) * np.array([0, 0.35, 1]))
    left = cv2.transform(shadow, np.c_[-np.diag(lost), np.full(3, 255)])
    return cv2.multiply(pixels, left, scale=1 / 255)


def _through_lens(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    size, focus = pixels.shape[1::-1], rng.random()
    if focus < 0.17:  # coarse imagery, which prediction enlarges
        reduction = 1 / rng.uniform(1.3, 3)
        pixels = cv2.resize(cv2.blur(pixels, (3, 3)), None, fx=reduction, fy=reduction)
    elif focus < 0.45:
        soft = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.6, 1.4))
        pixels = soft if focus < 0.28 else cv2.addWeighted(pixels, 1.8, soft, -0.8, 0)
    elif focus < 0.5:  # the camera moved
        length = int(rng.integers(3, 8))
        pixels = cv2.blur(pixels, (length | 1, 1) if rng.random() < 0.5 else (1, length | 1))
    if rng.random() < 0.2:
        grain = np.frombuffer(rng.bytes(pixels.size), np.uint8).reshape(pixels.shape)
        depth = rng.uniform(0.02, 0.1)
        pixels = cv2.addWeighted(pixels, 1, grain, depth, -127.5 * depth)
    if rng.random() < 0.3:
        _, jpeg = cv2.imencode(
            ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 92))]
        )
        pixels = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return (
        pixels
        if pixels.shape[1::-1] == size
        else cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
    )
