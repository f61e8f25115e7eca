"""Running a batch: claim the folder, finish what is missing, report."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.io.tables import Row
from plantseg.jobs.coco_export import write_coco
from plantseg.jobs.image_job import BatchJob
from plantseg.jobs.mosaic_job import MosaicJob
from plantseg.jobs.plan import Plan
from plantseg.jobs.plot_table import PlotTable
from plantseg.jobs.request import BatchCommand, Request
from plantseg.jobs.submission import write_submission
from plantseg.jobs.tables import Summary, write_tables
from plantseg.jobs.thumbnails import Thumbnails
from plantseg.reports.overlays import thumbnail
from plantseg.reports.page import Page
from plantseg.reports.report import Report
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.runtime.world import World
from plantseg.store.journal import Entry, Journal
from plantseg.store.output_folder import refuse_foreign

log = logging.getLogger(__name__)


def run_batch(command: BatchCommand, request: Request) -> Report:
    started = time.monotonic()
    plan, world = Plan(command, request), World.from_environment()
    folder, share = plan.folder, plan.shard.part(world.rank, world.size)
    with ExitStack() as held:
        held.enter_context(world.assembled(on_gpu=False))  # the ranks exchange no tensors
        if world.is_main:
            names = [*plan.image_files, *plan.report_files]
            held.enter_context(folder.claim(names, request.overwrite, discard=names))
        world.gather(None)
        journal = held.enter_context(Journal(folder.bookkeeping, plan.shard, share))
        stop = held.enter_context(StopRequest())
        job = _job(plan, journal, stop)

        mine = filter(share.has, plan.images) if world.size > 1 else plan.images
        missing = [image for image in mine if request.overwrite or not job.is_finished(image)]
        foreign = [path for image in missing for path in job.foreign_files(image)]
        refuse_foreign([path for paths in world.gather(foreign) for path in paths])
        renewed = request.overwrite or any(map(job.has_changed, plan.outputs.mosaics))
        outcomes = world.gather((len(missing), _segment(job, missing, stop), stop.signal))

        unreached = {image for _, images, _ in outcomes for image in images}
        report = Report(
            command=command.name,
            task=plan.engine.task,
            out=str(plan.reports),
            model=plan.model.identity,
            device=str(plan.compute.device),
            precision=plan.compute.precision,
            settings=_settings(plan, world),
            stopped_by=next((signal for _, _, signal in outcomes if signal), None),
        )
        if world.is_main:
            journal.refresh()
            done = [image for image in plan.images if image not in unreached]
            entries = filter(None, map(journal.get, done))
            tally = write_tables(plan.reports, entries, plan.outputs, plan.scale, plan.metadata)
            plots = plan.plot_table.write(tally, plan.metadata) if plan.plot_table else []
            if not plan.plot_table and (renewed or tally.corrected):
                PlotTable.withdraw(folder.path, plan.reports)
            tally.counts.reused = len(plan.images) - sum(count for count, _, _ in outcomes)
            if tally.corrected:
                log.info("Kept %d corrected since; images.csv marks them.", len(tally.corrected))
            if not unreached:
                _export(request, job, done, tally)
            page = _page(job, tally, plots, prune=not request.shard)
            report.counts, report.seconds = tally.counts, time.monotonic() - started
            report.details = {"corrected": tally.corrected, "unfinished": len(unreached)}
            report.save(page)
        return world.gather(report)[0]


def _job(plan: Plan, journal: Journal, stop: StopRequest) -> BatchJob:
    thumbnails = Thumbnails(plan.folder.bookkeeping / "thumbnails")
    mosaics = MosaicJob(plan, stop)
    return BatchJob(
        plan.root, plan.outputs, plan.engine, lambda: plan.segmenter, journal, thumbnails, mosaics
    )


def _settings(plan: Plan, world: World) -> dict[str, Any]:
    request = plan.request
    given = ("tta", "cutouts", "batch_size", "tile", "allow_coarse", "shard")
    for_mosaics = ("weed_cell", "bands") if plan.outputs.mosaics else ()
    return {
        "input_root": str(plan.root),
        **{name: getattr(request, name) for name in (*given, *for_mosaics)},
        "scale_source": plan.scale.source,
        "mm_per_pixel": plan.scale.mm_per_pixel,
        "metadata": request.metadata and str(request.metadata),
        "plots": request.plots and str(request.plots),
        "processes": world.size,
    }


def _segment(job: BatchJob, images: Sequence[str], stop: StopRequest) -> set[str]:
    """Return the images that a stop kept it from reaching."""
    unreached = set(images)
    plain = [image for image in images if image not in job.outputs.mosaics]
    entries: Iterable[Entry] = ()
    if plain:
        mapped = job.segmenter().map(job.run, takewhile(lambda _: not stop, plain), len(plain))
        entries = track(mapped, len(plain), "Segmented")
    # A mosaic keeps every core busy with its own tiles, so these go one after another.
    mosaics = (job.run(image) for image in images if image in job.outputs.mosaics and not stop)
    with suppress(Stopped):
        for entry in chain(entries, mosaics):
            unreached.remove(entry.image)
            if error := entry.summary.get("error"):
                log.warning("%s", error)
    return unreached


def _export(request: Request, job: BatchJob, images: Sequence[str], tally: Summary) -> None:
    if request.submission and tally.counts.failed:
        log.warning("%s is not written, since some images have no labels.", request.submission)
    elif request.submission:
        write_submission(Path(request.submission), job.outputs, images)
    if request.coco:
        write_coco(job, images)


def _page(job: BatchJob, tally: Summary, plots: Sequence[Row], prune: bool) -> Page:
    def redraw(entry: Entry) -> np.ndarray:
        picture = job.segmenter().read(job.root / entry.image)
        return job.engine.draw(job.segmenter().segment(picture), thumbnail(picture.pixels))

    worst = tally.least_confident.items
    cards = job.thumbnails.cards(worst, redraw)
    if prune:
        job.thumbnails.keep_only(worst)
    maps = job.mosaics.cards(tally.mosaics)
    tables = {"Failed": tally.failed, "Plots": plots}
    return Page("Least confident first", cards, job.engine.legend, tally.totals, tables, maps=maps)
