"""The tasks by name. No other shared module names them.

A task's `nn` package imports torch, and its `mosaic` package needs the `geo` extra, so each is
loaded only on demand.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantseg.errors import UsageError
from plantseg.task import SPLITS, Task

if TYPE_CHECKING:
    from plantseg.geo.analysis import MosaicAnalysis
    from plantseg.nn.model import Model

PACKAGES = {"herbarium": "plantseg.herbarium", "phenobench": "plantseg.panoptic"}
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


def task_of_data(root: Path) -> str | None:
    """The task whose label folders `root` has, if it has exactly one's."""
    folders = [root, *(root / split for split in SPLITS)]
    names = [
        task.name
        for task in all_tasks()
        if any((folder / layer.name).is_dir() for folder in folders for layer in task.labels.layers)
    ]
    return names[0] if len(names) == 1 else None
