"""`plantseg eval`: score a model, or a folder of predictions, against labels."""

import time
from collections.abc import Sequence
from pathlib import Path

from plantseg.datasets.dataset import Dataset, open_dataset, task_of_data
from plantseg.errors import UsageError
from plantseg.evaluation.gates import parse_gates
from plantseg.evaluation.scoring import GROUPS_NAME, Scorecard
from plantseg.evaluation.sources import PredictionSource, RunningModel, SavedPredictions
from plantseg.io.metadata import Metadata
from plantseg.reports.report import REPORT_FILES, Report
from plantseg.runtime.stopping import StopRequest
from plantseg.samples import AS_WRITTEN, SPLITS, LabelOptions, Sample
from plantseg.settings import Assignments
from plantseg.store.output_folder import OutputFolder, default_out, refuse_inputs
from plantseg.task import get_task


def evaluate(
    data: str | Path,
    *,
    model: str | Path | None = None,
    predictions: str | Path | None = None,
    task: str | None = None,
    split: str | None = None,
    out: str | Path | None = None,
    fail_under: Assignments = None,
    fail_over: Assignments = None,
    metadata: str | Path | None = None,
    metadata_key: str | None = None,
    by: str | None = None,
    invert_masks: bool | None = None,
    tta: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
) -> Report:
    """Score one split of `data`: `val` unless named, or all of a folder that has no splits."""
    started = time.monotonic()
    data = Path(data)
    gates = parse_gates("fail-under", fail_under) + parse_gates("fail-over", fail_over)
    if model and predictions:
        raise UsageError("pass --model or --predictions, not both")
    if gates and not (model or predictions):
        raise UsageError("a gate needs --model or --predictions, to say what it guards")
    if not data.is_dir():
        raise UsageError(f"{data} is not a folder")
    task = task or task_of_data(data)

    predictor: PredictionSource
    if predictions:
        engine = get_task(task)
    else:
        from plantseg.nn.device import choose_compute  # brings in torch

        predictor = RunningModel(model, task, choose_compute(device, precision), tta, batch_size)
        engine = predictor.engine
    for gate in gates:
        gate.validate(engine.metrics)
    # Predictions may lie inside the data; unless they are a part of it, they are not to be scored.
    apart = predictions and Path(predictions).name not in (
        *SPLITS,
        *(x.name for x in engine.layers),
    )
    dataset = open_dataset(data, engine, skip=Path(predictions) if predictions and apart else None)
    split, samples = _choose_split(dataset, split)
    if predictions:
        predictor = SavedPredictions(engine, Path(predictions), samples)
    options = AS_WRITTEN if dataset.prepared and not invert_masks else LabelOptions(invert_masks)

    catalogue = Metadata(metadata, metadata_key, [sample.name for sample in samples])
    by = by and catalogue.column(by)
    out = Path(out) if out else default_out("eval", data)
    names = [*REPORT_FILES, "images.csv", GROUPS_NAME]
    refuse_inputs([out, *(out / name for name in names)], data, model, predictions, metadata)

    settings = {
        "data": str(data),
        "split": split,
        "predictions": str(predictions) if predictions else None,
        "tta": tta,
        "metadata": metadata and str(metadata),
        "by": by,
    }
    card = Scorecard(engine, predictor, options, catalogue)
    with OutputFolder(out, {"command": "eval"}).claim(names, overwrite), StopRequest() as stop:
        report, page = card.report(samples, out, settings, stop)
        report.gates = [gate.apply(report.metrics or {}) for gate in gates]
        report.seconds = time.monotonic() - started
        return report.save(page)


def _choose_split(dataset: Dataset, split: str | None) -> tuple[str | None, Sequence[Sample]]:
    if not dataset.splits and split in (None, dataset.root.resolve().name):
        return split, dataset.samples
    split = split or "val"
    samples = dataset.split(split)
    if not any(sample.labels for sample in samples):
        others = ", ".join(dataset.splits) or "no splits"
        raise UsageError(f"{dataset.root} has no labelled {split} split; it has {others}")
    return split, samples
