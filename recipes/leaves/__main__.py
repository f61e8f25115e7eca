"""Rebuild the bundled leaf model. Run it again with the same OUT to go on from what is there.

DATA holds the sheets under the paths in review.yaml.
"""

import argparse
import logging
import time
from pathlib import Path

import torch

from recipes.leaves.dataset import read_review, write_dataset
from recipes.leaves.stock import INDEX
from recipes.leaves.teacher import ask_teacher
from recipes.leaves.train import ON_GPU, Effort, train

parser = argparse.ArgumentParser(prog="python -m recipes.leaves", description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--minutes", type=float, default=60, help="of training")
options = parser.parse_args()

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
sheets = options.out / "sheets"
if not (sheets / "train" / INDEX).exists():
    outlined = {name: review.get("outlined", False) for name, review in read_review().items()}
    ask_teacher(options.data, outlined, options.out / "proposals")
    write_dataset(options.out / "proposals", sheets)
effort = ON_GPU if torch.cuda.is_available() else Effort()
deadline = time.monotonic() + 60 * options.minutes
train(sheets / "train", options.out / "herbarium-leaves.safetensors", effort, deadline)
