"""One training run in its folder, from settled settings and samples to its report."""

import logging
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from plantseg.errors import UsageError
from plantseg.io.model_file import MODEL_NAME
from plantseg.nn.device import Compute
from plantseg.reports.report import Counts, ModelIdentity, Report
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import World
from plantseg.settings import Settings, flatten, merge
from plantseg.store.job import Job
from plantseg.store.paths import refuse_inputs
from plantseg.task.labels import Sample
from plantseg.tasks import get_task
from plantseg.training.arguments import FREE_ON_RESUME, save_arguments
from plantseg.training.config import CONFIG_NAME, config_lines
from plantseg.training.data import TrainingData
from plantseg.training.graph import save_graph
from plantseg.training.hooks import Callback, Transform
from plantseg.training.mixture import Mixture
from plantseg.training.model_init import ModelInit
from plantseg.training.options import RunOptions
from plantseg.training.pseudo_labels import completed
from plantseg.training.run_folder import EVENTS_NAME, RUN_FILES, RunFolder
from plantseg.training.state import STATE_NAME
from plantseg.training.trackers import tracking
from plantseg.training.trainer import Trainer

log = logging.getLogger(__name__)

NOT_SETTINGS = ("command", "task", "max_minutes", "data", "starting_model", "transform")


class TrainingRun:
    def __init__(
        self,
        start: ModelInit,
        data: TrainingData,
        path: Path,
        compute: Compute,
        overwrite: bool,
        options: RunOptions = RunOptions(),  # noqa: B008
        transform: Transform | None = None,
    ) -> None:
        if (compute.device.type, compute.precision) == ("cpu", "fp16"):
            raise UsageError("a CPU cannot train in fp16; pass --precision bf16 or fp32")
        self.folder = RunFolder(path, start.task)
        self.start, self.data, self.compute, self.overwrite = start, data, compute, overwrite
        self.options, self.transform = options, transform
        start.apply_finetune_defaults(len(data.split("train")))
        store, begun = self.folder.store, any((path / n).exists() for n in (STATE_NAME, MODEL_NAME))
        if begun and not overwrite and (recorded := self._settings_of(store.job or {})):
            start.resume_from(recorded, store.legacy.job)
        self.job = {
            "command": "train",
            "task": start.task.name,
            **start.settings.model_dump(mode="json", exclude=FREE_ON_RESUME),
            "max_minutes": options.max_minutes,
            "data": data.fingerprint(),
            "starting_model": start.parent_hash,
            "transform": getattr(transform, "__name__", type(transform).__name__)
            if transform
            else None,
        }

    def update(self, recorded: Job) -> Job:
        """Restate a recorded run in today's terms, so that only a real change stops a resume."""
        if not (settings := self._settings_of(recorded)):
            return recorded
        ignored = set(self.start.unused(bool(self.data.split("val"))))
        if recorded.get("starting_model"):  # its content counts, and not where it lies
            ignored.add("init")
        if recorded.get("data") == self.job["data"].partition("-")[0]:
            ignored.add("data")
        return merge(
            {key: recorded.get(key, self.job[key]) for key in NOT_SETTINGS},
            settings.model_dump(mode="json", exclude=FREE_ON_RESUME),
            {key: value for key, value in flatten(self.job).items() if key in ignored},
        )

    def run(
        self,
        resume: bool,
        trainer: type[Trainer] = Trainer,
        stop: StopRequest | None = None,
        callback: Callback | None = None,
        config: Path | None = None,
    ) -> Report:
        """A caller that is already listening for signals passes its own `stop`.

        `config` is the file that the settings were read from, which must stay as it is.
        """
        started, world = time.monotonic(), World.from_environment()
        folder, task, settings = self.folder, self.start.task, self.start.settings
        train, val = self._splits()
        self._check(resume, world)
        resuming = resume and (folder.path / STATE_NAME).exists()
        if resume and not resuming and (report := self.finished_report()):
            log.info("%s is already finished.", folder.path)
            return report
        if not resuming:
            self.data.check_files(task)

        torch.manual_seed(settings.seed)
        model = self.start.build(load_weights=not resuming)
        self._check_optional_layers(model.spec.trained_layers, train)
        with ExitStack() as held:
            held.enter_context(world.assembled(on_gpu=self.compute.device.type == "cuda"))
            train = held.enter_context(
                completed(train, task.labels, self.start.parent, self.compute)
            )
            loop = trainer(
                folder,
                model,
                Mixture.of(train, self.data.sources),
                val,
                self.compute,
                self.options.max_minutes,
                world,
                self.transform,
            )
            loop.started = started
            world.gather(None)  # every rank has looked at the folder as it was
            if world.is_main:
                if not resuming:
                    folder.set_aside(config)
                held.enter_context(
                    folder.store.open(self.job, RUN_FILES, self.overwrite, update=self.update)
                )
                save_arguments(folder.path, self.start, self.options)
                if not (resuming and (folder.path / CONFIG_NAME).exists()):
                    folder.save_config(self._config(), config)
                trackers = tracking(self.options.track, folder.path, settings.model_dump())
                loop.callbacks = [held.enter_context(trackers), *filter(None, [callback])]
            stop = held.enter_context(StopRequest()) if stop is None else stop
            if resuming:
                loop.restore()
            log.info(
                f"Training {settings.network_name} ({model.parameter_count:,} parameters) on "
                f"{len(train):,} images, on {self.compute.device} in {self.compute.precision}."
            )
            if val and self.start.is_trained and not loop.state.step:
                loop.score_start(stop, must_improve=self.start.chosen.get("best") != "last")
            loop.fit(stop)
            _compare_with_start(loop)
            if world.is_main and loop.state.finished:
                save_graph(folder.store)
            report = self._report(loop, len(train) + len(val), time.monotonic() - started)
            return world.gather(folder.save_report(report) if world.is_main else report)[0]

    def dry_run(self, resume: bool) -> Report:
        """List the settings and make the checks that `run` would. Write and fetch nothing."""
        for line in self._config():
            log.info("%s", line)
        train, val = self._splits()
        self._check(resume, World.from_environment())
        self.data.check_files(self.start.task)
        parameters = self.start.build(load_weights=False).parameter_count
        log.info(
            f"Ready to train {self.start.settings.network_name} ({parameters:,} parameters) on "
            f"{len(train):,} images and validate on {len(val):,}, into {self.folder.path}."
        )
        return self._bare_report(len(train) + len(val), details={"parameters": parameters})

    def finished_report(self) -> Report | None:
        """A finished run needs no state.pt. An older one's job is brought up to date."""
        folder = self.folder
        if self.overwrite or not folder.is_finished():
            return None
        if folder.store.job != self.job and World.from_environment().is_main:
            with folder.store.open(self.job, [], False, update=self.update):
                pass
        return Report.load(folder.path)

    def _splits(self) -> tuple[list[Sample], list[Sample]]:
        """An image whose dataset gives it no scale has that of the settings."""
        self.data.check_pairs(self.start.task)
        usual = self.start.settings.training_scale
        train, val = (
            [replace(s, mm_per_pixel=s.mm_per_pixel or usual) for s in self.data.split(name)]
            for name in ("train", "val")
        )
        return train, val

    def _settings_of(self, job: Job) -> Settings | None:
        return recorded_settings(job) if job.get("task") == self.start.task.name else None

    def _config(self) -> list[str]:
        lines = config_lines(self.start, self.options, bool(self.data.split("val")))
        if name := self.job["transform"]:
            lines.append(f"# The run was also given the transform {name}, from Python.")
        return lines

    def _check_optional_layers(self, predicted: Collection[str], train: Sequence[Sample]) -> None:
        task = self.start.task
        optional = [layer.name for layer in task.labels.predicted if layer.optional]
        labelled = [name for name in optional if any(name in sample.labels for sample in train)]
        for name in labelled:
            if name not in predicted and task.second_model:
                advice = f"--init {task.second_model.name}"
                log.warning("This network does not learn from %s/; %s does.", name, advice)
        if (learned := [x for x in optional if x in predicted]) and not {*learned} & {*labelled}:
            raise UsageError(
                f"this network learns from {learned[0]}/, which {self.data.sources[0].path} lacks"
            )

    def _check(self, resume: bool, world: World) -> None:
        path, store = self.folder.path, self.folder.store
        if self.start.settings.batch_size < world.size:
            raise UsageError(
                f"batch_size is the total over {world.size} ranks, so it cannot be less"
            )
        refuse_inputs(
            [path, path / MODEL_NAME], *(x.root for x in self.data.datasets), self.start.file
        )
        names = RUN_FILES if store.job else (*RUN_FILES, EVENTS_NAME)
        store.check(self.job, names, self.overwrite, self.update)
        if store.job and not (resume or self.overwrite):
            raise UsageError(
                f"{path} already holds a run; pass --resume, or --overwrite to set it aside"
            )

    def _bare_report(self, images: int, **fields: Any) -> Report:
        paths = [str(dataset.root) for dataset in self.data.datasets]
        options: dict[str, Any] = {"data": paths[0] if len(paths) == 1 else paths}
        options["max_minutes"] = self.options.max_minutes
        options["trainer"] = self.options.trainer or Trainer.name
        return Report(
            command="train",
            task=self.start.task.name,
            device=str(self.compute.device),
            precision=self.compute.precision,
            settings=self.start.settings.model_dump(mode="json") | options,
            data=self.data.describe(),
            counts=Counts(ok=images),
            **fields,
        )

    def _report(self, loop: Trainer, images: int, seconds: float) -> Report:
        task, state, path = self.start.task, loop.state, str(self.folder.path)
        saved = state.saved_row
        return self._bare_report(
            images,
            model=ModelIdentity(name=path, hash=self.folder.model_hash()) if saved else None,
            seconds=seconds,
            metrics={name: saved.get(name) for name in task.evaluator.listed(saved)}
            if saved
            else None,
            details={
                "parameters": loop.model.parameter_count,
                "epochs": len(state.history),
                "saved_epoch": state.saved_epoch,
                "starting_metrics": state.start_scores,
                "sources": [row for row in state.by_source if row["epoch"] == state.saved_epoch],
                "steps": state.step,
                "processes": loop.world.size,
                "skipped_steps": state.skipped_steps,
            },
            stopped_by=None if state.finished else loop.stopped_by,
        )


def recorded_settings(job: Job) -> Settings | None:
    """The settings of a folder's job, unless that is no training."""
    if job.get("command") != "train":
        return None
    saved = {key: value for key, value in job.items() if key not in NOT_SETTINGS}
    return get_task(job["task"]).settings.from_saved(saved)


def _compare_with_start(loop: Trainer) -> None:
    state = loop.state
    if not (state.finished and state.start_scores and state.saved_row):
        return
    name = loop.selection.deciding_score(state.history[-1])
    before, after = state.start_scores.get(name), state.saved_row.get(name)
    if state.saved_epoch == 0:
        log.warning(
            "No epoch had a better %s than the starting model by more than chance allows, so the "
            "saved model is that one. Label more images, or train for longer. To keep the last "
            "epoch whatever it scores, pass --set best=last.",
            name,
        )
    elif before is not None and after is not None:
        log.info("On the validation images, %s went from %.4g to %.4g.", name, before, after)


def trainer_class(name: str, max_minutes: float | None) -> type[Trainer]:
    if max_minutes is not None and not max_minutes > 0:
        raise UsageError("--max-minutes must be more than 0")
    if name == "plantseg":
        return Trainer
    if name != "detectron2":
        raise UsageError(f"unknown --trainer {name!r}; choose plantseg or detectron2")
    if max_minutes is not None:
        raise UsageError("--trainer detectron2 counts steps; use --set epochs=N, not --max-minutes")
    try:
        from plantseg.training.detectron2 import Detectron2Trainer
    except ImportError as error:
        raise UsageError(
            f"--trainer detectron2 needs detectron2, which pip cannot install ({error}).\n"
            "In plantseg's source folder, run `conda env create -f environment.yml`."
        ) from error
    return Detectron2Trainer
