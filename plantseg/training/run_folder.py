"""The files of a training run."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plantseg.io.model_file import MODEL_NAME
from plantseg.io.tables.write import write_table
from plantseg.reports.curves import plot_curves
from plantseg.reports.gallery import Card
from plantseg.reports.page import Page
from plantseg.reports.report import REPORT_FILES, REPORT_NAME, Report
from plantseg.runtime.files import file_hash, move
from plantseg.store.folder import FILE, Owner, Store
from plantseg.store.journal import Unit
from plantseg.store.paths import is_same_file
from plantseg.task.base import Task
from plantseg.training.config import CONFIG_NAME, SPARE_NAME
from plantseg.training.state import STATE_NAME, TrainerState
from plantseg.training.trackers import TRACKERS_NAME

log = logging.getLogger(__name__)

HISTORY_NAME, SOURCES_NAME, CURVES_NAME = "history.csv", "sources.csv", "curves.png"
EVENTS_NAME = "metrics.json"  # detectron2 appends to it, so the store has no record of it
BATCH_NAME, PREDICTIONS_NAME = "train_batch.jpg", "val_predictions.jpg"
CAPTIONS = {
    CURVES_NAME: "",
    PREDICTIONS_NAME: "Validation images: their labels, above the saved model's predictions.",
    BATCH_NAME: "The first training examples after augmentation, above their labels.",
}
RUN_FILES = (STATE_NAME, MODEL_NAME, HISTORY_NAME, SOURCES_NAME, *CAPTIONS, *REPORT_FILES)
BOOKKEEPING_COLUMNS = ("epoch", "steps", "seconds", "learning_rate")


class RunFolder:
    def __init__(self, path: Path, task: Task[Any]) -> None:
        self.path, self.store, self._metrics = path, Store(path), task.evaluator.metrics
        self._legend, self._units = task.labels.legend, task.evaluator.scales
        self._warned: set[str] = set()

    def model_hash(self) -> str:
        """The key of the run's report. It is empty if there is no model."""
        return file_hash(self.path / MODEL_NAME) if (self.path / MODEL_NAME).is_file() else ""

    def is_finished(self) -> bool:
        return self.store.is_done(Unit(FILE, REPORT_NAME), self.model_hash())

    def set_aside(self, config: Path | None) -> None:
        """Clear the folder, but for the new run's `config`. Only a finished state is deleted."""
        configs = [name for name in (CONFIG_NAME, SPARE_NAME) if self._may_replace(name, config)]
        logs = [TRACKERS_NAME] if self.store.job else []
        names = [n for n in (*RUN_FILES, EVENTS_NAME, *configs, *logs) if (self.path / n).exists()]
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

    def save_config(self, lines: Sequence[str], config: Path | None) -> None:
        """It never replaces a file of the user's, nor `config`, which the run was given."""
        content = "".join(f"{line}\n" for line in lines).encode()
        for name in (CONFIG_NAME, SPARE_NAME):
            if self._may_replace(name, config):
                return self.store.write_bytes(name, content)
            if (self.path / name).is_file() and (self.path / name).read_bytes() == content:
                return None
            log.warning("%s is left as it is, so it may not describe this run.", self.path / name)

    def save_picture(self, name: str, content: bytes) -> None:
        with self._optional(name):
            self.store.write_bytes(name, content)

    def save_history(self, state: TrainerState) -> None:
        history, metrics = state.history, self._metrics
        columns = list(dict.fromkeys(["epoch", "train_loss", *(c for row in history for c in row)]))
        columns.sort(key=lambda column: column in BOOKKEEPING_COLUMNS[1:])
        with self._optional(HISTORY_NAME), self.store.replacing(HISTORY_NAME) as path:
            write_table(path, columns, history)
        if state.by_source:
            names = list(dict.fromkeys(name for row in state.by_source for name in row))
            with self._optional(SOURCES_NAME), self.store.replacing(SOURCES_NAME) as path:
                write_table(path, names, state.by_source)

        panels = defaultdict(list)
        panels["Loss"] = [c for c in columns if c not in metrics and c not in BOOKKEEPING_COLUMNS]
        for name, metric in metrics.items():
            scale = f"scores, out of {metric.maximum:g}" if metric.maximum else "errors"
            panels[f"Validation {scale}"].append(name)
        with self._optional(CURVES_NAME), self.store.replacing(CURVES_NAME) as path:
            plot_curves(path, history, panels, state.saved_epoch)

    def save_report(self, report: Report) -> Report:
        cards = [
            Card(name, caption, (self.path / name).read_bytes())
            for name, caption in CAPTIONS.items()
            if (self.path / name).is_file()
        ]
        start, saved = report.details.get("starting_metrics") or {}, report.metrics or {}
        compared = [
            {"metric": name, "starting model": start[name], "saved model": value}
            for name, value in saved.items()
            if start.get(name) is not None
        ]
        tables = {
            "On the validation images": compared,
            "By dataset": report.details.get("sources", []),
        }
        page = Page("Training", cards, self._legend, tables=tables, units=self._units, wide=True)
        return report.save(page, self.store, key=self.model_hash())

    def _may_replace(self, name: str, config: Path | None) -> bool:
        path = self.path / name
        is_input = config is not None and is_same_file(path, config)
        return not is_input and self.store.owner(name) is not Owner.FOREIGN

    @contextmanager
    def _optional(self, name: str) -> Iterator[None]:
        """A table or plot that another program holds open must not end the training."""
        try:
            yield
        except OSError as error:
            if name not in (HISTORY_NAME, SOURCES_NAME, *CAPTIONS):
                raise
            if name not in self._warned:
                self._warned.add(name)
                problem = f"cannot replace {self.path / name} ({error.strerror})"
                again = ", and --resume writes it again" * (name in (HISTORY_NAME, CURVES_NAME))
                log.warning("%s; training goes on%s.", problem, again)
