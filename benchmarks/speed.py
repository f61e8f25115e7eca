"""plantseg beside what people would use instead, each in a process of its own.

TILES is a PhenoBench split with at least one fully labelled tile, and SHEETS a folder of full-size
JPEG scans. plantseg's commands run from file to file with their defaults, on a few images and then
on more; the difference is the time for an image without start-up, which is what decides a batch.
It needs the `test` extra, and for `fields` the package ultralytics, which may be in another
environment.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import cv2
from timing import PLANTSEG, Cost, link, measure

from plantseg.inference.backends.base import has_bf16
from plantseg.reports.gallery import GALLERY_SIZE
from plantseg.runtime.pipeline import prefetch_map

HERE = Path(__file__).parent
JOBS = ("r50", "fields", "step", "eval", "sheets", "start")
Command = Callable[[int, Path], list[object]]  # for so many images, in an empty folder


class Benchmark:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work = options, work
        self.hardware = ["--device", options.device]
        self.hardware += ["--precision", options.precision] * (options.precision != "auto")
        self.more = 1 if options.device == "cpu" else 16  # a GPU needs more work to be timed on
        self.tiles = sorted((options.tiles / "images").resolve().iterdir())
        self.scans = sorted(options.sheets.resolve().glob("*.jpg"))

    @cached_property
    def r50_file(self) -> Path:
        measure(sys.executable, HERE / "workloads.py", "r50", self.work)
        return self.work / "r50.safetensors"

    def r50(self) -> None:
        model = self.options.r50 or self.r50_file
        cost = self.predict(self.tiles, 2, 6, "--model", model)
        self.show("predict, r50", cost, self.peer_forward, self.floor(model, self.tiles[0]))

    def fields(self) -> None:
        """YOLO is timed as it finds nothing, and as it finds as many objects as plantseg does."""
        few = GALLERY_SIZE  # each of the first images is also drawn for the report
        ours = self.predict(self.tiles, few, few + 60, "--task", "phenobench")
        measure(*self.prediction(self.tiles, "--task", "phenobench")(len(self.tiles), self.work))
        tables = (self.work / f"out/{name}.csv" for name in ("plants", "leaves"))
        rows = sum(len(table.read_text().splitlines()) - 1 for table in tables)
        images = link(self.tiles, 20 * self.more, self.work / "for-yolo")
        for objects in (0, round(rows / len(self.tiles))):
            arguments = (images, self.work / f"yolo-{objects}", self.options.device, objects)
            theirs = self.script("peers/yolo.py", *arguments, python=self.options.yolo)
            self.show(f"predict, fields; YOLO finds {theirs['objects']:.0f} objects", ours, theirs)

    def step(self) -> None:
        options, repeats = self.options, 2 * self.more
        arguments = (options.tiles, self.r50_file, options.device, options.precision, repeats)
        ours = self.script("training_step.py", *arguments)
        theirs = self.script("peers/mask2former.py", "step", options.tiles, options.device, repeats)
        self.show("training step, r50", ours, theirs)
        print(f"  targets, matching and loss: {ours['loss'] / ours['seconds']:.1%} of the step")

    def eval(self) -> None:
        def command(count: int, folder: Path) -> list[object]:
            for layer in (*self.work.glob("fields/val/*"), *self.work.glob("predictions/*")):
                link(sorted(layer.iterdir()), count, folder / layer.relative_to(self.work))
            saved = ["--predictions", folder / "predictions", "--out", folder / "out"]
            return [*PLANTSEG, "eval", folder / "fields", *saved, "--quiet"]

        measure(sys.executable, HERE / "workloads.py", "fields", self.work)
        theirs = self.script("peers/devkit.py", self.work / "fields", self.work / "predictions")
        images = len(list(self.work.glob("fields/val/images/*")))
        theirs["seconds"] /= images
        self.show("eval --predictions", ours := self.per_image(command, 2, 202), theirs)
        labels = [*self.work.glob("fields/val/*/*"), *self.work.glob("predictions/*/*")]
        labels = [path for path in labels if path.parent.name != "images"]
        decode = partial(cv2.imread, flags=cv2.IMREAD_UNCHANGED)
        repeats, started = 50, time.perf_counter()
        sum(1 for _ in prefetch_map(decode, repeats * labels))
        decoding = (time.perf_counter() - started) / repeats / images
        print(f"  {ours['seconds'] / decoding:.2f} times the {decoding:.3f} s of decoding its PNGs")

    def sheets(self) -> None:
        """bf16 is timed too, where the processor has it."""
        few = len(self.scans)
        theirs = self.per_image(self.usual_script, few, 3 * few)
        is_default = (self.options.device, self.options.precision) == ("cpu", "auto")
        for precision in [[], *[["--precision", "bf16"]] * (is_default and has_bf16())]:
            for flags in (precision, [*precision, "--no-ruler"]):
                ours = self.predict(self.scans, few, 21 * few, *flags)
                self.show(" ".join(["predict, sheets", *flags]), ours, theirs)

    def start(self) -> None:
        def median(command: Command, runs: int) -> dict:
            costs = [self.run(command, 1) for _ in range(1 + runs)][1:]
            return statistics.median_low(costs)._asdict()

        ours, theirs = median(self.prediction(self.scans), 5), median(self.usual_script, 3)
        self.show("one sheet, from start to exit", ours, theirs)
        print(f"--help: {median(lambda *_: [*PLANTSEG, '--help'], 5)['seconds']:.2f} s")

    def usual_script(self, count: int, folder: Path) -> list[object]:
        script, scans = HERE / "peers/usual_script.py", link(self.scans, count, folder / "in")
        return [sys.executable, script, scans, folder / "out", self.options.device]

    def floor(self, model: object, image: Path) -> dict:
        options = self.options
        return self.script("arithmetic.py", options.device, options.precision, model, image)

    @cached_property
    def peer_forward(self) -> dict:
        options = self.options
        arguments = ("forward", options.tiles, options.device, 2 * self.more)
        return self.script("peers/mask2former.py", *arguments)

    def prediction(self, images: Sequence[Path], *flags: object) -> Command:
        def command(count: int, folder: Path) -> list[object]:
            files = [link(images, count, folder / "in"), "--out", folder / "out"]
            return [*PLANTSEG, "predict", *files, *self.hardware, *flags, "--quiet"]

        return command

    def predict(self, images: Sequence[Path], few: int, many: int, *flags: object) -> dict:
        return self.per_image(self.prediction(images, *flags), few * self.more, many * self.more)

    def run(self, command: Command, count: int) -> Cost:
        return measure(*command(count, Path(tempfile.mkdtemp(dir=self.work))))

    def per_image(self, command: Command, few: int, many: int) -> dict:
        """The first run fills the disk's cache, which would otherwise shrink the difference."""
        _, short, long = (self.run(command, count) for count in (1, few, many))
        return {
            "seconds": (long.seconds - short.seconds) / (many - few),
            "cpu_seconds": (long.cpu_seconds - short.cpu_seconds) / (many - few),
            "megabytes": long.megabytes,
        }

    def script(self, name: str, *arguments: object, python: str = sys.executable) -> dict:
        cost = measure(python, HERE / name, *arguments)
        found = json.loads(cost.printed.splitlines()[-1])
        return found | {"megabytes": cost.megabytes}

    def show(self, work: str, ours: dict, theirs: dict, floor: dict | None = None) -> None:
        line = f"{work}: {ours['seconds']:.3f} s against {theirs['seconds']:.3f} s"
        line += f" ({theirs['seconds'] / ours['seconds']:.1f}×)"
        line += f"; {ours['megabytes']:,.0f} MB against {theirs['megabytes']:,.0f}"
        if "cpu_seconds" in ours and "cpu_seconds" in theirs:
            line += f"; {ours['cpu_seconds']:.3f} s of processor time"
            line += f" against {theirs['cpu_seconds']:.3f}"
        if ours.get("gpu_megabytes"):
            line += (
                f"; on the GPU, {ours['gpu_megabytes']:,.0f} against {theirs['gpu_megabytes']:,.0f}"
            )
        if floor:
            share = floor["gflop"] / floor["speed"] / ours["seconds"]
            line += f"; {share:.0%} of the floor"
            line += " ({gflop:.0f} GFLOP at {speed:,.0f} a second, in {precision})".format(**floor)
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiles", type=Path, metavar="TILES")
    parser.add_argument("sheets", type=Path, metavar="SHEETS")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto", help="plantseg's; the peers run in fp32")
    parser.add_argument("--r50", help="a trained model to predict with, in place of random weights")
    parser.add_argument("--yolo", default=sys.executable, help="a Python that has ultralytics")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        benchmark = Benchmark(chosen, Path(temporary))
        for job in chosen.only:
            getattr(benchmark, job)()
