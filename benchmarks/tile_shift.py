"""How much the counts change when the seams between tiles fall elsewhere.

Usage: python benchmarks/tile_shift.py IMAGE... [--model MODEL] [--tile PIXELS]
The square images are laid side by side, three by three. Each run adds a border of another width to
the top and left. Tiles start at multiples of 32 pixels, so such a border moves only the seams, as
another --tile would. Any other also moves the network's own strides against the plants.
"""

import argparse
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import plantseg
from plantseg.io.images import LoadedImage, read_image
from plantseg.panoptic.measurements import PLANTS

SHIFTS = {
    "seams": ((224, 96), (384, 448), (64, 608)),
    "seams and strides": ((211, 97), (389, 450), (70, 623)),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", nargs="+", type=Path)
parser.add_argument("--model", default="field-rosettes")
parser.add_argument("--tile", type=int, default=1024)
options = parser.parse_args()

predictor = plantseg.load_model(options.model, tile=options.tile)
images = cycle(read_image(path).pixels for path in options.images)
field = np.vstack([np.hstack(list(islice(images, 3))) for _ in range(3)])


def count(down: int, across: int) -> np.ndarray:
    pixels = np.pad(field, ((down, 0), (across, 0), (0, 0)))
    image = LoadedImage(pixels, pixels.shape[:2])
    row = PLANTS.measure(image, predictor.predict(image))["images"][0]
    return np.array([row["crops"] + row["weeds"], row["crops"], row["leaves"]])


unmoved = count(0, 0)
for moved, shifts in SHIFTS.items():
    counts = np.array([count(*shift) for shift in shifts]).T
    for name, first, found in zip(("plants", "crops", "leaves"), unmoved, counts, strict=True):
        change = abs(found / first - 1).max()
        print(f"{moved}: {first} {name} became {found.tolist()}, a change of at most {change:.1%}")
