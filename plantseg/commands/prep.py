"""`plantseg prep`: from a user's folder, or from nothing, to a checked and split dataset."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path

from plantseg.datasets.archives import unpacked
from plantseg.datasets.pairing import SHEET_NAME
from plantseg.datasets.sources import GeneratedSource, Source, open_source
from plantseg.datasets.splits import SplitPlan
from plantseg.datasets.staging import Staged, Staging
from plantseg.errors import PlantsegError, UsageError
from plantseg.io.tables import IMAGE_COLUMNS, Row, failed_row, failures, write_table
from plantseg.reports.gallery import GALLERY_SIZE, Card
from plantseg.reports.overlays import contact_sheet, encode_jpeg
from plantseg.reports.page import Page
from plantseg.reports.report import REPORT_FILES, Counts, Report
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest
from plantseg.store.folder import Store
from plantseg.store.paths import refuse_inputs
from plantseg.task import SPLITS, LabelOptions
from plantseg.tasks import get_task, task_of_data

log = logging.getLogger(__name__)

DATASET_FILES = (*SPLITS, "images.csv", SHEET_NAME, *REPORT_FILES)
SYNTHETIC_SIZES = range(128, 4097)


def prep(
    source: str | Path | None = None,
    *,
    task: str | None = None,
    out: str | Path | None = None,
    synthetic: int | None = None,
    size: int = 1024,
    split: str | None = None,
    seed: int = 0,
    group_by: str | None = None,
    split_from: str | Path | None = None,
    invert_masks: bool | None = None,
    class_map: Mapping[str, str] | Sequence[str] | None = None,
    images: str | Path | None = None,
    coco: bool = False,
    one_plant: bool = False,
    overwrite: bool = False,
) -> Report:
    """Pair, check and split `source`; or generate `synthetic` images that are `size` high."""
    started = time.monotonic()
    _check_source(source, synthetic, size, seed)
    engine = get_task(task or (task_of_data(Path(source)) if source else None))
    out = Path(out or f"data/{engine.name}")
    store, job = Store(out), {"command": "prep"}
    if source:
        _refuse_overlap([Path(source)], out)
    refuse_inputs([out / name for name in DATASET_FILES], split_from)
    store.check(job, [] if store.job else DATASET_FILES, overwrite)
    if not overwrite and any((out / name).exists() for name in SPLITS):
        raise UsageError(f"{out} already holds a dataset; pass --overwrite to replace it")
    options = engine.labels.checked(LabelOptions(invert_masks, one_plant))

    with ExitStack() as held:
        origin: Source = GeneratedSource(engine, synthetic or 0, size, seed)
        if source:
            contents = held.enter_context(unpacked(Path(source)))
            pictures = Path(images) if images else None
            origin = open_source(contents, pictures, engine, options, _pairs(class_map), out)
            _refuse_overlap([sample.image for sample in origin.samples], out)
        plan = SplitPlan(origin.samples, split, seed, group_by, split_from)
        held.enter_context(store.open(job, [], overwrite))
        staging = held.enter_context(Staging(out, engine))
        stop = held.enter_context(StopRequest())
        labelled = [i for i, sample in enumerate(plan.samples) if sample.labels or not source]
        shown = set(labelled[:: -(-len(labelled) // GALLERY_SIZE)])

        def stage(index: int) -> Staged:
            return staging.add(index, plan.samples[index], origin, draw=index in shown)

        indices = takewhile(lambda _: not stop, range(len(plan.samples)))
        staged = list(track(prefetch_map(stage, indices), len(plan.samples), "Prepared"))
        usable = [item for item in staged if item.row["status"] == "ok"]
        rows = [item.row | {"source": _within(origin.root, item.sample.image)} for item in staged]
        rows += [
            failed_row("", error) | {"source": _within(origin.root, path), "problem": error}
            for path, error in origin.leftovers.items()
        ]
        errors = [row["error"] for row in rows if row["status"] == "failed"]
        if not stop and not any(item.labelled for item in usable):
            raise PlantsegError(f"none of the images is usable. The first: {errors[0]}")
        for error in errors:
            log.warning("%s", error)

        splits = (
            [] if stop else plan.assign([i.sample for i in usable], [i.content for i in usable])
        )
        report = Report(
            command="prep",
            task=engine.name,
            out=str(out),
            settings={
                "source": str(source) if source else None,
                "synthetic": synthetic,
                "split": plan.description,
                "seed": seed,
                "group_by": group_by,
                **asdict(options),
            },
            counts=Counts(ok=len(splits), failed=len(errors)),
            seconds=time.monotonic() - started,
            details={"splits": {name: splits.count(name) for name in SPLITS}},
            stopped_by=stop.signal,
        )
        if report.stopped_by:  # half a dataset is of no use, and any earlier one is still whole
            return report
        for item, name in zip(usable, splits, strict=True):
            rows[item.index]["split"] = name
        _note_copies(usable, rows)
        with staging.replacing_dataset(usable, splits, coco):
            with store.replacing("images.csv") as path:
                write_table(path, [*IMAGE_COLUMNS, "split", "problem", "source"], rows)
            drawn = {i.sample.name: i.overlay for i in usable if i.overlay is not None}
            if drawn:
                store.write_bytes(SHEET_NAME, encode_jpeg(contact_sheet(list(drawn.values()))))
            cards = [Card(name, "", encode_jpeg(overlay)) for name, overlay in drawn.items()]
            figures, tables = report.details["splits"], {"Failed": failures(rows)}
            return report.save(
                Page("A sample of the labels", cards, engine.labels.legend, figures, tables), store
            )


def _check_source(source: str | Path | None, synthetic: int | None, size: int, seed: int) -> None:
    if (source is None) == (synthetic is None):
        raise UsageError("give either a SOURCE folder or --synthetic N")
    if source is not None and not Path(source).exists():
        raise UsageError(f"{source} does not exist")
    if synthetic is not None and synthetic < 1:
        raise UsageError("--synthetic must be at least 1")
    if size not in SYNTHETIC_SIZES:
        raise UsageError(f"--size must be from {SYNTHETIC_SIZES[0]} to {SYNTHETIC_SIZES[-1]}")
    if seed < 0:
        raise UsageError("--seed must be 0 or more")


def _pairs(class_map: Mapping[str, str] | Sequence[str] | None) -> Mapping[str, str]:
    if isinstance(class_map, Mapping):
        return class_map
    if wrong := [text for text in class_map or () if "=" not in text]:
        raise UsageError(f"--class-map takes NAME=CLASS, not {wrong[0]!r}")
    return {name: target for name, _, target in (text.rpartition("=") for text in class_map or ())}


def _refuse_overlap(sources: Sequence[Path], out: Path) -> None:
    out = out.resolve()
    for source in map(Path.resolve, sources):
        if source == out or any(source.is_relative_to(out / name) for name in SPLITS):
            raise UsageError(f"the dataset in {out} would replace its source; choose another --out")


def _note_copies(usable: list[Staged], rows: list[Row]) -> None:
    originals: dict[str, Row] = {}
    for item in usable:
        row = rows[item.index]
        original = originals.setdefault(item.content, row)
        if original is not row:
            row["problem"] = f"the same file as {original['image']} in {original['split']}"
            if original["split"] != row["split"]:
                log.warning("%s in %s is %s.", row["image"], row["split"], row["problem"])


def _within(root: Path, path: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
