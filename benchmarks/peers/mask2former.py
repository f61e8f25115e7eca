"""transformers' Mask2Former on ResNet-50 with six decoder layers, in fp32, on one labelled tile.

Usage: python mask2former.py forward|step SPLIT_FOLDER DEVICE REPEATS
It prints the seconds that one takes, and any GPU memory, as JSON. Its weights are random.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

mode, split, device, repeats = sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4])
name = next((split / "leaf_instances").iterdir()).name
image, semantics, plants, leaves = (
    np.array(Image.open(split / folder / name))
    for folder in ("images", "semantics", "plant_instances", "leaf_instances")
)
pixels = torch.tensor(image[..., :3]).permute(2, 0, 1)[None].contiguous().to(device) / 64 - 2
transformers.logging.set_verbosity_error()
backbone = transformers.ResNetConfig(out_features=[f"stage{n}" for n in (1, 2, 3, 4)])
# Its count of layers includes the queries before the first.
config = transformers.Mask2FormerConfig(backbone_config=backbone, decoder_layers=7, num_labels=5)
model = transformers.Mask2FormerForUniversalSegmentation(config).to(device).train(mode == "step")

# The same masks as plantseg's targets: soil, each plant, the background, each leaf.
masks = [semantics == 0, leaves == 0]
masks += [ids == n for ids in (plants, leaves) for n in np.unique(ids) if n]
masks = torch.tensor(np.stack(masks), dtype=torch.float32, device=device)
classes = torch.arange(len(masks), device=device).clamp(max=4)
optimiser = torch.optim.AdamW(model.parameters(), 1e-4)


def once() -> float:
    started = time.perf_counter()
    with torch.inference_mode(mode == "forward"):
        if mode == "forward":
            model(pixels)
        else:
            model(pixels, mask_labels=[masks], class_labels=[classes]).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
    if device.startswith("cuda"):
        torch.cuda.synchronize(device)
    return time.perf_counter() - started


once()
seconds = statistics.median(once() for _ in range(repeats))
on_gpu = torch.cuda.max_memory_allocated(device) / 2**20 if device.startswith("cuda") else None
print(json.dumps({"seconds": seconds, "gpu_megabytes": on_gpu}))
