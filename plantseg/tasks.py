"""The tasks by name. No other shared module names them.

A task's `nn` package imports torch, and its `mosaic` package needs the `geo` extra, so each is
loaded only on demand.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantseg.errors import UsageError
from plantseg.task.base import Task
from plantseg.task.labels import SPLITS

if TYPE_CHECKING:
    from plantseg.geo.analysis import MosaicAnalysis
    from plantseg.nn.model import Model

PACKAGES = {"herbarium": "plantseg.herbarium", "phenobench": "plantseg.field"}
DEFAULT_TASKS = {"predict": "herbarium", "count-leaves": "phenobench"}  # by command


def get_task(name: str | None) -> Task[Any]:
    if name is None or name not in PACKAGES:
        problem = f"unknown task {name!r}" if name else "nothing here says which task is meant"
        raise UsageError(f"{problem}; give --task {' or '.join(PACKAGES)}")
    return import_module(f"{PACKAGES[name]}.task").TASK


def all_tasks() -> list[Task[Any]]:
    return [get_task(name) for name in PACKAGES]


def model_class(task: Task[Any]) -> "type[Model]":
    return import_module(f"{PACKAGES[task.name]}.nn.model").MODEL


def mosaic_analysis(task: Task[Any]) -> "type[MosaicAnalysis[Any]]":
    return import_module(f"{PACKAGES[task.name]}.mosaic.analysis").ANALYSIS


def task_of_data(*roots: Path) -> str | None:
    """The task whose label folders the datasets have, if they have exactly one's.

    One task's optional layer may be another's usual one, and so decides nothing alone.
    """
    folders = [root / split for root in roots for split in ("", *SPLITS)]
    layers = {task.name: task.labels.layers for task in all_tasks()}
    found = {
        x.name
        for own in layers.values()
        for x in own
        if any((f / x.name).is_dir() for f in folders)
    }
    names = [
        name
        for name, own in layers.items()
        if found <= {x.name for x in own} and any(x.name in found and not x.optional for x in own)
    ]
    return names[0] if len(names) == 1 else None
