"""How well rulers and barcodes are read, and what they cost, through `predict`.

Usage: python benchmarks/rulers.py SHEETS [--no-rulers FOLDER] [--named FOLDER ...]

SHEETS holds images/, scale.csv (image, px_per_cm) and barcodes.csv (image, printed_text).
The sheets of --no-rulers have no ruler, and those of --named have their barcodes in their names.
"""

import argparse
import csv
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import zxingcpp
from PIL import Image, ImageOps

import plantseg

CHANGES = {
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "halved": lambda image: image.reduce(2),
}


def table(path: Path) -> dict[str, dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return {Path(row["image"]).name: row for row in csv.DictReader(file)}


def predict(paths: list[Path], **options: bool) -> tuple[dict[str, dict[str, str]], float]:
    """The rows, and the processor's seconds for each sheet."""
    with tempfile.TemporaryDirectory() as out:
        started = time.process_time()
        plantseg.predict(paths, out, task="herbarium", **options)
        return table(Path(out, "images.csv")), (time.process_time() - started) / len(paths)


def errors(found: dict, true: dict, column: str) -> dict[str, float]:
    both = [name for name in true if found[name][column] and true[name][column]]
    return {name: abs(float(found[name][column]) / float(true[name][column]) - 1) for name in both}


def show(title: str, off: dict[str, float], names: list[str], limit: float) -> None:
    values = list(off.values())
    print(
        f"{title}: {len(off)} of {len(names)} read, {sum(v <= limit for v in values)} within "
        f"{limit:.1%}; median {np.median(values):.2%}, worst {max(values):.2%}"
    )
    for name in names:
        if off.get(name, 1) > limit:
            print(f"  {name}: {f'{off[name]:.1%}' if name in off else 'not read'}", flush=True)


def rulers(sheets: Path) -> None:
    true = table(sheets / "scale.csv")
    paths = [sheets / "images" / name for name in true]
    predict(paths[:1])  # loads what the timed runs then share
    runs = [predict(paths, ruler=ruler) for ruler in (False, True, False, True)]
    found, (without, seconds) = runs[-1][0], np.reshape([s for _, s in runs], (2, 2)).min(0)
    show("px_per_cm", errors(found, true, "px_per_cm"), list(true), 0.015)
    print(f"CPU seconds a sheet: {without:.3f} with --no-ruler, {seconds:.3f} with the ruler")
    for title, change in CHANGES.items():
        with tempfile.TemporaryDirectory() as folder:
            copies = [Path(folder, path.name) for path in paths]
            for path, copy in zip(paths, copies, strict=True):
                change(ImageOps.exif_transpose(Image.open(path))).save(copy, quality=92)
            changed, _ = predict(copies)
        show(f"area_cm2, {title}", errors(changed, found, "area_cm2"), list(true), 0.03)
        for row in changed.values():
            row["px_per_cm"] = row["px_per_cm"] and float(row["px_per_cm"]) * (
                1 + (title == "halved")
            )
        show(f"px_per_cm, {title}", errors(changed, found, "px_per_cm"), list(true), 0.015)


def barcodes(printed: dict[Path, str]) -> None:
    """A text is right if its letters and digits are among those of the printed text or the name.

    Any other is listed, to be checked by eye: not every name holds its sheet's code.
    """
    found, seconds = predict(list(printed), barcodes=True, ruler=False)
    readers = {
        "--barcodes": lambda path: filter(None, found[path.name]["barcode"].split(";")),
        "one call": lambda path: (code.text for code in zxingcpp.read_barcodes(Image.open(path))),
    }
    for reader, read in readers.items():
        right, wrong = 0, []
        for path, text in printed.items():
            codes = {
                code: re.sub(r"\W", "", code) in re.sub(r"\W", "", text) for code in read(path)
            }
            right += any(codes.values())
            wrong += [f"{code} for {text}" for code, is_right in codes.items() if not is_right]
        print(f"{reader}: {right} of {len(printed)} read; others: {wrong}", flush=True)
    print(f"CPU seconds a sheet: {seconds:.3f} with --barcodes --no-ruler")


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("sheets", type=Path)
parser.add_argument("--no-rulers", type=Path)
parser.add_argument("--named", type=Path, nargs="+", default=[])
given = parser.parse_args()
rulers(given.sheets)
if given.no_rulers:
    rows, _ = predict(sorted(given.no_rulers.iterdir()))
    print(f"no ruler: {sum(bool(row['px_per_cm']) for row in rows.values())} of {len(rows)} scaled")
listed = table(given.sheets / "barcodes.csv")
paths = [path for folder in (*given.named, given.sheets / "images") for path in folder.iterdir()]
texts = {name: row["printed_text"] for name, row in listed.items()}
barcodes({path: texts.get(path.name, path.stem) for path in {p.name: p for p in paths}.values()})
