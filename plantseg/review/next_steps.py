"""The commands that turn a review into a better model, spelt out for this folder."""

import shlex
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

from plantseg.review.folder import Folder
from plantseg.runtime.files import absolute, relative
from plantseg.store.job import Job
from plantseg.store.records import ImageRecord

MINUTES = 5
MAX_INPUTS = 5  # more were given by a pattern, and their folder stands for them


def next_steps(
    folder: Folder, models: Mapping[str, str], corrected: Mapping[str, str]
) -> list[str]:
    """Each round has a folder of its own. It is over once its model has predicted an image.

    `models` are names by hash, and `corrected` has an image for each layer that was edited.
    """
    job, out = folder.job, folder.store.folder
    if job["command"] != "predict":
        return []
    rounds = (Path("runs", f"{absolute(out).name}-round-{number}") for number in count(1))
    used = {absolute(Path(name)) for name in models.values()}
    place = next(path for path in rounds if absolute(path / "model") not in used)
    data, run, model = place / "data", place / "model", models.get(job["model"], job["model"])
    model = _second_model(folder, corrected) or model
    inputs = [relative(absolute(out / name), Path()) for name in job["inputs"]["relative"]]
    if not 0 < len(inputs) <= MAX_INPUTS or not all(Path(name).exists() for name in inputs):
        inputs = [str(folder.root)]
    if folder.remote:
        inputs = folder.remote.arguments
    images = ["--images", folder.given_root] if folder.given_root else []
    # The job records a scale only if its model resamples, and training has to do the same.
    scale = (
        ["--set", f"mm_per_pixel={job['scale']:g}"] if isinstance(job.get("scale"), float) else []
    )
    commands: list[list[object]] = [
        ["prep", out, "--out", data, "--overwrite", *images],
        ["train", "--data", data, "--init", model, "--max-minutes", MINUTES, "--out", run, *scale],
        ["predict", *inputs, "--out", out, "--model", run, "--overwrite", *_options(job)],
    ]
    return [shlex.join(["plantseg", *map(str, words)]) for words in commands]


def _second_model(folder: Folder, corrected: Mapping[str, str]) -> str | None:
    """The model whose optional layer was corrected, if any was. It learns the others too."""
    second = folder.task.second_model
    for layer in folder.task.labels.predicted:
        if second and layer.optional and layer.name in corrected:
            record = ImageRecord.load(folder.store, corrected[layer.name])
            row = (record.predicted or record.tables)["images"][0] if record else {}
            return str(row.get(second.column or "") or second.name)
    return None


def _options(job: Job) -> Iterator[object]:
    """Those that make the job. The folder keeps the others."""
    if job.get("tta"):
        yield "--tta"
    if job.get("tile"):
        yield from ("--tile", job["tile"])
    for key, value in (job.get("settings") or {}).items():
        yield from ("--set", f"{key}={value}")
