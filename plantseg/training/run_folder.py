"""The files of a training run."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from plantseg.io.model_file import MODEL_NAME
from plantseg.io.tables import write_table
from plantseg.nn.model import Model
from plantseg.reports.curves import plot_curves
from plantseg.reports.gallery import Card
from plantseg.reports.page import Page
from plantseg.reports.report import REPORT_FILES
from plantseg.store.folder import Store
from plantseg.task import Task
from plantseg.training.state import STATE_NAME, TrainerState

HISTORY_NAME, CURVES_NAME = "history.csv", "curves.png"
EVENTS_NAME = "metrics.json"  # from the detectron2 trainer only
RUN_FILES = (STATE_NAME, MODEL_NAME, HISTORY_NAME, CURVES_NAME, EVENTS_NAME, *REPORT_FILES)
BOOKKEEPING_COLUMNS = ("epoch", "steps", "seconds", "learning_rate")


@dataclass(frozen=True)
class RunFolder:
    store: Store
    task: Task[Any]

    def save_model(self, model: Model) -> None:
        self.store.write_bytes(MODEL_NAME, model.serialize(), durable=True)

    def page(self) -> Page:
        if not (self.store.folder / CURVES_NAME).exists():
            return Page()
        curves = Card(CURVES_NAME, "", (self.store.folder / CURVES_NAME).read_bytes())
        return Page("Training", [curves], wide=True)

    def save_history(self, position: TrainerState) -> None:
        history, metrics = position.history, self.task.evaluator.metrics
        columns = list(dict.fromkeys(["epoch", "train_loss", *(c for row in history for c in row)]))
        with self.store.replacing(HISTORY_NAME) as path:
            write_table(path, columns, history)

        panels = defaultdict(list)
        panels["Loss"] = [c for c in columns if c not in metrics and c not in BOOKKEEPING_COLUMNS]
        for name, metric in metrics.items():
            scale = f"scores, out of {metric.maximum:g}" if metric.maximum else "errors"
            panels[f"Validation {scale}"].append(name)
        with self.store.replacing(CURVES_NAME) as path:
            plot_curves(path, history, panels, position.saved_epoch)
