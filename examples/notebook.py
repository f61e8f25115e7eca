"""Use a model as in a notebook: predict on an array, plot it, and group the leaves in pandas.

Usage: python notebook.py [OUT.png]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import plantseg

pixels = np.asarray(Image.open(Path(__file__).parent / "fields/generated_rows.jpg"))
model = plantseg.load_model("field-rosettes", mm_per_pixel=1)
result = model(pixels)
result.plot().save(sys.argv[1] if sys.argv[1:] else "plants.png")

leaves = result.table("leaves")
print(leaves.groupby("plant_id")["area_cm2"].agg(["count", "sum"]))
