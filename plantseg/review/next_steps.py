"""The commands that turn a review into a better model, spelt out for this folder."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

from plantseg.batch.request import DEFAULT_WEED_CELL, Request
from plantseg.review.folder import Folder
from plantseg.runtime.files import absolute, relative

MINUTES = 5
MAX_INPUTS = 5  # more were given by a pattern, and their folder stands for them


def next_steps(folder: Folder, models: Mapping[str, str]) -> list[str]:
    """Each round has a folder of its own. It is over once its model has predicted an image."""
    job, out = folder.job, folder.store.folder
    if job["command"] != "predict":
        return []
    rounds = (Path("runs", f"{absolute(out).name}-round-{number}") for number in count(1))
    used = {absolute(Path(name)) for name in models.values()}
    place = next(path for path in rounds if absolute(path / "model") not in used)
    data, run, model = place / "data", place / "model", models.get(job["model"], job["model"])
    inputs = [relative(absolute(out / name), Path()) for name in job["inputs"]["relative"]]
    if not 0 < len(inputs) <= MAX_INPUTS or not all(Path(name).exists() for name in inputs):
        inputs = [str(folder.root)]
    images = ["--images", folder.given_root] if folder.given_root else []
    # The job records a scale only if its model resamples, and training has to do the same.
    scale = (
        ["--set", f"mm_per_pixel={job['scale']:g}"] if isinstance(job.get("scale"), float) else []
    )
    commands: list[list[object]] = [
        ["prep", out, "--out", data, "--overwrite", *images],
        ["train", "--data", data, "--init", model, "--max-minutes", MINUTES, "--out", run, *scale],
        [
            "predict",
            *inputs,
            "--out",
            out,
            "--model",
            run,
            "--overwrite",
            *_options(folder.arguments),
        ],
    ]
    return [shlex.join(["plantseg", *map(str, words)]) for words in commands]


def _options(arguments: Mapping[str, Any]) -> Iterator[object]:
    """The last run's options again, so that the tables keep their units and metadata."""
    defaults = {field.name: field.default for field in fields(Request)}
    defaults |= {"weed_cell": DEFAULT_WEED_CELL, "spray_buffer": 0}
    for name, value in arguments.items():
        flag, default = name.replace("_", "-"), defaults.get(name)
        if name == "settings":
            pairs = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
            yield from (word for pair in pairs or () for word in ("--set", pair))
        elif isinstance(value, bool):
            yield from [f"--{flag}" if value else f"--no-{flag}"] * (value != (default is True))
        elif value not in (None, default):
            yield from (f"--{flag}", value)
