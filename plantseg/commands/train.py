"""`plantseg train`: settle the settings, the data and the starting weights, then fit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plantseg.commands.arguments import command
from plantseg.datasets.dataset import restore
from plantseg.errors import UsageError
from plantseg.io.documents import parse_assignments, read_yaml
from plantseg.nn.device import choose_compute
from plantseg.reports.report import Report
from plantseg.runtime.files import listed
from plantseg.settings import Assignments, Settings, flatten, merge
from plantseg.store.folder import Store
from plantseg.tasks import task_of_data
from plantseg.training.arguments import FREE_ON_RESUME, read_arguments
from plantseg.training.data import TrainingData
from plantseg.training.hooks import Callback, Transform
from plantseg.training.mixture import DataSource
from plantseg.training.model_init import ModelInit
from plantseg.training.options import RunOptions
from plantseg.training.run import TrainingRun, recorded_settings, trainer_class
from plantseg.training.trackers import check_trackers


@command
def train(
    task: str | None = None,
    *,
    data: str | Path | Sequence[str | Path] | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    settings: Assignments = None,
    arch: str | None = None,
    backbone: str | None = None,
    init: str | Path | None = None,
    seed: int | None = None,
    max_minutes: float | None = None,
    trainer: str | None = None,
    track: str | Sequence[str] | None = None,
    transform: Transform | None = None,
    callback: Callback | None = None,
    resume: bool = False,
    dry_run: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
    compile: bool = False,
) -> Report:
    """Train a model. `settings` is what `--set` gives, and outranks the YAML file `config`.

    `transform(image, labels, rng)` follows the usual augmentation, and returns the image, or the
    image and its labels. `callback(row, model)` gets each epoch's row of the history, and ends the
    run by returning True.
    """
    if resume and overwrite:
        raise UsageError("--resume goes on with a run and --overwrite starts anew; pass only one")
    flags: dict[str, Any] = {"arch": arch, "backbone": backbone, "seed": seed}
    flags |= {"init": init and str(init), "data": [str(path) for path in listed(data)] or None}
    flags |= {"max_minutes": max_minutes, "trainer": trainer}
    flags |= {"precision": None if precision == "auto" else precision}
    flags |= {"track": [track] if isinstance(track, str) else track or None}
    given = merge(
        {key: value for key, value in flags.items() if value is not None},
        dict(parse_assignments(settings)),
    )
    chosen, recorded = merge(read_yaml(Path(config)) if config else {}, given), None
    if resume and out and not chosen.keys() - {"init", *RunOptions.model_fields, *FREE_ON_RESUME}:
        chosen, recorded = _recall(Path(out), chosen)
    recipe_task, options = chosen.pop("task", None), RunOptions.take(chosen)
    if task and recipe_task and task != recipe_task:
        raise UsageError(f"the settings are for the task {recipe_task}, not {task}")
    loop = trainer_class(options.trainer or "plantseg", options.max_minutes)
    check_trackers(options.track)

    roots = [Path(source.path) for source in options.data]
    for root in roots:
        restore(root)
    task = task or recipe_task or task_of_data(*roots)
    start = ModelInit(task, chosen, recorded)
    compute, task = choose_compute(device, options.precision or "auto", compile), start.task.name
    sources = options.data or (DataSource(path=f"data/{task}"),)
    options = options.model_copy(update={"data": sources})
    dataset = TrainingData.open(sources, start.task)
    path = Path(out or f"runs/{task}-{start.settings.folder_name}")
    run = TrainingRun(start, dataset, path, compute, overwrite, options, transform)
    # A run that an earlier release began goes on with the command that began it.
    if not (resume and run.folder.store.job):
        changes = flatten(given).keys() - RunOptions.model_fields.keys()
        for key, problem in start.ignored(bool(dataset.split("val"))).items():
            # A run's config.yaml lists the defaults too, and a change may leave some of them idle.
            if key in changes or not (changes and start.is_default(key)):
                raise UsageError(problem)
    if dry_run:
        return run.dry_run(resume)
    return run.run(resume, loop, callback=callback, config=Path(config) if config else None)


def _recall(out: Path, chosen: dict[str, Any]) -> tuple[dict[str, Any], Settings | None]:
    """What the run in `out` was started with, under what is given now, and its settings."""
    job = Store(out).job or {}
    if not (recorded := recorded_settings(job)):
        return chosen, None
    own = {"task": job["task"], "init": recorded.init, "max_minutes": job.get("max_minutes")}
    arguments = read_arguments(out)
    recalled = merge(own, arguments, chosen)
    sources = RunOptions(data=arguments.get("data", ())).data
    if "data" not in chosen:
        for source in sources:
            if not Path(source.path).exists():
                raise UsageError(f"the data of {out} is no longer in {source.path}; pass --data")
    elif len(moved := RunOptions.take({"data": chosen["data"]}).data) == len(sources):
        # `--data` can say only where the datasets lie now, so each keeps its weight and zoom.
        recalled["data"] = [
            old.model_dump() | new.model_dump(exclude_none=True)
            for old, new in zip(sources, moved, strict=True)
        ]
    return recalled, recorded
