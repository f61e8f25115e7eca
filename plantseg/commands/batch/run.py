"""Running a batch: claim the folder, finish what is missing, report."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.commands.batch.coco_export import write_coco
from plantseg.commands.batch.job import BatchJob
from plantseg.commands.batch.mosaic_job import MosaicJob
from plantseg.commands.batch.plan import Plan
from plantseg.commands.batch.plot_table import PlotTable
from plantseg.commands.batch.request import BatchCommand, Request
from plantseg.commands.batch.submission import write_submission
from plantseg.commands.batch.tables import Tally, write_tables
from plantseg.commands.batch.thumbnails import Thumbnails
from plantseg.reports.overlays import thumbnail
from plantseg.reports.page import Page
from plantseg.reports.report import Report
from plantseg.reports.tables import Row
from plantseg.runtime.journal import Entry, Journal
from plantseg.runtime.output_folder import refuse_foreign
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.runtime.team import Team

log = logging.getLogger(__name__)


def run_batch(command: BatchCommand, request: Request) -> Report:
    started = time.monotonic()
    plan, team = Plan(command, request), Team.from_environment()
    folder, share = plan.folder, plan.shard.part(team.rank, team.size)
    with ExitStack() as held:
        held.enter_context(team.assembled(on_gpu=False))  # the ranks exchange no tensors
        if team.leads:
            names = [*plan.image_files, *plan.report_files]
            held.enter_context(folder.claim(names, request.overwrite, discard=names))
        team.gather(None)
        journal = held.enter_context(Journal(folder.bookkeeping, plan.shard, share))
        stop = held.enter_context(StopRequest())
        job = _job(plan, journal, stop)

        mine = filter(share.has, plan.images) if team.size > 1 else plan.images
        missing = [image for image in mine if request.overwrite or not job.is_finished(image)]
        foreign = [path for image in missing for path in job.foreign_files(image)]
        refuse_foreign([path for paths in team.gather(foreign) for path in paths])
        renewed = request.overwrite or any(map(job.has_changed, plan.outputs.mosaics))
        outcomes = team.gather((len(missing), _segment(job, missing, stop), stop.signal))

        unreached = {image for _, images, _ in outcomes for image in images}
        report = Report(
            command=command.name,
            task=plan.engine.task,
            out=str(plan.reports),
            model=plan.model.identity,
            device=str(plan.compute.device),
            precision=plan.compute.precision,
            settings=_settings(plan, team),
            stopped_by=next((signal for _, _, signal in outcomes if signal), None),
        )
        if team.leads:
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
        return team.gather(report)[0]


def _job(plan: Plan, journal: Journal, stop: StopRequest) -> BatchJob:
    thumbnails = Thumbnails(plan.folder.bookkeeping / "thumbnails")
    mosaics = MosaicJob(plan, stop)
    return BatchJob(
        plan.root, plan.outputs, plan.engine, lambda: plan.segmenter, journal, thumbnails, mosaics
    )


def _settings(plan: Plan, team: Team) -> dict[str, Any]:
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
        "processes": team.size,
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


def _export(request: Request, job: BatchJob, images: Sequence[str], tally: Tally) -> None:
    if request.submission and tally.counts.failed:
        log.warning("%s is not written, since some images have no labels.", request.submission)
    elif request.submission:
        write_submission(Path(request.submission), job.outputs, images)
    if request.coco:
        write_coco(job, images)


def _page(job: BatchJob, tally: Tally, plots: Sequence[Row], prune: bool) -> Page:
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
