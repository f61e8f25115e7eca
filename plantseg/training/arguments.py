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
    values = options.model_dump(exclude_none=True) | start.settings.model_dump(include=keys)
    paths = ["data", "init"] if start.parent and Path(values["init"]).exists() else ["data"]
    from_folder = {key: relative(Path(values[key]), folder) for key in paths if key in values}
    content = json.dumps(values | {"from_folder": from_folder}, indent=2)
    write_atomically(folder / ARGUMENTS, content.encode())


def read_arguments(folder: Path) -> dict[str, Any]:
    """Some may be missing: a run of 0.2 or earlier has only what its report says."""
    if not (folder / ARGUMENTS).exists():
        return _reported(folder)
    values = read_json(folder / ARGUMENTS)
    for key, way in values.pop("from_folder").items():
        place = absolute(folder / way)
        if place.exists() and place != absolute(Path(values[key])):
            values[key] = relative(place, Path())
    return values


def _reported(folder: Path) -> dict[str, Any]:
    settings = Report.load(folder).settings if (folder / REPORT_NAME).exists() else {}
    return {key: settings[key] for key in ("data", "trainer", *FREE_ON_RESUME) if key in settings}
