"""The images that the head is fitted and scored on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from plantseg.imaging.appearance import SIDE, Appearance
from plantseg.imaging.harsh_light import harsh_light
from plantseg.io.images.read import read_image
from plantseg.tasks import all_tasks
from recipes.data.field.patches import log_uniform, pick
from recipes.screening.scenes import close_up, cutouts, page, scene
from recipes.screening.sources import ATYPICAL, FIELD, SHEET, SOURCES, files

CROPS, GENERATED = 60, 120  # of each source, and of each task
SCENES, PAGES = 150, 80  # of each set of cut-outs
CLOSE_UPS = {FIELD: 40, SHEET: 120}  # of each set of cut-outs
PLAIN, DIM, MAGENTA = SCORED = ("plain", "dim", "magenta")


@dataclass(frozen=True)
class View:
    source: str
    task: str
    kind: str  # how it was made
    is_typical: bool  # whether it leaves no doubt of its task


def views(root: Path) -> Iterator[tuple[View, np.ndarray]]:
    """Each view, with its pixels (H, W, 3) uint8."""
    rng = np.random.default_rng(0)
    for name, source in SOURCES.items():
        task, is_typical = source.task, name not in ATYPICAL
        images = [Appearance.of(read_image(p, (SIDE, SIDE))).pixels for p in files(root, source)]
        for pixels in images:
            yield View(name, task, PLAIN, is_typical), pixels
        for pixels in images[::3]:
            yield View(name, task, DIM, is_typical), _dim(rng, pixels)
            if task == FIELD:
                yield View(name, task, MAGENTA, is_typical), _magenta(rng, pixels)
        for _ in range(CROPS if source.use == "fit" else 0):
            # Part of a field is a field, but part of a sheet may be one leaf.
            view = View(name, task, "crop", is_typical and task == FIELD)
            yield view, harsh_light(rng, _crop(rng, pick(rng, images), task))
    yield from composed(cutouts(root))
    yield from generated()


def composed(
    cut: Mapping[tuple[str, str], Sequence[Image.Image]],
) -> Iterator[tuple[View, np.ndarray]]:
    """Scenes of the cut-outs of each source and task."""
    rng = np.random.default_rng(2)
    for (name, task), things in cut.items():
        for compose, count in ((scene, SCENES), (close_up, CLOSE_UPS[task]), (page, PAGES)):
            for number in range(count):
                pixels, view = compose(rng, things, task), View(name, task, compose.__name__, False)
                yield view, harsh_light(rng, pixels) if number % 2 else pixels


def generated() -> Iterator[tuple[View, np.ndarray]]:
    """Images as `prep --synthetic` makes them, with which users try plantseg out."""
    rng = np.random.default_rng(1)
    for task in all_tasks():
        for _ in range(GENERATED):
            pixels = task.synthesize(rng, int(log_uniform(rng, 96, 640)))[0]
            _, jpeg = cv2.imencode(
                ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 100))]
            )
            view = View(f"generated-{task.name}", task.name, PLAIN, True)
            yield view, np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def _dim(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    noise = rng.standard_normal(pixels.shape, np.float32) * np.float32(rng.uniform(3, 12))
    return cv2.addWeighted(pixels, rng.uniform(0.25, 0.6), noise, 1, 0, dtype=cv2.CV_8U)


def _magenta(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    return cv2.transform(pixels, np.diag(rng.uniform([0.95, 0.3, 0.85], [1.3, 0.8, 1.5])))


def _crop(rng: np.random.Generator, pixels: np.ndarray, task: str) -> np.ndarray:
    """A part of the image, turned. Some fields get the empty corners of an orthomosaic."""
    size = np.array(pixels.shape[:2])
    height, width = part = np.ceil(size * rng.uniform(0.35, 1)).astype(int)
    top, left = rng.integers(size - part + 1)
    crop = Image.fromarray(pixels[top : top + height, left : left + width])
    angle = rng.uniform(0, 360) if task == FIELD and rng.random() < 0.15 else 90 * rng.integers(4)
    border = pick(rng, ("white", "black"))
    return np.asarray(crop.rotate(float(angle), Image.Resampling.BILINEAR, True, fillcolor=border))
