"""The options of a folder's latest run, which `review` needs to keep its tables up to date."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from plantseg.batch.request import Request
from plantseg.imaging.scale import MM_PER_INCH
from plantseg.reports.report import REPORT_NAME
from plantseg.runtime.files import BOOKKEEPING, absolute, relative, write_atomically

ARGUMENTS = f"{BOOKKEEPING}/arguments.json"
PATHS = ("plots", "metadata", "submission")  # saved from the folder, so that both can move
OF_ONE_RUN = ("command", "inputs", "out", "model", "task", "shard", "overwrite", "fail_over")
HARDWARE = ("device", "precision", "batch_size", "compile")


def save_arguments(request: Request, folder: Path) -> None:
    names = [field.name for field in fields(request) if field.name not in OF_ONE_RUN + HARDWARE]
    values = {name: getattr(request, name) for name in names}
    values |= {name: relative(Path(values[name]), folder) for name in PATHS if values[name]}
    write_atomically(folder / ARGUMENTS, json.dumps(values, indent=2, default=str).encode())


def read_arguments(folder: Path) -> dict[str, Any]:
    """Some may be missing: a folder of 0.2 or earlier has only what its report says."""
    if not (folder / ARGUMENTS).exists():
        return _reported(folder)
    values = json.loads((folder / ARGUMENTS).read_bytes())
    paths = {name: absolute(folder / values[name]) for name in PATHS if values.get(name)}
    return values | {name: relative(path, Path()) for name, path in paths.items()}


def _reported(folder: Path) -> dict[str, Any]:
    if not (folder / REPORT_NAME).exists():
        return {}
    settings = json.loads((folder / REPORT_NAME).read_bytes())["settings"]
    source, mm = settings.pop("scale_source", None), settings.pop("mm_per_pixel", None)
    if source == "mm-per-pixel":
        settings["mm_per_pixel"] = mm
    elif source:
        settings["dpi"] = round(MM_PER_INCH / mm, 6) if mm else source
    names = {field.name for field in fields(Request)} - {*OF_ONE_RUN, *HARDWARE}
    return {name: value for name, value in settings.items() if name in names}
