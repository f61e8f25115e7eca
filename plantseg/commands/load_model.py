"""`plantseg.load_model`: a model to call from Python, with no output folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from plantseg.commands.arguments import command
from plantseg.errors import UsageError
from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import find_model
from plantseg.inference.predictor import Predictor
from plantseg.settings import Assignments
from plantseg.task.predict import PredictOptions
from plantseg.tasks import DEFAULT_TASKS


@command
def load_model(
    model: str | Path | None = None,
    *,
    task: str | None = None,
    tta: bool = False,
    tile: int | None = None,
    dpi: float | str | None = None,
    mm_per_pixel: float | None = None,
    marker: str | None = None,
    allow_coarse: bool = False,
    settings: Assignments = None,
    leaves: bool = False,
    organs: bool = False,
    probabilities: bool = False,
    force: bool = False,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
) -> Predictor[Any]:
    """Return a function from an image, or from several, to its `Prediction`."""
    arguments = {name: value for name, value in locals().items() if name != "model"}
    options = PredictOptions.of(arguments)
    found = find_model(model, task, DEFAULT_TASKS["predict"])
    found = replace(found, spec=replace(found.spec, with_probabilities=probabilities))
    offered = found.task.measurements["predict"]
    layers = [m.layer for m in offered if m.layer and m.switch and arguments.get(m.switch)]
    for switch in ("leaves", "organs"):
        if arguments[switch] and all(m.switch != switch for m in offered):
            raise UsageError(f"{switch}=True has no effect on the {found.task.name} task")
    hardware = Hardware(device, precision, batch_size, compile)
    predictor = Predictor.of(found, options, hardware, layers).open()
    predictor.loaded_with, predictor.force = arguments, force
    return predictor
