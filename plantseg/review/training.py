"""A round of training that the page runs. Its model is applied only if the person takes it."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from plantseg.errors import PlantsegError, UsageError
from plantseg.io.model_file import MODEL_NAME
from plantseg.review.comparison import compare, parts_to_compare
from plantseg.review.next_steps import Round, present_model
from plantseg.review.session import Session
from plantseg.review.teaching import Teaching
from plantseg.review.windows import Counted, Windows
from plantseg.review.worker import Worker
from plantseg.runtime.files import absolute, file_hash, relative
from plantseg.store.journal import Unit

TRAINED = Unit("review", "trained")  # a model that waits for the person's answer
COMPARING, APPLYING = "Compare it with the present results.", "Predict again with the new model."
RESTORING = "Predict again with the former model."


class Training:
    def __init__(self, session: Session, teaching: Teaching, windows: Windows) -> None:
        self._session, self._folder = session, session.folder
        self._teaching, self._windows = teaching, windows
        self.worker, self._lock = Worker(), threading.Lock()
        self._titles, self._step = list[str](), 0  # of the work under way
        self._applied = ""  # the model that this server last predicted the batch with

    def brief(self) -> dict[str, bool]:
        """For the page's header, which asks often."""
        is_counted = self._windows.has_held_out and not self._applied
        return {"busy": self.worker.is_busy, "waiting": bool(self._trained), "counted": is_counted}

    def status(self) -> dict[str, Any]:
        worker, commands, reason = self.worker, [], ""
        if worker.is_busy:
            return {"busy": True, "titles": self._titles, "step": self._step, "line": worker.line}
        try:
            commands = [(step.title, step.command) for step in self._round().steps]
        except UsageError as error:
            reason = str(error)
        windows = self._windows.counted()
        return {
            "busy": False,
            "error": worker.error,
            "commands": commands,
            "reason": reason,
            "windows": len(windows),
            "clicks": sum(len(window.points) for window in windows),
            "trained": self._trained,
            "applied": self._applied,
        }

    def start(self) -> None:
        with self._lock:
            self._refuse_if_busy()
            this = self._round()
            windows = self._windows.counted()
            self._save({})
            self._titles, self._step = [*(x.title for x in this.steps[:-1]), COMPARING], 0
            self.worker.start(partial(self._train, this, windows))

    def take(self) -> None:
        with self._lock:
            self._refuse_if_busy()
            if not (trained := self._trained):
                raise UsageError("There is no new model to use.")
            run = Path(relative(absolute(self._folder.store.folder / trained["place"]), Path()))
            if not (run / MODEL_NAME).is_file() or file_hash(run / MODEL_NAME) != trained["hash"]:
                raise UsageError(
                    f"The model in {run} has changed since. Discard it, and train again."
                )
            former = present_model(self._folder, self._session.catalogue), self._folder.job["model"]
            self._save({"former": former} | trained)
            self._titles, self._step = [APPLYING], 0
            self.worker.start(partial(self._apply, run, trained["hash"]))

    def discard(self) -> None:
        """If it was taken and then stopped, the former model's results are brought back.

        The model's own folder stays, until the next round sets it aside.
        """
        with self._lock:
            self._refuse_if_busy()
            trained = self._trained or {}
            former = trained.get("former")
            if former and self._folder.job["model"] in (trained["hash"], former[1]):
                self._titles, self._step = [RESTORING], 0
                self.worker.start(partial(self._restore, *former))
            else:
                self.worker.error = ""
                self._save({})

    @property
    def _trained(self) -> dict[str, Any] | None:
        record = self._folder.store.get(TRAINED)
        return record.data or None if record else None

    def _round(self) -> Round:
        if self._folder.job["command"] != "predict":
            raise UsageError("This folder has counts but no labels. Run predict to get those.")
        with self._folder.locked():
            return Round.next(self._folder, self._session.catalogue, self._windows.dataset())

    def _train(self, this: Round, windows: Sequence[Counted]) -> None:
        for step in this.steps[:-1]:
            report = self.worker.run(step.words)
            self._step += 1
        before, after = report["details"]["starting_metrics"] or {}, report["metrics"] or {}
        scores = [(k, before[k], x) for k, x in after.items() if None not in (x, before.get(k))]
        self.worker.line, parts = "", parts_to_compare(self._session, windows)
        self._save(
            {
                "model": str(this.model),
                "place": relative(this.model, self._folder.store.folder),
                "hash": report["model"]["hash"],
                "scores": scores,
                "parts": compare(self._session, self.worker, parts, this),
            }
        )

    def _apply(self, model: str | Path, in_job: str) -> None:
        """After a stop, the folder is this model's already, and only the rest is predicted."""
        afresh = ["--overwrite"] * (self._folder.job["model"] != in_job)
        self._teaching.predict(self.worker, afresh, model)
        self._teaching.forget_changes()
        self._applied = str(model)
        self._save({})

    def _restore(self, model: str, in_job: str) -> None:
        try:
            self._apply(model, in_job)
        except PlantsegError:
            self._save({})  # a former model that has gone must not block the next round
            raise

    def _save(self, trained: dict[str, Any]) -> None:
        with self._folder.locked(), self._folder.store.write(TRAINED) as draft:
            draft.data = trained

    def _refuse_if_busy(self) -> None:
        if self.worker.is_busy:
            raise UsageError("Training is under way already.")
