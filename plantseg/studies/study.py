"""A whole study, or one shard of it: check everything first, then train, score and compare."""

import logging
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

from plantseg.datasets.dataset import open_dataset
from plantseg.errors import PlantsegError, UsageError
from plantseg.io.tables.metadata import Files, Metadata, listed_files
from plantseg.io.tables.write import Row
from plantseg.nn.device import Compute
from plantseg.reports.report import REPORT_FILES, Counts, Report
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import World
from plantseg.store.folder import Store
from plantseg.store.paths import refuse_inputs
from plantseg.store.shard import Shard
from plantseg.studies.recipe import Recipe, Training, trainings
from plantseg.studies.results import RESULT_FILES, write_results
from plantseg.studies.runs import Outcome, Runs
from plantseg.tasks import get_task

log = logging.getLogger(__name__)

STUDY_FILES = (*REPORT_FILES, *RESULT_FILES)


class Study:
    def __init__(self, recipe: Recipe, data: Path, shard: str | None, compute: Compute) -> None:
        if World.from_environment().size > 1:
            raise UsageError("a study takes one process; give each GPU a --shard of it instead")
        self.recipe, self.data, self.compute = recipe, data, compute
        self.task, self.shard = get_task(recipe.task), Shard.parse(shard) if shard else Shard()
        self.job = {"command": "study", "task": recipe.task}
        self._prefix, self._started = f"shards/{self.shard}/" if shard else "", time.monotonic()
        distinct = trainings(recipe)
        work = list(product(range(1, recipe.repeats + 1), distinct))
        self.work = work[self.shard.index :: self.shard.count]
        variants = [row for training in distinct for row in self._describe(training)]
        self.report = Report(
            command="study",
            task=recipe.task,
            device=str(compute.device),
            precision=compute.precision,
            settings=recipe.model_dump(exclude={"task"}) | {"data": str(data), "shard": shard},
            details={"trainings": len(self.work), "variants": variants},
        )

    def check(
        self,
        out: Path,
        metadata: Files,
        metadata_key: str | None,
        encoding: str,
        overwrite: bool,
    ) -> Runs:
        """Refuse, writing nothing, whatever would stop the study later."""
        recipe, store = self.recipe, Store(out, self.shard)
        datasets = recipe.datasets(open_dataset(self.data, self.task))
        if not datasets[1].split("val"):
            trainings(recipe, has_val=False)
        names = [sample.name for sample in datasets[1].samples]
        catalogue = Metadata(metadata, metadata_key, names, encoding=encoding)
        by = catalogue.column(recipe.by) if recipe.by and metadata else None
        if recipe.by and not by:
            log.warning("Without --metadata there are no scores by %s.", recipe.by)
        written = [out, *(out / name for name in STUDY_FILES)]
        refuse_inputs(written, self.data, *listed_files(metadata))
        store.check(
            self.job, [*STUDY_FILES, *([] if store.job else ["models", "scores"])], overwrite
        )
        runs = Runs(recipe, datasets, store, self.compute, catalogue, by, overwrite, StopRequest())
        for repeat, training in self.work:
            runs.check(training, repeat)
        return runs

    def run(self, runs: Runs) -> Report:
        report, store = self.report, runs.store
        with store.open(self.job, STUDY_FILES, runs.overwrite, shard=self.shard), runs.stop:
            outcomes, failed = self._train_and_score(runs)
            rows, page = write_results(runs, self._prefix, outcomes)
            reused = sum(outcome.reused for outcome in outcomes)
            report.counts = Counts(ok=len(outcomes), failed=len(failed), reused=reused)
            report.details |= rows | {"failed": failed}
            report.stopped_by, report.seconds = runs.stop.signal, time.monotonic() - self._started
            page = replace(page, tables={"Failed": failed, **page.tables})
            return report.save(page, store, self._prefix)

    def _describe(self, training: Training) -> list[Row]:
        """Building each network now finds a wrong name before hours have gone into the others."""
        settings, names = training.start.settings, [variant.name for variant in training.variants]
        network, size = settings.network_name, training.start.build(False).parameter_count
        log.info(
            f"{', '.join(names)}: {network} ({size:,} parameters), "
            f"{self.recipe.repeats} × {settings.epochs} epochs from {settings.init}"
        )
        if self.recipe.score_on == "val" and settings.best != "last":
            log.warning("%s: the split that is scored also picks the epoch.", names[0])
        return [{"variant": name, "network": network, "parameters": size} for name in names]

    def _train_and_score(self, runs: Runs) -> tuple[list[Outcome], list[Row]]:
        """One training that diverges does not cost the others."""
        outcomes: list[Outcome] = []
        failed: list[Row] = []
        for number, (repeat, training) in enumerate(self.work, 1):
            if runs.stop:
                break
            name = training.variants[0].name
            log.info("Training %d of %d: %s, repeat %d.", number, len(self.work), name, repeat)
            try:
                outcomes.extend(runs.outcomes(training, repeat))
            except UsageError:
                raise
            except PlantsegError as error:
                log.warning("%s, repeat %d: %s", name, repeat, error)
                failed.append({"variant": name, "repeat": repeat, "error": str(error)})
        return outcomes, failed
