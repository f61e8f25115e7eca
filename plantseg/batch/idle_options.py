"""Refuse an option that would have no effect. A kept one is left, as it may serve later inputs."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from plantseg.batch.options import Request
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.read import read_image
from plantseg.task.base import Task
from plantseg.tasks import all_tasks


def refuse_other_tasks_options(request: Request, given: Collection[str], task: Task[Any]) -> None:
    own = task.options(request.command)
    declared = (options for other in all_tasks() for options in other.options(request.command))
    for options in declared:
        for name, field in options.model_fields.items():
            value = getattr(request, name)
            is_asked = value is True or value != field.default
            is_shared = name in Request.model_fields  # `MosaicInputs` says what those are for
            if options not in own and name in given and is_asked and not is_shared:
                flag = request.flag(name, on=value is not False)
                raise UsageError(f"{flag} has no effect on the {task.name} task")


def refuse_idle_on_photographs(
    request: Request, given: Collection[str], task: Task[Any], paths: Iterable[Path]
) -> None:
    """For a batch that has no mosaic."""
    for name in task.mosaics.options.model_fields if task.mosaics else ():
        if name in given:
            raise UsageError(f"{request.flag(name)} is for mosaics, and no input is one")
    if "dpi" in given and request.dpi == "file" and not any(map(_may_have_dpi, paths)):
        raise UsageError(
            "--dpi file has no effect, as no image has resolution tags that agree; "
            "give --dpi a number, or leave it out"
        )


def _may_have_dpi(path: Path) -> bool:
    try:
        return read_image(path, fit=(1, 1)).dpi is not None
    except (BadFileError, MemoryError):  # it gets a failed row
        return True
