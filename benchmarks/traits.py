"""How well the traits of loose leaves are measured, through `predict --leaves`.

Usage: python -m benchmarks.traits DATA [--training-trees] [--model MODEL] [--out DIR]

DATA holds herbarium/oak-landmarks and herbarium/leafbyte. Sizes are in each set's own scale, so
that a ruler or a marker that is misread does not count here. An image is scored by its largest
leaf, and a figure that is empty counts as wholly wrong.
"""

import argparse
import re
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import plantseg
from plantseg.io.images.labels import read_ids, read_mask
from recipes.data.sheets.oaks import TEST_TREES


def largest_leaves(folder: Path, true: pd.DataFrame, out: Path, model: str | None) -> pd.DataFrame:
    """A row of leaves.csv for each image of `true`."""
    paths = [folder / "images" / name for name in true.index]
    leaves = plantseg.predict(paths, out, model=model, leaves=True, ruler=False).table("leaves")
    single = (leaves.image.value_counts() == 1).sum()
    print(f"{folder.name}: {single} of {len(true)} images have exactly one leaf")
    return (
        leaves.sort_values("area_px")
        .groupby("image")
        .tail(1)
        .set_index("image")
        .reindex(true.index)
    )


def oaks(folder: Path, out: Path, model: str | None, held_out: bool) -> None:
    true = pd.read_csv(folder / "measurements.csv", index_col="image")
    true = true[[(re.sub(r"\D*$", "", name) in TEST_TREES) == held_out for name in true.index]]
    found, cm = largest_leaves(folder, true, out, model), true.mm_per_px / 10
    for name, column in {
        "length": "blade_length_cm",
        "petiole_length": "petiole_length_cm",
    }.items():
        errors = (found[f"{name}_px"] * cm / true[column] - 1).fillna(-1)
        print(
            f"  {name}: median error {errors.abs().median():.1%}, bias {errors.median():+.1%}, "
            f"nine in ten within {errors.abs().quantile(0.9):.1%}"
        )
    for extra, title in enumerate(["as given", "with the end lobe, which the set leaves out"]):
        errors = found.lobes.fillna(0) - true.lobes - extra
        print(
            f"  lobes, {title}: median error {errors.abs().median():g}, bias {errors.median():+g}"
        )
    points = pd.read_csv(folder / "points.csv").groupby(["class", "image"]).first()
    for name in ("base", "tip"):
        own = points.loc[name].reindex(true.index)
        off = np.hypot(found[f"{name}_x"] - own.x, found[f"{name}_y"] - own.y) * cm
        off = (off / true.blade_length_cm).fillna(1)
        print(f"  {name}: a median {off.median():.1%} of the length away")


def leafbyte(folder: Path, out: Path, model: str | None) -> None:
    true = pd.read_csv(folder / "measurements.csv", index_col="image")
    found, cm2 = largest_leaves(folder, true, out, model), (true.mm_per_px / 10) ** 2
    stalked = pd.Series(
        {name: _with_stalk(out, name, leaf) for name, leaf in found.leaf_id.dropna().items()}
    )
    errors = ((stalked + found.holes_px) * cm2 / true.area_with_holes_cm2 - 1).fillna(-1)
    print(
        f"  area, with holes and stalk: {(errors.abs() <= 0.03).sum()} within 3%, median error "
        f"{errors.abs().median():.1%}, from {errors.min():+.1%} to {errors.max():+.1%}"
    )
    off = (found.holes_px * cm2 - true.holes_cm2).abs().fillna(np.inf)
    near = off <= np.maximum(0.1 * true.holes_cm2, 0.2)
    print(f"  holes: {near.sum()} within 10% or 0.2 cm², median error {off.median():.2f} cm²")


def _with_stalk(out: Path, image: str, leaf: int) -> int:
    """The pixels of the pieces of the mask that hold a leaf."""
    name = Path(image).with_suffix(".png")
    mask = read_mask(out / name)
    pieces = cv2.connectedComponents(mask.view(np.uint8))[1]
    blade = read_ids(out / "leaf_instances" / name, mask.shape) == leaf
    return int(np.sum(blade | np.isin(pieces, pieces[blade & mask])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="DATA")
    parser.add_argument("--training-trees", action="store_true", help="for development")
    parser.add_argument("--model")
    parser.add_argument("--out", type=Path, help="keep the results, to look at them")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root, out = given.root / "herbarium", given.out or Path(temporary)
        oaks(root / "oak-landmarks", out / "oaks", given.model, not given.training_trees)
        if not given.training_trees:
            leafbyte(root / "leafbyte", out / "leafbyte", given.model)
