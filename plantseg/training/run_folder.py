"""The files of a training run."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plantseg.io.model_file import MODEL_NAME
from plantseg.io.tables import write_table
from plantseg.reports.curves import plot_curves
from plantseg.reports.gallery import Card
from plantseg.reports.page import Page
from plantseg.reports.report import REPORT_FILES, REPORT_NAME, Report
from plantseg.runtime.files import file_hash, move
from plantseg.store.folder import FILE, Store
from plantseg.store.journal import Unit
from plantseg.task import Task
from plantseg.training.state import STATE_NAME, TrainerState

log = logging.getLogger(__name__)

HISTORY_NAME, CURVES_NAME = "history.csv", "curves.png"
EVENTS_NAME = "metrics.json"  # detectron2 appends to it, so the store has no record of it
RUN_FILES = (STATE_NAME, MODEL_NAME, HISTORY_NAME, CURVES_NAME, *REPORT_FILES)
BOOKKEEPING_COLUMNS = ("epoch", "steps", "seconds", "learning_rate")


class RunFolder:
    def __init__(self, path: Path, task: Task[Any]) -> None:
        self.path, self.store, self._metrics = path, Store(path), task.evaluator.metrics
        self._warned: set[str] = set()

    def model_hash(self) -> str:
        """The key of the run's report. It is empty if there is no model."""
        return file_hash(self.path / MODEL_NAME) if (self.path / MODEL_NAME).is_file() else ""

    def is_finished(self) -> bool:
        return self.store.is_done(Unit(FILE, REPORT_NAME), self.model_hash())

    def set_aside(self) -> None:
        """Clear the folder for a new run. Only a finished run's state is deleted."""
        names = [name for name in (*RUN_FILES, EVENTS_NAME) if (self.path / name).exists()]
        if not names:
            return
        with self.store.open(self.store.job or {}, [], overwrite=True):
            if self.is_finished() and STATE_NAME in names:
                self.store.remove(names.pop(0))
            aside = self.path / self.store.aside_name("run")
            for name in names:
                with self._optional(name):
                    move(self.path / name, aside / name)
        log.warning("The earlier run in %s is set aside as %s.", self.path, aside)

    def save_history(self, state: TrainerState) -> None:
        history, metrics = state.history, self._metrics
        columns = list(dict.fromkeys(["epoch", "train_loss", *(c for row in history for c in row)]))
        with self._optional(HISTORY_NAME), self.store.replacing(HISTORY_NAME) as path:
            write_table(path, columns, history)

        panels = defaultdict(list)
        panels["Loss"] = [c for c in columns if c not in metrics and c not in BOOKKEEPING_COLUMNS]
        for name, metric in metrics.items():
            scale = f"scores, out of {metric.maximum:g}" if metric.maximum else "errors"
            panels[f"Validation {scale}"].append(name)
        with self._optional(CURVES_NAME), self.store.replacing(CURVES_NAME) as path:
            plot_curves(path, history, panels, state.saved_epoch)

    def save_report(self, report: Report) -> Report:
        curves = self.path / CURVES_NAME
        cards = [Card(CURVES_NAME, "", curves.read_bytes())] if curves.is_file() else []
        start, saved = report.details.get("starting_metrics") or {}, report.metrics or {}
        compared = [
            {"metric": name, "starting model": start[name], "saved model": value}
            for name, value in saved.items()
            if start.get(name) is not None
        ]
        page = Page("Training", cards, tables={"On the validation images": compared}, wide=True)
        return report.save(page, self.store, key=self.model_hash())

    @contextmanager
    def _optional(self, name: str) -> Iterator[None]:
        """A table or plot that another program holds open must not end the training."""
        try:
            yield
        except OSError as error:
            if name not in (HISTORY_NAME, CURVES_NAME):
                raise
            if name not in self._warned:
                self._warned.add(name)
                problem = f"cannot replace {self.path / name} ({error.strerror})"
                log.warning("%s; training goes on, and --resume writes it again.", problem)
