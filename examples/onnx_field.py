"""A field photograph's plants and leaves from an exported model, without plantseg.

It needs only ONNX Runtime, NumPy and Pillow.

Usage: plantseg export field-rosettes --labels --out field.onnx
       python examples/onnx_field.py field.onnx PHOTOGRAPH.jpg FOLDER
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

model, photograph, folder = map(Path, sys.argv[1:])
session = onnxruntime.InferenceSession(model)
names = [output.name for output in session.get_outputs()]
image = np.asarray(ImageOps.exif_transpose(Image.open(photograph)).convert("RGB"))

found = dict(zip(names, session.run(names, {"image": image}), strict=True))
if (zoom := found["best_zoom"]) != 1:  # the plants are too small or too large for the network
    found = dict(zip(names, session.run(names, {"image": image, "zoom": zoom}), strict=True))
if found["crowded"]:
    sys.exit(f"{photograph} has too many plants or leaves to find at once; cut it into parts")

folder.mkdir(parents=True, exist_ok=True)
for layer in ("semantics", "plant_instances", "leaf_instances"):
    Image.fromarray(found[layer]).save(folder / f"{layer}.png")
for table, columns in json.loads(session.get_modelmeta().custom_metadata_map["columns"]).items():
    header = ",".join(columns)
    np.savetxt(folder / f"{table}.csv", found[table], "%.7g", ",", header=header, comments="")
print(f"{len(found['plants'])} plants and {len(found['leaves'])} leaves")
