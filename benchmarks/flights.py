"""How well plots follow flights that lie out of place, and how true their heights are.

Usage: python -m benchmarks.flights [PART...] [--trials N] [--seed N] [--mosaic FILE...]

generated  Trials of random layouts. Crops are counted by their true centres in the plots as they
           are placed, so only the alignment is scored.
emergence  The same, flown three times as the crop comes up. The plots fit the first or the last.
traps      Trials in which no plot may be moved.
real       Each --mosaic, at 2 cm to a pixel, against a copy that is displaced, lit otherwise, and
           whose foliage is grown over the soil around it.
whole      `predict` on two flights of a sloping field with their surface models. A threshold stands
           in for the network.
"""

import argparse
import csv
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cv2
import numpy as np

import plantseg
from plantseg.field.result import PanopticResult
from plantseg.geo.plots import Plots
from plantseg.imaging.foliage import foliage_by_colour
from plantseg.trials.alignment.motion import Motion
from plantseg.trials.alignment.season import Season
from plantseg.trials.alignment.site import Site
from tests.sown_trials import Trial, displaced, sow_trial

Displacement = Callable[[np.ndarray], np.ndarray]
STILL: Displacement = np.asarray
PIXEL, RADII = 0.02, (0.02, 0.035, 0.06)  # metres; the radii are of a crop as it comes up


def random_trial(rng: np.random.Generator, **fixed: object) -> Trial:
    def one_of(*choices: object) -> object:
        return choices[rng.integers(len(choices))]

    rows, alley = int(rng.choice([1, 2, 4])), rng.choice([0.5, 0.8])
    layout = {
        "ranges": one_of(2, 3, 4),
        "columns": 12 // rows + rng.integers(2),
        "rows": rows,
        "pitch": one_of(0.3, 0.5, 0.75),
        "length": one_of(2, 3),
        "alley": alley,
        "spacing": one_of(0.1, 0.2),
        "skipped": one_of(0, 0, 1),
        "overhang": one_of(alley / 2, 0.05, -0.15),
        "around": one_of("soil", "guards", "grass"),
        "missing": one_of(0.02, 0.1, 0.2),
        "weeds": one_of(0, 1, 4),
        "bearing": rng.uniform(0, 180),
    }
    return sow_trial(rng, **layout | fixed)


def astray(rng: np.random.Generator, least: float = 0.2, most: float = 1) -> Displacement:
    shift = rng.uniform(least, most) * np.exp(2j * np.pi * rng.random())
    return displaced(shift, rng.choice([-1, 1]))


class Scores:
    def __init__(self) -> None:
        self._errors: dict[str, list[tuple[float, ...]]] = defaultdict(list)

    def add(self, case: str, trial: Trial, flights: Sequence[str], to: Displacement) -> None:
        """They were flown in order of name. The last listed, which is displaced `to`, is scored."""
        site = Site.of(Plots(Path(), trial.outlines(), []))
        season = Season(site, {name: Path(name) for name in sorted(flights)}, None, str, {})
        motion, is_unclear = season.placements()[flights[-1]]
        outcome = "flagged" if is_unclear else "left" if motion == Motion() else "moved"
        placed, true = site.moved(motion).outlines, trial.counts(trial.outlines())
        errors = (
            100 * placed.centroid.distance(trial.outlines(to).centroid).max(),
            *(
                100 * abs(trial.counts(own, to) - true).sum() / max(true.sum(), 1)
                for own in (placed, trial.outlines())
            ),
        )
        self._errors[f"{case}: {outcome}"].append(errors)

    def show(self) -> None:
        for name, errors in sorted(self._errors.items()):
            (cm, counts, before), worst = np.mean(errors, 0), np.max(errors, 0)
            print(
                f"{name:48} {len(errors):3}  furthest plot {cm:5.1f} cm (worst {worst[0]:5.1f}); "
                f"counts {counts:5.2f}% (worst {worst[1]:5.2f}), unaligned {before:4.1f}%"
            )


def generated(randoms: Iterator[np.random.Generator], _: argparse.Namespace) -> None:
    scores = Scores()
    for rng in randoms:
        trial, to, radius = random_trial(rng), astray(rng), rng.uniform(0.025, 0.06)
        trial.fly("1.tif", rng, radius)
        trial.fly("2.tif", rng, radius * rng.uniform(1.5, 3), to)
        scores.add("first flight, in place", trial, ["2.tif", "1.tif"], STILL)
        scores.add("second flight, astray", trial, ["1.tif", "2.tif"], to)
        scores.add("lone flight, astray", trial, ["2.tif"], to)
    scores.show()


def emergence(randoms: Iterator[np.random.Generator], _: argparse.Namespace) -> None:
    scores, names = Scores(), ["1.tif", "2.tif", "3.tif"]
    for rng in randoms:
        trial = random_trial(rng)
        lateness, shares = rng.random(len(trial.crops)), (rng.choice([0, 0.05, 0.3]), 0.6, 1)
        for case, right in (("first", 0), ("last", 2), ("every", None)):
            moves = [STILL if right in (n, None) else astray(rng) for n in range(3)]
            for name, share, radius, to in zip(names, shares, RADII, moves, strict=True):
                trial.only(lateness < share).fly(name, rng, radius, to)
            scores.add(f"plots fit {case} flight", trial, names, moves[-1])
    scores.show()


def traps(randoms: Iterator[np.random.Generator], _: argparse.Namespace) -> None:
    scores = Scores()

    def lone(case: str, trial: Trial, to: Displacement = STILL) -> None:
        trial.fly("1.tif", rng, rng.uniform(0.04, 0.14), to)
        scores.add(case, trial, ["1.tif"], to)

    for rng in randoms:
        trial = random_trial(rng, around="soil", overhang=0.05, margin=4)
        lone("right plots", trial)
        lone("flight 2 to 4 m astray", trial, astray(rng, 2, 4))
        few = trial.crops[: rng.integers(5, 300)]
        scattered = rng.uniform(-trial.reach, trial.reach, (len(few), 2)) @ (1, 1j)
        lone("plants in no rows", replace(trial, crops=scattered, vigour=np.ones(len(few))))
        beyond = trial.plots[:, 1:3] + (trial.plots[:, 1:2] - trial.plots[:, :1]) * 0.14
        alleys = list(np.hstack([trial.plots[:, 2:0:-1], beyond]))
        lone("grass in the alleys", replace(trial, grass=alleys))
        trial = random_trial(rng, ranges=3, skipped=0, around="soil")
        side = trial.plots[0, 3] - trial.plots[0, 0]
        lone("bare outer plots, and a guard opposite", replace(trial, crops=trial.crops + side))

        alike = random_trial(
            rng, pitch=0.5, skipped=0, around="guards", missing=0, error=0, weeds=0
        )
        alike = replace(alike, vigour=np.ones_like(alike.vigour))
        side = alike.plots[0, 3] - alike.plots[0, 0]
        alike.fly("1.tif", rng, 0.05)
        alike.fly("2.tif", rng, 0.1, to := displaced(0.5 * side / abs(side)))
        scores.add("rows all alike, one row astray", alike, ["1.tif", "2.tif"], to)
    scores.show()


def real(randoms: Iterator[np.random.Generator], options: argparse.Namespace) -> None:
    scores, mosaics = Scores(), {path.stem: cv2.imread(path)[..., ::-1] for path in options.mosaic}
    for rng in randoms:
        for name, mosaic in mosaics.items():
            side = min(*mosaic.shape[:2], 1200)
            top, left = (rng.integers(own - side + 1) for own in mosaic.shape[:2])
            pixels = np.ascontiguousarray(mosaic[top : top + side, left : left + side])
            reach = side * PIXEL / 2
            trial = sow_trial(rng, int(reach / 1.6), int(reach / 1), missing=1)
            trial, to = replace(trial, reach=reach), astray(rng)
            trial.write("1.tif", np.moveaxis(pixels, -1, 0), PIXEL)
            trial.write("2.tif", np.moveaxis(_later(rng, pixels, to), -1, 0), PIXEL, nodata=0)
            scores.add(name, trial, ["1.tif", "2.tif"], to)
    scores.show()


def _later(rng: np.random.Generator, pixels: np.ndarray, to: Displacement) -> np.ndarray:
    """The foliage spreads by 6 cm. The soil and the leaves lose their own texture."""
    foliage = foliage_by_colour(pixels)
    grown = cv2.dilate(foliage.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)))
    texture = pixels[::-1, ::-1].mean(2, keepdims=True) / pixels.mean()
    later = np.where(grown[..., None], *(pixels[own].mean(0) for own in (foliage, ~foliage)))
    later = (later * texture * rng.normal(0.9, 0.03, 3) + rng.normal(0, 4, later.shape)).clip(
        1, 255
    )
    middle, corners = (len(pixels) - 1) / 2 * (1 + 1j), np.array([0, 100, 100j])
    moved = to((corners - middle).conj() * PIXEL).conj() / PIXEL + middle
    points = (np.column_stack([z.real, z.imag]).astype(np.float32) for z in (corners, moved))
    return cv2.warpAffine(later.astype(np.uint8), cv2.getAffineTransform(*points), later.shape[:2])


def whole(randoms: Iterator[np.random.Generator], _: argparse.Namespace) -> None:
    counts, aligned, plants, plots = [], [], [], []
    for number, rng in enumerate(randoms):
        trial = sow_trial(rng, spacing=0.25, weeds=0, bearing=rng.uniform(0, 180), margin=1)
        trial = replace(trial, vigour=trial.vigour.clip(0.8, 1.2))
        trial.write_plots()
        tops = {}
        for name, radius, to in (("1", 0.05, STILL), ("2", 0.08, astray(rng, 0.9))):
            trial.fly(f"{name}.tif", rng, radius, to, pixel=0.005, plain=True)
            tops[f"{name}.tif"] = _write_surface(f"{name}_dsm.tif", rng, trial, radius, to), to
        with patch("plantseg.inference.predictor.Predictor.predict", _by_threshold):
            options = {"plots": "plots.gpkg", "dsm": ["1_dsm.tif", "2_dsm.tif"], "weeds": False}
            plantseg.count_leaves(list(tops), f"out{number}", **options)
        found = [_table(f"out{number}/{name}.csv") for name in ("plots", "plants")]
        first, second = (np.array([int(x["stand_count"]) for x in found[0][n::2]]) for n in (0, 1))
        counts.append(100 * abs(second / first - 1).max())
        for image, (heights, to) in tops.items():
            own = [row for row in found[1] if row["image"] == image]
            x, y = (np.array([float(row[k]) for row in own]) * 0.005 - trial.reach for k in "xy")
            nearest = abs((x - 1j * y)[:, None] - to(trial.crops)).argmin(1)
            plants += [
                float(row["height_m"]) - heights[i] for row, i in zip(own, nearest, strict=True)
            ]
            tallest = {row["plot_index"]: heights[i] for row, i in zip(own, nearest, strict=True)}
            rows = [row for row in found[0] if row["image"] == image]
            seen = replace(trial, crops=x - 1j * y).counts(trial.outlines(to))
            aligned += list(100 * abs([int(row["stand_count"]) for row in rows] / seen - 1))
            plots += [float(row["height_m"]) - tallest[row["plot_index"]] for row in rows]
    print(f"the worst plot's count is {max(aligned):.2f}% from that in its true outline")
    # Plants that have grown together count as one.
    print(f"the worst plot's count in the second flight is {max(counts):.2f}% from the first's")
    for name, errors in (("plants", 100 * np.abs(plants)), ("plots", 100 * np.abs(plots))):
        print(
            f"heights of {len(errors):,} {name}: out by {errors.mean():.2f} cm, at worst by "
            f"{errors.max():.2f}; {np.mean(errors <= 3):.1%} within 3 cm"
        )


def _write_surface(
    path: str, rng: np.random.Generator, trial: Trial, radius: float, to: Displacement
) -> np.ndarray:
    """Domes on a rolling slope of 12%, with 5 mm of noise. Returns each crop's height."""
    cell, crops = 0.01, to(trial.crops)
    steps = (np.arange(round(2 * trial.reach / cell)) + 0.5) * cell - trial.reach
    places = steps - 1j * steps[:, None]
    uphill = np.exp(2j * np.pi * rng.random())
    surface = 300 + 0.12 * (places * uphill).real + 0.05 * np.sin(places.imag / 1.5)
    plot = abs(trial.crops[:, None] - trial.plots.mean(1)).argmin(1)
    heights = radius * rng.uniform(2, 8, len(trial.plots))[plot]
    for crop, own, height in zip(crops, radius * trial.vigour, heights, strict=True):
        top, left = (int((x + trial.reach - own) / cell) - 1 for x in (-crop.imag, crop.real))
        box = np.s_[top : top + int(2 * own / cell) + 4, left : left + int(2 * own / cell) + 4]
        surface[box] += height * np.sqrt((1 - abs((places[box] - crop) / own) ** 2).clip(0))
    trial.write(path, rng.normal(surface, 0.005).astype(np.float32)[None], cell)
    return heights


def _by_threshold(_: object, image: object, **_tile: object) -> PanopticResult:
    green = (image.pixels[..., 1] > image.pixels[..., 0]).view(np.uint8)
    count, plants, boxes, centres = cv2.connectedComponentsWithStats(green, connectivity=4)
    areas, looks = boxes[1:, cv2.CC_STAT_AREA], np.full((count - 1, 4), 4)
    return PanopticResult(
        green,
        plants,
        np.zeros_like(plants),
        plant_scores=dict.fromkeys(range(1, count), 0.9),
        plant_features=np.column_stack([areas, centres[1:], looks]),
    )


def _table(path: str) -> list[dict[str, str]]:
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (generated, emergence, traps, real, whole)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1000, help="lower ones served in development")
    parser.add_argument("--mosaic", type=lambda text: Path(text).absolute(), nargs="+", default=[])
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for part in given.parts:
        with TemporaryDirectory() as folder, chdir(folder):
            seeds = range(given.seed, given.seed + given.trials)
            parts[part](map(np.random.default_rng, seeds), given)
