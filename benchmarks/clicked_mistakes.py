"""What `--examples` learns from a person who marks only the model's mistakes.

Usage: python benchmarks/clicked_mistakes.py SET... [--model MODEL] [--images N]
Each SET has images/ and semantics/. The score is the share of the unmarked plants that get the
wrong class, each weighted by the root of its area, as a mean over eight draws of the marks. It is
given before teaching, and after it with and without the weight of the unmarked plants. Then
the person also answers for the least sure plants, with and without their being known as offered.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np

import plantseg
from plantseg.field.predict import examples
from plantseg.field.predict.classify import Classification
from plantseg.field.predict.rle import EncodedResult
from plantseg.field.result import AREA, CROP, WEED
from plantseg.io.images.labels import read_ids

DRAWS, LEAST_LABELLED = 8, 30
ROUNDS, ANSWERS = 6, 4


def plants_of(model, folder, count):
    """Each plant's features, default logit, pixels of crop and of weed, and its image's number."""
    images, found = sorted((folder / "images").iterdir()), []
    for number, image in enumerate(images[:: max(len(images) // count, 1)][:count]):
        result = EncodedResult.from_arrays(model.predict(model.read(image)).prediction).decode()
        features, truth = result.plant_features, read_ids(folder / f"semantics/{image.stem}.png")
        ids = (result.plants[truth == value] for value in (CROP, WEED))
        pixels = [np.bincount(own, minlength=len(features) + 1)[1:] for own in ids]
        logits = Classification.of(features).logits
        found.append((features, logits, *pixels, np.full(len(features), number)))
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def errors(plants, marks, seed):
    features, logits, crop, weed, images = plants
    is_plant, is_crop = features[:, AREA] > 0, crop > weed
    weights = np.sqrt(crop + weed) * (crop + weed > LEAST_LABELLED) * is_plant
    chances = weights * ((logits > 0) != is_crop)
    count = min(marks, np.count_nonzero(chances))
    marked = np.random.default_rng(seed).choice(len(logits), count, False, chances / chances.sum())

    def taught(marked, offered=None):
        beside = np.setdiff1d(np.flatnonzero(np.isin(images, images[marked]) & is_plant), marked)
        used, names = np.r_[marked, beside], np.where(is_crop[marked], "crop", "weed")
        head = examples.Head.fit(features[used], logits[used], names, offered)
        return head.logits(features, logits)

    with patch.object(examples, "UNMARKED", 0):
        unguarded = taught(marked)
    found, labelled = [logits, taught(marked), unguarded], np.flatnonzero(weights)
    for is_known in (True, False):
        own, now = marked, found[1]
        for _ in range(ROUNDS):
            rest = np.setdiff1d(labelled, own)
            own = np.r_[own, rest[np.argsort(abs(now[rest]))[:ANSWERS]]]
            now = taught(own, (np.arange(len(own)) >= count) & is_known)
        weights[own] = 0
        found.append(now)
    return [100 * weights @ ((own > 0) != is_crop) / weights.sum() for own in found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--model", default="field-rosettes")
    parser.add_argument("--images", type=int, default=14)
    given = parser.parse_args()
    model = plantseg.load_model(given.model)
    print("set, marks: before, after, after without the unmarked plants; answered, as if unasked")
    for folder in given.sets:
        plants = plants_of(model, folder, given.images)
        for marks in (3, 8):
            mean = np.mean([errors(plants, marks, seed) for seed in range(DRAWS)], 0)
            print(f"{folder.name}, {marks}: {mean.round(1)}")
