"""Check a GPU, and measure prediction and training on it beside transformers' Mask2Former.

Usage, from a clone with the `test` extra: python benchmarks/gpu.py
It downloads nothing. Each part runs in a process of its own, so one that fails or hangs does not
stop the others, and the exit code is then 1. The parts start together, so that they all import
their libraries at once, and then take turns on the GPU. The image is a generated field with about
150 leaves.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np
import pytest
import torch
from workloads import untrained, write_fields

import plantseg
from plantseg.datasets.pairing import pair_folder
from plantseg.field.task import TASK
from plantseg.inference.backends.pytorch import for_prediction
from plantseg.inference.predictor import Predictor
from plantseg.io.images.read import read_image
from plantseg.nn.device import choose_compute
from plantseg.runtime.hardware import cpu_count
from plantseg.runtime.world import World
from plantseg.task.predict import PredictOptions
from plantseg.training.dataset import ExampleDataset
from plantseg.training.mixture import Mixture
from plantseg.training.step import TrainStep

TESTS = Path(__file__).parents[1] / "tests"


class Parts:
    def __init__(self, options: argparse.Namespace, split: Path, turn: Event) -> None:
        self.options, self.split, self.turn = options, split, turn
        self.sample = pair_folder(split, TASK.labels.layers).samples[0]
        self.image = read_image(self.sample.image)

    def tests(self) -> None:
        """They are listed as they end, so that a run that is cut short still tells something."""
        self.turn.wait()
        workers = f"--numprocesses={min(cpu_count() // 2, 8)}"
        sys.exit(pytest.main([str(TESTS / "nn/test_gpu.py"), "-v", "--tb=short", workers]))

    def bundled(self) -> None:
        self.turn.wait()
        compute = choose_compute("cuda")
        print(f"{torch.cuda.get_device_name()}, {compute.precision}, torch {torch.__version__}")
        for name in ("field-rosettes", "herbarium-sheets"):
            self._predict(name, plantseg.load_model(name, device="cuda"), 2)

    def ours(self, backbone: str, compiled: bool = False) -> None:
        model = untrained(backbone)
        backbone += " with --compile" if compiled else ""
        example = ExampleDataset(model, Mixture.of([self.sample])).plain(self.sample)
        batch = [example] * min(self.options.frames, model.settings.batch_size)
        self.turn.wait()
        compute = choose_compute("cuda", compile=compiled)
        step = partial(TrainStep(model, compute, World()), batch, 0)
        seconds = []
        for _ in range(5):
            started = time.perf_counter()
            if not step():
                raise SystemExit(f"{backbone}'s loss is not finite")
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - started)
        self._show(f"{backbone}, training", statistics.median(seconds[2:]) / len(batch), len(batch))
        self._profile(step)
        del step
        self._forget_memory()
        backend = for_prediction(model.cpu(), compute)
        self._predict(backbone, Predictor(model.spec, PredictOptions(), lambda: backend))

    def peer(self, backbone: str) -> None:
        from peers import mask2former

        model = mask2former.build(backbone)
        self.turn.wait()
        model.to("cpu" if self.options.pretend else "cuda")
        batches = {"forward": 8, "step": 4 if backbone == "r50" else 1}
        for precision in (choose_compute("cuda").precision, "fp32"):
            for mode, batch in batches.items():
                batch = min(batch, self.options.frames)
                found = mask2former.measure(model, mode, self.split, 2, precision, batch)
                work = "forward pass" if mode == "forward" else "training"
                self._show(f"transformers {backbone}, {work}, {precision}", found["seconds"], batch)

    def _predict(self, name: str, predictor: Predictor, more: int = 1) -> None:
        """From an array in memory to its result, after a first pass that is not timed."""
        frames = self.options.frames * more
        for _ in range(2):
            started = time.perf_counter()
            list(
                predictor.map(lambda _: bool(predictor.predict(self.image)), range(frames), frames)
            )
        batch = predictor.backend.info.batch_size
        self._show(f"{name}, prediction", (time.perf_counter() - started) / frames, batch)
        pixels = predictor.processor.preprocess(self.image)
        self._profile(lambda: predictor.backend.forward_on_this_thread(np.stack([pixels] * batch)))

    def _show(self, work: str, seconds: float, batch: int) -> None:
        line = f"{work}: {seconds * 1000:.1f} ms an image, in batches of up to {batch}"
        if not self.options.pretend:
            line += f"; peak memory {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB"
            line += f" ({torch.cuda.max_memory_reserved() / 2**30:.1f} reserved)"
        print(line, flush=True)
        self._forget_memory()

    def _forget_memory(self) -> None:
        if not self.options.pretend:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()

    def _profile(self, work: Callable[[], object]) -> None:
        if not self.options.profile:
            return
        work()
        with torch.profiler.profile() as profile:
            work()
            torch.cuda.synchronize()
        events = profile.key_averages()
        for clock in ("self_device_time_total", "self_cpu_time_total"):
            on_host = [e for e in events if e.device_type == torch.autograd.DeviceType.CPU]
            slowest = sorted(on_host, key=lambda event: -getattr(event, clock))
            print(f"  {clock}: {sum(getattr(e, clock) for e in slowest) / 1000:.0f} ms")
            for event in slowest[:16]:
                print(f"  {getattr(event, clock) / 1000:8.1f} {event.count:6}× {event.key[:60]}")
        self._forget_memory()


def run(options: argparse.Namespace, split: Path, name: str, turn: Event) -> None:
    sys.path.append(str(TESTS))
    from pretend_cuda import pretend_cuda

    method, *arguments = PARTS[name]
    with pretend_cuda() if options.pretend and name != "tests" else nullcontext():
        method(Parts(options, split, turn), *arguments)


PARTS = {
    "bundled": (Parts.bundled,),
    "r50": (Parts.ours, "r50"),
    "transformers-r50": (Parts.peer, "r50"),
    "swinl": (Parts.ours, "swinl"),
    "transformers-swinl": (Parts.peer, "swinl"),
    "tests": (Parts.tests,),
    "compiled": (Parts.ours, "r50", True),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--skip", nargs="+", choices=PARTS, default=())
    parser.add_argument("--size", type=int, default=1024, help="of the generated image")
    parser.add_argument("--frames", type=int, default=48)
    parser.add_argument("--limit", type=float, default=300, help="seconds for each part")
    parser.add_argument("--profile", action="store_true", help="list the slowest operations too")
    parser.add_argument("--pretend", action="store_true", help="try this script without a GPU")
    options = parser.parse_args()
    if bool(torch.cuda.device_count()) == options.pretend:
        parser.error("leave out --pretend" if options.pretend else "torch finds no CUDA device")
    processes = multiprocessing.get_context("spawn")  # a fork cannot be sure to start CUDA
    failed, parts = False, {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        write_fields(Path(folder), 1, options.size)
        for name in (name for name in options.only if name not in options.skip):
            turn = processes.Event()
            part = processes.Process(
                None, run, name, (options, Path(folder, "fields/val"), name, turn)
            )
            part.start()
            running.callback(part.kill)
            parts[name] = part, turn
        for name, (part, turn) in parts.items():
            started = time.perf_counter()
            turn.set()
            part.join(options.limit)
            part.kill()
            part.join()
            failed |= bool(part.exitcode)
            outcome = "FAILED" if part.exitcode else "done"
            print(f"[{name}: {outcome} after {time.perf_counter() - started:.0f} s]", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
