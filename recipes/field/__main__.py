"""Rebuild the bundled field model. Run it again with the same OUT to resume.

DATA holds the folders that the model card names.
"""

import argparse
import logging
import os
from pathlib import Path

import cv2

from recipes.field.build import Effort, build
from recipes.field.sources import read_photos
from recipes.field.teacher import labelled
from recipes.field.train import Budget

parser = argparse.ArgumentParser(prog="python -m recipes.field", description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument(
    "--init",
    choices=("previous", "imagenet"),
    default="previous",
    help="0.2.0's weights, from git, or ImageNet's",
)
parser.add_argument("--steps", type=int, default=8000)
parser.add_argument("--minutes", type=float, default=Budget.minutes, help="fewer steps, to fit")
parser.add_argument("--workers", type=int, default=(os.cpu_count() or 1) - 1)
options = parser.parse_args()

logging.basicConfig(level=logging.INFO, format="%(message)s")
cv2.setNumThreads(0)  # its threads do not survive a fork
train = labelled(list(read_photos(options.data, "train")), options.out / "labels")
val = list(read_photos(options.data, "val"))
effort = Effort(Budget(options.steps, options.minutes, options.workers))
print(build(train, val, options.data / "seedlings", options.out, options.init, effort))
