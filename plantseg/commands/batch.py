"""The batch that `predict` and `count-leaves` both are: claim, finish what is missing, report."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from plantseg.commands.batch_job import BatchJob, Outputs
from plantseg.commands.batch_tables import write_tables
from plantseg.commands.models import open_model
from plantseg.commands.submission import check_submission, write_submission
from plantseg.data.discovery import BOOKKEEPING, absolute, find_inputs, output_stems
from plantseg.data.scale import Scale
from plantseg.engine import Engine, Product
from plantseg.errors import UsageError
from plantseg.reports.report import REPORT_NAME, Report
from plantseg.runtime.device import choose_compute
from plantseg.runtime.files import digest
from plantseg.runtime.journal import open_journal
from plantseg.runtime.output_folder import OutputFolder, default_out, refuse_foreign
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import StopRequest
from plantseg.segmenter import Segmenter

log = logging.getLogger(__name__)

JOURNAL = f"{BOOKKEEPING}/journal.jsonl"
Inputs = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class BatchCommand:
    name: str
    default_task: str
    product: Callable[[Engine[Any]], Product[Any]]


def run_batch(
    command: BatchCommand,
    inputs: Inputs,
    out: str | Path | None,
    *,
    model: str | Path | None,
    task: str | None,
    tta: bool,
    scale: Scale,
    overwrite: bool,
    device: str,
    precision: str,
    batch_size: int | None,
    cutouts: bool = False,
    submission: Path | None = None,
) -> Report:
    started = time.monotonic()
    paths = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(path) for path in inputs]
    if not paths:
        raise UsageError("no input given; name an image or a folder")
    out = Path(out) if out else default_out(command.name, paths[0])
    root, images = find_inputs(paths, out)
    compute = choose_compute(device, precision)
    loaded = open_model(model, task, command.default_task)
    segmenter = Segmenter(loaded.model, compute, tta, batch_size)
    product = command.product(loaded.engine)
    product = replace(product, layers=list(filter(loaded.model.knows, product.layers)))
    outputs = Outputs(out, product, output_stems(images), cutouts)
    if submission:
        check_submission(submission, outputs, images, overwrite)

    folder = OutputFolder(
        out,
        {
            "command": command.name,
            "inputs": digest(json.dumps(sorted({str(absolute(p)) for p in paths})).encode()),
            "model": loaded.identity.hash,
            "tta": tta,
        },
    )
    names = _planned_files(root, images, outputs)
    with ExitStack() as held:
        held.enter_context(folder.claim(names, overwrite, discard=[*names, JOURNAL]))
        journal = held.enter_context(open_journal(out / JOURNAL))
        stop = held.enter_context(StopRequest())
        job = BatchJob(root, outputs, loaded.engine, segmenter, journal)
        missing = [image for image in images if not job.is_finished(image)]
        refuse_foreign([path for image in missing for path in job.foreign_files(image)])

        unreached = set(missing)
        entries = segmenter.map(job.run, takewhile(lambda _: not stop, missing), len(missing))
        for entry in track(entries, len(missing), "Segmented"):
            unreached.remove(entry.image)
            if error := entry.tables["images"][0].get("error"):
                log.warning("%s", error)
        counts, corrected = write_tables(job, [i for i in images if i not in unreached], scale)
        counts.reused = len(images) - len(missing)
        if corrected:
            log.info("Kept %d corrected by hand; images.csv marks them.", len(corrected))
        if submission and (counts.failed or unreached):
            log.warning("%s is not written, since some images have no labels.", submission)
        elif submission:
            write_submission(submission, outputs, images)
        return Report(
            command=command.name,
            task=loaded.engine.task,
            out=str(out),
            model=loaded.identity,
            device=str(compute.device),
            precision=compute.precision,
            settings={
                "input_root": str(root),
                "tta": tta,
                "cutouts": cutouts,
                "batch_size": segmenter.batch_size,
                "scale_source": scale.source,
                "mm_per_pixel": scale.mm_per_pixel,
            },
            counts=counts,
            seconds=time.monotonic() - started,
            details={"corrected": corrected, "unfinished": len(unreached)},
            stopped_by=stop.signal,
        ).save()


def _planned_files(root: Path, images: Sequence[str], outputs: Outputs) -> list[str]:
    """All that the job will write, none of which may be an input or be written twice."""
    sources = {(root / image).resolve() for image in images}
    folder = outputs.folder.resolve()
    owners: dict[str, str] = {}
    for image in images:
        for name in outputs.of(image).values():
            if (folder / name).resolve() in sources:
                raise UsageError(f"{folder / name} is an input and would be replaced; change --out")
            if owners.setdefault(name, image) != image:
                raise UsageError(f"{image} and {owners[name]} would both write {name}; rename one")
    return [*owners, REPORT_NAME, *(f"{table}.csv" for table in outputs.product.columns)]
