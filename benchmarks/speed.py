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

HERE = Path(__file__).parent
JOBS = ("r50", "compact", "step", "eval", "sheets", "start")


class Benchmark:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work = options, work
        self.hardware = ["--device", options.device, "--precision", options.precision]
        self.more = 1 if options.device == "cpu" else 16  # a GPU needs more work to be timed on
        self.tiles = sorted((options.tiles / "images").resolve().iterdir())
        self.scans = sorted(options.sheets.resolve().glob("*.jpg"))
        self.r50_file = work / "r50.safetensors"
        measure(sys.executable, HERE / "workloads.py", work)
        files = (options.r50 or self.r50_file, self.tiles[0], self.scans[0])
        self.floor = self.script("arithmetic.py", options.device, options.precision, *files)
        print("{precision} matrix products: {speed:,.0f} GFLOP/s".format(**self.floor))

    def r50(self) -> None:
        cost = self.predict(self.tiles, 2, 6, "--model", self.options.r50 or self.r50_file)
        self.show("predict, r50", cost, self.peer_forward, self.floor["r50"])

    def compact(self) -> None:
        cost = self.predict(self.tiles, 4, 52, "--task", "phenobench")
        self.show("predict, field-rosettes", cost, self.peer_forward, self.floor["compact"])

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

        theirs = self.script("peers/devkit.py", self.work / "fields", self.work / "predictions")
        theirs["seconds"] /= len(list(self.work.glob("fields/val/images/*")))
        self.show("eval --predictions", self.per_image(command, 2, 102), theirs)

    def sheets(self) -> None:
        def command(count: int, folder: Path) -> list[object]:
            script, scans = HERE / "peers/usual_script.py", link(self.scans, count, folder / "in")
            return [sys.executable, script, scans, folder / "out", self.options.device]

        few = len(self.scans)
        theirs, ours = (
            self.per_image(command, few, 3 * few),
            self.predict(self.scans, few, 11 * few),
        )
        self.show("predict, sheets", ours, theirs, self.floor["sheets"])

    def start(self) -> None:
        def first_mask(run: int) -> Cost:
            out = ["--out", self.work / f"first-{run}", "--quiet"]
            return measure(*PLANTSEG, "predict", self.scans[0], *out, *self.hardware)

        for name, run in (
            ("--help", lambda _: measure(*PLANTSEG, "--help")),
            ("one sheet", first_mask),
        ):
            seconds = statistics.median(run(number).seconds for number in range(5))
            print(f"{name}, from start to exit: {seconds:.2f} s")

    @cached_property
    def peer_forward(self) -> dict:
        options = self.options
        arguments = ("forward", options.tiles, options.device, 2 * self.more)
        return self.script("peers/mask2former.py", *arguments)

    def predict(self, images: Sequence[Path], few: int, many: int, *flags: object) -> dict:
        def command(count: int, folder: Path) -> list[object]:
            files = [link(images, count, folder / "in"), "--out", folder / "out"]
            return [*PLANTSEG, "predict", *files, *flags, *self.hardware, "--quiet"]

        return self.per_image(command, few * self.more, many * self.more)

    def per_image(self, command: Callable[[int, Path], list[object]], few: int, many: int) -> dict:
        short, long = (
            measure(*command(count, Path(tempfile.mkdtemp(dir=self.work)))) for count in (few, many)
        )
        return {
            "seconds": (long.seconds - short.seconds) / (many - few),
            "megabytes": long.megabytes,
        }

    def script(self, name: str, *arguments: object) -> dict:
        cost = measure(sys.executable, HERE / name, *arguments)
        found = json.loads(cost.printed.splitlines()[-1])
        return found | {"megabytes": cost.megabytes}

    def show(self, work: str, ours: dict, theirs: dict, gflop: float | None = None) -> None:
        line = f"{work}: {ours['seconds']:.3f} s against {theirs['seconds']:.2f} s"
        line += f" ({theirs['seconds'] / ours['seconds']:.1f}×)"
        line += f"; {ours['megabytes']:,.0f} MB against {theirs['megabytes']:,.0f}"
        if ours.get("gpu_megabytes"):
            line += (
                f"; on the GPU, {ours['gpu_megabytes']:,.0f} against {theirs['gpu_megabytes']:,.0f}"
            )
        if gflop:
            share = gflop / self.floor["speed"] / ours["seconds"]
            line += f"; {gflop:.0f} GFLOP, {share:.0%} of the floor"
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
