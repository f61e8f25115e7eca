"""Time and memory for a trial of 10,000 plots and a million plants, beyond the prediction.

Usage: python benchmarks/large_trial.py [--side PLOTS] [--keep FOLDER] [PREDICT'S OPTIONS]
The plants are green discs, 100 to a plot, on a mosaic of 410 megapixels. A threshold stands in for
the network and leaves its tiles in the output folder. The commands that are timed are unchanged:
`plots`, and a `predict` that does all but the network's work. It needs the `geo` extra.
"""

import argparse
import csv
import os
import tempfile
from multiprocessing import Process
from pathlib import Path
from unittest.mock import patch

from timing import PLANTSEG, measure

EAST, NORTH, CRS, METRES = 500_000, 5_600_000, "EPSG:32632", 0.002
HEIGHT, WIDTH = 128, 320  # of a plot, in pixels
ROWS, IN_ROW = 4, 25


def write_inputs(folder: Path, side: int) -> None:
    import cv2
    import numpy as np
    import rasterio

    random, kinds = np.random.default_rng(0), []
    for _ in range(50):
        plot = np.full((HEIGHT, WIDTH, 3), (120, 95, 70), np.uint8)
        for row, place in np.ndindex(ROWS, IN_ROW):
            is_weed = random.random() < 0.1
            centre = 14 + 12 * place, int(16 + 32 * row + 11 * is_weed + random.integers(-1, 2))
            cv2.circle(plot, centre, int(random.integers(3, 6)), (40, 150, 30 + 60 * is_weed), -1)
        kinds.append(plot)
    shape, corner = (side * WIDTH, side * HEIGHT, 3), (METRES, 0, EAST, 0, -METRES, NORTH)
    layout = {"tiled": True, "blockysize": HEIGHT, "compress": "deflate", "zlevel": 1}
    with rasterio.open(
        folder / "m.tif", "w", "GTiff", *shape, CRS, rasterio.Affine(*corner), "uint8", **layout
    ) as file:
        for top in range(0, side * HEIGHT, HEIGHT):
            strip = np.hstack([kinds[kind] for kind in random.integers(len(kinds), size=side)])
            file.write(np.moveaxis(strip, -1, 0), window=((top, top + HEIGHT), (0, side * WIDTH)))
    lines = (f"{plot},V{plot % (side**2 // 4)}\n" for plot in range(1, side**2 + 1))
    (folder / "book.csv").write_text("plot,variety\n" + "".join(lines))


def by_threshold(_, image, **_tile):
    """What the bundled network would answer, with all that decides crop or weed."""
    import cv2
    import numpy as np

    from plantseg.field.result import PanopticResult

    green = (image.pixels[..., 1] > 120).view(np.uint8)
    count, plants, boxes, centres = cv2.connectedComponentsWithStats(green, connectivity=4)
    colours = image.pixels[*centres[1:, ::-1].round().astype(int).T]
    looks = np.where(colours[:, 2] > 60, -4, 4)
    return PanopticResult(
        green,
        plants,
        np.zeros_like(plants),
        plant_scores=dict.fromkeys(range(1, count), 0.9),
        plant_features=np.column_stack([boxes[1:, cv2.CC_STAT_AREA], centres[1:], looks, colours]),
    )


def prepare(folder: Path, side: int) -> None:
    import plantseg

    write_inputs(folder, side)
    with (
        patch("plantseg.inference.predictor.Predictor.predict", by_threshold),
        patch("plantseg.field.mosaic.analysis.FieldAnalysis.stitch", side_effect=SystemExit),
    ):
        plantseg.predict(folder / "m.tif", folder / "out")


def run(folder: Path, side: int, options: list[str]) -> None:
    if not (folder / "out").exists():
        # A child starts with its parent's peak of memory, so this one stays small.
        writer = Process(target=prepare, args=(folder, side))
        writer.start()
        writer.join()
    east, south = EAST + side * WIDTH * METRES, NORTH - side * HEIGHT * METRES
    grid = ["--corners", f"{EAST},{NORTH} {east},{NORTH} {east},{south} {EAST},{south}"]
    grid += ["--ranges", side, "--columns", side, "--numbering", "serpentine"]
    predict = ["predict", folder / "m.tif", "--out", folder / "out", *options]
    predict += ["--plots", folder / "grid/plots.gpkg", "--spray-threshold"]
    steps = {
        "plots": [
            *("plots", folder / "m.tif", "--out", folder / "grid", *grid),
            *("--field-book", folder / "book.csv"),
        ],
        "predict, from its tiles": [*predict, 0.02],
        "predict again, with another spray threshold": [*predict, 0.015],
    }
    for name, arguments in steps.items():
        before = sum(os.times()[2:4])
        cost = measure(*PLANTSEG, *arguments, "--quiet")
        cpu = sum(os.times()[2:4]) - before
        print(f"{name}: {cost.seconds:.1f} s ({cpu:.1f} of CPU), {cost.megabytes:,.0f} MB")
    with (folder / "out/plants.csv").open(encoding="utf-8") as file:
        placed = [row["plot"] for row in csv.DictReader(file) if row["plot"]]
    print(f"{len(placed):,} plants in {len(set(placed)):,} plots")
    assert (len(placed), len(set(placed))) == (side**2 * ROWS * IN_ROW, side**2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=100, help="ranges, and columns")
    parser.add_argument("--keep", type=Path, help="a folder to work in, which is not deleted")
    given, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        (work := given.keep or Path(temporary)).mkdir(parents=True, exist_ok=True)
        run(work, given.side, others)
