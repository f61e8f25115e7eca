"""The same training on detectron2's launcher, trainer and hooks, for labs that work in it.

Only the loop is detectron2's. The batches, the step and the run folder are the usual ones, so the
model is too.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from detectron2.engine import SimpleTrainer, hooks, launch
from detectron2.utils.events import JSONWriter

from plantseg.runtime.progress import Meter
from plantseg.runtime.stopping import StopRequest
from plantseg.training.run_folder import EVENTS_NAME
from plantseg.training.trainer import Trainer


class Halt(BaseException):
    """Leaves detectron2's loop early. An Exception would be logged as a crash."""


class Loop(SimpleTrainer):
    def __init__(
        self, trainer: Trainer, batches: Iterator[Any], step: Callable[[Any], Any]
    ) -> None:
        super().__init__(trainer.model, batches, trainer.train_step.optimizer)
        self._step = step

    def run_step(self) -> None:
        """detectron2's own step can neither accumulate gradients nor skip a bad loss."""
        if terms := self._step(next(self._data_loader_iter)):
            self.storage.put_scalars(total_loss=sum(terms.values()), **terms)
        self.storage.put_scalar("lr", self.optimizer.param_groups[0]["lr"], smoothing_hint=False)


class Detectron2Trainer(Trainer):
    name = "detectron2"

    def _run_epochs(self, batches: Iterator[Any], meter: Meter, stop: StopRequest) -> None:
        def step(batch: Any) -> dict[str, float] | None:
            if self.stopped_by or self.state.finished:
                self._save_state()
                raise Halt
            return self._take_step(batch, meter, stop)

        def close_epoch() -> dict[str, float]:
            if not self._steps_left_in_epoch():
                self._close_epoch(stop)
            latest = self.state.history[-1] if self.state.history else {}
            return {k: latest[k] for k in self.task.evaluator.metrics if latest.get(k) is not None}

        close_epoch()  # an earlier run may have stopped while validating
        loop, per_epoch = Loop(self, batches, step), self.loader.per_epoch
        writers = [JSONWriter(str(self.folder.path / EVENTS_NAME))] if self.world.is_main else []
        evaluation = hooks.EvalHook(per_epoch, close_epoch)
        loop.register_hooks([hooks.IterationTimer(), evaluation, hooks.PeriodicWriter(writers)])
        with suppress(Halt):
            launch(loop.train, 1, args=(self.state.step, self.settings.epochs * per_epoch))
