"""`plantseg.load_model`: a model to call from Python, with no output folder."""

from pathlib import Path
from typing import Any

from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import find_model
from plantseg.inference.predictor import Predictor
from plantseg.settings import Assignments
from plantseg.task import PredictOptions
from plantseg.tasks import DEFAULT_TASKS


def load_model(
    model: str | Path | None = None,
    *,
    task: str | None = None,
    tta: bool = False,
    tile: int | None = None,
    dpi: float | str | None = None,
    mm_per_pixel: float | None = None,
    allow_coarse: bool = False,
    settings: Assignments = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
) -> Predictor[Any]:
    """Return a function from an image's path to its result."""
    options = PredictOptions.of(locals())
    found = find_model(model, task, DEFAULT_TASKS["predict"])
    return Predictor.of(found, options, Hardware(device, precision, batch_size)).open()
