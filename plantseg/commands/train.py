"""`plantseg train`: settle the settings, the data and the starting weights, then fit."""

from pathlib import Path

from plantseg.datasets.dataset import open_dataset, restore
from plantseg.errors import UsageError
from plantseg.io.documents import parse_assignments, read_yaml
from plantseg.nn.device import choose_compute
from plantseg.reports.report import Report
from plantseg.settings import Assignments, merge
from plantseg.tasks import task_of_data
from plantseg.training.model_init import ModelInit
from plantseg.training.run import TrainingRun, trainer_class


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
        raise UsageError("--resume goes on with a run and --overwrite starts anew; pass only one")
    loop = trainer_class(trainer, max_minutes)
    flags = {"arch": arch, "backbone": backbone, "init": init and str(init), "seed": seed}
    chosen = merge(
        read_yaml(Path(config)) if config else {},
        {key: value for key, value in flags.items() if value is not None},
        dict(parse_assignments(settings)),
    )
    recipe_task = chosen.pop("task", None)
    if task and recipe_task and task != recipe_task:
        raise UsageError(f"the settings are for the task {recipe_task}, not {task}")
    if data:
        restore(Path(data))
    start = ModelInit(task or recipe_task or (task_of_data(Path(data)) if data else None), chosen)
    compute, task = choose_compute(device, precision), start.task.name
    dataset = open_dataset(Path(data or f"data/{task}"), start.task)
    path = Path(out or f"runs/{task}-{start.settings.network_name}")
    run = TrainingRun(start, dataset, path, compute, overwrite, max_minutes)
    # A run that an earlier release began goes on with the command that began it.
    if not (resume and run.folder.store.job):
        for problem in start.ignored(bool(dataset.split("val"))).values():
            raise UsageError(problem)
    return run.run(resume, loop)
