"""Score `plant_cover` on labelled fields that no model was trained on, reduced to coarse pixels.

Usage: python -m benchmarks.coarse_cover DATA [--split val] [--sets NAME...] [--mm N...] [--drone]
DATA holds the datasets that `python -m recipes.data` makes. Each photograph is taken to have 1 mm
to a pixel, is reduced by averaging, and goes through `predict` with no option but its scale. The
truth is the cover of its labels at full size. The threshold is Otsu's, for each image, on excess
green: the better of its plain and its normalised form for that set.

Errors are in per cent of the true cover. `field` is that of the set's mean, and `image` is the
mean absolute error of its images.
"""

import argparse
import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pandas as pd

import plantseg
from plantseg.datasets.dataset import open_dataset
from plantseg.field.result import NOT_CROP, WHOLE_CLASS
from plantseg.field.task import TASK
from plantseg.io.images.read import read_image
from plantseg.task.labels import LabelOptions

SETS = ("beet-tan", "maize-dark", "bean", "soy", "phenobench", "maize-beet")
MAX_UNKNOWN = 0.1  # of an image; one that leaves its weeds unlabelled has no true cover


def with_cover(dataset: Path, split: str) -> Iterator[tuple[np.ndarray, float]]:
    """The pixels (H, W, 3) and the cover of each photograph whose labels give it."""
    for sample in open_dataset(dataset, TASK).split(split):
        image = read_image(sample.image)
        classes = WHOLE_CLASS[TASK.labels.read(sample, image.size, LabelOptions()).semantics]
        known = classes < NOT_CROP
        if known.mean() > 1 - MAX_UNKNOWN:
            yield image.pixels, float((classes[known] > 0).mean())


def thresholded(pixels: np.ndarray, normalised: bool) -> np.ndarray:
    excess = pixels @ np.array([-1.0, 2, -1]) / (pixels.sum(-1) + 1 if normalised else 1)
    levels = cv2.normalize(excess, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1] > 0


def reduced(pixels: np.ndarray, times: float) -> np.ndarray:
    size = [round(side / times) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def as_from_a_drone(pixels: np.ndarray) -> np.ndarray:
    """Blurred, sharpened, and compressed with chroma at half size."""
    pixels = cv2.GaussianBlur(pixels, (0, 0), 0.6)
    pixels = cv2.addWeighted(pixels, 1.6, cv2.GaussianBlur(pixels, (0, 0), 1), -0.6, 0)
    jpeg = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)


def predicted(images: list[np.ndarray], mm: float) -> np.ndarray:
    with TemporaryDirectory() as folder:
        inputs, out = Path(folder, "in"), Path(folder, "out")
        inputs.mkdir()
        for number, pixels in enumerate(images):
            cv2.imwrite(str(inputs / f"{number:04}.png"), pixels[..., ::-1])
        plantseg.predict(inputs, out, mm_per_pixel=mm)
        return pd.read_csv(out / "images.csv")["plant_cover"].to_numpy()


def errors(found: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    return 100 * (found.sum() / truth.sum() - 1), 100 * np.abs(found - truth).sum() / truth.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--mm", type=float, nargs="+", default=[8, 16, 30])
    parser.add_argument("--drone", action="store_true", help="blur, sharpen and compress too")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # that the images are coarse

    sets = defaultdict(list)
    for name in options.sets:
        for photo, cover in with_cover(options.data / name, options.split):
            for mm in options.mm:
                pixels = reduced(photo, mm)
                if options.drone:
                    pixels = as_from_a_drone(pixels)
                sets[name, mm].append((pixels, cover))
    rows = []
    for (field, mm), pairs in sets.items():
        images, truth = [image for image, _ in pairs], np.array([cover for _, cover in pairs])
        found = predicted(images, mm)
        forms = (np.array([thresholded(x, form).mean() for x in images]) for form in (False, True))
        otsu = min((errors(covers, truth) for covers in forms), key=lambda pair: pair[1])
        covers = 100 * truth.mean(), 100 * found.mean()
        rows.append((field, mm, len(images), *covers, *errors(found, truth), *otsu))
    names = ["set", "mm", "images", "true", "found", "field", "image", "otsu_field", "otsu_image"]
    table = pd.DataFrame(rows, columns=names)
    print(table.round(1).to_string(index=False))
    print("\nMean absolute errors of the sets:")
    print(table[names[5:]].abs().groupby(table["mm"]).mean().round(1).to_string())


if __name__ == "__main__":
    main()
