"""Score a field model on the images that the bundled model's recipe sets aside.

Usage: python -m benchmarks.field_accuracy DATA OUT [--model MODEL] [--split val] [--only SET...]
DATA holds the folders that the model card names. Each set goes through `predict` with no option but
its scale, and then `eval --predictions`. Vegetation is crop and weed together. The threshold is
Otsu's, for each image, on excess green: the better of its plain and its normalised form.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import plantseg
from plantseg.field.labels.files import LABELS
from plantseg.field.result import NOT_CROP
from recipes.field.sources import Photo, read_photos

SCALES = {"bean": 1, "phenobench": 1, "stand-count": 4}  # mm a pixel, where it is known
SHOWN = ["iou_crop", "iou_weed", "count_error", "sbd", "abs_dic"]


def resized(photo: Photo, zoom: float) -> Photo:
    kernel = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    pixels, labels = (
        cv2.resize(array, None, fx=zoom, fy=zoom, interpolation=kind)
        for array, kind in ((photo.pixels, kernel), (photo.labels, cv2.INTER_NEAREST_EXACT))
    )
    return replace(photo, pixels=pixels, labels=labels)


def recoloured(photo: Photo) -> Photo:
    """Brighter, and under warm light."""
    pixels = (photo.pixels / 255) ** 0.7 * (255, 240, 195)
    return replace(photo, pixels=pixels.astype(np.uint8))


VARIANTS: dict[str, Callable[[Photo], Photo]] = {
    "enlarged": lambda photo: resized(photo, 2),
    "reduced": lambda photo: resized(photo, 0.5),
    "recoloured": recoloured,
}


def write(folder: Path, photos: list[Photo]) -> None:
    for photo in photos:
        arrays = LABELS.encode(photo.result())
        files = {
            f"images/{photo.name}.png": cv2.imencode(".png", photo.pixels[..., ::-1])[1].tobytes()
        }
        for layer in LABELS.layers:
            if layer.name in arrays:
                files[f"{layer.name}/{photo.name}{layer.suffix}"] = layer.to_bytes(
                    arrays[layer.name]
                )
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def thresholded(pixels: np.ndarray, normalised: bool) -> np.ndarray:
    excess = pixels @ np.array([-1.0, 2, -1]) / (pixels.sum(-1) + 1 if normalised else 1)
    levels = cv2.normalize(excess, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1] > 0


def vegetation_iou(photos: list[Photo], masks: list[np.ndarray]) -> float:
    shared = either = 0
    for photo, mask in zip(photos, masks, strict=True):
        known, true = photo.labels[..., 0] < NOT_CROP, photo.labels[..., 0] > 0
        shared, either = shared + (mask & true)[known].sum(), either + (mask | true)[known].sum()
    return 100 * shared / either


def measure(name: str, photos: list[Photo], out: Path, model: str) -> tuple[dict, pd.DataFrame]:
    """The set's scores, and each image's beside its confidence."""
    data, run = out / "data" / name / "val", out / Path(model).stem / name
    if not data.exists():
        write(data, photos)
    scale = {"mm_per_pixel": SCALES[name], "allow_coarse": True} if name in SCALES else {}
    predicted = plantseg.predict(data / "images", out=run, model=model, **scale)
    scored = plantseg.evaluate(data.parent, predictions=run, out=run.with_name(f"{name}-eval"))
    images = pd.read_csv(run / "images.csv")[["image", "confidence", "flags"]]
    images = images.merge(pd.read_csv(Path(scored.out) / "images.csv"), on="image")
    row = {
        "images": len(photos),
        "failed": predicted.counts.failed,
        "flagged": images["flags"].count(),
    }
    if scored.metrics["iou_soil"] is not None:
        masks = [
            cv2.imread(str(run / f"semantics/{p.name}.png"), cv2.IMREAD_UNCHANGED) > 0
            for p in photos
        ]
        row["vegetation"] = vegetation_iou(photos, masks)
        row["threshold"] = max(
            vegetation_iou(photos, [thresholded(photo.pixels, form) for photo in photos])
            for form in (False, True)
        )
    return row | {key: scored.metrics[key] for key in SHOWN}, images.assign(set=name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="field-rosettes")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()

    sets = defaultdict(list)
    for photo in read_photos(options.data, options.split):
        sets[photo.field].append(photo)
    for name, change in VARIANTS.items() if "komatsuna" in sets else ():
        sets[f"komatsuna-{name}"] = [change(photo) for photo in sets["komatsuna"][::4]]
    results = {
        name: measure(name, photos, options.out / options.split, options.model)
        for name, photos in sets.items()
        if name in (options.only or sets)
    }
    print(
        pd.DataFrame({name: row for name, (row, _) in results.items()}, dtype=float)
        .T.round(2)
        .to_string()
    )
    images = pd.concat([table for _, table in results.values()])
    for label, part, score in (
        ("fields", images[images["sbd"].isna()], "iou_crop"),
        ("indoors", images, "sbd"),
    ):
        correlation = part[["confidence", score]].corr("spearman").iloc[0, 1]
        print(f"Rank correlation of confidence with {score}, {label}: {correlation:.2f}")


if __name__ == "__main__":
    main()
