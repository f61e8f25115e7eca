"""How far 16-bit answers are from fp32's: in pixels, and in each score.

Usage: python benchmarks/precision.py SPLIT_FOLDER MODEL [--precision bf16] [--every N]
"""

import argparse
from pathlib import Path

import numpy as np

import plantseg
from plantseg.datasets.pairing import pair_folder
from plantseg.io.images.read import image_size
from plantseg.task.labels import AS_WRITTEN
from plantseg.tasks import get_task, task_of_data

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("split", type=Path)
parser.add_argument("model")
parser.add_argument("--precision", default="bf16")
parser.add_argument("--device", default="auto")
parser.add_argument("--every", type=int, default=1, help="take only each Nth image")
options = parser.parse_args()

task = get_task(task_of_data(options.split))
models = [
    plantseg.load_model(options.model, device=options.device, precision=precision, force=True)
    for precision in ("fp32", options.precision)
]
agreements, comparisons = [], ([], [])
for sample in pair_folder(options.split, task.labels.layers).samples[:: options.every]:
    results = [segment(sample.image).result for segment in models]
    labels = task.labels.read(sample, image_size(sample.image), AS_WRITTEN)
    agreements.append(np.mean(np.equal(*map(task.labels.foreground, results))))
    for own, result in zip(comparisons, results, strict=True):
        own.append(task.evaluator.compare(result, labels))

print(f"{np.mean(agreements):.3%} of pixels have the same class, over {len(agreements)} images")
exact, fast = map(task.evaluator.score, comparisons)
for name, value in exact.items():
    if value is not None:
        print(f"{name:15} {value:8.4f} {fast[name] - value:+8.4f}")
