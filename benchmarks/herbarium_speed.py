"""Seconds per sheet, from file to file: `plantseg predict` beside the usual script.

Usage: python benchmarks/herbarium_speed.py FOLDER_OF_FULL_SIZE_JPEGS

Each runs in its own process on the folder, and then on several copies of it. The difference gives
the time per sheet without start-up, which is what decides a batch of thousands.
"""

import sys
import tempfile
from pathlib import Path

from timing import PLANTSEG, measure

COPIES = 6
PEER = "the usual script"


def main(source: Path, work: Path) -> None:
    sheets = sorted(source.resolve().glob("*.jpg"))
    for copies in (1, COPIES):
        (work / str(copies)).mkdir()
        for index, sheet in enumerate(sheets * copies):
            (work / f"{copies}/{index}.jpg").symlink_to(sheet)
    script = Path(__file__).with_name("usual_script.py")
    commands = {
        PEER: lambda folder, out: [sys.executable, script, folder, out],
        "plantseg": lambda folder, out: [*PLANTSEG, "predict", folder, "--out", out, "--quiet"],
    }
    per_sheet = {}
    for name, command in commands.items():
        measure(*command(work / "1", work / f"{name}-warm-up"))
        few, many = (measure(*command(work / str(n), work / f"{name}-{n}")) for n in (1, COPIES))
        per_sheet[name] = (many.seconds - few.seconds) / (len(sheets) * (COPIES - 1))
        ratio, count = per_sheet[PEER] / per_sheet[name], len(sheets) * COPIES
        print(
            f"{name:17} {per_sheet[name]:.3f} s a sheet ({ratio:.1f}×); "
            f"{many.seconds:.1f} s for {count} with start-up; {many.megabytes:.0f} MB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
