"""plantseg's r50 training step on one labelled tile, from its files to the optimiser's update.

Usage: python training_step.py SPLIT_FOLDER MODEL DEVICE PRECISION REPEATS
It prints JSON: the step's seconds, those of its targets, matching and loss, and any GPU memory.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from plantseg.datasets.pairing import pair_folder
from plantseg.field.nn.layers.outputs import DecoderOutput, LayerOutput, NetworkOutput
from plantseg.field.nn.mask2former.loss import SetCriterion
from plantseg.nn.device import choose_compute
from plantseg.runtime.memory import reuse_freed_memory
from plantseg.runtime.world import World
from plantseg.training.dataset import ExampleDataset
from plantseg.training.mixture import Mixture
from plantseg.training.model_init import ModelInit
from plantseg.training.step import TrainStep

reuse_freed_memory()  # as the command line does
split, init, device, precision, repeats = sys.argv[1:]
compute, start = choose_compute(device, precision), ModelInit("phenobench", {"init": init})
model = start.build(load_weights=True)
samples = pair_folder(Path(split), start.task.labels.layers).samples
sample = next(sample for sample in samples if "leaf_instances" in sample.labels)
dataset = ExampleDataset(model, Mixture.of([sample]))
train_step = TrainStep(model, compute, World())


def seconds_of(work: Callable[[], object]) -> float:
    times = []
    for _ in range(1 + int(repeats)):
        started = time.perf_counter()
        work()
        if compute.device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


step = seconds_of(lambda: train_step([dataset[0]], 0))
on_gpu = torch.cuda.max_memory_allocated() / 2**20 if compute.device.type == "cuda" else None

with torch.no_grad(), compute.autocast():
    output, size = model.run_network(
        [torch.tensor(dataset.plain(sample).image, device=compute.device)]
    )


def loss_alone() -> None:
    """Forward and backward, as far as the network's outputs."""
    features = output.plants.features.detach().requires_grad_()

    def cut_loose(decoded: DecoderOutput) -> DecoderOutput:
        layers = [
            LayerOutput(*(x.detach().requires_grad_() for x in vars(q).values()))
            for q in decoded.layers
        ]
        return replace(decoded, layers=layers, features=features)

    example = dataset[0]
    criterion = SetCriterion(model.settings.loss, 0, size, example.target_counts)
    loose = NetworkOutput(cut_loose(output.plants), cut_loose(output.leaves))
    sum(criterion(loose, [example]).values()).backward()


print(json.dumps({"seconds": step, "loss": seconds_of(loss_alone), "gpu_megabytes": on_gpu}))
