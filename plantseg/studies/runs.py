"""One repeat of one training, and the scoring of its variants. Each is done only once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from plantseg.datasets.dataset import Dataset, fingerprint, image_fingerprint
from plantseg.errors import PlantsegError, UsageError
from plantseg.evaluation.intervals import Jackknife
from plantseg.evaluation.scorecard import Scorecard
from plantseg.evaluation.sources import RunningModel
from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import find_model
from plantseg.inference.predictor import Predictor
from plantseg.io.tables.metadata import Metadata
from plantseg.io.tables.write import Row
from plantseg.nn.device import Compute
from plantseg.reports.report import REPORT_NAME, Report
from plantseg.runtime.files import json_digest
from plantseg.runtime.stopping import StopRequest
from plantseg.store.folder import FILE, Store
from plantseg.store.job import difference
from plantseg.store.journal import Unit
from plantseg.studies.recipe import Recipe, Training, Variant
from plantseg.task.labels import LabelOptions
from plantseg.task.predict import PredictOptions
from plantseg.task.types import Metrics
from plantseg.training.data import TrainingData
from plantseg.training.model_init import ModelInit
from plantseg.training.run import TrainingRun


@dataclass(frozen=True)
class Outcome:
    variant: str
    repeat: int
    facts: Row  # for runs.csv
    metrics: Metrics
    groups: dict[str, Metrics]
    reused: bool
    model: Path = Path()  # its run folder
    tta: bool = False
    scores: Path = Path()  # the folder of its scoring
    jackknife: Jackknife = field(default_factory=dict)  # over its scored images, if those are fixed


@dataclass(frozen=True)
class Runs:
    recipe: Recipe
    datasets: dict[int, Dataset]  # by repeat
    store: Store
    compute: Compute
    metadata: Metadata
    by: str | None
    overwrite: bool
    stop: StopRequest

    def check(self, training: Training, repeat: int) -> None:
        """Refuse a variant that has changed now, and not after the others' hours."""
        run = self._run(training, repeat)
        earlier = None if self.overwrite else run.folder.store.job
        if earlier and (change := difference(run.update(earlier), run.job)):
            raise UsageError(
                f"{run.folder.path} was trained with another {change}; rename the variant to "
                "train it anew, or pass --overwrite, which sets every run aside and redoes them all"
            )

    def outcomes(self, training: Training, repeat: int) -> Iterator[Outcome]:
        """One for each variant, or fewer after a stop."""
        run = self._run(training, repeat)
        trained = run.finished_report() or run.run(resume=not self.overwrite, stop=self.stop)
        facts = {"seed": trained.settings["seed"]}
        facts |= {key: trained.details[key] for key in ("parameters", "steps", "saved_epoch")}
        for variant in training.variants:
            if self.stop:
                return
            prefix = f"scores/{variant.folder}/{repeat}/"
            report, reused = self._scores(variant, run, prefix)
            if report.counts.failed:
                raise PlantsegError(f"some images could not be scored; see {report.out}")
            if not report.stopped_by:
                # A group's name is in its row's first column, which is named after the user's.
                groups = {next(iter(row.values())): row for row in report.details.get("groups", ())}
                row = facts | {"images": report.counts.ok}
                source = run.folder.path, variant.tta, self.store.folder / prefix
                yield Outcome(
                    variant.name,
                    repeat,
                    row,
                    report.metrics or {},
                    groups,
                    reused,
                    *source,
                    report.details.get("jackknife", {}),
                )

    def predictor(self, model: Path, tta: bool) -> Predictor[Any]:
        hardware = Hardware(str(self.compute.device), self.compute.precision)
        return Predictor.of(find_model(model), PredictOptions(tta=tta), hardware)

    def image_scores(self, outcome: Outcome) -> pd.DataFrame:
        """By image and metric. It is empty if someone has deleted or rearranged the table."""
        try:
            table = pd.read_csv(outcome.scores / "images.csv", dtype=str)
            return table.drop_duplicates("image").set_index("image")
        except (OSError, ValueError, KeyError):
            return pd.DataFrame()

    def _run(self, training: Training, repeat: int) -> TrainingRun:
        start = ModelInit(
            self.recipe.task, training.start.chosen | {"seed": self.recipe.seed + repeat - 1}
        )
        path = self.store.folder / "models" / training.variants[0].folder / str(repeat)
        data = TrainingData.of(self.datasets[repeat])
        return TrainingRun(start, data, path, self.compute, self.overwrite)

    def _scores(self, variant: Variant, run: TrainingRun, prefix: str) -> tuple[Report, bool]:
        """Also return whether an earlier run had the same scores."""
        samples = run.data.split(self.recipe.score_on)
        settings = {
            "split": self.recipe.score_on,
            "tta": variant.tta,
            "by": self.by,
            "images": fingerprint(samples),
            "grouping": json_digest([self.metadata.of(s.name).get(self.by or "") for s in samples]),
        }
        key = json_digest([run.folder.model_hash(), settings])
        images, is_fixed = image_fingerprint(samples), self.recipe.scored_share == 1
        is_same = False
        if not self.overwrite and self.store.is_done(Unit(FILE, prefix + REPORT_NAME), key):
            earlier = Report.load(self.store.folder / prefix)
            # Up to 0.3.0, scores had neither of these details. Only scoring gives the second.
            is_same = earlier.details.get("image_digest", images) == images
            if is_same and ("jackknife" in earlier.details or not is_fixed):
                return earlier, True
        found = find_model(run.folder.path)
        predictor = self.predictor(run.folder.path, variant.tta).open()
        card = Scorecard(found.task, self.metadata, self.by)
        report = card.score(
            RunningModel(predictor),
            run.data.datasets[0].mark_verified(samples),
            LabelOptions(),
            self.stop,
        )
        report.details["image_digest"] = images
        if is_fixed:
            report.details["jackknife"] = card.jackknife(samples)
        facts = {"model": found.identity, "settings": settings, **predictor.hardware}
        return card.save(report.model_copy(update=facts), self.store, prefix, key), is_same
