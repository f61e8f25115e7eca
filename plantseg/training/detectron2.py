"""The same training on detectron2's launcher, trainer and hooks, for labs that work in it.

Only the loop is detectron2's. The batches, the step and the run folder are the usual ones, so the
model is too.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any

from detectron2.task import SimpleTrainer, hooks, launch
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
        super().__init__(trainer.model, batches, trainer.optimiser.adamw)
        self._step = step

    def run_step(self) -> None:
        """detectron2's own step can neither accumulate gradients nor skip a bad loss."""
        if terms := self._step(next(self._data_loader_iter)):
            self.storage.put_scalars(total_loss=sum(terms.values()), **terms)
        self.storage.put_scalar("lr", self.optimizer.param_groups[0]["lr"], smoothing_hint=False)


class Detectron2Trainer(Trainer):
    name = "detectron2"

    def _run_epochs(self, meter: Meter, stop: StopRequest) -> None:
        with suppress(Halt):
            launch(self._run_loop, num_gpus_per_machine=1, args=(meter, stop))

    def _run_loop(self, meter: Meter, stop: StopRequest) -> None:
        position, per_epoch = self.position, self.batches.per_epoch

        def step(batch: Any) -> dict[str, float] | None:
            if self.stopped_by or position.finished:
                self._save_state()
                raise Halt
            return self._take_step(batch, meter, stop)

        def close_epoch() -> dict[str, float]:
            if position.step == (len(position.history) + 1) * per_epoch:
                self._close_epoch(stop)
            latest = position.history[-1] if position.history else {}
            return {
                name: latest[name]
                for name in self.run.task.evaluator.metrics
                if latest.get(name) is not None
            }

        close_epoch()  # an earlier run may have stopped while validating
        first, end = position.step, self.settings.epochs * per_epoch
        with closing(self.batches.between(first, end)) as batches:
            loop = Loop(self, batches, step)
            writers = (
                [JSONWriter(str(self.run.store.folder / EVENTS_NAME))] if self.world.is_main else []
            )
            loop.register_hooks(
                [
                    hooks.IterationTimer(),
                    hooks.EvalHook(per_epoch, close_epoch),
                    hooks.PeriodicWriter(writers),
                ]
            )
            loop.train(first, end)
