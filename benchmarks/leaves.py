"""How well leaves are counted and measured, and what they cost, through `predict --leaves`.

Usage: python benchmarks/leaves.py [SHEETS] [--generated N] [--timed FOLDER] [--model MODEL]

SHEETS holds images/, leaf_points.csv (image, x, y, whole, counted) and loose_leaves.csv (image,
leaves). A leaf with `counted` 0 is tiny or mostly hidden, so a count is right with or without it.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import plantseg
from plantseg.herbarium.synthetic.sheet import generate_sheet

CHANGES = {
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "halved": lambda image: image.reduce(2),
}


def predict(inputs: list, model: str | None) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
    """Return images.csv and leaves.csv by image, and each image's map of ids."""
    with tempfile.TemporaryDirectory() as out:
        report = plantseg.predict(inputs, out, task="herbarium", model=model, leaves=True)
        images, leaves = (report.table(name).set_index("image") for name in ("images", "leaves"))
        files = {
            name: Path(out, "leaf_instances", name).with_suffix(".png") for name in images.index
        }
        return images, leaves, {name: np.asarray(Image.open(f)) for name, f in files.items()}


def mounted(sheets: Path, model: str | None) -> None:
    points = pd.read_csv(sheets / "leaf_points.csv")
    paths = [sheets / "images" / name for name in sorted(set(points.image))]
    images, leaves, ids = predict(paths, model)
    wrong, verdicts = 0, Counter()
    for name, own in points.groupby("image"):
        count, least = images.leaves_estimated[name], own.counted.sum()
        wrong += least if pd.isna(count) else max(least - count, count - len(own), 0)
        print(f"  {name}: {count:g} for {least} to {len(own)}", *images["flags"][[name]].dropna())
        found = ids[name][own.y, own.x]
        called_whole = set(leaves.leaf_id[(leaves.index == name) & leaves.whole.astype(bool)])
        verdicts["called"] += len(called_whole)
        verdicts["rightly"] += sum(
            own.whole[found == leaf].tolist() == [1] for leaf in called_whole
        )
        for leaf, whole in zip(found, own.whole, strict=True):
            verdicts["alone"] += bool(whole and leaf and np.sum(found == leaf) == 1)
    total, whole = points.counted.sum(), points.whole.sum()
    print(f"Counts are off by {wrong:g} of {total} leaves: {wrong / total:.1%}")
    print(f"{verdicts['alone']} of {whole} whole leaves have an instance that holds no other leaf")
    print(f"{verdicts['rightly']} of the {verdicts['called']} called whole are one whole leaf")
    for title, change in CHANGES.items():
        changed, _, _ = predict([change(Image.open(path)) for path in paths], model)
        before, after = (
            (table.median_leaf_area_px / (table.width * table.height)).to_numpy()
            for table in (images.loc[[path.name for path in paths]], changed)
        )
        off = np.abs(after / before - 1)
        print(
            f"When {title}, a sheet's median leaf area changes by {np.nanmedian(off):.1%} "
            f"(median), and at most {np.nanmax(off):.1%}"
        )


def loose(sheets: Path, model: str | None) -> None:
    true = pd.read_csv(sheets / "loose_leaves.csv", index_col="image").leaves
    counts = predict([sheets / "images" / name for name in true.index], model)[0].leaves_estimated
    exact = (counts[true.index] == true).sum()
    print(
        f"Loose leaves: {exact} of {len(true)} scans exact",
        [*zip(counts[true.index], true, strict=True)],
    )


def generated(count: int, model: str | None) -> None:
    sheets = [generate_sheet(np.random.default_rng([7, seed]), 1536) for seed in range(count)]
    images, _, ids = predict([sheet.image for sheet in sheets], model)
    errors, flagged = [], Counter()
    for sheet, name in zip(sheets, images.index, strict=True):
        flagged[sheet.habit, bool(pd.isna(images.leaves_estimated[name]))] += 1
        for leaf in np.flatnonzero(sheet.visible[1:] > 0.999) + 1 if sheet.habit == "shoot" else ():
            true = sheet.blades == leaf
            match = np.bincount(ids[name][true]).argmax()
            errors.append(np.sum(ids[name] == match) / true.sum() - 1 if match else -1)
    off = np.abs(errors)
    print(
        f"Areas of {len(off)} whole generated leaves: median error {np.median(off):.1%}, "
        f"bias {np.median(errors):+.1%}, {np.mean(off <= 0.03):.0%} within 3%"
    )
    for habit in ("shoot", "frond", "grass"):
        empty = flagged[habit, True]
        print(f"  {habit}: {empty} of {empty + flagged[habit, False]} have an empty count")


def timed(folder: Path, model: str | None) -> None:
    for options in (
        {},
        {"leaves": True},
        {"leaves": True, "organs": True},
        {"leaves": True, "barcodes": True},
    ):
        runs = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as out:
                started = np.array([time.monotonic(), time.process_time()])
                done = plantseg.predict(folder, out, task="herbarium", model=model, **options)
                runs.append(([time.monotonic(), time.process_time()] - started) / done.counts.ok)
        wall, processor = np.min(runs, axis=0)
        print(
            f"{[*options] or 'Default'}: {wall:.3f} s a sheet, {processor:.3f} s of the processor"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheets", type=Path, nargs="?")
    parser.add_argument("--generated", type=int, default=40)
    parser.add_argument("--timed", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    if arguments.sheets:
        mounted(arguments.sheets, arguments.model)
        loose(arguments.sheets, arguments.model)
    if arguments.generated:
        generated(arguments.generated, arguments.model)
    if arguments.timed:
        timed(arguments.timed, arguments.model)
