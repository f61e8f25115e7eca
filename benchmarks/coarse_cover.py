"""Score `plant_cover` on labelled fields that no model was trained on, reduced to coarse pixels.

Usage: python -m benchmarks.coarse_cover DATA [--split val] [--mm 8 16 30] [--drone]
DATA holds the folders that the field model's card names. Each photograph is taken to have 1 mm to a
pixel, is reduced by averaging, and goes through `predict` with no option but its scale. The truth
is the cover of its published labels at full size. The threshold is Otsu's, for each image, on
excess green: the better of its plain and its normalised form for that field.

Errors are in per cent of the true cover. `field` is that of the field's mean, and `image` is the
mean absolute error of its images.
"""

import argparse
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pandas as pd

import plantseg
from benchmarks.field_accuracy import thresholded
from plantseg.field.result import NOT_CROP
from recipes.field.sources import Photo, read_photos

MAX_UNKNOWN = 0.1  # of an image; sets that leave their weeds unlabelled have no true cover


def with_cover(photos: Iterable[Photo]) -> Iterator[tuple[Photo, float]]:
    """The outdoor photographs whose labels give their cover, each with that cover."""
    for photo in photos:
        known = (semantics := photo.labels[..., 0]) < NOT_CROP
        if photo.field != "komatsuna" and known.mean() > 1 - MAX_UNKNOWN:
            yield photo, float((semantics[known] > 0).mean())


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
    parser.add_argument("--mm", type=float, nargs="+", default=[8, 16, 30])
    parser.add_argument("--drone", action="store_true", help="blur, sharpen and compress too")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # that the images are coarse

    sets = defaultdict(list)
    for photo, cover in with_cover(read_photos(options.data, options.split)):
        for mm in options.mm:
            pixels = reduced(photo.pixels, mm)
            sets[photo.field, mm].append(
                (as_from_a_drone(pixels) if options.drone else pixels, cover)
            )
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
