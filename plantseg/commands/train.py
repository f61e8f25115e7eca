"""`plantseg train`: settle the settings, the data and the starting weights, then fit."""

from pathlib import Path

from plantseg.datasets.dataset import open_dataset
from plantseg.errors import UsageError
from plantseg.io.documents import parse_assignments, read_yaml
from plantseg.nn.device import choose_compute
from plantseg.reports.report import Report
from plantseg.settings import Assignments, merge
from plantseg.tasks import task_of_data
from plantseg.training.model_init import ModelInit
from plantseg.training.run import TrainingRun
from plantseg.training.trainer import Trainer


def train(
    task: str | None = None,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    settings: Assignments = None,
    arch: str | None = None,
    backbone: str | None = None,
    init: str | Path | None = None,
    seed: int | None = None,
    max_minutes: float | None = None,
    trainer: str = "plantseg",
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> Report:
    """Train a model. `settings` is what `--set` gives, and outranks the YAML file `config`."""
    if resume and overwrite:
        raise UsageError("--resume keeps a run and --overwrite discards it; pass only one")
    if max_minutes is not None and not max_minutes > 0:
        raise UsageError("--max-minutes must be more than 0")
    trainer_type = _trainer_type(trainer, max_minutes)
    flags = {"arch": arch, "backbone": backbone, "init": init and str(init), "seed": seed}
    chosen = merge(
        read_yaml(Path(config)) if config else {},
        {key: value for key, value in flags.items() if value is not None},
        dict(parse_assignments(settings)),
    )
    recipe_task = chosen.pop("task", None)
    if task and recipe_task and task != recipe_task:
        raise UsageError(f"the settings are for the task {recipe_task}, not {task}")
    task = task or recipe_task or (task_of_data(Path(data)) if data else None)
    start = ModelInit(task, chosen)
    compute, task = choose_compute(device, precision), start.task.name
    dataset = open_dataset(Path(data or f"data/{task}"), start.task)
    path = Path(out or f"runs/{task}-{start.settings.network_name}")
    return TrainingRun(start, dataset, path, compute, max_minutes, trainer_type).run(
        resume, overwrite
    )


def _trainer_type(name: str, max_minutes: float | None) -> type[Trainer]:
    if name == "plantseg":
        return Trainer
    if name != "detectron2":
        raise UsageError(f"unknown --trainer {name!r}; choose plantseg or detectron2")
    if max_minutes is not None:
        raise UsageError(
            "--trainer detectron2 counts in steps; use --set epochs=N, not --max-minutes"
        )
    try:
        from plantseg.training.detectron2 import Detectron2Trainer
    except ImportError as error:
        raise UsageError(
            f"--trainer detectron2 needs detectron2, which pip cannot install ({error}).\n"
            "In plantseg's source folder, run `conda env create -f environment.yml`."
        ) from error
    return Detectron2Trainer
