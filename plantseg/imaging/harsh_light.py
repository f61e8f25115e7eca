"""Training views under the light, and with the foliage, of other places."""

import cv2
import numpy as np

from plantseg.imaging.drawing import clouds

DARKEST = 36  # mean level; labels on plants that cannot be seen would teach guessing


def harsh_light(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """The same view (H, W, 3) uint8 with some of the changes below, each by chance."""
    for change, chance in (
        (_tint_foliage, 0.55),
        (_redden_foliage, 0.08),
        (_cast_shadow, 0.3),
        (_colour_cast, 0.35),
        (_grow_lamp, 0.13),
        (_overexpose, 0.13),
        (_coarsen, 0.2),
        (_underexpose, 0.14),
    ):
        if rng.random() < chance:
            changed = change(rng, image)
            if changed[::8, ::8].mean() > DARKEST:
                image = changed
    return image


def _tint_foliage(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Move green towards yellow, blue or grey."""
    shift = np.array([rng.uniform(-0.4, 0.3), 0, rng.uniform(-0.5, 0.9)]) + rng.normal(0, 0.35)
    return _shift_green(image, shift)


def _redden_foliage(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """The maroon or purple of anthocyanins. Brown would teach that dead leaves are plants."""
    return _shift_green(image, rng.uniform([-0.1, -1.6, 0.1], [0.6, -1.1, 0.8]))


def _shift_green(image: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Add `shift` (3,) for each level of excess green. Going by colour cannot leak the labels."""
    green = cv2.transform(image, np.array([[-1.0, 1.3, -0.3]]))
    return cv2.transform(cv2.merge([*cv2.split(image), green]), np.c_[np.eye(3), shift])


def _cast_shadow(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """A large shadow, as of a tractor or a cloud, which the sky lights blue."""
    blobs = clouds(rng, image.shape, rng.uniform(60, 400)) * np.float32(2 ** rng.uniform(-1, 5))
    shadow = cv2.cvtColor((blobs.clip(0, 1) * 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    lost = rng.uniform(0.3, 0.75) * (1 - rng.uniform(0, 0.22) * np.array([0, 0.35, 1]))
    left = cv2.transform(shadow, np.c_[-np.diag(lost), np.full(3, 255)])
    return cv2.multiply(image, left, scale=1 / 255)


def _colour_cast(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """A wrong white balance, and a camera that mutes or boosts colours."""
    saturation = np.exp(rng.normal(0, 0.3)).clip(0.5, 1.8)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.55, 0.15])
    gains = np.exp(rng.normal(0, 0.06, 3) + rng.normal(0, 0.13) * np.array([1, 0, -1]))
    return cv2.transform(image, gains[:, None] * mixing)


def _grow_lamp(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Red and blue diodes, with more or less white."""
    gains = rng.uniform([0.95, 0.12, 0.7], [1.5, 0.75, 1.5])
    return cv2.transform(image, np.diag(gains))


def _overexpose(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=rng.uniform(1.2, 2))


def _coarsen(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Imagery from higher up, which prediction enlarges."""
    size = np.array(image.shape[1::-1])
    coarse = np.maximum(size / rng.uniform(1.3, 4), 1).astype(int).tolist()
    small = cv2.resize(image, coarse, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, size.tolist(), interpolation=cv2.INTER_CUBIC)


def _underexpose(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Dusk or a robot's hood, with the coloured grain of a sensor at high gain."""
    height, width = image.shape[:2]
    grain = rng.uniform(1, 3)
    noise = rng.standard_normal((int(height / grain) + 1, int(width / grain) + 1, 3), np.float32)
    noise = cv2.resize(noise, (width, height)) * np.float32(rng.uniform(1, 11))
    return cv2.addWeighted(image, rng.uniform(0.25, 0.8), noise, 1, 0, dtype=cv2.CV_8U)
