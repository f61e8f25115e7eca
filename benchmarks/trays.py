"""Score pots on real plants: trays that are built from KOMATSUNA, and photographs of plug trays.

Usage: python -m benchmarks.trays DATA OUT [--only komatsuna|plugs] [--pot PIXELS] [--all-plugs]
DATA holds field/komatsuna and field/plug-trays. Only the plant and the trays that the bundled model
was not trained on are scored, unless --all-plugs is given.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from PIL import Image

import plantseg
from plantseg.trials.tray import Tray
from recipes.data.field.sources import TEST_PLANT, TEST_TRAYS

TRAY, PLUGS = Tray(3, 4), Tray(10, 20)
EMPTY = ("A1", "B3", "C4")
FRAME, POT, MARGIN = 480, 240, 50  # pixels: of KOMATSUNA's frames, and by default in a tray
DAYS, CAMERAS = 10, 3


class Pot(NamedTuple):
    """Each shows the one plant from another camera, at another hour or turned another way."""

    camera: int
    hour: int  # from 0 to 5
    turns: int


class Day(NamedTuple):
    pixels: np.ndarray  # (H, W, 3)
    pots: np.ndarray  # (H, W): on a plant, the number of its pot from 1
    leaves: np.ndarray  # (H, W): a leaf has the same id on every day


def komatsuna_tray(data: Path, days: int = DAYS, seed: int = 0, side: int = POT) -> Iterator[Day]:
    """A tray on each day. It is put down up to 20 pixels and 3 degrees out of place."""
    rng = np.random.default_rng(seed)
    pots = [Pot(n % CAMERAS, int(rng.integers(6)), n % 4) for n in range(len(TRAY.names))]
    size = TRAY.columns * side + 2 * MARGIN, TRAY.rows * side + 2 * MARGIN
    numbers: dict[tuple[int, int], int] = {}  # by pot and colour
    for day in np.linspace(0, DAYS - 1, days).round().astype(int):
        pixels = np.full((*size[::-1], 3), 235, np.uint8)
        owners, leaves = np.zeros((2, *size[::-1]), np.uint16)
        for index, (name, pot) in enumerate(zip(TRAY.names, pots, strict=True)):
            top, left = np.multiply(divmod(index, TRAY.columns), side) + MARGIN
            box = np.s_[top : top + side, left : left + side]
            picture, colours = _frame(data, pot, 0 if name in EMPTY else day, side)
            if name in EMPTY:  # the seedling is painted out, which leaves its hole and its sponge
                seedling = cv2.dilate((colours > 0).view(np.uint8), np.ones((9, 9), np.uint8))
                picture, colours = cv2.inpaint(picture, seedling, 3, cv2.INPAINT_TELEA), colours * 0
            pixels[box], owners[box] = picture, (colours > 0) * (index + 1)
            for colour in np.unique(colours[colours > 0]).tolist():
                leaves[box][colours == colour] = numbers.setdefault(
                    (index, colour), len(numbers) + 1
                )
        move = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(-3, 3), 1)
        move[:, 2] += rng.uniform(-20, 20, 2)
        yield Day(
            cv2.warpAffine(pixels, move, size, borderMode=cv2.BORDER_REPLICATE),
            *(cv2.warpAffine(x, move, size, flags=cv2.INTER_NEAREST) for x in (owners, leaves)),
        )


def _frame(data: Path, pot: Pot, day: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """A pot's pixels (side, side, 3), and the colour of each leaf's label as one number."""
    folder, name = data / "field/komatsuna", f"{pot.camera:02}_{TEST_PLANT}_{day:03}_{pot.hour:02}"
    pixels = np.asarray(Image.open(folder / f"images/rgb_{name}.jpg"))
    label = np.asarray(Image.open(folder / f"labels/label_{name}.png").convert("RGB"))
    colours = (label.astype(np.int32) @ (1 << 16, 1 << 8, 1))[:: FRAME // side, :: FRAME // side]
    pixels = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    return np.rot90(pixels, pot.turns).copy(), np.rot90(colours, pot.turns)


def score_komatsuna(data: Path, out: Path, side: int) -> None:
    (out / "images").mkdir(parents=True, exist_ok=True)
    truth = []
    for number, day in enumerate(komatsuna_tray(data, side=side), 1):
        Image.fromarray(day.pixels).save(out / "images" / (image := f"day{number:02}.png"))
        for index, name in enumerate(TRAY.names, 1):
            own = day.leaves[day.pots == index]
            truth.append((image, name, len(own), len(np.unique(own))))
    plots = plantseg.predict(out / "images", out / "results", grid=str(TRAY)).table("plots")
    pots = plots.merge(pd.DataFrame(truth, columns=["image", "plot", "true_area", "true_leaves"]))
    sown, empty = pots[pots["true_area"] > 0], pots[pots["true_area"] == 0]
    errors = (sown["plant_area_px"] / sown["true_area"] - 1) * 100
    print(f"{len(sown)} pots: area is off by {errors.abs().mean():.1f}% on average,", end=" ")
    print(f"by {errors.abs().max():.1f}% at most, and by under 6% in {sum(errors.abs() < 6)}")
    print("The mean error by day:", *errors.groupby(sown["image"]).mean().round(1))
    print(f"Pots with one plant: {sum(sown['stand_count'] == 1)}")
    print(f"Leaves are off by {(sown['leaves'] - sown['true_leaves']).abs().mean():.2f} on average")
    print(f"{len(empty)} empty pots, of which {sum(empty['plant_area_px'] != 0)} have a plant")


def score_plugs(data: Path, out: Path, every: bool) -> None:
    """The authors' points are the middles of the cells that germinated, in rectified images."""
    folder = data / "field/plug-trays"
    trays, points = (pd.read_csv(folder / f"{name}.csv") for name in ("trays", "points"))
    images = trays["image"][every | trays["tray"].isin(TEST_TRAYS)]
    report = plantseg.predict([folder / "images" / x for x in images], out, grid=str(PLUGS))
    points = points.merge(report.table("images")[["image", "width", "height"]])
    rows = points["y"] * PLUGS.rows // points["height"]
    columns = points["x"] * PLUGS.columns // points["width"]
    germinated = set(zip(points["image"], rows * PLUGS.columns + columns + 1, strict=True))
    cells = report.table("plots")
    truth = pd.Series(
        [own in germinated for own in zip(cells["image"], cells["plot_index"], strict=True)]
    )
    is_right = cells["stand_count"].notna() & ((cells["stand_count"] > 0) == truth)
    print(f"{len(cells):,} cells, of which {truth.sum():,} germinated: {is_right.mean():.1%} right")
    print(f"Missed: {sum(~is_right & truth)}. Found in an empty cell: {sum(~is_right & ~truth)}.")
    print(is_right.groupby(cells["image"]).mean().to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", choices=("komatsuna", "plugs"))
    parser.add_argument("--pot", type=int, choices=(POT, FRAME), default=FRAME)
    parser.add_argument("--all-plugs", action="store_true")
    options = parser.parse_args()
    if options.only != "plugs":
        score_komatsuna(options.data, options.out / "komatsuna", options.pot)
    if options.only != "komatsuna":
        score_plugs(options.data, options.out / "plugs", options.all_plugs)


if __name__ == "__main__":
    main()
