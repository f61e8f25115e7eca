"""Rebuild `field-cover`. DATA holds the folders that the card of `field-rosettes` names."""

import argparse
import logging
from pathlib import Path

from safetensors.numpy import save_file

from recipes.cover.calibrate import calibrated
from recipes.cover.fit import draw_examples, fit
from recipes.cover.scenes import gather_scenes
from recipes.field.refine import refine
from recipes.field.sources import read_photos
from recipes.field.stock import gather

parser = argparse.ArgumentParser(prog="python -m recipes.cover", description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path, help="the file of weights")
parser.add_argument("--composites", type=int, default=300)
parser.add_argument("--views", type=int, default=50_000)
parser.add_argument("--steps", type=int, default=16_000)
options = parser.parse_args()

logging.basicConfig(level=logging.INFO, format="%(message)s")
photos = [refine(photo) for photo in read_photos(options.data, "train")]
scenes = gather_scenes(photos, gather(photos, options.data / "seedlings", 60), options.composites)
weights = fit(draw_examples(scenes, options.views), options.steps)
save_file(calibrated(weights, read_photos(options.data, "val")), options.out)
