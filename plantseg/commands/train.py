"""`plantseg train`: settle the settings, the data and the starting weights, then fit."""

import json
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from plantseg.commands.datasets import Dataset, open_dataset, task_of_data
from plantseg.commands.starting_point import StartingPoint
from plantseg.data.dataset import LabelOptions, Sample
from plantseg.data.discovery import absolute
from plantseg.data.images import read_image
from plantseg.engine import Engine
from plantseg.errors import BadFileError, UsageError
from plantseg.reports.report import Counts, ModelIdentity, Report
from plantseg.runtime.device import choose_compute
from plantseg.runtime.files import digest, file_hash
from plantseg.runtime.model_file import MODEL_NAME
from plantseg.runtime.output_folder import OutputFolder, refuse_inputs
from plantseg.runtime.pipeline import map_ahead
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.team import Team
from plantseg.settings import Assignments, merge, parse_assignments, read_config
from plantseg.training.run_folder import RUN_FILES, RunFolder
from plantseg.training.state import STATE_NAME, read_state
from plantseg.training.trainer import Trainer

log = logging.getLogger(__name__)

# The cures for running out of memory must not cost the run.
FREE_ON_RESUME = {"micro_batch", "checkpoint_activations"}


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
    started = time.monotonic()
    if resume and overwrite:
        raise UsageError("--resume keeps a run and --overwrite discards it; pass only one")
    if max_minutes is not None and not max_minutes > 0:
        raise UsageError("--max-minutes must be more than 0")
    trainer_type = _trainer_type(trainer, max_minutes)
    flags = {"arch": arch, "backbone": backbone, "init": init and str(init), "seed": seed}
    chosen = merge(
        read_config(Path(config)) if config else {},
        {key: value for key, value in flags.items() if value is not None},
        dict(parse_assignments(settings)),
    )
    recipe_task = chosen.pop("task", None)
    if task and recipe_task and task != recipe_task:
        raise UsageError(f"the settings are for the task {recipe_task}, not {task}")
    task = task or recipe_task or (task_of_data(Path(data)) if data else None)
    start = StartingPoint(task, chosen)
    engine, resolved = start.engine, start.settings
    compute, team = choose_compute(device, precision), Team.from_environment()
    if resolved.batch_size < team.size:
        raise UsageError(
            f"batch_size is the total over all {team.size} ranks, so it cannot be less"
        )

    dataset = open_dataset(Path(data or f"data/{engine.task}"), engine)
    train_samples, val_samples = _splits(dataset, engine)
    path = Path(out or f"runs/{engine.task}-{resolved.network_name}")
    job = {
        "command": "train",
        "task": engine.task,
        **resolved.model_dump(mode="json", exclude=FREE_ON_RESUME),
        "max_minutes": max_minutes,
        "data": _fingerprint([*train_samples, *val_samples]),
    }
    refuse_inputs([path, path / MODEL_NAME], dataset.root, start.file)
    folder = OutputFolder(path, job)
    folder.check(RUN_FILES, overwrite)
    if folder.holds_this_job() and not (resume or overwrite):
        raise UsageError(f"{path} already holds a run; pass --resume or --overwrite")
    resuming = resume and (path / STATE_NAME).exists()
    if not dataset.prepared and not resuming:
        _check_files(engine, [*train_samples, *val_samples])

    torch.manual_seed(resolved.seed)
    model = start.build(load_weights=not resuming)
    run = RunFolder(path, engine)
    with ExitStack() as held:
        held.enter_context(team.assembled(on_gpu=compute.device.type == "cuda"))
        loop = trainer_type(run, model, train_samples, val_samples, compute, max_minutes, team)
        team.gather(None)  # every rank has looked at the folder as it was
        if team.leads:
            held.enter_context(folder.claim(RUN_FILES, overwrite, discard=RUN_FILES))
        stop = held.enter_context(StopRequest())
        if resuming:
            loop.restore(read_state(path / STATE_NAME))
            log.info("Resuming from step %d.", loop.position.step)
        parameters = sum(parameter.numel() for parameter in model.parameters())
        log.info(
            f"Training {resolved.network_name} ({parameters:,} parameters) on "
            f"{len(train_samples):,} images, on {compute.device} in {compute.precision}."
        )
        position = loop.fit(stop)
        saved = position.history[position.saved_epoch - 1] if position.saved_epoch else None
        report = Report(
            command="train",
            task=engine.task,
            out=str(path),
            model=_identity(path) if saved and team.leads else None,
            device=str(compute.device),
            precision=compute.precision,
            settings=resolved.model_dump(mode="json")
            | {"data": str(dataset.root), "max_minutes": max_minutes, "trainer": trainer},
            counts=Counts(ok=len(train_samples) + len(val_samples)),
            seconds=time.monotonic() - started,
            metrics={name: saved.get(name) for name in engine.metrics} if saved else None,
            details={
                "parameters": parameters,
                "epochs": len(position.history),
                "saved_epoch": position.saved_epoch,
                "steps": position.step,
                "processes": team.size,
                "skipped_steps": position.skipped_steps,
            },
            stopped_by=None if position.finished else loop.stopped_by,
        )
        return team.gather(report.save(run.page()) if team.leads else report)[0]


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


def _splits(dataset: Dataset, engine: Engine[Any]) -> tuple[list[Sample], list[Sample]]:
    train_samples, val_samples = dataset.split("train"), dataset.split("val")
    if not train_samples:
        raise UsageError(f"{dataset.root} has no train/ split; {engine.data_advice}")
    for sample in [*train_samples, *val_samples]:
        if sample.problem:
            raise UsageError(f"{sample.problem}; `plantseg prep` lists such images and omits them")
    if not val_samples:
        log.warning("%s has no val/ split, so the last epoch is the one saved.", dataset.root)
    return train_samples, val_samples


def _check_files(engine: Engine[Any], samples: Sequence[Sample]) -> None:
    """Find a bad file now, and not some hours into the run."""

    def check(sample: Sample) -> None:
        engine.read(sample, read_image(sample.image, fit=(64, 64)).size, LabelOptions())

    try:
        list(track(map_ahead(check, samples), len(samples), "Checked"))
    except BadFileError as error:
        raise UsageError(
            f"{error}\n`plantseg prep` checks and converts a whole dataset."
        ) from error


def _fingerprint(samples: Sequence[Sample]) -> str:
    """Survives a copy to another disk. Images are too large to hash, so their sizes stand in."""
    facts = [
        (s.split, s.name, s.image.stat().st_size, [file_hash(p) for p in sorted(s.labels.values())])
        for s in samples
    ]
    return digest(json.dumps(facts).encode())


def _identity(run: Path) -> ModelIdentity:
    return ModelIdentity(name=str(absolute(run)), hash=file_hash(run / MODEL_NAME))
