"""`plantseg prep`: from a user's folder, or from nothing, to a checked and split dataset."""

import logging
import time
from contextlib import ExitStack
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import Any

from plantseg.commands.datasets import task_of_data
from plantseg.commands.staging import Staged, Staging
from plantseg.data.archives import unpacked
from plantseg.data.dataset import SPLITS, LabelOptions, Sample
from plantseg.data.pairing import Pairing, pair_folder
from plantseg.data.splits import SplitPlan
from plantseg.engine import Engine, get_engine
from plantseg.errors import PlantsegError, UsageError
from plantseg.reports.report import REPORT_NAME, Counts, Report
from plantseg.reports.tables import IMAGE_COLUMNS, Row, failed_row, write_table
from plantseg.runtime.output_folder import OutputFolder
from plantseg.runtime.pipeline import map_ahead
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest

log = logging.getLogger(__name__)

DATASET_FILES = (*SPLITS, "images.csv", REPORT_NAME)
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
    one_plant: bool = False,
    overwrite: bool = False,
) -> Report:
    """Pair, check and split `source`; or generate `synthetic` images that are `size` high."""
    started = time.monotonic()
    _check_source(source, synthetic, size, seed)
    engine = get_engine(task or (task_of_data(Path(source)) if source else None))
    out = Path(out or f"data/{engine.task}")
    folder = OutputFolder(out, {"command": "prep"})
    folder.check(DATASET_FILES, overwrite)
    if not overwrite and any((out / name).exists() for name in SPLITS):
        raise UsageError(f"{out} already holds a dataset; pass --overwrite to replace it")
    options = LabelOptions(invert_masks, one_plant)

    with ExitStack() as held:
        if source:
            _refuse_overlap(Path(source), out)
            root = held.enter_context(unpacked(Path(source)))
            pairing = _pair(root, engine, out)
        else:
            root = Path()
            names = [f"synthetic_{index:05}.jpg" for index in range(synthetic or 0)]
            pairing = Pairing([Sample(name, Path(name), {}) for name in names], [])
        plan = SplitPlan(pairing.samples, split, seed, group_by, split_from)
        held.enter_context(folder.claim(DATASET_FILES, overwrite))
        staging = held.enter_context(Staging(out, engine))
        stop = held.enter_context(StopRequest())

        def stage(index: int) -> Staged:
            sample = plan.samples[index]
            if source:
                return staging.add_sample(index, sample, options)
            return staging.add_generated(index, sample, seed, size)

        indices = takewhile(lambda _: not stop, range(len(plan.samples)))
        staged = list(track(map_ahead(stage, indices), len(plan.samples), "Prepared"))
        usable = [item for item in staged if item.row["status"] == "ok"]
        rows = [item.row | {"source": _within(root, item.sample.image)} for item in staged]
        rows += [
            failed_row("", f"no image found for the label {path}") | {"source": _within(root, path)}
            for path in pairing.orphans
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
            task=engine.task,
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
        with staging.replacing_dataset(usable, splits):
            write_table(out / "images.csv", [*IMAGE_COLUMNS, "split", "problem", "source"], rows)
            return report.save()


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


def _refuse_overlap(source: Path, out: Path) -> None:
    source, out = source.resolve(), out.resolve()
    if source == out or any(source.is_relative_to(out / name) for name in SPLITS):
        raise UsageError(f"the dataset in {out} would replace its own source; choose another --out")


def _pair(root: Path, engine: Engine[Any], out: Path) -> Pairing:
    pairing = pair_folder(root, engine.layers, skip=out)
    if not any(sample.labels for sample in pairing.samples):
        folders = ", ".join(f"{layer.name}/" for layer in engine.layers)
        raise UsageError(
            f"found {len(pairing.samples)} images and {len(pairing.orphans)} labels in {root}, but "
            f"no pair; put images/ beside {folders}, with the same file names in each"
        )
    for sample in pairing.samples:
        _refuse_overlap(sample.image, out)  # `out` may be a part of the source, or linked from it
    return pairing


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
    return path.relative_to(root).as_posix()
