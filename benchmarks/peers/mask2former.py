"""transformers' Mask2Former with six decoder layers and random weights, on one labelled tile.

It prints JSON: the seconds that one image takes, and any GPU memory.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
STAGES = [f"stage{n}" for n in (1, 2, 3, 4)]
SWINL = {"embed_dim": 192, "depths": [2, 2, 18, 2], "num_heads": [6, 12, 24, 48], "window_size": 12}


def build(backbone: str) -> torch.nn.Module:
    transformers.logging.set_verbosity_error()
    if backbone == "swinl":
        queries, stages = 200, transformers.SwinConfig(**SWINL, out_features=STAGES)
    else:
        queries, stages = 100, transformers.ResNetConfig(out_features=STAGES)
    # Its count of layers includes the queries before the first.
    config = transformers.Mask2FormerConfig(
        backbone_config=stages, decoder_layers=7, num_labels=5, num_queries=queries
    )
    return transformers.Mask2FormerForUniversalSegmentation(config)


def measure(
    model: torch.nn.Module, mode: str, split: Path, repeats: int, precision: str, batch: int = 1
) -> dict:
    name, device = next((split / "leaf_instances").iterdir()).name, model.device
    image, semantics, plants, leaves = (
        np.array(Image.open(split / folder / name))
        for folder in ("images", "semantics", "plant_instances", "leaf_instances")
    )
    pixels = (
        torch.tensor(image[..., :3]).permute(2, 0, 1).repeat(batch, 1, 1, 1).to(device) / 64 - 2
    )
    # The same masks as plantseg's targets: soil, each plant, the background, each leaf.
    masks = [semantics == 0, leaves == 0]
    masks += [ids == n for ids in (plants, leaves) for n in np.unique(ids) if n]
    masks = torch.tensor(np.stack(masks), dtype=torch.float32, device=device)
    classes = torch.arange(len(masks), device=device).clamp(max=4)
    labels = {"mask_labels": [masks] * batch, "class_labels": [classes] * batch}
    optimiser, training = torch.optim.AdamW(model.parameters(), 1e-4), mode == "step"
    model.train(training)

    def once() -> float:
        started = time.perf_counter()
        autocast = torch.autocast(device.type, DTYPES[precision], enabled=precision != "fp32")
        with torch.inference_mode(not training), autocast:
            output = model(pixels, **labels if training else {})
        if training:
            output.loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return (time.perf_counter() - started) / batch

    once()
    seconds = statistics.median(once() for _ in range(repeats))
    on_gpu = torch.cuda.max_memory_allocated(device) / 2**20 if device.type == "cuda" else None
    return {"seconds": seconds, "gpu_megabytes": on_gpu}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=("forward", "step"))
    parser.add_argument("split", type=Path)
    parser.add_argument("device")
    parser.add_argument("repeats", type=int)
    parser.add_argument("--backbone", choices=("r50", "swinl"), default="r50")
    parser.add_argument("--precision", choices=DTYPES, default="fp32")
    chosen = parser.parse_args()
    network = build(chosen.backbone).to(chosen.device)
    found = measure(network, chosen.mode, chosen.split, chosen.repeats, chosen.precision)
    print(json.dumps(found))
