"""Ultralytics' YOLO11n-seg at 1024 pixels, from each image's file to a PNG of its instances.

Usage: python yolo.py IMAGES OUT DEVICE OBJECTS
It is built from its YAML, so it downloads nothing and its weights are random. Such a network finds
nothing, which spares it the masks. With OBJECTS above 0, its threshold is lowered until it finds
that many. It prints JSON: for an image once it is warm, the seconds in all, on the processor and in
the network, and the objects.
"""

import json
import os
import sys
import time
from pathlib import Path

SIZE = 1024
CANDIDATES = 5  # boxes for each object, for non-maximum suppression to choose among

images, out, device, objects = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], int(sys.argv[4])
out.mkdir()
cores = len(os.sched_getaffinity(0))
# Offline, it sends no telemetry and looks for no update.
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_VERBOSE": "0"}
os.environ |= {"YOLO_CONFIG_DIR": str(out), "OMP_NUM_THREADS": str(cores)}

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from ultralytics import YOLO, settings  # noqa: E402

settings.update(sync=False)
torch.manual_seed(0)
model, paths = YOLO("yolo11n-seg.yaml"), sorted(images.iterdir())
options = {"imgsz": SIZE, "device": device, "verbose": False}
if device != "cpu":
    options |= {"quantize": 16, "batch": 8}

if objects:
    first = cv2.resize(cv2.imread(str(paths[0])), (SIZE, SIZE))
    batch = torch.from_numpy(first).flip(2).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        # Without the statistics of an image, its features fade and every box has one score.
        for layer in model.model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        model.model.train()(batch)
        boxes = model.model.eval()(batch)[0][0]
    scores = boxes[0, 4 : 4 + len(model.names)].amax(0)
    options |= {"conf": scores.topk(CANDIDATES * objects).values[-1].item(), "max_det": objects}


def label(source: object) -> list[tuple[int, float]]:
    found = []
    for result in model.predict(source, stream=True, **options):
        ids = np.zeros(result.orig_shape, np.uint16)
        if result.masks is not None:
            masks, boxes = result.masks.data.cpu().numpy(), result.boxes.xyxy.int().tolist()
            for number, (mask, (x0, y0, x1, y1)) in enumerate(zip(masks, boxes, strict=True), 1):
                ids[y0:y1, x0:x1][mask[y0:y1, x0:x1] > 0] = number
        cv2.imwrite(str(out / f"{Path(result.path).stem}.png"), ids)
        found.append((len(result), result.speed["inference"] / 1000))
    return found


label(paths[0])
torch.set_num_threads(cores)  # it would leave a core idle
label(paths[:2] if device == "cpu" else images)
started, spent = time.perf_counter(), time.process_time()
counts, in_network = zip(*label(images), strict=True)
seconds, spent = time.perf_counter() - started, time.process_time() - spent
each = {
    "seconds": seconds,
    "cpu_seconds": spent,
    "network": sum(in_network),
    "objects": sum(counts),
}
print(json.dumps({name: total / len(counts) for name, total in each.items()}))
