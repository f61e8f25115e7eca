"""Time every feature beside its floor: from the command line, from Python and on the review page.

Usage, from a clone with the `test` and `geo` extras: python benchmarks/features [PATTERN...]
A pattern such as 'prep*' picks features; --list names them. The inputs are generated.

Times are seconds of processor time, on one core. A floor is the least that libraries need for the
same job: to read each input once, run the network as often as it ran, and encode each output once.
The command line's floor adds Python's start and the imports of those libraries. A `!` marks a time
over twice its floor and over a tenth of a second above it.
"""

import argparse
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path

if hasattr(os, "sched_setaffinity"):  # before the libraries count the cores
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
os.environ["OMP_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parents[2] / "tests"))

import floors
from cases import CASES, Case
from inputs import Inputs
from review_steps import REVIEWS, review_steps

import plantseg
from plantseg.runtime.memory import reuse_freed_memory

SIZES = ("small", "large")
OUT = Path("out")


def start(case: Case, inputs: Inputs) -> dict[Path, int]:
    """Make what the case needs, and return the times of the files that are in `out` already."""
    inputs.make(*case.needs)
    shutil.rmtree(OUT, ignore_errors=True)
    if case.after:
        inputs.copy_finished(case.after, OUT)
    return floors.modified(OUT)


def from_python(case: Case, inputs: Inputs) -> tuple[float, float]:
    before = start(case, inputs)
    with floors.timing_calls(case.essential) as essential:
        seconds = floors.seconds_of(lambda: getattr(plantseg, case.command)(**case.arguments))
    written = [path for path, time in floors.modified(OUT).items() if before.get(path) != time]
    return seconds, sum(essential) + floors.seconds_of(case.reading) + floors.writing(written)


def from_the_command_line(case: Case, inputs: Inputs) -> float:
    start(case, inputs)
    command = [sys.executable, "-m", "plantseg", *case.command_line(), "--quiet"]
    return floors.seconds_of(lambda: subprocess.run(command, check=True))


def measure(name: str, work: Path, sizes: list[str]) -> Iterator[tuple[str, float, float]]:
    for size in sizes:
        (work / size).mkdir(parents=True, exist_ok=True)
        with chdir(work / size):
            inputs = Inputs(large=size == "large")
            if name in REVIEWS:
                for step, seconds, floor in review_steps(REVIEWS[name], inputs):
                    yield f"{size}: {step}", seconds, floor
                continue
            case = CASES[name]
            if case.only not in (None, size):
                continue
            if size == "small" and not case.only:
                from_python(case, inputs)  # the first call in a process pays for its imports
            seconds, floor = from_python(case, inputs)
            yield f"{size}, from Python", seconds, floor
            if size == "small":
                seconds = from_the_command_line(case, inputs)
                yield "small, from start to exit", seconds, floor + floors.starting(case.libraries)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--work", type=Path, help="keep the inputs here, for the next run")
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args()
    names = [n for n in (*CASES, *REVIEWS) if any(fnmatch(n, p) for p in options.patterns)]
    if options.list or not names:
        print(*(names or [*CASES, *REVIEWS]), sep="\n")
        return int(not names)
    reuse_freed_memory()
    logging.getLogger("plantseg").setLevel(logging.ERROR)
    failed = False
    print(f"{'Feature':22} {'Input':42} {'Seconds':>8} {'Floor':>8} {'Ratio':>6}")
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        for name in names:
            try:
                for way, seconds, floor in measure(name, work, options.sizes):
                    mark = " !" if seconds > max(2 * floor, floor + 0.1) else ""
                    figures = f"{seconds:8.3f} {floor:8.3f} {seconds / floor:6.1f}"
                    print(f"{name:22} {way:42} {figures}{mark}", flush=True)
            except Exception:
                traceback.print_exc()
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
