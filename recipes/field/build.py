"""The whole recipe: train without four fields, fit the context on those, then train on all."""

import logging
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load

import plantseg
from plantseg.nn.device import choose_compute
from plantseg.panoptic.nn.model import PanopticModel
from plantseg.panoptic.settings import PanopticSettings
from plantseg.runtime.files import write_atomically
from recipes.field.context import examples, find_plants, fit_context
from recipes.field.mix import Mix
from recipes.field.sources import Photo
from recipes.field.stock import gather
from recipes.field.train import Training

log = logging.getLogger(__name__)

UNSEEN = ("cauliflower", "beet-midseason", "maize-pale", "maize-oblique")  # in the first stage
PREVIOUS = "58550ff:plantseg/weights/field-rosettes.safetensors"  # as released in 0.2.0
SETTINGS = {"arch": "field", "learning_rate": 1e-3, "seed": 7, "half_weights": True}
TRAINING_QUERIES = 128  # enough for a patch, and quicker


@dataclass(frozen=True)
class Effort:
    first_steps: int = 4840
    steps: int = 18_900
    species: int = 260  # of drawn rosette
    composites: int = 50  # for the context


def build(
    train: Sequence[Photo],
    val: Sequence[Photo],
    seedlings: Path,
    out: Path,
    init: str,
    effort: Effort,
) -> Path:
    """Write `first-stage.safetensors` and `field-rosettes.safetensors`, and return the latter."""
    out.mkdir(parents=True, exist_ok=True)
    training = Training(
        _starting_model(init), choose_compute("auto", "auto"), effort.steps, out / "state.pt"
    )
    first, final = out / "first-stage.safetensors", out / "field-rosettes.safetensors"
    if not first.exists():
        seen = [photo for photo in train if photo.field not in UNSEEN]
        training.run(Mix(seen, gather(seen, seedlings, effort.species)), effort.first_steps)
        _save(training.average, first, {})

    mix = Mix(train, gather(train, seedlings, effort.species))
    unseen = [*val, *(photo for photo in train if photo.field in UNSEEN)]
    plants = find_plants(plantseg.load_model(first), examples(unseen, mix.stock, effort.composites))
    context = {"context": fit_context(plants).model_dump()}
    log.info("%s", context)

    training.run(mix, effort.steps)
    _save(training.average, final, context)
    return final


def _starting_model(init: str) -> PanopticModel:
    """`init` is `previous`, `imagenet` or `none`."""
    model = PanopticModel(PanopticSettings.resolve(SETTINGS | {"queries": TRAINING_QUERIES}))
    if init == "previous":
        shown = subprocess.check_output(["git", "show", PREVIOUS], cwd=Path(__file__).parent)
        model.load_state_dict(load(shown), strict=False)  # it lacks the wide context
    elif init == "imagenet":
        model.load_pretrained(init)
    # These see the most pixels and have the least to learn, so training them is poor value.
    for name in ("backbone.conv1", "backbone.bn1", "semantics.contrasts"):
        model.network.get_submodule(name).requires_grad_(init == "none")
    return model


def _save(trained: PanopticModel, path: Path, settings: dict[str, dict[str, float]]) -> None:
    model = PanopticModel(PanopticSettings.resolve(SETTINGS | settings))
    model.load_state_dict(trained.state_dict())
    write_atomically(path, model.serialize())
