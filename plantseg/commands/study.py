"""`plantseg study`: train and score each variant of a recipe several times, and compare them."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from plantseg.datasets.dataset import Dataset, open_dataset
from plantseg.errors import PlantsegError, UsageError
from plantseg.io.metadata import Metadata
from plantseg.io.tables import Row, write_table
from plantseg.nn.device import choose_compute
from plantseg.reports.report import REPORT_FILES, Counts, Report
from plantseg.runtime.files import file_hash
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import World
from plantseg.settings import Assignments
from plantseg.store.folder import Store
from plantseg.store.paths import default_out, refuse_inputs
from plantseg.store.shard import Shard
from plantseg.studies.recipe import Recipe, Training, trainings
from plantseg.studies.results import RESULT_FILES, write_results
from plantseg.studies.runs import Outcome, Runs
from plantseg.tasks import get_task
from plantseg.training.model_init import ModelInit

log = logging.getLogger(__name__)

SPLITS_NAME = "splits.csv"


def study(
    recipe: str | Path,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    settings: Assignments = None,
    metadata: str | Path | None = None,
    metadata_key: str | None = None,
    shard: str | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> Report:
    """Run a study. Run again, it finishes only what is missing. `settings` change the recipe."""
    started = time.monotonic()
    if World.from_environment().size > 1:
        raise UsageError("a study takes one process; give each GPU a --shard of it instead")
    plan = Recipe.read(Path(recipe), settings)
    engine, share = get_task(plan.task), Shard.parse(shard) if shard else Shard()
    distinct = trainings(plan)
    work = list(product(range(1, plan.repeats + 1), distinct))[share.index :: share.count]
    compute, root = choose_compute(device, precision), Path(data or f"data/{plan.task}")
    report = Report(
        command="study",
        task=plan.task,
        device=str(compute.device),
        precision=compute.precision,
        settings=plan.model_dump(exclude={"task"}) | {"data": str(root), "shard": shard},
        details={"trainings": len(work), "variants": _describe(plan, distinct)},
    )
    if dry_run and not (data or root.exists()):
        log.info("There is no data in %s yet; %s.", root, engine.data_advice)
        return report

    datasets = _datasets(plan, open_dataset(root, engine))
    catalogue = Metadata(metadata, metadata_key, [sample.name for sample in datasets[1].samples])
    by = catalogue.column(plan.by) if plan.by and metadata else None
    if plan.by and not by:
        log.warning("Without --metadata there are no scores by %s.", plan.by)
    out = Path(out) if out else default_out("study", Path(recipe))
    names = [*REPORT_FILES, *RESULT_FILES, SPLITS_NAME]
    refuse_inputs([out, *(out / name for name in names)], root, recipe, metadata)
    store, job = Store(out, share), {"command": "study", "task": plan.task}
    store.check(job, names if store.job else [*names, "models", "scores"], overwrite)
    runs = Runs(plan, store, compute, catalogue, by, overwrite, StopRequest())
    for repeat, training in work:
        runs.check(training, repeat, datasets[repeat])
    if dry_run:
        return report

    with store.open(job, names, overwrite, shard=share), runs.stop as stop:
        outcomes, failed = _run_all(runs, work, datasets)
        reports = f"shards/{share}/" if shard else ""
        metrics = {
            name: engine.evaluator.metrics[name]
            for name in plan.metrics or engine.evaluator.metrics
        }
        with store.replacing(reports + SPLITS_NAME) as path:
            _write_splits(path, datasets)
        rows, page = write_results(store, reports, outcomes, list(plan.variants), metrics, by)
        reused = sum(outcome.reused for outcome in outcomes)
        report.stopped_by = stop.signal
        report.counts = Counts(ok=len(outcomes), failed=len(failed), reused=reused)
        report.details |= rows | {"failed": failed}
        report.seconds = time.monotonic() - started
        return report.save(replace(page, tables={"Failed": failed, **page.tables}), store, reports)


def _describe(plan: Recipe, distinct: Sequence[Training]) -> list[Row]:
    """Building each network now finds a wrong name before hours have gone into the others."""
    rows = []
    for training in distinct:
        start = ModelInit(plan.task, training.chosen)
        size, names = (
            start.build(load_weights=False).parameter_count,
            [v.name for v in training.variants],
        )
        network, epochs = start.settings.network_name, start.settings.epochs
        log.info(
            f"{', '.join(names)}: {network} ({size:,} parameters), "
            f"{plan.repeats} × {epochs} epochs from {start.settings.init}"
        )
        if plan.score_on == "val" and start.settings.best != "last":
            log.warning("%s: the split that is scored also picks the epoch.", names[0])
        rows += [{"variant": name, "network": network, "parameters": size} for name in names]
    return rows


def _datasets(plan: Recipe, whole: Dataset) -> dict[int, Dataset]:
    """By repeat."""
    if plan.split:
        whole = replace(whole, samples=[sample for sample in whole.samples if sample.labels])
    contents = []
    if plan.split or plan.val_into_train:  # copies of one file must stay together
        contents = list(prefetch_map(file_hash, (sample.image for sample in whole.samples)))
    datasets = {r + 1: plan.divide(whole, contents, plan.seed + r) for r in range(plan.repeats)}
    for dataset, split in product(datasets.values(), ("train", plan.score_on)):
        if not dataset.split(split) or not all(sample.labels for sample in dataset.split(split)):
            raise UsageError(f"{whole.root} gives no fully labelled {split} split for this recipe")
    return datasets


def _run_all(
    runs: Runs, work: Sequence[tuple[int, Training]], datasets: dict[int, Dataset]
) -> tuple[list[Outcome], list[Row]]:
    """One training that diverges does not cost the others."""
    outcomes: list[Outcome] = []
    failed: list[Row] = []
    for number, (repeat, training) in enumerate(work, 1):
        if runs.stop:
            break
        name = training.variants[0].name
        log.info("Training %d of %d: %s, repeat %d.", number, len(work), name, repeat)
        try:
            outcomes.extend(runs.outcomes(training, repeat, datasets[repeat]))
        except UsageError:
            raise
        except PlantsegError as error:
            log.warning("%s, repeat %d: %s", name, repeat, error)
            failed.append({"variant": name, "repeat": repeat, "error": str(error)})
    return outcomes, failed


def _write_splits(path: Path, datasets: dict[int, Dataset]) -> None:
    rows = (
        {"repeat": repeat, "image": sample.name, "split": sample.split}
        for repeat, dataset in datasets.items()
        for sample in dataset.samples
    )
    write_table(path, ("repeat", "image", "split"), rows)
