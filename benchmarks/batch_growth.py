"""How time per image and memory grow from 2,000 small images to 20,000, and what a rerun costs.

Usage: python benchmarks/batch_growth.py [options for `plantseg predict`]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import PLANTSEG, measure

from plantseg.herbarium.synthetic.sheet import generate_sheet

with tempfile.TemporaryDirectory() as folder:
    sheets = [generate_sheet(np.random.default_rng(seed), 128).image for seed in range(20)]
    small = [Image.fromarray(sheet).resize((28, 42)) for sheet in sheets]
    for count in (2_000, 20_000):
        images, out = Path(folder, f"in-{count}"), Path(folder, f"out-{count}")
        images.mkdir()
        for index in range(count):
            small[index % len(small)].save(images / f"{index:05}.jpg")
        command = [*PLANTSEG, "predict", images, "--out", out, "--quiet", *sys.argv[1:]]
        first = measure(*command)
        working = json.loads((out / "report.json").read_text())["seconds"]  # less Python's imports
        print(
            f"{count:6,} images: {working / count * 1000:.2f} ms each, {first.megabytes:.0f} MB, "
            f"report.html {(out / 'report.html').stat().st_size / 1000:.0f} kB, "
            f"again in {measure(*command).seconds:.1f} s"
        )
