"""Check a GPU, and time prediction and training on it beside other programs that do the same work.

Usage, from a clone with the `test` extra: python benchmarks/gpu.py [--yolo PYTHON]
It downloads nothing. Its images are generated, and differ in what they show. Each part runs in a
process of its own, so one that fails or hangs does not stop the others, and the exit code is then
1. The parts load their libraries together, and then take turns on the GPU. All but the bundled
models have random weights, and every figure is taken after a pass that is not timed.
"""

import argparse
import json
import logging
import multiprocessing
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import pytest
import torch
from mosaics import write_mosaic
from timing import link, measure
from workloads import untrained, write_fields, write_sheets

import plantseg
from plantseg.datasets.pairing import pair_folder
from plantseg.field.nn.model import PanopticModel
from plantseg.field.task import TASK
from plantseg.inference.predictor import Predictor
from plantseg.nn.device import choose_compute
from plantseg.reports.gallery import GALLERY_SIZE
from plantseg.runtime.hardware import cpu_count
from plantseg.runtime.memory import reuse_freed_memory
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.world import World
from plantseg.training.dataset import ExampleDataset
from plantseg.training.mixture import Mixture
from plantseg.training.step import TrainStep

HERE = Path(__file__).parent
TESTS = HERE.parent / "tests"
NETWORK, LABELS, FILES, STEP = "the network alone", "labels in memory", "file to file", "training"
US = "plantseg"


class Part:
    def __init__(self, options: argparse.Namespace, work: Path, parent: Connection) -> None:
        self.options, self.work, self.parent = options, work, parent
        self.split, self.peers_device = work / "fields/val", "cpu" if options.pretend else "cuda:0"
        self.tiles, self.scans = (
            sorted(folder.iterdir()) for folder in (self.split / "images", work / "sheets")
        )
        self.batch = min(8, options.images)
        self.hardware = {"device": "cuda", "batch_size": self.batch if self.batch < 8 else None}

    def wait_for_turn(self) -> None:
        self.parent.send("ready")
        self.parent.recv()

    def tests(self) -> None:
        """They are listed as they end, so that a run that is cut short still tells something."""
        self.wait_for_turn()
        workers = f"--numprocesses={min(cpu_count() // 2, 8)}"
        sys.exit(pytest.main([str(TESTS / "nn/test_gpu.py"), "-v", "--tb=short", workers]))

    def sheets(self) -> None:
        self.wait_for_turn()
        self._predict("sheets", "herbarium-sheets", self.scans)
        self._script("sheets", "U-Net++", sys.executable, "usual_script.py", self.scans)

    def leaves(self) -> None:
        """No other program that finds the leaves on a sheet can be built without a download."""
        self.wait_for_turn()
        self._network(
            "leaves", plantseg.load_model("herbarium-leaves", **self.hardware), self.scans
        )
        self._files("leaves", "herbarium-sheets", self.scans, leaves=True)

    def fields(self) -> None:
        self.wait_for_turn()
        results = self._predict("fields", "field-rosettes", self.tiles)
        objects = round(np.mean([len(x.plant_scores) + len(x.leaf_scores) for x in results]))
        for count in {0, objects} if self.options.yolo else ():
            name = f"YOLO11n-seg with {count} objects"
            self._script("fields", name, self.options.yolo, "yolo.py", self.tiles, count)

    def mosaic(self) -> None:
        """An image is a megapixel here. The time includes loading the model, and the report."""
        import rasterio

        side, path = self.options.size * round(self.options.frames**0.5), self.work / "mosaic.tif"
        write_mosaic(path, self.tiles, side, side)

        def decode(window: object) -> None:
            with rasterio.open(path) as file:
                file.read(window=window)

        self.wait_for_turn()
        seconds = warm(lambda: self._run(path, model="field-rosettes"))
        self._show("mosaic", FILES, US, seconds / side**2 * 1e6)
        with rasterio.open(path) as file:
            windows = [window for _, window in file.block_windows(1)]
        seconds = warm(lambda: list(prefetch_map(decode, windows)))
        self._show("mosaic", FILES, "decoding alone", seconds / side**2 * 1e6)

    def ours(self, backbone: str, compiled: bool = False) -> None:
        model, name = untrained(backbone), backbone + " with --compile" * compiled
        (file := self.work / f"{name}.safetensors").write_bytes(model.serialize())
        samples = pair_folder(self.split, TASK.labels.layers).samples
        examples = list(map(ExampleDataset(model, Mixture.of(samples)).plain, samples))
        size = min(self.batch, model.settings.batch_size)
        self.wait_for_turn()
        self.hardware["compile"] = compiled
        self._predict(name, file, self.tiles)
        step = TrainStep(model, choose_compute("cuda", compile=compiled), World())

        def epoch() -> None:
            for start in range(0, len(examples), size):
                if not step(examples[start : start + size], 0):
                    raise SystemExit(f"{name}'s loss is not finite")

        self._show(name, STEP, US, warm(epoch) / len(examples))
        self._profile(partial(step, examples[:size], 0))

    def peer(self, backbone: str) -> None:
        """In 16 bits too, but with none of plantseg's settings of torch."""
        from peers import mask2former

        model = mask2former.build(backbone)
        self.wait_for_turn()
        model.to(self.peers_device)
        precision = "fp16" if torch.cuda.get_device_capability()[0] < 8 else "bf16"
        modes = {NETWORK: "forward", LABELS: "labels", FILES: "files", STEP: "step"}
        for work, mode in modes.items():
            batch = min(self.batch, {"r50": 4, "swinl": 1}[backbone] if work == STEP else 8)
            repeats = len(self.tiles) // batch
            found = mask2former.measure(model, mode, self.split, repeats, precision, batch)
            self._show(backbone, work, "transformers", found["seconds"])

    def train(self) -> None:
        """The whole command. Its time is that of the second epoch, with validation and saving."""
        data, ends, images = self.work / "training", [], len(self.tiles) - 1
        for layer in self.split.iterdir():
            held_out, *others = sorted(layer.iterdir())
            link([held_out], 1, data / "val" / layer.name)
            link(others, images, data / "train" / layer.name)
        settings = {"epochs": 2, "batch_size": min(images, 4)}
        self.wait_for_turn()
        plantseg.train(
            "phenobench",
            backbone="swinl",
            init="none",
            data=data,
            out=self.work / "run",
            settings=settings,
            device="cuda",
            callback=lambda *_: ends.append(time.perf_counter()),
        )
        self._show("swinl", "the train command", US, (ends[1] - ends[0]) / images)

    def _predict(self, name: str, model: str | Path, paths: Sequence[Path]) -> list:
        """Return each image's result."""
        predictor = plantseg.load_model(model, **self.hardware)
        self._network(name, predictor, paths)
        images, count = list(prefetch_map(predictor.read, paths)), self.options.frames
        results = list(predictor.map(predictor.predict, images, len(images)))

        def label(number: int) -> None:
            predictor.predict(images[number % len(images)])

        seconds = timed(lambda: list(predictor.map(label, range(count), count)))
        self._show(name, LABELS, US, seconds / count)
        self._files(name, model, paths)
        seconds = timed(
            lambda: sum(1 for _ in prefetch_map(predictor.read, np.resize(paths, count)))
        )
        self._show(name, FILES, "decoding alone", seconds / count)
        return results

    def _network(self, name: str, predictor: Predictor, paths: Sequence[Path]) -> None:
        """On full batches that are already on the GPU."""
        model, alike = predictor.backend.model, defaultdict(list)
        for image in prefetch_map(predictor.read, paths):
            pixels = predictor.processor.preprocess(image)
            alike[pixels.shape].append(pixels)
        hosted = [
            np.resize(same[start : start + self.batch], (self.batch, *shape))
            for shape, same in alike.items()
            for start in range(0, len(same), self.batch)
        ]
        batches, compute = [torch.from_numpy(x).cuda() for x in hosted], choose_compute("cuda")

        def run() -> None:
            with torch.inference_mode(), compute.autocast():
                for batch in batches:
                    if isinstance(model, PanopticModel):
                        model.run_network(list(batch))
                    else:
                        model.outputs(batch)

        self._show(name, NETWORK, US, warm(run) / len(batches) / self.batch)
        self._profile(partial(predictor.backend.forward, hosted[0]))

    def _files(self, name: str, model: str | Path, paths: Sequence[Path], **options: bool) -> None:
        """By the difference between two runs, which both load the model and draw the report."""
        more = self.options.frames
        few = min(GALLERY_SIZE, more)
        _, short, long = (
            timed(
                partial(self._run, link(paths, count, self._new() / "in"), model=model, **options)
            )
            for count in (few, few, few + more)
        )
        self._show(name, FILES, US, (long - short) / more)

    def _run(self, inputs: Path, **options: object) -> None:
        report = plantseg.predict(inputs, out=self._new(), force=True, **self.hardware, **options)
        if report.counts.failed:
            raise SystemExit(f"{report.counts.failed} images failed")

    def _script(
        self, name: str, peer: str, python: str, script: str, paths: Sequence[Path], *more: int
    ) -> None:
        folders = link(paths, 1 + len(paths), self._new() / "in"), self._new() / "out"
        cost = measure(python, HERE / "peers" / script, *folders, self.peers_device, *more)
        found = json.loads(cost.printed.splitlines()[-1])
        for work, key in ((NETWORK, "network"), (FILES, "seconds")):
            self._show(name, work, peer, found[key], is_here=False)

    def _new(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    def _show(self, name: str, work: str, who: str, seconds: float, is_here: bool = True) -> None:
        line = f"{name}, {work}, {who}: {seconds * 1000:.1f} ms an image"
        if is_here and who != "decoding alone" and not self.options.pretend:
            line += f"; peak memory {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB"
            line += f" ({torch.cuda.max_memory_reserved() / 2**30:.1f} reserved)"
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        print(line, flush=True)
        self.parent.send((f"{name}, {work}", who, seconds))

    def _profile(self, work: Callable[[], object]) -> None:
        """The profiler sees other threads only by their kernels."""
        if not self.options.profile:
            return
        work()
        with torch.profiler.profile() as profile:
            timed(work)
        print(profile.key_averages().table("self_device_time_total", row_limit=16), flush=True)


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - started


def warm(work: Callable[[], object]) -> float:
    timed(work)
    return timed(work)


PARTS = {
    "fields": (Part.fields,),
    "sheets": (Part.sheets,),
    "r50": (Part.ours, "r50"),
    "transformers-r50": (Part.peer, "r50"),
    "swinl": (Part.ours, "swinl"),
    "transformers-swinl": (Part.peer, "swinl"),
    "leaves": (Part.leaves,),
    "mosaic": (Part.mosaic,),
    "train": (Part.train,),
    "tests": (Part.tests,),
    "compiled": (Part.ours, "r50", True),
}


def run(options: argparse.Namespace, work: Path, name: str, parent: Connection) -> None:
    sys.path.append(str(TESTS))
    from pretend_cuda import pretend_cuda

    reuse_freed_memory()  # as the command line does
    logging.getLogger("plantseg").setLevel(logging.ERROR)
    method, *arguments = PARTS[name]
    with pretend_cuda() if options.pretend and name != "tests" else nullcontext():
        method(Part(options, work, parent), *arguments)


def messages(pipe: Connection, deadline: float, most: int = sys.maxsize) -> list:
    """What a part sends until it ends, or until the time is up."""
    received = []
    while len(received) < most and pipe.poll(max(0, deadline - time.monotonic())):
        try:
            received.append(pipe.recv())
        except EOFError:
            break
    return received


def take_turns(options: argparse.Namespace, work: Path, deadline: float) -> tuple[list, bool]:
    """Return the parts' figures, and whether any part failed."""
    processes = multiprocessing.get_context("spawn")  # a fork cannot be sure to start CUDA
    figures, failed, parts = [], False, {}
    with ExitStack() as running:
        for name in (name for name in options.only if name not in options.skip):
            pipe, its_own = processes.Pipe()
            part = processes.Process(None, run, name, (options, work, name, its_own))
            part.start()
            its_own.close()
            running.callback(part.kill)
            parts[name] = part, pipe
        ready = {name for name, (_, pipe) in parts.items() if messages(pipe, deadline, 1)}
        for name, (part, pipe) in parts.items():
            started = time.monotonic()
            if name in ready and started < deadline:
                pipe.send("go")
                figures += messages(pipe, end := min(started + options.limit, deadline))
                part.join(max(0, end - time.monotonic()))
            part.kill()
            part.join()
            failed |= bool(part.exitcode)
            outcome = "FAILED" if part.exitcode else "done"
            print(f"[{name}: {outcome} after {time.monotonic() - started:.0f} s]", flush=True)
    return figures, failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS)[:-1])
    parser.add_argument("--skip", nargs="+", choices=PARTS, default=())
    parser.add_argument("--yolo", metavar="PYTHON", help="of an environment with ultralytics")
    parser.add_argument("--size", type=int, default=1024, help="of fields; sheets are 5 times it")
    parser.add_argument("--images", type=int, default=16, help="that differ, of each kind")
    parser.add_argument("--frames", type=int, default=128, help="images in a timed pass")
    parser.add_argument("--limit", type=float, default=150, help="seconds for each part")
    parser.add_argument("--minutes", type=float, default=9.5, help="for all the parts together")
    parser.add_argument("--profile", action="store_true", help="list the slowest operations too")
    parser.add_argument("--pretend", action="store_true", help="try this script without a GPU")
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes
    if bool(torch.cuda.device_count()) == options.pretend:
        parser.error("leave out --pretend" if options.pretend else "torch finds no CUDA device")
    gpu = "no GPU" if options.pretend else torch.cuda.get_device_name()
    print(f"{gpu}, {cpu_count()} cores, torch {torch.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        write_fields(Path(folder), options.images, options.size, leaves=None)
        write_sheets(Path(folder, "sheets"), options.images, options.size)
        figures, failed = take_turns(options, Path(folder), deadline)
    ours = {work: seconds for work, who, seconds in figures if who == US}
    for work, who, seconds in figures:
        if who != US and work in ours:
            print(f"{work}: {seconds / ours[work]:.2f} times the rate of {who}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
