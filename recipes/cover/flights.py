"""A scene as a drone would have shown it: other soil, foliage and light, and coarse pixels."""

import cv2
import numpy as np

from plantseg.imaging.drawing import clouds
from recipes.cover.scenes import FIRST_REDUCTION, LEVELS, Scene
from recipes.field.composites import GREENS, SOILS
from recipes.field.patches import log_uniform

SIDE = 48  # the most pixels of a view
REDUCTIONS = (FIRST_REDUCTION, 40)  # of the photographs, which have about a millimetre to a pixel
# Stronger greens than the photographs have, as drones' cameras render them.
FOLIAGE = np.vstack([GREENS, [(60, 110, 35), (45, 95, 40), (85, 135, 45), (70, 95, 50)]])
GROUND = np.vstack([SOILS, [(160, 145, 138), (175, 160, 120), (140, 138, 135), (95, 80, 72)]])


def fly(rng: np.random.Generator, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Pixels (h, w, 3) uint8, and the share of each that is plant (h, w)."""
    layers = _view(rng, scene)
    truth = layers[..., 6].clip(0, 1)
    if rng.random() < 0.4:  # the lens, and the blending of a mosaic
        layers = cv2.GaussianBlur(layers, (5, 5), rng.uniform(0.3, 1.1))
    share = layers[..., 6:].clip(0, 1)
    strength = rng.choice([0, 0.5, 1], p=[0.25, 0.35, 0.4])
    foliage = _recoloured(rng, layers[..., :3], share, FOLIAGE, 0.7 * strength)
    ground = _recoloured(rng, layers[..., 3:6], 1 - share, GROUND, strength)
    if strength and rng.random() < 0.4:
        ground = _patchy(rng, ground)
    # A sensor mixes light, and most programs that reduce an image mix its coded values.
    gamma = 2.2 if rng.random() < 0.35 else 1
    pixels = (share * foliage**gamma + (1 - share) * ground**gamma) ** (1 / gamma)
    return _recorded(rng, _lit(rng, pixels, max(strength, 0.3))), truth


def _view(rng: np.random.Generator, scene: Scene) -> np.ndarray:
    reduction = log_uniform(rng, *REDUCTIONS) if rng.random() < 0.5 else rng.uniform(7, 33)
    level = min(max(int(np.log2(reduction / FIRST_REDUCTION)) - 1, 0), LEVELS - 1)
    layers, reduction = scene.levels[level], reduction / FIRST_REDUCTION / 2**level
    size = np.minimum(np.divide(layers.shape[:2], reduction), SIDE).astype(int)
    height, width = (size * reduction).astype(int)
    top, left = rng.integers(0, np.subtract(layers.shape[:2], (height, width)) + 1)
    part = layers[top : top + height, left : left + width].astype(np.float32)
    parts = [cv2.resize(p, size[::-1], interpolation=cv2.INTER_AREA) for p in np.dsplit(part, [3])]
    return np.ascontiguousarray(np.rot90(np.dstack(parts), int(rng.integers(4))))


def _recoloured(
    rng: np.random.Generator,
    layer: np.ndarray,
    share: np.ndarray,
    palette: np.ndarray,
    strength: float,
) -> np.ndarray:
    """A layer's own colours (h, w, 3), moved some of the way to one of the palette's."""
    mean = (layer.sum((0, 1)) + 0.1) / (share.sum() + 0.001)
    target = rng.choice(palette) * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.015, 3))
    gain = (target / mean) ** (strength * rng.uniform(0.3, 1))
    return (layer / (share + 1e-4) * gain.astype(np.float32)).clip(0, 255)


def _patchy(rng: np.random.Generator, ground: np.ndarray) -> np.ndarray:
    """Mix in straw, stones, wet earth or another soil."""
    other = np.array([1.0, 0.92, 0.78]) ** rng.uniform(-0.4, 2.2) * log_uniform(rng, 50, 240)
    blobs = clouds(rng, ground.shape, log_uniform(rng, 1, 30)) - rng.uniform(0, 1.3)
    share = (blobs * rng.uniform(0.3, 2)).clip(0, rng.uniform(0.4, 1))[..., None]
    return ground + share * (other.astype(np.float32) - ground)


def _lit(rng: np.random.Generator, pixels: np.ndarray, strength: float) -> np.ndarray:
    """Vary the shade, exposure, white balance, contrast and saturation."""
    if rng.random() < 0.2 * strength:
        blobs = clouds(rng, pixels.shape, log_uniform(rng, 5, 60)) * 2 ** rng.uniform(0, 4)
        lost = rng.uniform(0.3, 0.7) * (1 - rng.uniform(0, 0.2) * np.array([0, 0.35, 1]))
        pixels = pixels * (1 - blobs.clip(0, 1)[..., None] * lost.astype(np.float32))
    cast = rng.normal(0, 0.022, 3) + rng.normal(0, 0.06) * np.array([1, 0, -1])
    gain = np.exp((cast + rng.normal(-0.03, 0.22)) * strength)
    saturation = np.exp(rng.normal(0, 0.18) * strength)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.55, 0.15])
    pixels = cv2.transform(pixels, mixing * gain / 255).clip(0, 1)
    return 255 * pixels ** np.float32(np.exp(rng.normal(0, 0.15) * strength))


def _recorded(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Sharpen, add noise, and compress with chroma at half size."""
    if rng.random() < 0.2:
        amount = rng.uniform(0.2, 1.2)
        pixels = pixels + amount * (pixels - cv2.GaussianBlur(pixels, (5, 5), 1))
    if rng.random() < 0.3:
        pixels = pixels + rng.uniform(0.5, 4) * rng.standard_normal(pixels.shape, np.float32)
    pixels = (pixels + 0.5).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.4:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98))]
        jpeg = cv2.imencode(".jpg", pixels[..., ::-1], quality)[1]
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
    return pixels
