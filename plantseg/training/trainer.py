"""The training loop: epochs of steps, each validated and saved, until the schedule is done."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from plantseg.errors import PlantsegError, UsageError
from plantseg.io.model_file import MODEL_NAME
from plantseg.io.tables.write import Row
from plantseg.nn.device import Compute
from plantseg.nn.model import Model
from plantseg.runtime.files import absolute
from plantseg.runtime.progress import Meter
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import World
from plantseg.task.labels import Sample
from plantseg.task.types import Metrics
from plantseg.tasks import get_task
from plantseg.training.dataset import ExampleDataset, network_seed
from plantseg.training.hooks import Callback, Transform
from plantseg.training.loader import BatchLoader
from plantseg.training.mixture import Mixture
from plantseg.training.previews import ValidationPreview, draw_batch
from plantseg.training.run_folder import BATCH_NAME, PREDICTIONS_NAME, RunFolder
from plantseg.training.state import STATE_NAME, TrainerState, read_state
from plantseg.training.step import TrainStep
from plantseg.training.validation import Scores, validate

log = logging.getLogger(__name__)

MAX_BAD_STEPS = 20  # in a row
ADVICE = "lower learning_rate, or pass --precision fp32"
SAVE_EVERY_SECONDS = 600  # so that a kill costs little even when an epoch takes hours


class Trainer:
    name = "plantseg"

    def __init__(
        self,
        folder: RunFolder,
        model: Model,
        train: Mixture,
        val: Sequence[Sample],
        compute: Compute,
        max_minutes: float | None,
        world: World,
        transform: Transform | None = None,
    ) -> None:
        self.folder, self.model, self.compute, self.world = folder, model, compute, world
        self.task, self.settings = get_task(model.spec.task), model.settings
        self.loader = BatchLoader(ExampleDataset(model, train, transform), self.settings, world)
        self.val = val
        self.preview = ValidationPreview(self.task.labels, val[world.rank :: world.size])
        self.callbacks: list[Callback] = []  # only the main rank calls them
        self.train_step = TrainStep(model, compute, world)
        self.budget = math.inf if max_minutes is None else max_minutes * 60
        self.state = TrainerState()
        self.stopped_by: str | None = None
        self.progress = 0.0  # from 0 to 1: by steps, or by the clock where that is further on
        self._bad_steps = 0
        self._closing_seconds = 0.0  # what the last validation and save took

    def restore(self) -> None:
        self.state, state_dicts = read_state(self.folder.path / STATE_NAME)
        self.train_step.restore(state_dicts)
        if self.state.saved_row and not (self._holds_best() or self.folder.model_hash()):
            raise UsageError(
                f"{self.folder.path / MODEL_NAME} is missing, and {STATE_NAME} holds a later "
                "epoch; put it back, or start again with --overwrite"
            )
        log.info("Resuming from step %d.", self.state.step)

    def score_start(self, stop: StopRequest, must_improve: bool) -> None:
        """Validate a trained starting model. With `must_improve`, it is the one to beat."""
        state, began = self.state, time.monotonic()
        scores = self._validate(stop)
        if any(self.world.gather(stop.signal)):  # the scores are incomplete
            return
        state.start_scores, state.must_improve = scores.mean, must_improve
        self._record_sources(0, scores)
        state.saved_epoch = 0 if must_improve else None
        self._origin = began
        self._save_state()
        log.info("Starting model: %s", _figures(scores.mean))

    def fit(self, stop: StopRequest) -> None:
        state = self.state
        self._saved_at = time.monotonic()
        self._origin = self._saved_at - state.seconds
        self._synchronise(stop)
        if state.history or state.saved_row:
            self._save_outputs(model=not self.folder.is_finished())
        if not state.step and self.world.is_main:
            self.folder.save_picture(BATCH_NAME, draw_batch(self.loader.dataset))
        if not state.finished:
            with closing(self.loader.batches(state.step)) as batches:
                self._run_epochs(batches, Meter(self.progress), stop)
        if state.finished and (not state.saved_row or state.skipped_steps == state.step):
            raise PlantsegError(f"the loss was not finite, so {self._kept}; {ADVICE}")

    @property
    def _kept(self) -> str:
        return "the last good model is kept" if self.state.saved_row else "nothing is saved"

    def _run_epochs(self, batches: Iterator[Any], meter: Meter, stop: StopRequest) -> None:
        while not (self.state.finished or self.stopped_by):
            for batch in islice(batches, self._steps_left_in_epoch()):
                self._take_step(batch, meter, stop)
                if self.stopped_by or self.progress >= 1:
                    break
            self._close_epoch(stop)

    def _steps_left_in_epoch(self) -> int:
        return (len(self.state.history) + 1) * self.loader.per_epoch - self.state.step

    def _synchronise(self, stop: StopRequest) -> None:
        """Clocks and signals differ among ranks, yet all must take the same number of steps."""
        by_steps = self.state.step / (self.settings.epochs * self.loader.per_epoch)
        by_clock = (time.monotonic() - self._origin + self._closing_seconds) / self.budget
        own = min(1.0, max(by_steps, by_clock)) if self.state.step else 0.0
        views = self.world.gather((own, stop.signal))
        self.progress = max(progress for progress, _ in views)
        self.stopped_by = next((signal for _, signal in views if signal), None)

    def _take_step(
        self, batch: Sequence[Any], meter: Meter, stop: StopRequest
    ) -> dict[str, float] | None:
        state = self.state
        torch.manual_seed(network_seed(self.settings.seed, state.step, self.world.rank))
        terms = self.train_step(batch, self.progress)
        self._record_step(terms)
        self._synchronise(stop)
        label = f"Epoch {len(state.history) + 1} of {self.settings.epochs}, step {state.step:,}"
        meter.report(f"{label}, loss {sum(terms.values()):.3f}" if terms else label, self.progress)
        if time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS:
            self._save_state()
        return terms

    def _record_step(self, terms: dict[str, float] | None) -> None:
        self.state.step += 1
        if terms is not None:
            self.state.epoch_losses.append(terms)
            self._bad_steps = 0
            return
        self.state.skipped_steps += 1
        self._bad_steps += 1
        if self._bad_steps >= MAX_BAD_STEPS:
            raise PlantsegError(
                f"the loss was not finite for {MAX_BAD_STEPS} steps in a row, so {self._kept}; "
                f"{ADVICE}"
            )

    def _close_epoch(self, stop: StopRequest) -> None:
        began, last = time.monotonic(), self.progress >= 1
        scores = Scores({}, {})
        self.preview.clear()
        due = last or (len(self.state.history) + 1) % self.settings.val_interval == 0
        if self.val and due and not self.stopped_by:
            self.train_step.share_statistics()
            scores = self._validate(stop)
        self._synchronise(stop)
        # After a stop the epoch stays open, and is validated in full on resuming.
        if not self.stopped_by:
            self._record_epoch(scores.mean, last)
            self._record_sources(len(self.state.history), scores)
        self._save_state()
        self._save_outputs()
        if due:
            self._closing_seconds = time.monotonic() - began
        if not self.stopped_by:
            self._call_back()

    def _validate(self, stop: StopRequest) -> Scores:
        model = self.train_step.result
        return validate(model, self.val, self.compute, self.world, stop, self.preview)

    def _call_back(self) -> None:
        """The epoch is saved by now, so a callback that raises loses nothing."""
        callbacks = self.callbacks if self.world.is_main else []
        row, model = self.state.history[-1], self.train_step.result
        answers = [callback(dict(row), model) for callback in callbacks]
        if any(self.world.gather(any(answers))) and not self.state.finished:
            self.state.finished = True
            self._save_state()

    def _record_epoch(self, scores: Metrics, last: bool) -> None:
        state, losses = self.state, self.state.epoch_losses
        epoch = len(state.history) + 1
        names = dict.fromkeys(name for step in losses for name in step)
        terms = {f"{name}_loss": fmean(step.get(name, 0.0) for step in losses) for name in names}
        row: Row = {
            "epoch": epoch,
            "train_loss": sum(terms.values()) if terms else None,
            **terms,
            **scores,
            "learning_rate": self.train_step.optimizer.param_groups[0]["lr"],
            "steps": state.step,
            "seconds": round(time.monotonic() - self._origin, 1),
        }
        state.history.append(row)
        state.epoch_losses = []
        diverging = self._bad_steps >= min(3, self.loader.per_epoch)
        # An epoch between validations cannot displace one that was chosen by its score.
        by_score = self.settings.best != "last" or state.must_improve
        unjudged = bool(self.val and not scores and by_score and state.saved_row)
        if not (diverging or unjudged) and self._improves(row):
            state.saved_epoch = epoch
        stale = 0 if state.saved_epoch is None or unjudged else epoch - state.saved_epoch
        state.finished = last or stale >= (self.settings.patience or math.inf)
        figures = _figures({"train_loss": row["train_loss"], **scores})
        saved = " (saved)" if state.saved_epoch == epoch else ""
        log.info("Epoch %d of %d: %s%s", epoch, self.settings.epochs, figures, saved)

    def _record_sources(self, epoch: int, scores: Scores) -> None:
        if len(scores.by_source) > 1:
            for source, metrics in scores.by_source.items():
                self.state.by_source.append({"epoch": epoch, "source": source, **metrics})

    def _improves(self, row: Row) -> bool:
        """Where there is nothing to judge by, the later epoch is taken to be the better."""
        key, state = self.settings.best, self.state
        rival = state.saved_row
        if key == "last" and state.must_improve:
            key, rival = self.deciding_score(row), state.start_scores
        best = rival.get(key) if rival else None
        if best is None or not math.isfinite(best):
            return True
        if row.get(key) is None:
            return False
        metric = self.task.evaluator.metrics.get(key)
        return bool(row[key] > best if metric and metric.higher_is_better else row[key] < best)

    def deciding_score(self, row: Row) -> str:
        """The name of the score by which an epoch is compared with the starting model."""
        if self.settings.best != "last":
            return self.settings.best
        names = [self.task.evaluator.overall, *self.task.evaluator.ranked_by]
        return next((name for name in names if name and row.get(name) is not None), "last")

    def _holds_best(self) -> bool:
        """Whether the weights in memory are those of the saved epoch."""
        saved = self.state.saved_row
        return saved is not None and saved["steps"] == self.state.step

    def _save_outputs(self, model: bool = True) -> None:
        """The model and history follow from the state, so a resumed run can make them again."""
        if self.world.is_main:
            if model and self._holds_best():
                content = self.train_step.result.serialize(self._provenance())
                self.folder.store.write_bytes(MODEL_NAME, content, durable=True)
                if picture := self.preview.picture():
                    self.folder.save_picture(PREDICTIONS_NAME, picture)
            if self.state.history:
                self.folder.save_history(self.state)

    def _provenance(self) -> Row:
        """For the model file. That is made to be shared, so it has only each folder's name."""
        data = [
            part.source.model_dump(mode="json", exclude_none=True)
            | {"path": absolute(Path(part.source.path)).name, "images": len(part.samples)}
            for part in self.loader.dataset.mixture.parts
        ]
        minutes = None if self.budget == math.inf else self.budget / 60
        return {"data": data, "steps": self.state.step, "max_minutes": minutes}

    def _save_state(self) -> None:
        self.state.seconds = time.monotonic() - self._origin
        if self.world.is_main:
            content = self.state.serialize(self.train_step.state_dicts())
            self.folder.store.write_bytes(STATE_NAME, content, durable=True)
        self._saved_at = time.monotonic()


def _figures(scores: Row) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in scores.items() if value is not None)
