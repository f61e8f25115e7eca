"""Draw the README's picture: the bundled models' answers on the generated examples."""

from pathlib import Path

import cv2
import numpy as np

import plantseg
from plantseg.io.images.read import read_image
from plantseg.reports.overlays import encode_jpeg
from plantseg.tasks import get_task

ROOT, HEIGHT = Path(__file__).parents[1], 440
SCENES = {"herbarium": "sheets/generated_toothed.jpg", "phenobench": "fields/generated_rows.jpg"}

panels = []
for task, name in SCENES.items():
    path = ROOT / "examples" / name
    image = read_image(path).pixels
    drawn = get_task(task).labels.draw(plantseg.load_model(task=task)(path).result, image)
    size = (HEIGHT * image.shape[1] // image.shape[0], HEIGHT)
    for panel in (image, drawn):
        small = cv2.resize(panel, size, interpolation=cv2.INTER_AREA)
        panels.append(np.pad(small, ((0, 0), (4, 4), (0, 0)), constant_values=255))
(ROOT / "docs/picture.jpg").write_bytes(encode_jpeg(np.hstack(panels)))
