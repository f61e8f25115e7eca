"""The commands that learn from a review, spelt out for this folder.

The page runs the very commands that it shows.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from plantseg.datasets.predictions import checked_areas
from plantseg.errors import UsageError
from plantseg.reports.report import Report
from plantseg.review.catalogue import Catalogue
from plantseg.review.folder import Folder
from plantseg.runtime.files import absolute, relative
from plantseg.store.paths import is_same_file
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import ACCEPTED, CORRECTED

Words = list[str]  # what follows `plantseg`
FROM_IMAGES: Sequence[object] = "--max-minutes", 5
# A few windows are too little to train a backbone on, and the steps are quicker without it.
FROM_CLICKS: Sequence[object] = (
    *("--max-minutes", 1.5, "--set", "epochs=1", "--set", "epoch_size=800"),
    *("--set", "freeze=[backbone]"),
)
NAMED_BY = 3  # the last parts of an output folder's path, which name its rounds
MAX_INPUTS = 5  # more were given by a pattern, and their folder is shown for them


class Step(NamedTuple):
    title: str
    words: Words

    @property
    def command(self) -> str:
        return shlex.join(["plantseg", *self.words])


@dataclass(frozen=True)
class Round:
    """It has a folder of its own, and is over once the batch has been predicted with its model."""

    steps: list[Step]  # the last predicts the batch again, and the one before it trains
    model: Path
    layer: str | None  # the optional layer whose model it trains

    @classmethod
    def next(cls, folder: Folder, catalogue: Catalogue, windows: Path | None) -> "Round":
        """`windows` is a dataset of clicks. With nothing to learn from, the error says why."""
        out, place = folder.store.folder, _place(folder, catalogue)
        steps, options = [], list(FROM_CLICKS)
        if _has_reviewed_images(folder, catalogue):
            images = ["--images", folder.given_root] if folder.given_root else []
            words = _words("prep", out, "--out", place / "data", "--overwrite", *images)
            steps.append(Step("Make a dataset of what you accepted or corrected.", words))
            options = list(FROM_IMAGES)
            # The job records a scale only if its model resamples, and training has to do the same.
            if isinstance(scale := folder.job.get("scale"), float):
                options += "--set", f"mm_per_pixel={scale:g}"
        if windows:
            words = _words("prep", windows, "--out", place / "windows", "--overwrite")
            steps.append(Step("Make a dataset of the windows in which you clicked.", words))
        if not steps:
            raise UsageError(_nothing_to_learn(folder, catalogue))
        data = [word for step in steps for word in ("--data", step.words[3])]
        layer, second = _second_model(folder, catalogue)
        run, start = place / "model", second or present_model(folder, catalogue)
        # The person compares the models, as a few images can seldom prove a gain.
        train = "train", *data, "--init", start, "--out", run, "--overwrite", "--set", "best=last"
        steps.append(Step("Train the model a little further.", _words(*train, *options)))
        again = [*predict_again(folder, run, MAX_INPUTS), "--overwrite"]
        steps.append(Step("Predict again. What you accepted or corrected stays.", again))
        return cls(steps, run, layer)


def predict_again(folder: Folder, model: str | Path, most_inputs: float = float("inf")) -> Words:
    """The folder's own job, with this model. The folder keeps its other options."""
    out = folder.store.folder
    names = folder.job["inputs"]["relative"]
    inputs = [Path(relative(absolute(out / name), Path())) for name in names]
    # A deleted file must not bring in the rest of its folder. The others keep their names.
    if any(path.is_file() and is_same_file(path.parent, folder.root) for path in inputs):
        inputs = list(filter(Path.exists, inputs))
    if folder.given_root or not (0 < len(inputs) <= most_inputs and all(map(Path.exists, inputs))):
        inputs = [folder.root]
    return predict_with(folder, folder.remote.arguments if folder.remote else inputs, out, model)


def predict_with(folder: Folder, inputs: Sequence[object], out: Path, model: str | Path) -> Words:
    return _words("predict", *inputs, "--out", out, "--model", model, *_job_options(folder))


def present_model(folder: Folder, catalogue: Catalogue) -> str:
    """`predict` may have run in another folder than this server, which its path starts from."""
    name = str(_models(folder, catalogue).get(folder.job["model"], folder.job["model"]))
    if name in folder.task.bundled_names or Path(name).exists():
        return name
    places = (parent / name for parent in absolute(folder.store.folder / "_").parents)
    return next((relative(place, Path()) for place in places if place.exists()), name)


def _models(folder: Folder, catalogue: Catalogue) -> dict[str, str]:
    """Names, by hash. Only the report names a model that found every image reviewed."""
    with suppress(OSError, UsageError):
        if model := Report.load(folder.store.folder).model:
            return {model.hash: model.name} | catalogue.models
    return catalogue.models


def _words(*words: object) -> Words:
    """A path must not pass for an option."""
    return [f"./{x}" if isinstance(x, Path) and str(x)[0] == "-" else str(x) for x in words]


def _place(folder: Folder, catalogue: Catalogue) -> Path:
    """It spares the models of earlier rounds, and of other folders with the same name."""
    out = absolute(folder.store.folder)
    parts = [part for part in Path(relative(out, Path())).parts if part != ".."] or [out.name]
    stem = "-".join([*parts[-NAMED_BY:], "round"])
    models = _models(folder, catalogue).values()
    rounds = (Path(model).parent.name.rpartition("-") for model in models)
    last = max((int(x) for name, _, x in rounds if name == stem and x.isdecimal()), default=0)
    return Path("runs", f"{stem}-{last + 1}")


def _reviewed(folder: Folder, catalogue: Catalogue) -> Iterator[str]:
    for entry in catalogue.entries:
        if catalogue.state(folder, entry) in (ACCEPTED, CORRECTED):
            yield entry.image


def _has_reviewed_images(folder: Folder, catalogue: Catalogue) -> bool:
    if any(image not in catalogue.mosaics for image in _reviewed(folder, catalogue)):
        return True
    return bool(catalogue.mosaics and checked_areas(folder.store, folder.verdicts))


def _nothing_to_learn(folder: Folder, catalogue: Catalogue) -> str:
    clicks = "open an image, press T, and click every crop in a few windows"
    if any(_reviewed(folder, catalogue)):
        return (
            f"One verdict cannot vouch for a whole mosaic. To train on it, {clicks}; "
            "or correct some areas, and mark them as checked."
        )
    advice = "There is nothing to learn from yet. Accept or correct about ten images"
    return (
        f"{advice}, or {clicks}." if folder.task.classifier and not folder.remote else f"{advice}."
    )


def _second_model(folder: Folder, catalogue: Catalogue) -> tuple[str | None, str | None]:
    """An optional layer that was corrected, if any was, and its model. That learns the others."""
    second, corrected = folder.task.second_model, catalogue.corrected_layers
    for layer in folder.task.labels.predicted:
        if second and layer.optional and layer.name in corrected:
            record = ImageRecord.load(folder.store, corrected[layer.name])
            row = (record.predicted or record.tables)["images"][0] if record else {}
            return layer.name, str(row.get(second.column or "") or second.name)
    return None, None


def _job_options(folder: Folder) -> Iterator[object]:
    job = folder.job
    if job.get("tta"):
        yield "--tta"
    if job.get("tile"):
        yield from ("--tile", job["tile"])
    for key, value in (job.get("settings") or {}).items():
        yield from ("--set", f"{key}={value}")
