"""Run a batch: open the folder, finish what is missing, and report."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from plantseg.batch.corrections import Follower, heirs
from plantseg.batch.examples import DescribedExamples
from plantseg.batch.illustrations import Illustrations
from plantseg.batch.image_job import ImageJob
from plantseg.batch.inputs import open_remote
from plantseg.batch.kept_options import options_to_keep
from plantseg.batch.mosaic.tiles import discard_tiles
from plantseg.batch.plan import Plan
from plantseg.batch.renames import Renames
from plantseg.batch.reporting import collect_notes, write_reports
from plantseg.batch.shards import SharedWork
from plantseg.batch.thumbnails import Thumbnails
from plantseg.errors import UsageError
from plantseg.remote.listing import Source
from plantseg.reports.report import Report
from plantseg.runtime.pipeline import MAX_WORKERS
from plantseg.runtime.stopping import StopRequest
from plantseg.runtime.world import Survivors, World
from plantseg.store.remote import ACCESS

log = logging.getLogger(__name__)


def run_batch(
    command: str, inputs: Sequence[Source], out: Path | None, given: Mapping[str, Any]
) -> Report:
    """`given` has only the options that the user named. The folder keeps the others."""
    if not inputs:
        raise UsageError("no input given; name an image or a folder")
    if given.get("shard") and (given.get("submission") or given.get("coco")):
        raise UsageError("--coco and --submission are for the last run, which has no --shard")
    started, world = time.monotonic(), World.from_environment()
    with open_remote(command, inputs, given) as remote:
        return _run(Plan(command, inputs, out, given, world, remote), world, started)


def _run(plan: Plan, world: World, started: float) -> Report:
    stop = StopRequest()
    store, request, overwrite = plan.store, plan.request, plan.request.overwrite
    job = ImageJob(plan, stop, Thumbnails(plan), Illustrations(plan))
    pending = [image for image in plan.images if overwrite or not job.is_finished(image)]
    pending = sorted([*pending, *heirs(plan, pending)])
    work = SharedWork(job, stop)
    touched = list(dict.fromkeys([*pending, *work.common]))
    renames = Renames(plan, touched)
    adopted = renames.files
    names = [n for image in touched for n in plan.outputs.of(image).values() if n not in adopted]
    # A shard checks the names of the merged reports too, so that the last run is not refused.
    merged = [name.removeprefix(plan.reports) for name in plan.report_files]
    store.refresh()  # another shard may have merged a mosaic by now
    store.check(plan.job, [*names, *plan.report_files, *merged], overwrite, plan.update)
    _open_networks(job, touched)
    described = None
    if plan.examples and (classifier := plan.task.classifier):
        described = DescribedExamples.of(plan, classifier)
        if described.classes:
            plan.head = classifier.fit(described.descriptions, described.classes)

    with ExitStack() as held:
        held.enter_context(world.assembled(on_gpu=False))  # the ranks exchange no tensors
        # Every rank has seen the folder as it was, but for what other shards did meanwhile.
        work.common = world.gather(work.common)[0]
        if world.is_main:
            held.enter_context(
                store.open(
                    plan.job,
                    plan.report_files,
                    overwrite,
                    update=plan.update,
                    shard=plan.shard,
                    discard=overwrite,
                    options=options_to_keep(request, store.folder),
                    first=lambda: _collect_entries(plan),
                )
            )
            renames.save()
            if plan.remote:
                plan.remote.save_access(store)
            else:
                store.discard(ACCESS)
            if described:
                described.save(plan)
            _prepare(job, pending, work.common)
        world.gather(None)
        store.refresh()
        held.enter_context(stop)
        for error in plan.unreadable.values() if world.is_main else ():
            log.warning("%s", error)
        work.run(pending, ranks := Survivors(world))
        report = None
        if world.is_main:
            with store.locked():
                plan.alignment.save()
            outcomes = list(work.outcomes.values())
            report = write_reports(job, pending, outcomes, work.stopped_by, world.size, started)
        return next(filter(None, ranks.gather(report)))


def _open_networks(job: ImageJob, images: Sequence[str]) -> None:
    """A bad device or model file is then an error before anything is written."""
    plan, request = job.plan, job.plan.request
    new = list(filter(job.needs_network, images))
    # A mosaic's tiles keep every core busy.
    at_once = MAX_WORKERS if any(image in plan.outputs.mosaics for image in new) else len(new)
    for predictor in dict.fromkeys(map(plan.predictor_of, new)):
        predictor.open(at_once)
    if not new and {request.device, request.precision} - {"auto", "cpu"}:
        plan.predictor.open()


def _collect_entries(plan: Plan) -> None:
    """Tie what a person typed into the tables to the results that they saw, before any changes."""
    collect_notes(plan)
    plan.verdicts.save_typed_rows()


def _prepare(job: ImageJob, pending: Sequence[str], common: Sequence[str]) -> None:
    """Put results where they belong. With --overwrite, keep only what was reviewed."""
    plan, store = job.plan, job.plan.store
    with store.locked():
        if touched := list(dict.fromkeys([*pending, *common])):
            Follower(plan, touched).run()
    for image in pending if plan.request.overwrite else ():
        if image not in common:
            job.start_afresh(image)
            if image in plan.outputs.mosaics:
                discard_tiles(store, image)
