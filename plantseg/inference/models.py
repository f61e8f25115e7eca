"""Find the model that a user names."""

import logging
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantseg.errors import PlantsegError, UsageError
from plantseg.io.model_file import MODEL_NAME, read_model_header
from plantseg.reports.report import ModelIdentity
from plantseg.runtime.files import file_hash
from plantseg.task.base import Bundled, Task
from plantseg.task.predict import ModelSpec
from plantseg.tasks import all_tasks, get_task, model_class

if TYPE_CHECKING:
    from plantseg.nn.model import Model

log = logging.getLogger(__name__)

WEIGHTS = Path(__file__).parents[1] / "weights"


@dataclass(frozen=True)
class FoundModel:
    identity: ModelIdentity
    file: Path
    spec: ModelSpec
    imported: "Model | None" = None  # another program's checkpoint is known only by loading it

    @property
    def task(self) -> Task[Any]:
        return get_task(self.spec.task)

    def load(self) -> "Model":
        model = self.imported or model_class(self.task).build(self.spec.settings)
        if not self.imported:
            model.load_weights(self.file)
        model.settings, model.with_probabilities = self.spec.settings, self.spec.with_probabilities
        return model


def find_model(
    name: str | Path | None, task: str | None = None, default_task: str | None = None
) -> FoundModel:
    """The named model, which must serve `task` if that is given, or else the bundled one."""
    if name is None:
        announce(bundled := get_task(task or default_task).bundled)
        name = bundled.name
    name, file = _locate(name)
    spec, imported = _read(file)
    if task and get_task(task).name != spec.task:
        raise UsageError(f"{name} is a {spec.task} model, but the task is {task}")
    return FoundModel(ModelIdentity(name=name, hash=file_hash(file)), file, spec, imported)


def announce(bundled: Bundled) -> None:
    """Say which model runs, where the user has named none."""
    log.info("Using the bundled model %s, made for %s.", bundled.name, bundled.purpose)


def _locate(model: str | Path) -> tuple[str, Path]:
    name, bundled = str(model), [name for task in all_tasks() for name in task.bundled_names]
    if name in bundled:
        return name, WEIGHTS / f"{name}.safetensors"
    if name.startswith("hf:"):
        return name, _download(name)
    file = Path(name) / MODEL_NAME if Path(name).is_dir() else Path(name)
    if not file.is_file():
        raise UsageError(
            f"no model at {file}; give a run folder, a model file, hf:OWNER/REPO, "
            f"or a bundled name ({', '.join(bundled)})"
        )
    return name, file


def _read(file: Path) -> "tuple[ModelSpec, Model | None]":
    if header := read_model_header(file):
        task = get_task(header.task)
        layers = [layer.name for layer in task.labels.predicted]
        usual = [not layer.optional for layer in task.labels.predicted]
        trained = list(compress(layers, header.trained_layers or usual))
        return ModelSpec(task.name, task.settings.from_saved(header.settings), trained), None
    for task in all_tasks():
        if imported := model_class(task).from_checkpoint(file):
            return imported.spec, imported
    raise UsageError(f"{file} is not a model that plantseg reads, or it is damaged")


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.removeprefix("hf:").partition("@")
    try:
        return Path(hf_hub_download(repository, MODEL_NAME, revision=revision or None))
    except Exception as error:  # the hub's client raises its own errors and its transport's
        cause = str(error).strip().partition("\n")[0]
        raise PlantsegError(f"cannot fetch {MODEL_NAME} from {name}: {cause}") from error
