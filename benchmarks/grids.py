"""How often --grid gives every plant its own pot, on drawn trays, and what each part of it adds.

Usage: python -m benchmarks.grids [--trays N] [--seed N] [--ablate]
"""

import argparse
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

from plantseg.trials import tray_fit
from plantseg.trials.tray import Tray
from tests.drawn_trays import names_plants_rightly, placed

TRAYS = [
    Tray(*x) for x in [(1, 4), (2, 2), (2, 3), (3, 3), (3, 4), (4, 5), (4, 6), (6, 8), (8, 12)]
]
WITHOUT = {
    "the pots' likeness": {"LIKENESS": 0},
    "the filled frame": {"FILLING": 0},
    "square pots": {"OBLONG": 0},
    "slant": {"KEYSTONE": 1e-5},
}


def trial(seed: list[int]) -> dict:
    """A tray is turned, shifted and slanted, and one in four has a plant lying beside it."""
    rng = np.random.default_rng(seed)
    tray, sown = TRAYS[rng.integers(len(TRAYS))], rng.choice([0.2, 0.5, 0.9])
    pots, fills = rng.choice(["round", "square", None]), rng.random() < 0.3
    if fills:
        size = 600, 600 * tray.rows // tray.columns
        to_image = placed(tray, size, rng.uniform(0.92, 1), rng.normal(0, 0.01, 2), rng.normal())
    else:
        size, share = (600, 450), rng.uniform(0.5, 0.85)
        shift, slant = rng.uniform(-1, 1, 2) * (0.9 - share) / 2, rng.normal(0, 0.03)
        to_image = placed(tray, size, share, shift, rng.uniform(-6, 6), slant)
    middles = rng.permutation(tray.outlines().mean(1))
    middles = middles[: max(1, round(sown * len(middles)))]
    plants = middles + rng.normal(0, 0.1, middles.shape).clip(-0.25, 0.25)
    if not fills and rng.random() < 0.25:
        plants = np.r_[plants, [(-rng.uniform(0.3, 0.6), rng.uniform(0, tray.rows))]]
    right, flagged = names_plants_rightly(rng, tray, size, to_image, plants, pots)
    outcome = {"right": right, "flagged": flagged, "wrong_unflagged": not (right or flagged)}
    return {"pots": "seen" if pots else "unseen", "sown": sown} | outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trays", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ablate", action="store_true")
    options = parser.parse_args()
    for name, constants in {"": {}, **(WITHOUT if options.ablate else {})}.items():
        with patch.multiple(tray_fit, **constants) if constants else nullcontext():
            trials = pd.DataFrame([trial([options.seed, n]) for n in range(options.trays)])
        if not name:
            print(trials.groupby(["pots", "sown"]).mean().round(2))
        right, flagged, neither = trials[["right", "flagged", "wrong_unflagged"]].mean()
        label = f"Without {name}" if name else "All"
        print(f"{label}: {right:.1%} right, {flagged:.1%} flagged, {neither:.1%} neither")


if __name__ == "__main__":
    main()
