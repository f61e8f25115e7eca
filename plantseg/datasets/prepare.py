"""Make a checked and split dataset from a source, and report on each of its images."""

import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import Any

from plantseg.datasets.archives import unpacked
from plantseg.datasets.earlier_splits import ReviewSplits, splits_in_dataset
from plantseg.datasets.facts import SCALE_COLUMN
from plantseg.datasets.opening import open_source
from plantseg.datasets.pairing import SHEET_NAME
from plantseg.datasets.predictions import Reviewed
from plantseg.datasets.replacing import DATASET_FILES, JOB, TABLE_NAME, recover, replacing
from plantseg.datasets.request import Request
from plantseg.datasets.shapes import MisfitError
from plantseg.datasets.sources import Generated, Source
from plantseg.datasets.splits import SplitPlan
from plantseg.datasets.staging import Staged, Staging
from plantseg.errors import PlantsegError, UsageError
from plantseg.io.tables.write import IMAGE_COLUMNS, Row, failed_row, failures, write_table
from plantseg.reports.gallery import GALLERY_SIZE, Card
from plantseg.reports.overlays import contact_sheet, encode_jpeg
from plantseg.reports.page import Page
from plantseg.reports.report import PAGE_NAME, REPORT_NAME, Counts, Report
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest
from plantseg.store.folder import Store
from plantseg.store.paths import refuse_inputs, refuse_non_folder
from plantseg.task.base import Task
from plantseg.task.labels import GROUP_COLUMN, SPLITS

log = logging.getLogger(__name__)

# If this share of the images have shapes outside them, the others' only happen to lie inside.
MISFIT_SHARE = 0.2


def prepare(request: Request, task: Task[Any], out: Path) -> Report:
    started = time.monotonic()
    options, source = task.labels.checked(request.label_options), request.source
    store = _check_out(request, out)
    with ExitStack() as held:
        origin: Source = Generated(task, request.synthetic or 0, request.height, request.seed)
        as_typed: Callable[[str], str] = str
        if source:
            contents, as_typed = held.enter_context(unpacked(source))
            origin = open_source(
                contents, request.images, task, options, request.bare, out, request.on_map
            )
            _refuse_overlap([sample.image for sample in origin.samples], out)
        shares = request.split or (None if request.split_from else origin.shares)
        plan = SplitPlan(
            origin.samples,
            shares,
            request.seed,
            request.group_by,
            request.split_from,
            request.encoding,
        )
        replacement = held.enter_context(replacing(store))
        staging, stop = Staging(replacement, task), held.enter_context(StopRequest())
        staged = _stage(staging, plan, origin, stop)

        rows = [item.row | {"source": _within(origin.root, item.sample.image)} for item in staged]
        rows += [
            failed_row("", error) | {"source": _within(origin.root, path), "problem": error}
            for path, error in origin.leftovers
        ]
        rows = [
            row | {k: as_typed(row[k]) for k in ("error", "problem") if k in row} for row in rows
        ]
        errors = [row["error"] for row in rows if row["status"] == "failed"]
        usable = [] if stop else _usable(staged, plan, errors)
        how = {"split": plan.description, "seed": request.seed, "group_by": request.group_by}
        earlier, rounds = None, None
        if isinstance(origin, Reviewed):  # whose usual shares change from round to round
            rounds = ReviewSplits(origin, how | {"split": request.split})
            earlier = rounds.by_name()
        elif source:
            earlier = splits_in_dataset(out, [item.sample.name for item in usable], how)
        splits = _divide(usable, plan, earlier, rows) if usable else []
        report = Report(
            command="prep",
            task=task.name,
            out=str(out),
            settings={
                "source": str(source) if source else None,
                "synthetic": request.synthetic,
                **how,
                "bare": list(request.bare),
                **asdict(options),
            },
            counts=Counts(ok=len(splits), failed=len(errors)),
            details={"splits": {name: splits.count(name) for name in SPLITS}},
            stopped_by=stop.signal,
        )
        if report.stopped_by:  # half a dataset is of no use, and any earlier one is still whole
            log.warning("Stopped by %s, so no dataset was written to %s.", report.stopped_by, out)
            return report.model_copy(update={"out": ""})
        for item in usable:
            rows[item.index][SCALE_COLUMN] = request.mm_per_pixel or item.sample.mm_per_pixel
        _note_copies(usable, rows)
        for name in set(splits):
            members = [item for item in usable if rows[item.index]["split"] == name]
            staging.lay_out(name, members, request.coco, request.polygons)
        report.seconds = time.monotonic() - started
        _save(report, rows, usable, task.labels.legend, replacement.store)
        if rounds and not request.split_from:
            rounds.save({item.sample.name: rows[item.index]["split"] for item in usable})
        replacement.commit()
        return report


def _check_out(request: Request, out: Path) -> Store:
    refuse_non_folder(out)
    _refuse_overlap([request.source] if request.source else [], out)
    refuse_inputs([out / name for name in DATASET_FILES], request.split_from, request.source)
    recover(out)
    store = Store(out)
    store.check(JOB, [] if store.job else DATASET_FILES, request.overwrite)
    if not request.overwrite and any((out / name).exists() for name in SPLITS):
        raise UsageError(
            f"{out} already holds a dataset; pass --overwrite to replace it, "
            "which sets aside any labels that you have edited"
        )
    return store


def _refuse_overlap(sources: Sequence[Path], out: Path) -> None:
    top = Path(os.path.realpath(out))
    for source in map(Path, map(os.path.realpath, sources)):
        if source == top or any(source.is_relative_to(top / name) for name in SPLITS):
            raise UsageError(f"the dataset in {out} would replace its source; choose another --out")


def _stage(staging: Staging, plan: SplitPlan, origin: Source, stop: StopRequest) -> list[Staged]:
    samples = plan.samples
    labelled = [i for i, sample in enumerate(samples) if sample.labels] or range(len(samples))
    shown = set(labelled[:: -(-len(labelled) // GALLERY_SIZE)])

    def stage(index: int) -> Staged:
        return staging.add(index, samples[index], origin, draw=index in shown)

    indices = takewhile(lambda _: not stop, range(len(samples)))
    return list(track(prefetch_map(stage, indices), len(samples), "Prepared"))


def _usable(staged: Sequence[Staged], plan: SplitPlan, errors: Sequence[str]) -> list[Staged]:
    """The images that have labels, and those of a test split, which may be withheld."""
    labelled = sum(bool(item.layers) for item in staged)
    misfits = [item.error for item in staged if isinstance(item.error, MisfitError)]
    if len(misfits) > 1 and len(misfits) >= MISFIT_SHARE * (labelled + len(misfits)):
        raise PlantsegError(
            f"the outlines of {len(misfits)} images lie outside the image, so none can be trusted; "
            f"were the images resized after labelling?\nThe first: {misfits[0]}"
        )
    if not labelled:
        first = f"The first: {errors[0]}" if errors else "None has an annotation."
        raise PlantsegError(f"none of the images is usable. {first}")
    for error in dict.fromkeys(errors):
        log.warning("%s", error)
    read = [item for item in staged if not item.error]
    usable = [item for item in read if item.layers or plan.withholds(item.sample)]
    if len(usable) < len(read):
        first = next(i.sample.name for i in read if not (i.layers or plan.withholds(i.sample)))
        log.warning(
            "Images with no annotation are left out: %d, such as %s. If they show no plant, "
            "pass --bare '*'.",
            len(read) - len(usable),
            first,
        )
    return usable


def _divide(
    usable: Sequence[Staged], plan: SplitPlan, earlier: Mapping[str, str] | None, rows: list[Row]
) -> list[str]:
    """Return each one's split, and put that and its group in its row."""
    samples = [item.sample for item in usable]
    groups = plan.groups(samples, [item.texture for item in usable])
    splits = plan.assign(samples, groups, [item.content for item in usable], earlier)
    for item, group, split in zip(usable, groups, splits, strict=True):
        rows[item.index] |= {"split": split, GROUP_COLUMN: group}
    return splits


def _note_copies(usable: Sequence[Staged], rows: list[Row]) -> None:
    originals: dict[str, Row] = {}
    for item in usable:
        row = rows[item.index]
        original = originals.setdefault(item.content, row)
        if original is not row:
            copy = f"the same file as {original['image']} in {original['split']}"
            row["problem"] = "; ".join(filter(None, [row["problem"], copy]))
            if original["split"] != row["split"]:
                log.warning("%s in %s is %s.", row["image"], row["split"], copy)


def _save(
    report: Report,
    rows: Sequence[Row],
    usable: Sequence[Staged],
    legend: Mapping[str, Sequence[int]],
    store: Store,
) -> None:
    with store.replacing(TABLE_NAME) as path:
        scale = [SCALE_COLUMN] if any(row.get(SCALE_COLUMN) for row in rows) else []
        write_table(
            path, [*IMAGE_COLUMNS, "split", "problem", "source", *scale, GROUP_COLUMN], rows
        )
    drawn = {item.sample.name: item.overlay for item in usable if item.overlay is not None}
    if drawn:
        store.write_bytes(SHEET_NAME, encode_jpeg(contact_sheet(list(drawn.values()))))
    cards = [Card(name, "", encode_jpeg(overlay)) for name, overlay in drawn.items()]
    figures, tables = report.details["splits"], {"Failed": failures(rows)}
    page = Page("A sample of the labels", cards, legend, figures, tables)
    store.write_bytes(PAGE_NAME, page.render(report.model_dump()))
    store.write_bytes(REPORT_NAME, report.to_json().encode())


def _within(root: Path, path: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else Path(path.name)).as_posix()
