"""Rebuild the bundled field model. Run it again with the same OUT to resume.

DATA holds the folders that the model card names.
"""

import argparse
import logging
from pathlib import Path

from recipes.field.build import Effort, build
from recipes.field.refine import refine
from recipes.field.sources import read_photos
from recipes.field.teacher import with_leaves

parser = argparse.ArgumentParser(prog="python -m recipes.field", description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument(
    "--init",
    choices=("previous", "imagenet"),
    default="previous",
    help="0.2.0's weights, from git, or ImageNet's",
)
parser.add_argument("--steps", type=int, default=Effort.steps)
options = parser.parse_args()

logging.basicConfig(level=logging.INFO, format="%(message)s")
train = with_leaves([refine(photo) for photo in read_photos(options.data, "train")])
val = list(read_photos(options.data, "val"))
effort = Effort(options.steps * Effort.first_steps // Effort.steps, options.steps)
print(build(train, val, options.data / "seedlings", options.out, options.init, effort))
