"""The three scorers of PhenoBench's devkit. It prints their seconds as JSON, imports aside.

Usage: python devkit.py DATASET PREDICTIONS
"""

import json
import os
import sys
import time
from pathlib import Path

os.environ["TQDM_DISABLE"] = "1"

from phenobench.evaluation.evaluate_leaf_instance_masks_panoptic import evaluate_leaf_instances
from phenobench.evaluation.evaluate_plant_instance_masks_panoptic import evaluate_plant_instances
from phenobench.evaluation.evaluate_semantics import evaluate_semantics

arguments = {
    "phenobench_dir": Path(sys.argv[1]),
    "prediction_dir": Path(sys.argv[2]),
    "split": "val",
}
started = time.perf_counter()
for scorer in (evaluate_semantics, evaluate_plant_instances, evaluate_leaf_instances):
    scorer(arguments)
print(json.dumps({"seconds": time.perf_counter() - started}))
