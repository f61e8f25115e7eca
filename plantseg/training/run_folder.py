"""The files of a training run."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantseg.io.model_file import MODEL_NAME, ModelFile
from plantseg.io.tables import write_table
from plantseg.nn.model import Model
from plantseg.reports.curves import plot_curves
from plantseg.reports.gallery import Card
from plantseg.reports.page import Page
from plantseg.reports.report import REPORT_FILES
from plantseg.task import Task
from plantseg.training.state import STATE_NAME, TrainerState

HISTORY_NAME, CURVES_NAME = "history.csv", "curves.png"
EVENTS_NAME = "metrics.json"  # from the detectron2 trainer only
RUN_FILES = (STATE_NAME, MODEL_NAME, HISTORY_NAME, CURVES_NAME, EVENTS_NAME, *REPORT_FILES)
BOOKKEEPING_COLUMNS = ("epoch", "steps", "seconds", "learning_rate")


@dataclass(frozen=True)
class RunFolder:
    path: Path
    engine: Task[Any]

    def save_model(self, model: Model[Any]) -> None:
        # A model file is made to be shared, so it does not tell where the user keeps things.
        settings = model.settings.model_dump(mode="json") | {"init": Path(model.settings.init).name}
        file = ModelFile(self.engine.task, settings, model.state_dict())
        file.write(self.path / MODEL_NAME, half=model.settings.half_weights)

    def page(self) -> Page:
        if not (self.path / CURVES_NAME).exists():
            return Page()
        curves = Card(CURVES_NAME, "", (self.path / CURVES_NAME).read_bytes())
        return Page("Training", [curves], wide=True)

    def save_history(self, position: TrainerState) -> None:
        history, metrics = position.history, self.engine.metrics
        columns = list(dict.fromkeys(["epoch", "train_loss", *(c for row in history for c in row)]))
        write_table(self.path / HISTORY_NAME, columns, history)

        panels = defaultdict(list)
        panels["Loss"] = [c for c in columns if c not in metrics and c not in BOOKKEEPING_COLUMNS]
        for name, metric in metrics.items():
            scale = f"scores, out of {metric.maximum:g}" if metric.maximum else "errors"
            panels[f"Validation {scale}"].append(name)
        plot_curves(self.path / CURVES_NAME, history, panels, position.saved_epoch)
