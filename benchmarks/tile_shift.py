"""How much a mosaic's counts change when the seams between tiles fall elsewhere.

Usage: python benchmarks/tile_shift.py IMAGE... [--model MODEL] [--tile PIXELS]
The square images are laid side by side, three by three, at 1 mm a pixel. Each run adds a collar to
the top and left. A collar of a multiple of 32 pixels moves only the seams, as
another --tile would. Any other also moves the network's own strides against the plants.
"""

import argparse
import csv
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio

import plantseg
from plantseg.io.images.read import read_image

SHIFTS = {
    "seams": ((224, 96), (384, 448), (64, 608)),
    "seams and strides": ((211, 97), (389, 450), (70, 623)),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", nargs="+", type=Path)
parser.add_argument("--model", default="field-rosettes")
parser.add_argument("--tile", type=int)
options = parser.parse_args()

images = cycle(read_image(path).pixels for path in options.images)
field = np.vstack([np.hstack(list(islice(images, 3))) for _ in range(3)])


def count(down: int, across: int) -> np.ndarray:
    bands = np.pad(field.clip(1), ((down, 0), (across, 0), (0, 0))).transpose(2, 0, 1)
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    grid = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.001, 0, 5e5, 0, -0.001, 5e6)}
    with TemporaryDirectory() as folder:
        mosaic, out = Path(folder, "mosaic.tif"), Path(folder, "out")
        with rasterio.open(mosaic, "w", dtype="uint8", nodata=0, **shape, **grid) as file:
            file.write(bands)
        plantseg.count_leaves(mosaic, out=out, model=options.model, tile=options.tile)
        (row,) = csv.DictReader((out / "images.csv").read_text().splitlines())
    crops, weeds, leaves = (int(row[name]) for name in ("crops", "weeds", "leaves"))
    return np.array([crops + weeds, crops, leaves])


unmoved = count(0, 0)
for moved, shifts in SHIFTS.items():
    counts = np.array([count(*shift) for shift in shifts]).T
    for name, first, found in zip(("plants", "crops", "leaves"), unmoved, counts, strict=True):
        change = abs(found / first - 1).max()
        print(f"{moved}: {first} {name} became {found.tolist()}, a change of at most {change:.1%}")
