"""Score pots on real plants: trays that are built from KOMATSUNA, and photographs of plug trays.

Usage: python -m benchmarks.trays DATA OUT [--only komatsuna|plugs] [--pot PIXELS] [--trays N]
DATA holds field/komatsuna and field/plug-trays. The built trays show the one plant that the bundled
model was not trained on, and the plug trays that it has not seen are scored apart.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from PIL import Image

import plantseg
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.matching import FOUND, match_instances
from plantseg.trials.tray import Tray
from recipes.data.field.sources import TEST_PLANT, TEST_TRAYS, VAL_TRAYS

TRAY, PLUGS = Tray(3, 4), Tray(10, 20)
EMPTY = ("A1", "B3", "C4")
FRAME, MARGIN = 480, 50  # pixels: of KOMATSUNA's frames, and around a tray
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


def komatsuna_tray(data: Path, seed: int, side: int) -> Iterator[Day]:
    """A tray on each day. It is put down up to 20 pixels and 3 degrees out of place."""
    rng = np.random.default_rng(seed)
    pots = [Pot(n % CAMERAS, int(rng.integers(6)), n % 4) for n in range(len(TRAY.names))]
    size = TRAY.columns * side + 2 * MARGIN, TRAY.rows * side + 2 * MARGIN
    numbers: dict[tuple[int, int], int] = {}  # by pot and colour
    for day in range(DAYS):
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


def score_komatsuna(data: Path, out: Path, side: int, trays: int) -> None:
    (out / "images").mkdir(parents=True, exist_ok=True)
    truth, leaves = [], {}
    for tray in range(trays):
        for number, day in enumerate(komatsuna_tray(data, tray, side), 1):
            image = f"t{tray}_day{number}.png"
            Image.fromarray(day.pixels).save(out / "images" / image, compress_level=1)
            leaves[image] = day.leaves
            for index, name in enumerate(TRAY.names, 1):
                own = day.leaves[day.pots == index]
                truth.append((image, name, len(own), len(np.unique(own))))
    report = plantseg.predict(out / "images", out / "results", grid=str(TRAY), series=r"t\d+")
    columns = ["image", "plot", "true_area", "true_leaves"]
    pots = report.table("plots").merge(pd.DataFrame(truth, columns=columns))
    _score_pots(pots)
    _score_rates(pots[pots["true_area"] > 0], report.table("growth"))
    print(f"They have {len(report.table('plant_growth'))} tracks of plants.")
    _score_leaves(report.table("leaves"), out / "results/leaf_instances", leaves)


def _score_pots(pots: pd.DataFrame) -> None:
    sown, empty = pots[pots["true_area"] > 0], pots[pots["true_area"] == 0]
    errors = (sown["plant_area_px"] / sown["true_area"] - 1) * 100
    print(f"{len(sown)} pots: area is off by {errors.abs().mean():.1f}% on average,", end=" ")
    print(f"by {errors.abs().max():.1f}% at most, and by under 6% in {sum(errors.abs() < 6)}")
    print("The mean error by day:", *errors.groupby(sown["day"]).mean().round(1))
    print(f"Pots with one plant: {sum(sown['stand_count'] == 1)}")
    print(f"Leaves are off by {(sown['leaves'] - sown['true_leaves']).abs().mean():.2f} on average")
    print(f"{len(empty)} empty pots, of which {sum(empty['plant_area_px'] != 0)} have a plant")


def _score_rates(sown: pd.DataFrame, growth: pd.DataFrame) -> None:
    found = growth.set_index(["series", "plot"])["rgr_per_day"]
    errors = 100 * np.abs(
        [
            found[pot] / np.polyfit(own["day"], np.log(own["true_area"]), 1)[0] - 1
            for pot, own in sown.groupby(["series", "plot"])
        ]
    )
    print(f"{len(errors)} pots: RGR is off by {errors.mean():.1f}%, at most {errors.max():.1f}%")


def _score_leaves(leaves: pd.DataFrame, folder: Path, truth: dict[str, np.ndarray]) -> None:
    """A leaf keeps its identity if all its matches have one track, which no other leaf's has."""
    tracks = defaultdict(list)  # for each true leaf, on each day: its match's track, or None
    for image, own in leaves.groupby("image", sort=False):
        table = ContingencyTable.of(np.asarray(Image.open(folder / image)), truth[image])
        track_of = dict(zip(own["leaf_id"], own["track_id"], strict=True))
        matches = match_instances(table, *table.columns)
        found = {x.true_id: track_of[x.predicted_id] for x in matches if x.outcome == FOUND}
        for leaf in np.unique(truth[image])[1:].tolist():
            tracks[own["series"].iloc[0], leaf].append(found.get(leaf))
    lasting = [[x for x in own if x] for own in tracks.values() if len(own) > 1]
    sharers = Counter(track for own in tracks.values() for track in set(own))
    followed = [own for own in lasting if len(own) > 1]
    kept = sum(len(set(own)) == 1 == sharers[own[0]] for own in followed)
    print(f"{len(lasting)} leaves show on two days or more, and {len(followed)} are", end=" ")
    print(f"found twice with an IoU over a half. {kept} keep one identity.")


def score_plugs(data: Path, out: Path) -> None:
    """The authors' points are the middles of the cells that germinated, in rectified images."""
    folder = data / "field/plug-trays"
    trays, points = (pd.read_csv(folder / f"{name}.csv") for name in ("trays", "points"))
    report = plantseg.predict(folder / "images", out, grid=str(PLUGS))
    points = points.merge(report.table("images")[["image", "width", "height"]])
    rows = points["y"] * PLUGS.rows // points["height"]
    columns = points["x"] * PLUGS.columns // points["width"]
    germinated = set(zip(points["image"], rows * PLUGS.columns + columns + 1, strict=True))
    cells = report.table("plots").merge(trays)
    cells["truth"] = [
        x in germinated for x in zip(cells["image"], cells["plot_index"], strict=True)
    ]
    cells["right"] = cells["stand_count"].notna() & ((cells["stand_count"] > 0) == cells["truth"])
    splits = dict.fromkeys(TEST_TRAYS, "test") | dict.fromkeys(VAL_TRAYS, "val")
    for split, own in cells.groupby(cells["tray"].map(splits).fillna("train")):
        truth, is_wrong = own["truth"], ~own["right"]
        print(f"{split}: {len(own):,} cells, of which {truth.sum():,} germinated:", end=" ")
        print(f"{own['right'].mean():.1%} right, {sum(is_wrong & truth)} missed,", end=" ")
        print(f"{sum(is_wrong & ~truth)} wrong where none germinated.")
        print("  By image:", *own.groupby("image")["right"].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", choices=("komatsuna", "plugs"))
    parser.add_argument("--pot", type=int, choices=(FRAME // 2, FRAME), default=FRAME)
    parser.add_argument("--trays", type=int, default=3)
    options = parser.parse_args()
    if options.only != "plugs":
        out = options.out / f"komatsuna-{options.pot}"
        score_komatsuna(options.data, out, options.pot, options.trays)
    if options.only != "komatsuna":
        score_plugs(options.data, options.out / "plugs")


if __name__ == "__main__":
    main()
