"""transformers' Mask2Former with six decoder layers and random weights, on labelled tiles.

It prints JSON: the seconds that one image takes, and any GPU memory.
"""

import argparse
import json
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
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
    model = transformers.Mask2FormerForUniversalSegmentation(config)
    model.class_predictor.bias.data[-1] = -5  # or by chance every query might be "no object"
    return model


def targets(split: Path, name: str, device: torch.device) -> torch.Tensor:
    """The same masks as plantseg's targets: soil, each plant, the background, each leaf."""
    semantics, plants, leaves = (
        torch.tensor(np.array(Image.open(split / folder / name), np.int32), device=device)
        for folder in ("semantics", "plant_instances", "leaf_instances")
    )
    masks = [semantics == 0, leaves == 0]
    masks += [ids == n for ids in (plants, leaves) for n in ids.unique().tolist() if n]
    return torch.stack(masks).float()


def label_maps(output: object, size: tuple[int, ...]) -> list[np.ndarray]:
    """By its own post-processing. Random weights are sure of nothing, so the surer half count."""
    output.class_queries_logits = output.class_queries_logits.float()
    scores = output.class_queries_logits.softmax(-1).amax(-1)
    found = transformers.Mask2FormerImageProcessor().post_process_panoptic_segmentation(
        output, scores.median().item(), label_ids_to_fuse=set(), target_sizes=[size] * len(scores)
    )
    return [own["segmentation"].cpu().numpy() for own in found]


def measure(
    model: torch.nn.Module, mode: str, split: Path, repeats: int, precision: str, batch: int = 1
) -> dict:
    """Besides `step`: `forward` starts on the device, `labels` in memory, and `files` on disk."""
    device, training = model.device, mode == "step"
    tiles = cycle(sorted(path.name for path in (split / "leaf_instances").iterdir()))
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4)
    model.train(training)

    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    def once(out: str) -> float:
        names, labels = list(islice(tiles, batch)), {}
        if training:
            masks = [targets(split, name, device) for name in names]
            classes = [torch.arange(len(own), device=device).clamp(max=4) for own in masks]
            labels = {"mask_labels": masks, "class_labels": classes}
        starts = {"files": now()}
        images = np.stack([cv2.imread(str(split / "images" / name)) for name in names])
        starts["labels"] = now()
        pixels = torch.from_numpy(images).to(device).permute(0, 3, 1, 2).contiguous() / 64 - 2
        started = starts.get(mode, now())
        autocast = torch.autocast(device.type, DTYPES[precision], enabled=precision != "fp32")
        with torch.inference_mode(not training), autocast:
            output = model(pixels, **labels)
            maps = label_maps(output, images.shape[1:3]) if mode in starts else []
        if training:
            output.loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        for number, ids in enumerate(maps if mode == "files" else []):
            cv2.imwrite(f"{out}/{number}.png", ids.astype(np.uint16))
        return (now() - started) / batch

    with tempfile.TemporaryDirectory() as out:
        once(out)
        seconds = statistics.median(once(out) for _ in range(repeats))
    on_gpu = torch.cuda.max_memory_allocated(device) / 2**20 if device.type == "cuda" else None
    return {"seconds": seconds, "gpu_megabytes": on_gpu}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=("forward", "labels", "files", "step"))
    parser.add_argument("split", type=Path)
    parser.add_argument("device")
    parser.add_argument("repeats", type=int)
    parser.add_argument("--backbone", choices=("r50", "swinl"), default="r50")
    parser.add_argument("--precision", choices=DTYPES, default="fp32")
    chosen = parser.parse_args()
    network = build(chosen.backbone).to(chosen.device)
    found = measure(network, chosen.mode, chosen.split, chosen.repeats, chosen.precision)
    print(json.dumps(found))
