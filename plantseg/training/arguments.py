"""What a run was started with, beyond its job, so that `--resume` needs only its folder."""

import json
from pathlib import Path
from typing import Any

from plantseg.io.documents import read_json
from plantseg.reports.report import REPORT_NAME, Report
from plantseg.runtime.files import BOOKKEEPING, absolute, relative, write_atomically
from plantseg.training.model_init import ModelInit
from plantseg.training.options import RunOptions

ARGUMENTS = f"{BOOKKEEPING}/arguments.json"
# The cures for running out of memory must not cost the run.
FREE_ON_RESUME = {"micro_batch", "checkpoint_activations"}


def save_arguments(folder: Path, start: ModelInit, options: RunOptions) -> None:
    """Paths are saved as typed and also from the folder, so that either or both can move."""
    keys = {"init", *FREE_ON_RESUME, *({"best"} & start.chosen.keys())}
    values = options.given() | start.settings.model_dump(include=keys)
    places: dict[str, Any] = {}
    if options.data:
        places["data"] = [relative(Path(source.path), folder) for source in options.data]
    if start.parent and Path(values["init"]).exists():
        places["init"] = relative(Path(values["init"]), folder)
    content = json.dumps(values | {"from_folder": places}, indent=2)
    write_atomically(folder / ARGUMENTS, content.encode())


def read_arguments(folder: Path) -> dict[str, Any]:
    """Some may be missing: a run of 0.2 or earlier has only what its report says."""
    if not (folder / ARGUMENTS).exists():
        return _reported(folder)
    values = read_json(folder / ARGUMENTS)
    places = values.pop("from_folder")
    if "init" in places:
        values["init"] = _followed(values["init"], folder / places["init"])
    if ways := places.get("data"):
        sources = RunOptions(data=values["data"]).data
        values["data"] = [
            source.model_dump() | {"path": _followed(source.path, folder / way)}
            for source, way in zip(sources, [ways] if isinstance(ways, str) else ways, strict=True)
        ]
    return values


def _followed(typed: str, beside_run: Path) -> str:
    place = absolute(beside_run)
    return relative(place, Path()) if place.exists() and place != absolute(Path(typed)) else typed


def _reported(folder: Path) -> dict[str, Any]:
    settings = Report.load(folder).settings if (folder / REPORT_NAME).exists() else {}
    return {key: settings[key] for key in ("data", "trainer", *FREE_ON_RESUME) if key in settings}
