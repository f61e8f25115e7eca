"""Remake plantseg/weights/screening.onnx, and print its scores: python -m recipes.screening DATA

DATA holds the public sets, in field/, herbarium/ and leaves/. Each source is scored by a head that
was fitted without it, and then by the bundled head.
"""

import argparse
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

from plantseg.imaging.appearance import Appearance
from plantseg.inference.task_classifier import FILE, Guess
from plantseg.tasks import PACKAGES
from recipes.screening.network import Classifier, Features, to_onnx
from recipes.screening.sources import ALSO_BUNDLED, SOURCES
from recipes.screening.views import PLAIN, SCORED, views

TASKS = list(PACKAGES)
PENALTY = 0.1  # for each view, on standardised features
PLAIN_WEIGHT = 3  # of an unchanged image, against a view that was made from one


def main() -> None:
    parser = argparse.ArgumentParser("python -m recipes.screening", description=__doc__)
    parser.add_argument("root", type=Path, metavar="DATA")
    root, network = parser.parse_args().root, Features()
    table, features = describe(root, network)
    fitted = ~table["source"].isin([name for name in SOURCES if SOURCES[name].use != "fit"])

    head = fit(table[fitted], features[fitted])
    scores = features @ head[:-1] + head[-1]
    for source in table["source"][fitted].unique():
        own = table["source"] == source
        head = fit(table[fitted & ~own], features[fitted & ~own])
        scores[own] = features[own] @ head[:-1] + head[-1]
    print("Each source unseen", errors(table, scores).to_string(), sep="\n")

    fitted |= table["source"].isin(ALSO_BUNDLED)
    head = fit(table[fitted], features[fitted])
    FILE.write_bytes(to_onnx(Classifier(network, head), TASKS))
    print("The bundled head", errors(table, features @ head[:-1] + head[-1]).to_string(), sep="\n")


def describe(root: Path, network: Features) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each view, and the views' features (N, F)."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # more gain little on so small a network
    session = onnxruntime.InferenceSession(to_onnx(network, ["features"]), options)
    rows, features = [], []
    for view, pixels in views(root):
        rows.append(view)
        features += session.run(None, {"image": Appearance(pixels).thumbnail})
    return pd.DataFrame(rows), np.array(features)


def fit(table: pd.DataFrame, features: np.ndarray) -> np.ndarray:
    """Ridge regression. The head (F + 1, 2 × tasks) has its bias in the last row."""
    is_own = [table["task"] == task for task in TASKS]
    targets = np.column_stack([x for own in is_own for x in (own, own & table["is_typical"])])
    weights = np.where(table["kind"] == PLAIN, PLAIN_WEIGHT, 1).astype(np.float32)
    centre, level = (np.average(x, 0, weights) for x in (features, targets))
    centred = (features - centre) * np.sqrt(weights)[:, None]
    penalty = PENALTY * len(features) * np.diag(features.var(0, dtype=float) + 1e-6)
    wanted = ((targets - level) * np.sqrt(weights)[:, None]).astype(np.float32)
    slopes = np.linalg.solve(centred.T @ centred + penalty, centred.T @ wanted)
    return np.vstack([slopes, level - centre @ slopes])


def errors(table: pd.DataFrame, scores: np.ndarray) -> pd.DataFrame:
    """How many images of each source are guessed wrong, or refused by each task's model."""
    guesses = [Guess.of(dict(zip(TASKS, row.reshape(-1, 2), strict=True))) for row in scores]
    wrong = table["task"] != [guess.task for guess in guesses]
    sure = np.array([guess.is_sure for guess in guesses])
    counts = {"images": 1, "wrong": wrong, "refused": wrong & sure, "other_refuses": ~wrong & sure}
    scored = table.assign(**counts)[table["kind"].isin(SCORED)]
    return scored.groupby(["kind", "source"], sort=False)[list(counts)].sum().loc[list(SCORED)]


if __name__ == "__main__":
    main()
