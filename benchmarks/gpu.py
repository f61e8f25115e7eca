"""Check a GPU: its results, its training, swinl's peak memory, and frames a second.

Usage, from a clone with the `test` extra: python benchmarks/gpu.py
It downloads nothing, and exits with 1 if a check fails.
"""

import argparse
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch

import plantseg
from plantseg.inference.backends.pytorch import TorchBackend
from plantseg.inference.predictor import Predictor
from plantseg.io.images import LoadedImage
from plantseg.nn.device import choose_compute
from plantseg.runtime.world import World
from plantseg.task import PredictOptions
from plantseg.training.model_init import ModelInit
from plantseg.training.step import TrainStep

TESTS = Path(__file__).parents[1] / "tests"


def frames_a_second(predictor: Predictor, pixels: np.ndarray, frames: int) -> float:
    """From an array in memory to its result, after a first pass that is not timed."""
    image = LoadedImage(pixels, pixels.shape[:2])
    for count in (max(1, frames // 4), frames):
        started = time.perf_counter()
        list(predictor.map(lambda _: bool(predictor.predict(image)), range(count), count))
    return frames / (time.perf_counter() - started)


def measure(size: int, frames: int, real: bool) -> None:
    compute, start = choose_compute("cuda"), ModelInit("phenobench", {"backbone": "swinl"})
    print(f"{torch.cuda.get_device_name()}, {compute.precision}, torch {torch.__version__}")
    pixels, labels = start.task.synthesize(np.random.default_rng(0), size)
    for name in ("field-rosettes", "herbarium-sheets"):
        speed = frames_a_second(plantseg.load_model(name, device="cuda"), pixels, frames)
        print(f"{name}: {speed:.2f} frames a second, at {size}×{size}")

    model = start.build(load_weights=False)
    processor = start.task.processor(model.spec, PredictOptions())
    example = processor.make_example(LoadedImage(pixels, labels.size), labels, None)
    step = TrainStep(model, compute, World())
    for _ in range(2):  # the optimiser's state exists only from the second step on
        if not step([example] * min(frames, start.settings.batch_size), 0):
            raise SystemExit("swinl's loss is not finite")
    peak = f"{torch.cuda.max_memory_reserved() / 2**30:.1f} GiB" if real else "not measured"
    print(f"swinl, peak memory in training: {peak}")
    backend = TorchBackend(model, compute, batch_size=1)
    speed = frames_a_second(
        Predictor(model.spec, PredictOptions(), lambda: backend), pixels, frames
    )
    print(f"swinl, with untrained weights: {speed:.2f} frames a second, at {size}×{size}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="of the generated image")
    parser.add_argument("--frames", type=int, default=64)
    parser.add_argument("--pretend", action="store_true", help="try this script without a GPU")
    options, real = parser.parse_args(), torch.cuda.is_available()
    if real == options.pretend:
        parser.error("leave out --pretend" if real else "torch finds no CUDA device")
    failed = pytest.main([str(TESTS / "nn/test_gpu.py"), "--quiet", "--tb=short"])
    sys.path.append(str(TESTS))
    from pretend_cuda import pretend_cuda

    with nullcontext() if real else pretend_cuda():
        measure(options.size, options.frames, real)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
