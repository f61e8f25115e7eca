"""plantseg beside what people would use instead, each in a process of its own.

TILES is a PhenoBench split with at least one fully labelled tile, and SHEETS a folder of full-size
JPEG scans. plantseg's commands run from file to file with their defaults, on a few images and then
on more; the difference is the time for an image without start-up, which is what decides a batch.
It needs the `test` extra.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from timing import PLANTSEG, Cost, measure

from plantseg.inference.backends.base import has_bf16

HERE = Path(__file__).parent
JOBS = ("r50", "compact", "step", "eval", "sheets", "start")
Command = Callable[[int, Path], list[object]]  # for so many images, in an empty folder


class Benchmark:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work = options, work
        self.hardware = ["--device", options.device, "--precision", options.precision]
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

    def compact(self) -> None:
        cost = self.predict(self.tiles, 4, 52, "--task", "phenobench")
        floor = self.floor("field-rosettes", self.tiles[0])
        self.show("predict, field-rosettes", cost, self.peer_forward, floor)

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
        theirs["seconds"] /= len(list(self.work.glob("fields/val/images/*")))
        self.show("eval --predictions", self.per_image(command, 2, 202), theirs)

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
            "megabytes": long.megabytes,
        }

    def script(self, name: str, *arguments: object) -> dict:
        cost = measure(sys.executable, HERE / name, *arguments)
        found = json.loads(cost.printed.splitlines()[-1])
        return found | {"megabytes": cost.megabytes}

    def show(self, work: str, ours: dict, theirs: dict, floor: dict | None = None) -> None:
        line = f"{work}: {ours['seconds']:.3f} s against {theirs['seconds']:.2f} s"
        line += f" ({theirs['seconds'] / ours['seconds']:.1f}×)"
        line += f"; {ours['megabytes']:,.0f} MB against {theirs['megabytes']:,.0f}"
        if ours.get("gpu_megabytes"):
            line += (
                f"; on the GPU, {ours['gpu_megabytes']:,.0f} against {theirs['gpu_megabytes']:,.0f}"
            )
        if floor:
            share = floor["gflop"] / floor["speed"] / ours["seconds"]
            line += f"; {share:.0%} of the floor"
            line += " ({gflop:.0f} GFLOP at {speed:,.0f} a second, in {precision})".format(**floor)
        print(line, flush=True)


def link(files: Sequence[Path], count: int, folder: Path) -> Path:
    folder.mkdir(parents=True)
    for number in range(count):
        file = files[number % len(files)]
        (folder / f"{number}{file.suffix}").symlink_to(file)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiles", type=Path, metavar="TILES")
    parser.add_argument("sheets", type=Path, metavar="SHEETS")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto", help="plantseg's; the peers run in fp32")
    parser.add_argument("--r50", help="a trained model to predict with, in place of random weights")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        benchmark = Benchmark(chosen, Path(temporary))
        for job in chosen.only:
            getattr(benchmark, job)()
