"""One training run in its folder, from settled settings and samples to its report."""

import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import torch

from plantseg.datasets.dataset import Dataset, check_files, fingerprint, training_splits
from plantseg.errors import UsageError
from plantseg.io.model_file import MODEL_NAME
from plantseg.nn.device import Compute
from plantseg.reports.report import Counts, ModelIdentity, Report
from plantseg.runtime.files import file_hash
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import World
from plantseg.store.folder import Store
from plantseg.store.job import Job
from plantseg.store.paths import refuse_inputs
from plantseg.training.model_init import ModelInit
from plantseg.training.pseudo_labels import completed
from plantseg.training.run_folder import EVENTS_NAME, RUN_FILES, RunFolder
from plantseg.training.state import STATE_NAME, TrainerState, read_state
from plantseg.training.trainer import Trainer

log = logging.getLogger(__name__)

NOT_SETTINGS = ("command", "task", "max_minutes", "data")  # among the keys of a job
# The cures for running out of memory must not cost the run.
FREE_ON_RESUME = {"micro_batch", "checkpoint_activations"}


@dataclass(frozen=True)
class TrainingRun:
    start: ModelInit
    dataset: Dataset
    path: Path
    compute: Compute
    max_minutes: float | None = None
    trainer: type[Trainer] = Trainer

    def run(self, resume: bool, overwrite: bool, stop: StopRequest | None = None) -> Report:
        """A caller that is already listening for signals passes its own `stop`."""
        started, world = time.monotonic(), World.from_environment()
        task, settings = self.start.task, self.start.settings
        if settings.batch_size < world.size:
            raise UsageError(
                f"batch_size is the total over all {world.size} ranks, so it cannot be less"
            )
        train, val = training_splits(self.dataset, task)
        store, job = Store(self.path), self.job()
        refuse_inputs([self.path, self.path / MODEL_NAME], self.dataset.root, self.start.file)
        checked = [name for name in RUN_FILES if name != EVENTS_NAME or not store.job]
        store.check(job, checked, overwrite, self.update)
        if store.job and not (resume or overwrite):
            raise UsageError(f"{self.path} already holds a run; pass --resume or --overwrite")
        resuming = resume and (self.path / STATE_NAME).exists()
        if not resuming:
            check_files(task, self.dataset.vouch([*train, *val]))

        torch.manual_seed(settings.seed)
        model = self.start.build(load_weights=not resuming)
        run = RunFolder(store, task)
        with ExitStack() as held:
            held.enter_context(world.assembled(on_gpu=self.compute.device.type == "cuda"))
            train = held.enter_context(
                completed(train, task.labels, self.start.parent, self.compute)
            )
            loop = self.trainer(run, model, train, val, self.compute, self.max_minutes, world)
            world.gather(None)  # every rank has looked at the folder as it was
            if world.is_main:
                held.enter_context(
                    store.open(
                        job,
                        RUN_FILES if overwrite else checked,
                        overwrite,
                        update=self.update,
                        discard=overwrite,
                    )
                )
            stop = held.enter_context(StopRequest()) if stop is None else stop
            if resuming:
                loop.restore(read_state(self.path / STATE_NAME))
                log.info("Resuming from step %d.", loop.position.step)
            log.info(
                f"Training {settings.network_name} ({model.parameter_count:,} parameters) on "
                f"{len(train):,} images, on {self.compute.device} in {self.compute.precision}."
            )
            report = self._report(loop.fit(stop), loop)
            report.counts = Counts(ok=len(train) + len(val))
            report.seconds = time.monotonic() - started
            return world.gather(report.save(run.page(), store) if world.is_main else report)[0]

    def job(self) -> Job:
        return {
            "command": "train",
            "task": self.start.task.name,
            **self.start.settings.model_dump(mode="json", exclude=FREE_ON_RESUME),
            "max_minutes": self.max_minutes,
            "data": fingerprint([*self.dataset.split("train"), *self.dataset.split("val")]),
        }

    def update(self, recorded: Job) -> Job:
        """Restate a recorded run in today's settings, so that a new one never stops a resume."""
        if (recorded["command"], recorded.get("task")) != ("train", self.start.task.name):
            return recorded
        saved = {key: value for key, value in recorded.items() if key not in NOT_SETTINGS}
        settings = self.start.task.settings.from_saved(saved)
        rest = {key: recorded[key] for key in NOT_SETTINGS}
        return rest | settings.model_dump(mode="json", exclude=FREE_ON_RESUME)

    def _report(self, position: TrainerState, loop: Trainer) -> Report:
        task = self.start.task
        saved = position.history[position.saved_epoch - 1] if position.saved_epoch else None
        return Report(
            command="train",
            task=task.name,
            out=str(self.path),
            model=_identity(self.path) if saved and loop.world.is_main else None,
            device=str(self.compute.device),
            precision=self.compute.precision,
            settings=self.start.settings.model_dump(mode="json")
            | {
                "data": str(self.dataset.root),
                "max_minutes": self.max_minutes,
                "trainer": loop.name,
            },
            metrics={name: saved.get(name) for name in task.evaluator.metrics} if saved else None,
            details={
                "parameters": loop.model.parameter_count,
                "epochs": len(position.history),
                "saved_epoch": position.saved_epoch,
                "steps": position.step,
                "processes": loop.world.size,
                "skipped_steps": position.skipped_steps,
            },
            stopped_by=None if position.finished else loop.stopped_by,
        )


def _identity(run: Path) -> ModelIdentity:
    return ModelIdentity(name=str(run), hash=file_hash(run / MODEL_NAME))
