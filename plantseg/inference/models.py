"""From what the user calls a model to a loaded one."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantseg.errors import PlantsegError, UsageError
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.inference.predictor import Predictor
from plantseg.io.model_file import MODEL_NAME, read_model_file
from plantseg.nn.device import choose_compute
from plantseg.nn.model import Model
from plantseg.reports.report import ModelIdentity
from plantseg.runtime.files import absolute, file_hash
from plantseg.task import Task, all_tasks, get_task

log = logging.getLogger(__name__)

WEIGHTS = Path(__file__).parents[1] / "weights"


@dataclass(frozen=True)
class ChosenModel:
    identity: ModelIdentity
    file: Path


@dataclass(frozen=True)
class LoadedModel:
    engine: Task[Any]
    model: Model[Any]


def load_model(
    model: str | Path | None = None,
    *,
    task: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    tta: bool = False,
    mm_per_pixel: float | None = None,
) -> Predictor[Any]:
    """A function from an image's path to its segmentation, for use without output folders."""
    compute = choose_compute(device, precision)
    loaded = open_model(choose_model(model, task, "herbarium"), task).model
    resampling = Resampling(loaded.resolution, Scale.from_options(None, mm_per_pixel))
    return Predictor(loaded, compute, tta, resampling=resampling)


def choose_model(
    name: str | Path | None, task: str | None, default_task: str | None = None
) -> ChosenModel:
    """The named model, or else the task's bundled one. This finds it, and does not load it."""
    if name is None:
        engine = get_task(task or default_task)
        name = engine.bundled.name
        log.info("Using the bundled model %s, made for %s.", name, engine.bundled.purpose)
    name, path = _locate(str(name))
    return ChosenModel(ModelIdentity(name=name, hash=file_hash(path)), path)


def open_model(chosen: ChosenModel, task: str | None, to_train: bool = False) -> LoadedModel:
    """The model must serve `task`, if that is given."""
    wanted = get_task(task) if task else None
    name = chosen.identity.name
    engine, model = _read(chosen.file)
    if wanted and wanted is not engine:
        raise UsageError(f"{name} is a {engine.task} model, but the task is {wanted.task}")
    if not to_train:
        if not any(map(model.knows, engine.prediction.layers)):
            raise UsageError(f"{name} holds only starting weights; give it to `train` as --init")
        model.fuse()
    return LoadedModel(engine, model)


def _locate(name: str) -> tuple[str, Path]:
    """A name for the model that works from any folder, and its file."""
    bundled = [engine.bundled.name for engine in all_tasks()]
    if name in bundled:
        return name, WEIGHTS / f"{name}.safetensors"
    if name.startswith("hf:"):
        return name, _download(name)
    path = absolute(Path(name))
    file = path / MODEL_NAME if path.is_dir() else path
    if not file.is_file():
        raise UsageError(
            f"no model at {file}; give a run folder, a model file, hf:OWNER/REPO, "
            f"or a bundled name ({', '.join(bundled)})"
        )
    return str(path), file


def _read(path: Path) -> tuple[Task[Any], Model[Any]]:
    file = read_model_file(path)
    if file is None:
        for engine in all_tasks():
            if imported := engine.import_checkpoint(path):
                return engine, imported
        raise UsageError(f"{path} is not a model that plantseg reads, or it is damaged")
    engine = get_task(file.task)
    model = engine.build_model(engine.settings_type.resolve(file.settings))
    try:
        model.load_state_dict(file.weights)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise UsageError(f"the weights in {path} do not fit its network: {detail}") from error
    return engine, model


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.removeprefix("hf:").partition("@")
    try:
        return Path(hf_hub_download(repository, MODEL_NAME, revision=revision or None))
    except Exception as error:  # the hub's client raises its own errors and its transport's
        cause = str(error).strip().partition("\n")[0]
        raise PlantsegError(f"cannot fetch {MODEL_NAME} from {name}: {cause}") from error
