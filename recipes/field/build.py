"""The whole recipe: train without four fields, then on all, and fit the context on those four."""

import logging
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load, load_file
from torch import Tensor

import plantseg
from plantseg.field.nn.model import PanopticModel
from plantseg.field.settings import PanopticSettings
from plantseg.nn.device import choose_compute
from plantseg.runtime.files import write_atomically
from recipes.field.context import examples, find_plants, fit_context
from recipes.field.mix import Mix
from recipes.field.sources import Photo
from recipes.field.stock import gather
from recipes.field.train import Budget, Training

log = logging.getLogger(__name__)

UNSEEN = ("cauliflower", "beet-midseason", "maize-pale", "maize-oblique")  # in the first stage
PREVIOUS = "58550ff:plantseg/weights/field-rosettes.safetensors"  # as released in 0.2.0
FIRST_STAGE = 0.25  # of the training
SETTINGS = {"arch": "field", "seed": 7, "half_weights": True}
TRAINING = {"queries": 192, "learning_rate": 2e-3, "backbone_rate": 0.3}


@dataclass(frozen=True)
class Effort:
    budget: Budget
    batch_size: int = 32
    species: int = 600  # of drawn rosette
    composites: int = 50  # for the context


def build(
    train: Sequence[Photo],
    val: Sequence[Photo],
    seedlings: Path,
    out: Path,
    init: str,
    effort: Effort,
) -> Path:
    """Write `field-rosettes.safetensors`, and return its path."""
    first, second = out / "first-stage.safetensors", out / "second-stage.safetensors"
    if not second.exists():
        train_stages(starting_model(init, effort), train, seedlings, out, effort)
    stock = gather(train, seedlings, effort.species // 10, effort.budget.workers)
    unseen = [*val, *(photo for photo in train if photo.field in UNSEEN)]
    plants = find_plants(plantseg.load_model(first), examples(unseen, stock, effort.composites))
    context = {"context": fit_context(plants).model_dump()}
    log.info("%s", context)
    _save(load_file(second), final := out / "field-rosettes.safetensors", context)
    return final


def starting_model(init: str, effort: Effort) -> PanopticModel:
    """`init` is `previous`, `imagenet` or `none`."""
    chosen = SETTINGS | TRAINING | {"batch_size": effort.batch_size}
    model = PanopticModel(PanopticSettings.resolve(chosen))
    if init == "previous":
        shown = subprocess.check_output(["git", "show", PREVIOUS], cwd=Path(__file__).parent)
        model.load_state_dict(load(shown), strict=False)  # it lacks the wide context
    elif init == "imagenet":
        model.load_pretrained(init)
    # This sees the most pixels and has the least to learn, so training it is poor value.
    model.network.get_submodule("semantics.contrasts").requires_grad_(False)
    return model


def train_stages(
    model: PanopticModel, photos: Sequence[Photo], seedlings: Path, out: Path, effort: Effort
) -> None:
    """Write `first-stage.safetensors` and `second-stage.safetensors`."""
    out.mkdir(parents=True, exist_ok=True)
    training = Training(model, choose_compute("auto", "auto"), effort.budget, out / "state.pt")
    seen = [photo for photo in photos if photo.field not in UNSEEN]
    for name, used, until, species in (
        ("first-stage", seen, FIRST_STAGE, effort.species // 4),
        ("second-stage", photos, 1, effort.species),
    ):
        if not (path := out / f"{name}.safetensors").exists():
            log.info("Cutting out plants for %s", name)
            training.run(Mix(used, gather(used, seedlings, species, effort.budget.workers)), until)
            _save(training.average.state_dict(), path, {})


def _save(tensors: dict[str, Tensor], path: Path, settings: dict[str, dict[str, float]]) -> None:
    model = PanopticModel(PanopticSettings.resolve(SETTINGS | settings))
    model.load_state_dict(tensors)
    write_atomically(path, model.serialize())
