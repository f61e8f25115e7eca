"""Run a batch: open the folder, finish what is missing, and report."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import takewhile

from plantseg.io.verdicts import ACCEPTED, CORRECTED
from plantseg.jobs.arguments import save_arguments
from plantseg.jobs.corrections import follow_corrections
from plantseg.jobs.illustrations import Illustrations
from plantseg.jobs.image_job import ImageJob, Outcome
from plantseg.jobs.mosaic_job import MosaicJob
from plantseg.jobs.plan import Plan
from plantseg.jobs.renamed_labels import renamed_records
from plantseg.jobs.reporting import write_reports
from plantseg.jobs.request import Request
from plantseg.jobs.thumbnails import Thumbnails
from plantseg.jobs.tiles import discard_tiles
from plantseg.reports.report import Report
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.runtime.world import World
from plantseg.store.folder import Owner
from plantseg.store.images import IMAGE
from plantseg.store.journal import Unit

log = logging.getLogger(__name__)


def run_batch(request: Request) -> Report:
    started, world = time.monotonic(), World.from_environment()
    plan, stop, overwrite = Plan(request, world), StopRequest(), request.overwrite
    store = plan.store
    job = ImageJob(plan, MosaicJob(plan, stop), Thumbnails(plan), Illustrations(plan))
    pending = [image for image in plan.images if overwrite or not job.is_finished(image)]
    renamed = renamed_records(store, plan.root, plan.outputs, pending)
    adopted = {name for record in renamed for name in record.files}
    names = [n for image in pending for n in plan.outputs.of(image).values() if n not in adopted]
    # A shard checks the names of the merged reports too, so that the last run is not refused.
    merged = [name.removeprefix(plan.reports) for name in plan.report_files]
    store.check(plan.job, [*names, *plan.report_files, *merged], overwrite, plan.update)
    if any(map(job.needs_network, pending)) or {request.device, request.precision} - {
        "auto",
        "cpu",
    }:
        plan.predictor.open()

    with ExitStack() as held:
        held.enter_context(world.assembled(on_gpu=False))  # the ranks exchange no tensors
        world.gather(None)  # every rank has seen the folder as it was
        if world.is_main:
            held.enter_context(
                store.open(
                    plan.job,
                    plan.report_files,
                    overwrite,
                    update=plan.update,
                    shard=plan.shard,
                    discard=overwrite,
                )
            )
            store.adopt(renamed)
            _prepare(plan, pending)
        world.gather(None)
        store.refresh()
        held.enter_context(stop)
        for error in plan.unreadable.values() if world.is_main else ():
            log.warning("%s", error)
        mine = list(filter(plan.share.has, pending))
        ranks = world.gather((list(_run(job, mine, stop)), stop.signal))
        report = None
        if world.is_main:
            store.refresh()
            outcomes = [outcome for own, _ in ranks for outcome in own]
            stopped_by = next((signal for _, signal in ranks if signal), None)
            report = write_reports(job, pending, outcomes, stopped_by, world.size, started)
        return next(filter(None, world.gather(report)))


def _prepare(plan: Plan, pending: Sequence[str]) -> None:
    """Put corrections where they belong. With --overwrite, keep only what was reviewed."""
    store = plan.store
    with store.locked():
        save_arguments(plan.request, store.folder)
        if pending:
            follow_corrections(store, plan.verdicts, plan.root, plan.outputs, pending)
    for image in pending if plan.request.overwrite else ():
        record = store.get(Unit(IMAGE, image))
        if record and plan.verdicts.of(record) not in (ACCEPTED, CORRECTED):
            store.discard(record.unit)
        if image in plan.outputs.mosaics:
            discard_tiles(store, image)
        for name in plan.outputs.of(image).values():
            if store.owner(name) is Owner.FOREIGN:
                store.set_aside(name)


def _run(job: ImageJob, images: Sequence[str], stop: StopRequest) -> Iterator[Outcome]:
    """Yield an outcome for each image that is reached before a stop."""
    outputs, predictor = job.plan.outputs, job.plan.predictor
    plain = {image: job.needs_network(image) for image in images if image not in outputs.mosaics}
    new = [image for image, needs_network in plain.items() if needs_network]
    known = [image for image, needs_network in plain.items() if not needs_network]

    def until_stop(images: Sequence[str]) -> Iterator[str]:
        return takewhile(lambda _: not stop, images)

    def outcomes() -> Iterator[Outcome]:
        yield from track(prefetch_map(job.run, until_stop(known)), len(known), "Checked")
        if new:
            yield from track(
                predictor.map(job.run, until_stop(new), len(new)), len(new), "Segmented"
            )
        # A mosaic keeps every core busy with its own tiles, so these go one after another.
        yield from map(job.run, until_stop([image for image in images if image not in plain]))

    with suppress(Stopped):
        for outcome in outcomes():
            if outcome.error:
                log.warning("%s", outcome.error)
            yield outcome
