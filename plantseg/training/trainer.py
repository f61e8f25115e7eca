"""The training loop: epochs of steps, each validated and saved, until the schedule is done."""

import logging
import math
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from plantseg.errors import NotFiniteError, PlantsegError, UsageError
from plantseg.io.model_file import MODEL_NAME
from plantseg.io.tables.write import Row
from plantseg.nn.device import Compute
from plantseg.nn.model import Model
from plantseg.runtime.files import absolute
from plantseg.runtime.progress import Meter
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import World
from plantseg.task.labels import Sample
from plantseg.tasks import get_task
from plantseg.training.dataset import ExampleDataset, network_seed
from plantseg.training.hooks import Callback, Transform
from plantseg.training.loader import BatchLoader
from plantseg.training.mixture import Mixture
from plantseg.training.previews import ValidationPreview, draw_batch
from plantseg.training.run_folder import BATCH_NAME, PREDICTIONS_NAME, RunFolder
from plantseg.training.selection import Selection
from plantseg.training.state import STATE_NAME, TrainerState, read_state
from plantseg.training.step import TrainStep
from plantseg.training.validation import Scores, validate, validation_groups

log = logging.getLogger(__name__)

MAX_BAD_STEPS = 20  # in a row
ADVICE = "lower learning_rate, or pass --precision fp32"
FEW_GROUPS, TIMED_IMAGES = 3, 2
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
        self.state, self.selection = TrainerState(), Selection(self.settings, self.task.evaluator)
        self.started = time.monotonic()  # a caller sets it back by what its own setup took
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
        scores = self._validate(stop, to_compare=must_improve)
        if any(self.world.gather(stop.signal)):  # the scores are incomplete
            return
        state.start_scores, state.must_improve = scores.mean, must_improve
        state.start_jackknife = scores.jackknife
        self._record_sources(0, scores)
        state.saved_epoch = 0 if must_improve else None
        self._origin = self.started
        self._save_state()
        self._closing_seconds = time.monotonic() - began
        log.info("Starting model: %s", _figures(scores.mean))
        if must_improve and len(set(self._groups.values())) < FEW_GROUPS:
            log.warning(
                "val/ has fewer than %d images that are not near copies, so it can hardly show a "
                "gain. Label more, or pass --set best=last to keep the new model unchecked.",
                FEW_GROUPS,
            )

    def fit(self, stop: StopRequest) -> None:
        state = self.state
        self._saved_at = time.monotonic()
        self._origin = self._saved_at - state.seconds if state.step else self.started
        self._synchronise(stop)
        if state.history or state.saved_row:
            self._save_outputs(model=not self.folder.is_finished())
        if not state.step and self.world.is_main:
            self.folder.save_picture(BATCH_NAME, draw_batch(self.loader.dataset))
        if not state.step:
            self._finish_setup(stop)
        if not state.finished:
            with closing(self.loader.batches(state.step)) as batches:
                self._run_epochs(batches, Meter(self.progress), stop)
        if state.finished and (not state.saved_row or state.skipped_steps == state.step):
            raise PlantsegError(f"the loss was not finite, so {self._kept}; {ADVICE}")

    @property
    def _kept(self) -> str:
        return "the last good model is kept" if self.state.saved_row else "nothing is saved"

    def _finish_setup(self, stop: StopRequest) -> None:
        """A time limit must leave room for the last validation, so a few images are timed."""
        if self.val and self.budget < math.inf and self.state.start_scores is None:
            began, few = time.monotonic(), self.val[: TIMED_IMAGES * self.world.size]
            validate(self.train_step.result, few, self.compute, self.world, stop, self.preview)
            expected = (time.monotonic() - began) * len(self.val) / len(few)
            # The first images are the slowest, and an overestimate must not cost the training.
            self._closing_seconds = min(expected, self.budget / 2)
        self.state.setup_seconds = time.monotonic() - self._origin
        if self.state.setup_seconds + self._closing_seconds > self.budget / 2:
            log.warning("Setting up and validating take over half of --max-minutes.")

    def _run_epochs(self, batches: Iterator[Any], meter: Meter, stop: StopRequest) -> None:
        while not (self.state.finished or self.stopped_by):
            for batch in islice(batches, self._steps_left_in_epoch()):
                self._take_step(batch, meter, stop)
                if self.stopped_by or self.progress >= 1:
                    break
            self._close_epoch(stop)

    def _steps_left_in_epoch(self) -> int:
        return (len(self.state.history) + 1) * self.loader.per_epoch - self.state.step

    def _synchronise(self, stop: StopRequest, ahead: float = 0) -> None:
        """Clocks and signals differ among ranks, yet all must take the same number of steps.

        Time is up unless `ahead` more seconds, and then the last validation, would fit.
        """
        by_steps = self.state.step / (self.settings.epochs * self.loader.per_epoch)
        spent = time.monotonic() - self._origin - self.state.setup_seconds
        allowed = self.budget - self.state.setup_seconds - self._closing_seconds
        is_over = spent + ahead >= allowed
        own = (1.0 if is_over else max(by_steps, spent / allowed)) if self.state.step else 0.0
        views = self.world.gather((own, stop.signal))
        self.progress = max(progress for progress, _ in views)
        self.stopped_by = next((signal for _, signal in views if signal), None)

    def _take_step(
        self, batch: Sequence[Any], meter: Meter, stop: StopRequest
    ) -> dict[str, float] | None:
        state = self.state
        torch.manual_seed(network_seed(self.settings.seed, state.step, self.world.rank))
        began = time.monotonic()
        terms = self.train_step(batch, self.progress)
        self._record_step(terms)
        between = 0 if self._steps_left_in_epoch() else self._closing_seconds
        self._synchronise(stop, ahead=between + time.monotonic() - began)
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
        scores, is_finite = Scores({}, {}), True
        self.preview.clear()
        due = last or (len(self.state.history) + 1) % self.settings.val_interval == 0
        if self.val and due and not self.stopped_by:
            self.train_step.share_statistics()
            try:
                scores = self._validate(stop, to_compare=self.state.start_jackknife is not None)
            except NotFiniteError:
                log.warning("This epoch's model gives outputs that are not finite.")
                is_finite = False
        self._synchronise(stop)
        # After a stop the epoch stays open, and is validated in full on resuming.
        if not self.stopped_by:
            self._record_epoch(scores, last, is_finite)
            self._record_sources(len(self.state.history), scores)
        self._save_state()
        self._save_outputs()
        if due:
            self._closing_seconds = time.monotonic() - began
        if not self.stopped_by:
            self._call_back()

    def _validate(self, stop: StopRequest, to_compare: bool) -> Scores:
        model, groups = self.train_step.result, self._groups if to_compare else None
        return validate(model, self.val, self.compute, self.world, stop, self.preview, groups)

    @cached_property
    def _groups(self) -> dict[Path, Hashable]:
        return validation_groups(self.val)

    def _call_back(self) -> None:
        """The epoch is saved by now, so a callback that raises loses nothing."""
        callbacks = self.callbacks if self.world.is_main else []
        row, model = self.state.history[-1], self.train_step.result
        answers = [callback(dict(row), model) for callback in callbacks]
        if any(self.world.gather(any(answers))) and not self.state.finished:
            self.state.finished = True
            self._save_state()

    def _record_epoch(self, scores: Scores, last: bool, is_finite: bool) -> None:
        state, losses = self.state, self.state.epoch_losses
        epoch = len(state.history) + 1
        names = dict.fromkeys(name for step in losses for name in step)
        terms = {f"{name}_loss": fmean(step.get(name, 0.0) for step in losses) for name in names}
        row: Row = {
            "epoch": epoch,
            "train_loss": sum(terms.values()) if terms else None,
            **terms,
            **scores.mean,
            "learning_rate": self.train_step.optimizer.param_groups[0]["lr"],
            "steps": state.step,
            "seconds": round(time.monotonic() - self._origin, 1),
        }
        state.history.append(row)
        state.epoch_losses = []
        diverging = not is_finite or self._bad_steps >= min(3, self.loader.per_epoch)
        # An epoch between validations cannot displace one that was chosen by its score.
        by_score = self.settings.best != "last" or state.must_improve
        unjudged = bool(self.val and not scores.mean and by_score and state.saved_row)
        patience = self.settings.patience or math.inf
        is_last_chance = last or epoch >= patience
        if not (diverging or unjudged) and self.selection.keeps(state, scores, is_last_chance):
            state.saved_epoch = epoch
        stale = 0 if state.saved_epoch is None or unjudged else epoch - state.saved_epoch
        state.finished = last or stale >= patience
        figures = _figures({"train_loss": row["train_loss"], **scores.mean})
        saved = " (saved)" if state.saved_epoch == epoch else ""
        log.info("Epoch %d of %d: %s%s", epoch, self.settings.epochs, figures, saved)

    def _record_sources(self, epoch: int, scores: Scores) -> None:
        if len(scores.by_source) > 1:
            for source, metrics in scores.by_source.items():
                self.state.by_source.append({"epoch": epoch, "source": source, **metrics})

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
