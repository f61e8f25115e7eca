"""`plantseg eval`: score a model, or a folder of predictions, against labels."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from plantseg.commands.arguments import command
from plantseg.datasets.dataset import restore
from plantseg.errors import UsageError
from plantseg.evaluation.gates import OVER, REGRESSION, UNDER, parse_gates, regressions
from plantseg.evaluation.scorecard import SCORE_FILES, Scorecard
from plantseg.evaluation.sources import PredictionSource, RunningModel, SavedPredictions
from plantseg.evaluation.split import folder_names, open_split
from plantseg.evaluation.summary import SUMMARY_FILES, save_summary, summarise
from plantseg.inference.backends.base import Hardware
from plantseg.inference.models import find_model
from plantseg.inference.predictor import Predictor
from plantseg.io.tables.metadata import Files, Metadata, listed_files
from plantseg.io.text import UTF8
from plantseg.reports.report import Report
from plantseg.runtime.files import listed
from plantseg.runtime.stopping import StopRequest
from plantseg.settings import Assignments
from plantseg.store.folder import Owner, Store
from plantseg.store.job import describe_inputs, difference
from plantseg.store.paths import default_out, refuse_inputs
from plantseg.task.labels import LabelOptions
from plantseg.task.predict import PredictOptions
from plantseg.tasks import get_task, task_of_data

log = logging.getLogger(__name__)


@command
def evaluate(
    data: str | Path | Sequence[str | Path],
    *,
    model: str | Path | None = None,
    predictions: str | Path | None = None,
    baseline: str | Path | None = None,
    task: str | None = None,
    split: str | None = None,
    out: str | Path | None = None,
    fail_under: Assignments = None,
    fail_over: Assignments = None,
    fail_on_regression: Assignments = None,
    metadata: Files = None,
    metadata_key: str | None = None,
    encoding: str = UTF8,
    by: str | None = None,
    invert_masks: bool | None = None,
    tta: bool = False,
    tile: int | None = None,
    dpi: float | str | None = None,
    mm_per_pixel: float | None = None,
    allow_coarse: bool = False,
    settings: Assignments = None,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
) -> Report:
    """Score one split of `data`: `val` unless named, or all of a folder that has no splits.

    Several datasets are each scored on their own, and the report has their means.
    """
    options = PredictOptions.of(locals())
    hardware = Hardware(device, precision, batch_size, compile)
    started, roots = time.monotonic(), listed(data)
    saved = Path(predictions) if predictions else None
    limits = {UNDER: fail_under, OVER: fail_over, REGRESSION: fail_on_regression}
    gates = [gate for kind, given in limits.items() for gate in parse_gates(kind, given)]
    if fail_on_regression and not baseline:
        raise UsageError("--fail-on-regression needs a --baseline")
    if model and saved:
        raise UsageError("pass --model or --predictions, not both")
    if saved and not baseline and (given := [*options.given(), *hardware.given()]):
        raise UsageError(f"{given[0]} has no effect with --predictions, since no model runs")
    if gates and not (model or saved):
        raise UsageError("a gate needs --model or --predictions, to say what it guards")
    if saved and len(roots) > 1:
        raise UsageError("--predictions are those of one dataset, so give only that one")
    names = folder_names(roots)
    for root in roots:
        restore(root)
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder")

    found = None if saved else find_model(model, task or task_of_data(*roots))
    chosen = found.task if found else get_task(task or task_of_data(*roots))
    for gate in gates:
        gate.validate(chosen.evaluator.metrics)
    label_options = chosen.labels.checked(LabelOptions(invert_masks))
    opened = [open_split(root, chosen, split, saved) for root in roots]
    samples = [sample for own in opened for sample in own.samples]
    catalogue = Metadata(
        metadata, metadata_key, [sample.name for sample in samples], encoding=encoding
    )
    by = by and catalogue.column(by)
    # A model that is named is scored on what it predicts itself.
    optional = (x.name for x in chosen.labels.predicted if x.optional and not (model or saved))
    layers = [name for name in optional if any(name in s.labels for s in samples)]
    source: PredictionSource
    if found:
        predictor = Predictor.of(found, options, hardware, layers).open(len(samples))
        if options.scale.source and not predictor.resampling.wanted:
            raise UsageError("a scale has no effect on scores, as this model takes any resolution")
        source = RunningModel(predictor)
    else:
        source = SavedPredictions(chosen.labels, Path(str(saved)), samples)

    other = find_model(baseline, chosen.name) if baseline else None
    reference = (
        RunningModel(Predictor.of(other, options, hardware).open(len(samples))) if other else None
    )

    several = len(roots) > 1
    out = Path(out) if out else default_out("eval", roots[0].parent if several else roots[0])
    files = [*SCORE_FILES]
    if several:
        files = [*SUMMARY_FILES, *(f"{name}/{file}" for name in names for file in SCORE_FILES)]
    outputs = [out, *(out / name for name in (*files, *(names if several else ())))]
    refuse_inputs(outputs, *roots, model, baseline, saved, *listed_files(metadata))
    # Scores of other data are another job's. Those of another split or model are set aside.
    scored = [opened[0].name, found.identity.name if found else str(saved)]
    job = {"command": "eval", "inputs": describe_inputs(roots, out), "scored": scored}
    store = Store(out)
    earlier = store.job or job
    same = {"scored": scored} | ({} if "inputs" in earlier else {"inputs": job["inputs"]})
    described = options.describe() | {
        "baseline": other and other.identity.name,
        "predictions": saved and str(saved),
        "metadata": ", ".join(map(str, listed_files(metadata))) or None,
        "by": by,
    }
    with store.open(job, files, overwrite, update=lambda j: {**j, **same}), StopRequest() as stop:
        for name in files if difference(earlier, job) else ():
            if store.owner(name) is not Owner.ABSENT:
                store.set_aside(name, "describes another model, split or dataset")
        reports = {}
        for name, root, own in zip(names, roots, opened, strict=True):
            card = Scorecard(chosen, catalogue, by)
            report = card.score(source, own.samples, label_options, stop, reference)
            if found:
                report = report.model_copy(update={"model": found.identity, **predictor.hardware})
            report.settings = described | {"data": str(root), "split": own.name}
            report.data = [{"path": str(root), "split": own.name, "images": len(own.samples)}]
            reports[name] = card.save(report, store, f"{name}/") if several else report
            if stop:
                break
        if several:
            report = summarise(reports)
            report.settings = described | {"data": list(map(str, roots)), "split": split}
        is_unscored = isinstance(source, SavedPredictions) and not source.has_scores
        if is_unscored and (report.metrics or {}).get("ap") is not None:
            log.info("%s holds no scores, so AP takes all its instances as equally sure.", saved)
        worse = regressions(chosen.evaluator.metrics, report.details.get("baseline", ()))
        report.gates = [
            g.apply(worse if g.kind == REGRESSION else report.metrics or {}) for g in gates
        ]
        report.seconds = time.monotonic() - started
        return save_summary(report, store) if several else card.save(report, store)
