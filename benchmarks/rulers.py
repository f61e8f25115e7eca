"""How well rulers, markers and barcodes are read.

Usage: python -m benchmarks.rulers HERBARIUM [PART ...]

HERBARIUM is the folder of real data that holds measured/, unlabelled/, oak-landmarks/ and
leafbyte/. The parts are rulers, markers, areas and barcodes. Only the last two run a network.
"""

import argparse
import csv
import re
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import zxingcpp
from PIL import Image, ImageFilter, ImageOps

import plantseg
from plantseg.imaging.scale import MarkerSize
from plantseg.io.images.read import from_pillow, read_image
from plantseg.scale.marker.kinds import moved
from plantseg.scale.marker.reading import find_marker
from plantseg.scale.ruler.reading import read_ruler
from recipes.data.sheets.oaks import TEST_TREES

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from marked_scenes import SIZES, Scene

BOX = (1024, 1024)  # as the sheet model reads an image
Change = Callable[[Image.Image], Image.Image]
CHANGES: dict[str, tuple[Change, float]] = {  # each with its zoom
    "turned": (lambda image: image.transpose(Image.Transpose.ROTATE_90), 1),
    "halved": (lambda image: image.reduce(2), 0.5),
}
HARDER: dict[str, tuple[Change, float]] = {
    "turned by 30°": (lambda image: image.rotate(30, Image.Resampling.BICUBIC, expand=True), 1),
    "blurred": (lambda image: image.filter(ImageFilter.GaussianBlur(max(image.size) / 900)), 1),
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


def show(title: str, off: list[float], total: int, limit: float) -> None:
    spread = f"; median {np.median(off):.2%}, worst {max(off):.2%}" if off else ""
    within = sum(error <= limit for error in off)
    print(f"{title}: {len(off)} of {total} read, {within} within {limit:.1%}{spread}", flush=True)


def rulers(data: Path) -> None:
    sheets = {
        data / "measured/images" / name: float(row["px_per_cm"])
        for name, row in table(data / "measured/scale.csv").items()
    }
    oaks = {
        data / "oak-landmarks/images" / name: 10 / float(row["mm_per_px"])
        for name, row in table(data / "oak-landmarks/measurements.csv").items()
        if name.startswith(TEST_TREES)
    }
    for title, true, limit in (("sheets", sheets, 0.015), ("oaks", oaks, 0.02)):
        errors: dict[str, list[float]] = {name: [] for name in ("as they are", *CHANGES, *HARDER)}
        for path, px_per_cm in true.items():
            whole = ImageOps.exif_transpose(Image.open(path)).convert("L")
            views = {"as they are": (read_image(path, BOX), 1.0)} | {
                name: (from_pillow(change(whole)), zoom)
                for name, (change, zoom) in (CHANGES | HARDER).items()
            }
            for name, (image, zoom) in views.items():
                if span := read_ruler(image):
                    errors[name].append(abs(span.px_per_cm / zoom / px_per_cm - 1))
        for name, off in errors.items():
            show(f"{title}, {name}", off, len(true), limit)
    bare = sorted((data / "unlabelled/aix").iterdir())
    scaled = sum(read_ruler(read_image(path, BOX)) is not None for path in bare)
    print(f"no ruler: {scaled} of {len(bare)} scaled")


def markers(data: Path) -> None:
    """Generated scenes are scored by their worst error of area, in the middle half of each side."""
    rng = np.random.default_rng(1)
    places = np.array([complex(*place) for place in product((300, 600, 900), (225, 450, 675))])

    def areas(homography: np.ndarray) -> np.ndarray:
        here, right, below = (moved(homography, places + step) for step in (0, 1, 1j))
        return np.asarray(((right - here).conj() * (below - here)).imag)

    for (kind, mm), tilts in product(SIZES.items(), ((0, 0), (5, 35))):
        scene, off, flagged = getattr(Scene(), kind)().ellipse(30, 20, 70, 35), [], 0
        for _ in range(10):
            picture, truth = scene.photograph(rng.uniform(*tilts), rng.uniform(-15, 15))
            noisy = cv2.add(picture, rng.integers(8, size=picture.shape, dtype=np.uint8))
            jpeg = cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], 1)
            assert jpeg is not None
            marker = find_marker(jpeg, (900, 1200), MarkerSize(kind, mm))
            flagged += bool(marker.flag)
            if marker.mm_per_pixel:
                found = areas(np.array(marker.slant or np.eye(3))) * marker.mm_per_pixel**2
                off.append(float(abs(found / areas(truth) - 1).max()))
        show(f"{kind}, tilted by {tilts[0]} to {tilts[1]}° ({flagged} flagged)", off, 10, 0.02)

    true, off = table(data / "leafbyte/measurements.csv"), []
    for name, row in true.items():
        image = read_image(data / "leafbyte/images" / name)
        if found_mm := find_marker(image.pixels, image.size, MarkerSize("dots", 170)).mm_per_pixel:
            off.append(abs(found_mm / float(row["mm_per_px"]) - 1))
    show("LeafByte's dots, against the scale at the leaf", off, len(true), 0.02)


def areas(data: Path) -> None:
    paths = [data / "measured/images" / name for name in table(data / "measured/scale.csv")]
    predict(paths[:1])  # loads what the timed runs then share
    runs = [predict(paths, ruler=ruler) for ruler in (False, True, False, True)]
    found, (without, seconds) = runs[-1][0], np.reshape([s for _, s in runs], (2, 2)).min(0)
    print(f"CPU seconds a sheet: {without:.3f} with --no-ruler, {seconds:.3f} with the ruler")
    for title, (change, _) in CHANGES.items():
        with tempfile.TemporaryDirectory() as folder:
            copies = [Path(folder, path.name) for path in paths]
            for path, copy in zip(paths, copies, strict=True):
                change(ImageOps.exif_transpose(Image.open(path))).save(copy, quality=92)
            changed, _ = predict(copies)
        pairs = [(changed[name]["area_cm2"], row["area_cm2"]) for name, row in found.items()]
        off = [abs(float(new) / float(old) - 1) for new, old in pairs if new and old]
        show(f"area_cm2, {title}", off, len(paths), 0.03)


def barcodes(data: Path, named: list[Path]) -> None:
    """A text is right if its letters and digits are among those of the printed text or the name.

    Any other is listed, to be checked by eye: not every name holds its sheet's code.
    """
    listed = table(data / "measured/barcodes.csv")
    paths = {p.name: p for folder in (*named, data / "measured/images") for p in folder.iterdir()}
    printed = {
        path: listed[name]["printed_text"] if name in listed else path.stem
        for name, path in paths.items()
    }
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
parser.add_argument("data", type=Path)
parser.add_argument("parts", nargs="*", default=["rulers", "markers", "areas", "barcodes"])
parser.add_argument("--named", type=Path, nargs="+", default=[], help="more sheets with barcodes")
given = parser.parse_args()
PARTS: dict[str, Callable[[Path], None]] = {
    "rulers": rulers,
    "markers": markers,
    "areas": areas,
    "barcodes": lambda data: barcodes(data, given.named),
}
for part in given.parts:
    PARTS[part](given.data)
