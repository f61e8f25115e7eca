"""Score `--examples`, and `confidence`, on the test images of the sources that have weeds.

Usage: python -m benchmarks.field_examples DATA OUT [--model MODEL] [--most N]
DATA is what `python -m recipes.data` wrote. Each source gets ten marks on its labelled crops and
ten on its labelled weeds, at random pixels, so a large plant is the likelier to be marked. The
score is the mean of crop IoU and weed IoU. `true` gives each plant that was found its true class.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import binary_erosion

import plantseg
from plantseg.datasets.dataset import open_dataset
from plantseg.evaluation.sources import SavedPredictions
from plantseg.field.result import CLASS_NAMES, CROP, WEED, WHOLE_CLASS, PanopticResult
from plantseg.field.task import TASK
from plantseg.io.images.read import image_size
from plantseg.task.labels import AS_WRITTEN, Sample

SOURCES = ("peanut", "maize-dark", "beet-tan", "bean", "soy", "phenobench")
MARKS = 10


def marks(samples: list[Sample], truths: list[PanopticResult]) -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), []
    for value in (CROP, WEED):
        # A person clicks well inside a plant, where its label is also the surest.
        masks = [binary_erosion(WHOLE_CLASS[x.semantics] == value, iterations=3) for x in truths]
        areas = np.array([mask.sum() for mask in masks])
        for index in rng.choice(len(masks), MARKS, p=areas / areas.sum()) if areas.any() else ():
            y, x = rng.choice(np.argwhere(masks[index]))
            rows.append((samples[index].name, CLASS_NAMES[value], x, y))
    return pd.DataFrame(rows, columns=["image", "class", "x", "y"])


def with_true_classes(found: PanopticResult, truth: PanopticResult) -> PanopticResult:
    classes, count = WHOLE_CLASS[truth.semantics], found.plants.max() + 1
    crop, weed = (np.bincount(found.plants[classes == v], minlength=count) for v in (CROP, WEED))
    known = (found.plants > 0) & (crop + weed > 0)[found.plants]
    true = np.where(crop > weed, CROP, WEED)[found.plants]
    return replace(found, semantics=np.where(known, true, found.semantics).astype(np.uint8))


def class_score(predicted: list[PanopticResult], truths: list[PanopticResult]) -> float:
    scores = TASK.evaluator.score(list(map(TASK.evaluator.compare, predicted, truths)))
    return float(np.mean([scores[name] or 0 for name in ("iou_crop", "iou_weed")]))


def measure(samples: list[Sample], out: Path, model: str) -> tuple[dict, pd.DataFrame]:
    """A source's scores, and each image's crop IoU beside its confidence."""
    truths = [TASK.labels.read(s, image_size(s.image), AS_WRITTEN) for s in samples]

    def predict(**options: object) -> list[PanopticResult]:
        scale = {"mm_per_pixel": samples[0].mm_per_pixel}
        plantseg.predict([s.image for s in samples], out, model=model, **scale, **options)
        saved = SavedPredictions(TASK.labels, out, samples)
        return [saved(sample)[0] for sample in samples]

    default = predict()
    images = pd.read_csv(out / "images.csv", index_col="image").loc[[s.name for s in samples]]
    comparisons = map(TASK.evaluator.compare, default, truths)
    images["iou_crop"] = [TASK.evaluator.score([own])["iou_crop"] for own in comparisons]
    marks(samples, truths).to_csv(table := out.with_suffix(".csv"), index=False)
    results = {
        "default": default,
        "examples": predict(examples=table),
        "true": list(map(with_true_classes, default, truths)),
    }
    return {name: class_score(own, truths) for name, own in results.items()}, images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--model", default="field-rosettes")
    parser.add_argument("--most", type=int, default=60, help="images of a source, evenly spread")
    options = parser.parse_args()

    options.out.mkdir(parents=True)
    scores, images = {}, []
    for name in SOURCES:
        samples = open_dataset(options.data / name, TASK).split("test")
        samples = samples[:: -(-len(samples) // options.most)]
        scores[name], table = measure(samples, options.out / name, options.model)
        images.append(table[["confidence", "iou_crop"]])
    table = pd.DataFrame(scores).T
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())
    correlation = pd.concat(images).astype(float).corr("spearman").iloc[0, 1]
    print(f"Rank correlation of confidence with crop IoU: {correlation:.2f}")


if __name__ == "__main__":
    main()
