"""The training loop: epochs of steps, each validated and saved, until the schedule is done."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing
from statistics import fmean
from typing import Any

import torch

from plantseg.errors import PlantsegError
from plantseg.io.tables import Row
from plantseg.nn.device import Compute
from plantseg.nn.model import Model
from plantseg.runtime.progress import Meter
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import World
from plantseg.task import Metrics, PredictOptions, Sample
from plantseg.training.dataset import Batches, network_seed
from plantseg.training.run_folder import RunFolder
from plantseg.training.state import STATE_NAME, State, TrainerState
from plantseg.training.step import TrainStep
from plantseg.training.validation import validate

log = logging.getLogger(__name__)

MAX_BAD_STEPS = 20  # in a row; fp16's loss scaler may need a dozen to find its scale
ADVICE = "lower learning_rate, or pass --precision fp32"
SAVE_EVERY_SECONDS = 600  # so that a kill costs little even when an epoch takes hours


class Trainer:
    name = "plantseg"

    def __init__(
        self,
        run: RunFolder,
        model: Model,
        train: Sequence[Sample],
        val: Sequence[Sample],
        compute: Compute,
        max_minutes: float | None,
        world: World,
    ) -> None:
        self.run, self.world = run, world
        self.model = model
        self.settings = model.settings
        self.compute = compute
        processor = run.task.processor(model.spec, PredictOptions())
        self.batches = Batches(run.task, self.settings, processor, train, world)
        self.val_batches = Batches(run.task, self.settings, processor, val, world)
        self.optimiser = TrainStep(model, compute, world)
        self.budget = math.inf if max_minutes is None else max_minutes * 60
        self.position = TrainerState()
        self.stopped_by: str | None = None
        self.progress = 0.0  # from 0 to 1: by steps, or by the clock where that is further on
        self._bad_steps = 0
        self._closing_seconds = 0.0  # what the last validation and save took

    def restore(self, state: State) -> None:
        self.position = state.position
        self.optimiser.restore(state.tensors)

    def fit(self, stop: StopRequest) -> TrainerState:
        position = self.position
        self._saved_at = time.monotonic()
        self._origin = self._saved_at - position.seconds
        self._agree(stop)
        if position.history:
            self._publish()
        if not position.finished:
            self._run_epochs(Meter(self.progress), stop)
        if position.finished and not position.saved_epoch:
            raise PlantsegError(f"the loss was not finite, so nothing is saved; {ADVICE}")
        return position

    def _run_epochs(self, meter: Meter, stop: StopRequest) -> None:
        position = self.position
        while not (position.finished or self.stopped_by):
            end = (len(position.history) + 1) * self.batches.per_epoch
            with closing(self.batches.between(position.step, end)) as batches:
                for batch in batches:
                    self._take_step(batch, meter, stop)
                    if self.stopped_by or self.progress >= 1:
                        break
            self._close_epoch(stop)

    def _agree(self, stop: StopRequest) -> None:
        """Clocks and signals differ among ranks, yet all must take the same number of steps."""
        by_steps = self.position.step / (self.settings.epochs * self.batches.per_epoch)
        by_clock = (time.monotonic() - self._origin + self._closing_seconds) / self.budget
        own = min(1.0, max(by_steps, by_clock)) if self.position.step else 0.0
        views = self.world.gather((own, stop.signal))
        self.progress = max(progress for progress, _ in views)
        self.stopped_by = next((signal for _, signal in views if signal), None)

    def _take_step(
        self, batch: Sequence[Any], meter: Meter, stop: StopRequest
    ) -> dict[str, float] | None:
        position = self.position
        torch.manual_seed(network_seed(self.settings.seed, position.step, self.world.rank))
        terms = self.optimiser.step(batch, self.progress)
        self._record_step(terms)
        self._agree(stop)
        label = f"Epoch {len(position.history) + 1}, step {position.step:,}"
        meter.report(f"{label}, loss {sum(terms.values()):.3f}" if terms else label, self.progress)
        if time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS:
            self._save_state()
        return terms

    def _record_step(self, terms: dict[str, float] | None) -> None:
        self.position.step += 1
        if terms is not None:
            self.position.epoch_losses.append(terms)
            self._bad_steps = 0
            return
        self.position.skipped_steps += 1
        self._bad_steps += 1
        if self._bad_steps >= MAX_BAD_STEPS:
            kept = (
                "the last good model is kept" if self.position.saved_epoch else "nothing is saved"
            )
            raise PlantsegError(
                f"the loss was not finite for {MAX_BAD_STEPS} steps in a row, so {kept}; {ADVICE}"
            )

    def _close_epoch(self, stop: StopRequest) -> None:
        began, last = time.monotonic(), self.progress >= 1
        scores = {}
        if self.val_batches.samples and not self.stopped_by:
            self.optimiser.share_statistics()
            scores = validate(self.model, self.val_batches, self.compute, stop)
        self._agree(stop)
        # After a stop the epoch stays open, and is validated in full on resuming.
        if not self.stopped_by:
            self._record_epoch(scores, last)
        self._save_state()
        self._publish()
        self._closing_seconds = time.monotonic() - began

    def _record_epoch(self, scores: Metrics, last: bool) -> None:
        position, losses = self.position, self.position.epoch_losses
        epoch = len(position.history) + 1
        names = dict.fromkeys(name for step in losses for name in step)
        terms = {f"{name}_loss": fmean(step.get(name, 0.0) for step in losses) for name in names}
        row: Row = {
            "epoch": epoch,
            "train_loss": sum(terms.values()) if terms else None,
            **terms,
            **scores,
            "learning_rate": self.optimiser.adamw.param_groups[0]["lr"],
            "steps": position.step,
            "seconds": round(time.monotonic() - self._origin, 1),
        }
        position.history.append(row)
        position.epoch_losses = []
        diverging = self._bad_steps >= min(3, self.batches.per_epoch)
        if not diverging and self._improves(row):
            position.saved_epoch = epoch
        stale = epoch - (position.saved_epoch or epoch)
        position.finished = last or stale >= (self.settings.patience or math.inf)
        shown = {"train_loss": row["train_loss"], **scores}
        figures = ", ".join(
            f"{key} {value:.4g}" for key, value in shown.items() if value is not None
        )
        log.info(
            "Epoch %d: %s%s", epoch, figures, " (saved)" if position.saved_epoch == epoch else ""
        )

    def _improves(self, row: Row) -> bool:
        """Where there is nothing to judge by, the later epoch is taken to be the better."""
        key, saved = self.settings.best, self.position.saved_epoch
        best = self.position.history[saved - 1].get(key) if saved else None
        if best is None or not math.isfinite(best):
            return True
        if row[key] is None:
            return False
        metric = self.run.task.evaluator.metrics.get(key)
        return bool(row[key] > best if metric and metric.higher_is_better else row[key] < best)

    def _publish(self) -> None:
        """The model and history follow from the state, so a resumed run can make them again."""
        position, saved = self.position, self.position.saved_epoch
        if self.world.is_main:
            if saved and position.history[saved - 1]["steps"] == position.step:
                self.run.save_model(self.model)
            self.run.save_history(position)

    def _save_state(self) -> None:
        self.position.seconds = time.monotonic() - self._origin
        if self.world.is_main:
            state = State(self.position, self.optimiser.state())
            self.run.store.write_bytes(STATE_NAME, state.serialize(), durable=True)
        self._saved_at = time.monotonic()
