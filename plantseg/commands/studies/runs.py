"""One repeat of one training, and the scoring of its variants. Each is done only once."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from plantseg.commands.datasets import Dataset
from plantseg.commands.fitting import Fitting, fingerprint
from plantseg.commands.predictors import RunningModel
from plantseg.commands.scorecard import Scorecard
from plantseg.commands.starting_point import StartingPoint
from plantseg.commands.studies.recipe import Recipe, Training, Variant
from plantseg.data.dataset import AS_WRITTEN, LabelOptions
from plantseg.data.metadata import Metadata
from plantseg.engine import Metrics
from plantseg.errors import PlantsegError
from plantseg.reports.report import REPORT_NAME, Report
from plantseg.reports.tables import Row
from plantseg.runtime.device import Compute
from plantseg.runtime.files import digest
from plantseg.runtime.stopping import StopRequest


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
    out: Path
    compute: Compute
    metadata: Metadata
    by: str | None
    overwrite: bool
    stop: StopRequest

    def outcomes(self, training: Training, repeat: int, dataset: Dataset) -> Iterator[Outcome]:
        """One for each variant, or fewer after a stop."""
        seed = self.recipe.seed + repeat - 1
        start = StartingPoint(self.recipe.task, training.chosen | {"seed": seed})
        path = self.out / "models" / training.variants[0].folder / str(repeat)
        trained = Fitting(start, dataset, path, self.compute).run(
            not self.overwrite, self.overwrite
        )
        facts = {"seed": seed, **{key: trained.details[key] for key in ("parameters", "steps")}}
        for variant in training.variants:
            if self.stop:
                return
            scores = self.out / "scores" / variant.folder / str(repeat)
            samples = dataset.split(self.recipe.score_on)
            grouping = [self.metadata.of(sample.name).get(self.by or "") for sample in samples]
            wanted = {
                "split": self.recipe.score_on,
                "tta": variant.tta,
                "by": self.by,
                "images": fingerprint(samples),
                "grouping": digest(json.dumps(grouping).encode()),
            }
            earlier = None if self.overwrite else _finished(scores, trained, wanted)
            report = earlier or self._score(variant, path, dataset, scores, wanted)
            if report["counts"]["failed"]:
                raise PlantsegError(f"some images could not be scored; see {scores}")
            if not report["stopped_by"]:
                groups = {next(iter(row.values())): row for row in report["details"]["groups"]}
                row = facts | {"images": report["counts"]["ok"]}
                yield Outcome(variant.name, repeat, row, report["metrics"], groups, bool(earlier))

    def _score(
        self, variant: Variant, model: Path, dataset: Dataset, out: Path, settings: dict[str, Any]
    ) -> dict[str, Any]:
        started, samples = time.monotonic(), dataset.split(self.recipe.score_on)
        predictor = RunningModel(model, None, self.compute, variant.tta, batch_size=None)
        options = AS_WRITTEN if dataset.prepared else LabelOptions()
        card = Scorecard(predictor.engine, predictor, options, self.metadata)
        card.judge_all(takewhile(lambda _: not self.stop, samples), len(samples))
        report = Report(
            command="eval",
            task=self.recipe.task,
            out=str(out),
            **predictor.provenance,
            settings=settings,
            counts=card.counts(),
            seconds=time.monotonic() - started,
            metrics=card.scores(),
            details={"groups": card.groups(self.by) if self.by else []},
            stopped_by=self.stop.signal,
        )
        return report.save(card.write(out, self.by)).model_dump()


def _finished(scores: Path, trained: Report, settings: dict[str, Any]) -> dict[str, Any] | None:
    """The earlier report in `scores`, if it is whole and of this model on these images."""
    if not (scores / REPORT_NAME).exists() or trained.model is None:
        return None
    report: dict[str, Any] = json.loads((scores / REPORT_NAME).read_bytes())
    same = report["model"]["hash"] == trained.model.hash and report["settings"] == settings
    return report if same and not (report["stopped_by"] or report["counts"]["failed"]) else None
