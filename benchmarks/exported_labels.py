"""How a file from `export --labels`, run alone, differs from `predict` on some photographs.

Usage: python benchmarks/exported_labels.py PHOTOGRAPH...
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import onnxruntime

import plantseg
from plantseg.field.predict import classify
from plantseg.io.images.read import read_image

with TemporaryDirectory() as folder:
    plantseg.export("field-rosettes", file := Path(folder, "field.onnx"), labels=True)
    session = onnxruntime.InferenceSession(file)
names = [output.name for output in session.get_outputs()]
model = plantseg.load_model("field-rosettes", force=True, device="cpu")

print("image, zoom, crowded, seconds, MB, foliage, other labels by looks alone, other classes")
for path in map(Path, sys.argv[1:]):
    image, started = read_image(path).pixels, time.process_time()
    found = dict(zip(names, session.run(names, {"image": image}), strict=True))
    seconds = time.process_time() - started
    if (zoom := found["best_zoom"]) != 1:
        found = dict(zip(names, session.run(names, {"image": image, "zoom": zoom}), strict=True))
    alone = {"default_logits": lambda features, _: classify.own_logits(features), "SCRAP": 0}
    with patch.multiple(classify, **alone):
        by_looks = model(image)
    wrong = (
        np.any([found[name] != labels for name, labels in by_looks.layers.items()], 0).sum(),
        np.count_nonzero(found["semantics"] != model(image).semantics),
    )
    size = sum(array.nbytes for array in found.values()) / 1e6
    figures = f"{seconds:.2f}", f"{size:.1f}", np.count_nonzero(found["semantics"]), *wrong
    print(path.name, zoom, found["crowded"], *figures, sep=", ")
