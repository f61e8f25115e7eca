"""One training run in its folder, from settled settings and samples to its report."""

import json
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from plantseg.commands.datasets import Dataset
from plantseg.commands.starting_point import StartingPoint
from plantseg.data.dataset import LabelOptions, Sample
from plantseg.data.images import read_image
from plantseg.engine import Engine
from plantseg.errors import BadFileError, UsageError
from plantseg.reports.report import Counts, ModelIdentity, Report
from plantseg.runtime.device import Compute
from plantseg.runtime.files import absolute, digest, file_hash
from plantseg.runtime.model_file import MODEL_NAME
from plantseg.runtime.output_folder import OutputFolder, refuse_inputs
from plantseg.runtime.pipeline import map_ahead
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.team import Team
from plantseg.training.run_folder import RUN_FILES, RunFolder
from plantseg.training.state import STATE_NAME, Position, read_state
from plantseg.training.trainer import Trainer

log = logging.getLogger(__name__)

# The cures for running out of memory must not cost the run.
FREE_ON_RESUME = {"micro_batch", "checkpoint_activations"}


@dataclass(frozen=True)
class Fitting:
    start: StartingPoint
    dataset: Dataset
    path: Path
    compute: Compute
    max_minutes: float | None = None
    trainer: type[Trainer] = Trainer

    def run(self, resume: bool, overwrite: bool) -> Report:
        started, team = time.monotonic(), Team.from_environment()
        engine, settings = self.start.engine, self.start.settings
        if settings.batch_size < team.size:
            raise UsageError(
                f"batch_size is the total over all {team.size} ranks, so it cannot be less"
            )
        train, val = _splits(self.dataset, engine)
        folder = self._checked_folder([*train, *val], resume, overwrite)
        resuming = resume and (self.path / STATE_NAME).exists()
        if not self.dataset.prepared and not resuming:
            _check_files(engine, [*train, *val])

        torch.manual_seed(settings.seed)
        model = self.start.build(load_weights=not resuming)
        run = RunFolder(self.path, engine)
        with ExitStack() as held:
            held.enter_context(team.assembled(on_gpu=self.compute.device.type == "cuda"))
            loop = self.trainer(run, model, train, val, self.compute, self.max_minutes, team)
            team.gather(None)  # every rank has looked at the folder as it was
            if team.leads:
                held.enter_context(folder.claim(RUN_FILES, overwrite, discard=RUN_FILES))
            stop = held.enter_context(StopRequest())
            if resuming:
                loop.restore(read_state(self.path / STATE_NAME))
                log.info("Resuming from step %d.", loop.position.step)
            log.info(
                f"Training {settings.network_name} ({model.size:,} parameters) on "
                f"{len(train):,} images, on {self.compute.device} in {self.compute.precision}."
            )
            report = self._report(loop.fit(stop), loop)
            report.counts = Counts(ok=len(train) + len(val))
            report.seconds = time.monotonic() - started
            return team.gather(report.save(run.page()) if team.leads else report)[0]

    def _checked_folder(
        self, samples: Sequence[Sample], resume: bool, overwrite: bool
    ) -> OutputFolder:
        job = {
            "command": "train",
            "task": self.start.engine.task,
            **self.start.settings.model_dump(mode="json", exclude=FREE_ON_RESUME),
            "max_minutes": self.max_minutes,
            "data": fingerprint(samples),
        }
        refuse_inputs([self.path, self.path / MODEL_NAME], self.dataset.root, self.start.file)
        folder = OutputFolder(self.path, job)
        folder.check(RUN_FILES, overwrite)
        if folder.holds_this_job() and not (resume or overwrite):
            raise UsageError(f"{self.path} already holds a run; pass --resume or --overwrite")
        return folder

    def _report(self, position: Position, loop: Trainer) -> Report:
        engine = self.start.engine
        saved = position.history[position.saved_epoch - 1] if position.saved_epoch else None
        return Report(
            command="train",
            task=engine.task,
            out=str(self.path),
            model=_identity(self.path) if saved and loop.team.leads else None,
            device=str(self.compute.device),
            precision=self.compute.precision,
            settings=self.start.settings.model_dump(mode="json")
            | {
                "data": str(self.dataset.root),
                "max_minutes": self.max_minutes,
                "trainer": loop.name,
            },
            metrics={name: saved.get(name) for name in engine.metrics} if saved else None,
            details={
                "parameters": loop.model.size,
                "epochs": len(position.history),
                "saved_epoch": position.saved_epoch,
                "steps": position.step,
                "processes": loop.team.size,
                "skipped_steps": position.skipped_steps,
            },
            stopped_by=None if position.finished else loop.stopped_by,
        )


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


def fingerprint(samples: Sequence[Sample]) -> str:
    """Survives a copy to another disk. Images are too large to hash, so their sizes stand in."""
    facts = [
        (s.split, s.name, s.image.stat().st_size, [file_hash(p) for p in sorted(s.labels.values())])
        for s in samples
    ]
    return digest(json.dumps(facts).encode())


def _identity(run: Path) -> ModelIdentity:
    return ModelIdentity(name=str(absolute(run)), hash=file_hash(run / MODEL_NAME))
