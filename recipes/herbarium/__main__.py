"""Rebuild the bundled sheet model.

DATA holds the folders that the model card names. The sheets are labelled once, into OUT/stock.
A run that was stopped goes on when it is given the same OUT.
"""

import argparse
import logging
from pathlib import Path

import torch

from plantseg.runtime.memory import reuse_freed_memory
from recipes.herbarium.build import build
from recipes.herbarium.train import ON_GPU, Effort

parser = argparse.ArgumentParser(prog="python -m recipes.herbarium", description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--seconds", type=float, default=480, help="of training")
options = parser.parse_args()

reuse_freed_memory()
logging.basicConfig(level=logging.INFO, format="%(message)s")
effort = ON_GPU if torch.cuda.is_available() else Effort()
print(build(options.data, options.out, options.seconds, effort))
