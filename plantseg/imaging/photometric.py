"""Training views as another camera would have taken them."""

import cv2
import numpy as np


def photometric_augment(
    rng: np.random.Generator, image: np.ndarray, greyscale: float
) -> np.ndarray:
    """The same view (H, W, 3) under other light, and with another lens and JPEG settings.

    `greyscale` is the chance that it loses all its colour.
    """
    grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    saturation = 0.0 if rng.random() < greyscale else rng.uniform(0.6, 1.4)
    image = cv2.addWeighted(image, saturation, grey, 1 - saturation, 0)

    cast = rng.normal(0, 0.04, 3)
    if rng.random() < 0.2:  # tungsten light, or paper browned with age
        cast -= np.array([0, rng.uniform(0.3, 0.5), 1]) * rng.uniform(0, 0.6)
    gain, veil = np.exp(cast + rng.normal(-0.05, 0.12)), rng.uniform(-0.04, 0.12)
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.22))
    tones = (veil + (1 - veil) * levels) * gain * 255
    image = cv2.LUT(image, tones.clip(0, 255).astype(np.uint8)[None])

    focus = rng.random()
    if focus < 0.5:
        soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.0))
        image = soft if focus < 0.12 else cv2.addWeighted(image, 1.6, soft, -0.6, 0)
    if rng.random() < 0.3:
        grain = rng.standard_normal(image.shape, np.float32) * rng.uniform(1, 5)
        image = (image + grain).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.4:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return image
