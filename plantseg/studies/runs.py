"""One repeat of one training, and the scoring of its variants. Each is done only once."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from plantseg.datasets.dataset import Dataset, fingerprint
from plantseg.errors import PlantsegError, UsageError
from plantseg.evaluation.scorecard import Scorecard
from plantseg.evaluation.sources import RunningModel
from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import find_model
from plantseg.inference.predictor import Predictor
from plantseg.io.metadata import Metadata
from plantseg.io.model_file import MODEL_NAME
from plantseg.io.tables import Row
from plantseg.nn.device import Compute
from plantseg.reports.report import Report
from plantseg.runtime.files import digest, file_hash, relative
from plantseg.runtime.stopping import StopRequest
from plantseg.store.folder import Store
from plantseg.store.job import difference
from plantseg.studies.recipe import Recipe, Training, Variant
from plantseg.task import LabelOptions, Metrics, PredictOptions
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


@dataclass(frozen=True)
class Runs:
    recipe: Recipe
    store: Store
    compute: Compute
    metadata: Metadata
    by: str | None
    overwrite: bool
    stop: StopRequest

    def check(self, training: Training, repeat: int, dataset: Dataset) -> None:
        """Refuse a variant that has changed now, and not after the others' hours."""
        fitting = self._fitting(training, repeat, dataset)
        earlier = None if self.overwrite else Store(fitting.path).job
        if earlier and (change := difference(fitting.update(earlier), fitting.job())):
            raise UsageError(
                f"{fitting.path} was trained with another {change}; delete "
                f"{fitting.path.parent} to redo that variant alone, or rename the variant"
            )

    def outcomes(self, training: Training, repeat: int, dataset: Dataset) -> Iterator[Outcome]:
        """One for each variant, or fewer after a stop."""
        fitting = self._fitting(training, repeat, dataset)
        trained = self._finished(fitting.path, fitting.path) or fitting.run(
            resume=not self.overwrite, overwrite=self.overwrite, stop=self.stop
        )
        facts = {"seed": trained.settings["seed"]}
        facts |= {key: trained.details[key] for key in ("parameters", "steps")}
        for variant in training.variants:
            if self.stop:
                return
            out = self.store.folder / "scores" / variant.folder / str(repeat)
            report, reused = self._scores(variant, fitting.path, dataset, out)
            if report.counts.failed:
                raise PlantsegError(f"some images could not be scored; see {out}")
            if not report.stopped_by:
                # A group's name is in its row's first column, which is named after the user's.
                groups = {next(iter(row.values())): row for row in report.details.get("groups", ())}
                row = facts | {"images": report.counts.ok}
                yield Outcome(variant.name, repeat, row, report.metrics or {}, groups, reused)

    def _fitting(self, training: Training, repeat: int, dataset: Dataset) -> TrainingRun:
        chosen = training.chosen | {"seed": self.recipe.seed + repeat - 1}
        path = self.store.folder / "models" / training.variants[0].folder / str(repeat)
        return TrainingRun(ModelInit(self.recipe.task, chosen), dataset, path, self.compute)

    def _scores(
        self, variant: Variant, run: Path, dataset: Dataset, out: Path
    ) -> tuple[Report, bool]:
        """Also whether they are an earlier run's."""
        samples = dataset.split(self.recipe.score_on)
        grouping = [self.metadata.of(sample.name).get(self.by or "") for sample in samples]
        settings = {
            "split": self.recipe.score_on,
            "tta": variant.tta,
            "by": self.by,
            "images": fingerprint(samples),
            "grouping": digest(json.dumps(grouping).encode()),
        }
        if (earlier := self._finished(out, run)) and earlier.settings == settings:
            return earlier, True
        found, hardware = (
            find_model(run),
            Hardware(str(self.compute.device), self.compute.precision),
        )
        predictor = Predictor.of(found, PredictOptions(tta=variant.tta), hardware).open()
        card = Scorecard(found.task, self.metadata, self.by)
        report = card.score(
            RunningModel(predictor), dataset.vouch(samples), LabelOptions(), self.stop
        )
        facts = {"model": found.identity, "settings": settings, **predictor.hardware}
        prefix = f"{relative(out, self.store.folder)}/"
        return card.save(report.model_copy(update=facts), self.store, prefix), False

    def _finished(self, folder: Path, run: Path) -> Report | None:
        """The report in `folder`, if it is complete and about the model that is in `run` now."""
        report = None if self.overwrite else Report.read_finished(folder)
        if report and report.model and (run / MODEL_NAME).exists():
            return report if report.model.hash == file_hash(run / MODEL_NAME) else None
        return None
