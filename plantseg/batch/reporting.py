"""The files that describe a whole batch: its tables, its exports and its report."""

import logging
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from plantseg.batch.exports import write_coco, write_submission
from plantseg.batch.flags import reasons
from plantseg.batch.image_job import ImageJob, Outcome
from plantseg.batch.kept_options import files_in
from plantseg.batch.mosaic.cards import MAX_MAPS, map_cards
from plantseg.batch.mosaic.tiles import discard_other_mosaics
from plantseg.batch.page import applied_settings, name_lists, with_doubts
from plantseg.batch.plan import Plan
from plantseg.batch.rows import asked_row
from plantseg.batch.series import picture_of, series_factors
from plantseg.batch.summary import Summary
from plantseg.batch.tables import Listed, TableFiles
from plantseg.batch.trial_tables import write_spray_maps, write_trial_tables
from plantseg.datasets.formats.coco import COCO_NAME
from plantseg.io.tables.metadata import UNUSED, UNUSED_COLUMNS
from plantseg.io.tables.write import Row, write_table
from plantseg.reports.gallery import Card
from plantseg.reports.page import MAX_ROWS, Page, Section
from plantseg.reports.report import Report
from plantseg.runtime.progress import track
from plantseg.series.page import render_growth
from plantseg.series.results import GROWTH_TABLES
from plantseg.series.timeline import save_timeline
from plantseg.store.folder import FILE
from plantseg.store.journal import IMAGE, Unit
from plantseg.store.locks import lock_tables
from plantseg.store.records import STALE, ImageRecord
from plantseg.store.verdicts import REJECTED, VERDICT
from plantseg.task.measure import BARCODE, FLAGS, PLOTS
from plantseg.task.types import Metrics
from plantseg.tasks import all_tasks
from plantseg.trials.flights import FLIGHT_DATE, flight_dates
from plantseg.trials.page import render_trial
from plantseg.trials.plot_table import LAYER, TREATMENTS
from plantseg.trials.spray import SPRAY

log = logging.getLogger(__name__)


def collect_notes(plan: Plan) -> None:
    """The caller holds the folder's lock."""
    tables = TableFiles(plan, plan.reports, plan.plot_table)
    tables.collect_notes(list(_metadata_names(plan, tables).values()))


def write_reports(
    job: ImageJob,
    pending: Sequence[str],
    outcomes: Sequence[Outcome],
    stopped_by: str | None,
    processes: int,
    started: float,
) -> Report:
    plan, store = job.plan, job.plan.store
    errors = plan.unreadable | {o.image: o.error for o in outcomes if o.error}
    unreached = set(pending) - {outcome.image for outcome in outcomes}

    images = {*plan.images, *plan.unreadable, *(outcome.image for outcome in outcomes)}
    files = TableFiles(plan, plan.reports, plan.plot_table)
    summary = _write_tables(plan, files, files.in_order(images - unreached), errors)
    summary.counts.reused = summary.counts.ok - sum(not (o.reused or o.error) for o in outcomes)
    if summary.corrected:
        log.info("Images whose corrections are kept: %d. See images.csv.", len(summary.corrected))
    if summary.flags:
        counts = Counter({word: len(own) for word, own in summary.flags.items()})
        listed = ", ".join(f"{count:,} {word}" for word, count in counts.most_common())
        log.warning("Some images are flagged in images.csv: %s.", listed)
    if summary.rejected:
        log.info("Rejected results are left out of all means: %d.", len(summary.rejected))
    dates = flight_dates(summary.mosaics, plan.metadata, plan.root)
    mosaics = {image: summary.mosaics[image] for image in dates}
    trial = write_trial_tables(plan, summary, dates, plan.metadata, plan.reports)
    zones, spray_maps = _write_spray_zones(plan, mosaics, summary)
    raised = {*summary.flags, *(flag for plot in summary.plots for flag in plot.get(FLAGS, ()))}
    for measurement in plan.asked:
        for flag in sorted(measurement.advice.keys() & raised):
            log.warning("%s: %s %s", flag, reasons(plan.task)[flag], measurement.advice[flag])
    if not unreached:
        _export(plan, summary, [image for image in plan.images if image not in errors])
    changed = bool(summary.corrected) or not all(outcome.reused for outcome in outcomes)
    if not (plan.request.shard or plan.unreadable):
        _remove_maps_of_absent_mosaics(plan)
    _remove_stale_files(plan, summary.state.hexdigest(), changed)

    total = max(summary.counts.ok + summary.counts.failed, 1)
    shares: Metrics = {"flagged": summary.flagged / total, "failed": summary.counts.failed / total}
    hardware = plan.predictor.hardware or vars(summary.model)
    report = Report(
        command=plan.request.command,
        task=plan.task.name,
        out=str(store.folder / plan.reports),
        model=plan.model.identity,
        backend=hardware.get("backend"),
        device=hardware.get("device"),
        precision=hardware.get("precision"),
        settings=_settings(plan) | {"processes": processes},
        counts=summary.counts,
        metrics=shares,
        gates=[gate.apply(shares) for gate in plan.gates],
        details={"corrected": summary.corrected, "unfinished": len(unreached)}
        | ({"spray": zones} if zones else {}),
        stopped_by=stopped_by,
    )
    cards = job.thumbnails.cards(summary.least_confident.items, prune=not plan.request.shard)
    apart = _each_mosaic(plan, mosaics, dates, summary.rejected) if len(mosaics) > 1 else []
    tables = {"Failed": summary.failed, "Mosaics": apart, "Spray zones": zones}
    maps = [*map_cards(plan, list(mosaics)), *spray_maps[:MAX_MAPS]]
    figures: dict[str, float] = {"flagged": summary.flagged}
    figures |= {REJECTED: len(summary.rejected)} if summary.rejected else {}
    figures |= {} if apart else summary.headline
    galleries = job.illustrations.cards(summary.illustrated, prune=not plan.request.shard)
    section = render_trial(trial) if trial else Section()
    if files.experiment:
        section = section._replace(html=_render_growth(plan, files) + section.html)
    report.seconds = time.monotonic() - started
    page = Page(
        "Least confident first",
        with_doubts(plan, summary, cards),
        plan.task.labels.legend_with(plan.optional_layers),
        figures,
        tables,
        maps=with_doubts(plan, summary, maps),
        scores=False,
        galleries={name: with_doubts(plan, summary, own) for name, own in galleries.items()},
        lists=name_lists(plan, summary, trial.flagged if trial else {}),
        section=section,
        settings=applied_settings(plan, report.settings),
        models=sorted(summary.models),
        large=True,
    )
    return report.save(page, store, plan.reports)


def _write_tables(
    plan: Plan, tables: TableFiles, images: Sequence[str], errors: Mapping[str, str]
) -> Summary:
    summary, names, barcodes = Summary(plan.asked), _metadata_names(plan, tables), {}

    def listed(image: str) -> Listed:
        record = None if image in errors else ImageRecord.load(plan.store, image)
        barcodes[image] = asked_row(plan, record).get(BARCODE, ()) if record else ()
        entry = plan.metadata.of(image, barcodes[image])
        cells = {names[column]: value for column, value in entry.items()}
        error = errors.get(image, "it has no record")
        return Listed(image, record, error, cells, plan.scales.of(entry))

    # Shards have tables of their own, and `review` writes none while any of them is running.
    with nullcontext() if plan.reports else lock_tables(plan.store.folder):
        with plan.store.locked():
            plan.verdicts.refresh()
            collect_notes(plan)
            save_timeline(plan.store.folder, plan.timeline)
        tables.write(map(listed, images), list(names.values()), summary.add)
    for warning in tables.warnings:
        log.warning("%s", warning)
    if plan.metadata.by_barcode:
        plan.metadata.warn_of(barcodes)
    if not plan.reports:
        _write_unused_rows(plan, dict.fromkeys(plan.images, ()) | barcodes)
    return summary


def _render_growth(plan: Plan, tables: TableFiles) -> str:
    names = _metadata_names(plan, tables)
    factors = [names[column] for column in series_factors(plan, plan.metadata)]
    return render_growth(tables.results, factors, lambda x: picture_of(plan, x, plan.read(x)))


def _write_unused_rows(plan: Plan, barcodes: Mapping[str, Sequence[str]]) -> None:
    if unused := plan.metadata.unused(barcodes):
        with plan.store.replacing(UNUSED) as path:
            write_table(path, UNUSED_COLUMNS, unused)
        log.info("Rows of --metadata that fit no image: %d. See %s.", len(unused), UNUSED)
    elif plan.store.wrote(UNUSED):
        plan.store.remove(UNUSED)


def _metadata_names(plan: Plan, tables: TableFiles) -> dict[str, str]:
    return plan.metadata.names_beside({name for own in tables.columns.values() for name in own})


def _write_spray_zones(
    plan: Plan, mosaics: Mapping[str, Row], summary: Summary
) -> tuple[list[Row], list[Card]]:
    if plan.request.shard:
        return [], []
    for image in sorted(summary.rejected & mosaics.keys()):
        if plan.request.spray_threshold is not None or plan.store.get(Unit(SPRAY, image)):
            log.warning("%s was rejected, so it has no spray zones.", image)
    return write_spray_maps(plan, mosaics, summary, plan.spray_boundary)


def _each_mosaic(
    plan: Plan,
    mosaics: Mapping[str, Row],
    dates: Mapping[str, str | None],
    rejected: Collection[str],
) -> list[Row]:
    rows = [
        ({VERDICT: REJECTED} if image in rejected else row)
        | {"image": image, FLIGHT_DATE: dates[image]}
        for image, row in mosaics.items()
    ]
    columns = ["image", FLIGHT_DATE, VERDICT, *plan.outputs.tables["images"], "imaged_m2"]
    return _filled([{name: row.get(name) for name in columns} for row in rows])


def _filled(rows: Sequence[Row]) -> list[Row]:
    """As many rows as the page shows and one more, without the columns that are empty in all."""
    known = [
        name for name in (rows[0] if rows else ()) if any(row[name] is not None for row in rows)
    ]
    return [{name: row[name] for name in known} for row in rows[: MAX_ROWS + 1]]


def _export(plan: Plan, summary: Summary, images: Sequence[str]) -> None:
    exports, store, key = plan.request.exports, plan.store, summary.state.hexdigest()

    def records() -> Iterator[ImageRecord]:
        loaded = filter(None, (ImageRecord.load(store, image) for image in images))
        return track(loaded, len(images), "Exported")

    if exports.submission and summary.counts.failed:
        log.warning("%s is not written, since some images have no labels.", exports.submission)
    elif exports.submission:
        with store.replacing(plan.report_files[-1], key) as path:
            write_submission(path, store.folder, plan.task.labels, records())
    if exports.coco and not plan.request.shard:
        with store.replacing(COCO_NAME, key) as path:
            write_coco(path, store.folder, plan.task.labels, records(), exports.polygons)


def _remove_maps_of_absent_mosaics(plan: Plan) -> None:
    """Its labels stay, so that its maps are soon made again if it comes back."""
    store, present = plan.store, plan.outputs.stems
    for unit in store.units(IMAGE):
        if unit.name in present:
            continue
        if (record := ImageRecord.load(store, unit.name)) is None:
            store.discard(unit)  # what is left of one that was renamed together with its labels
        elif record.mosaic and set(record.measurements.values()) != {STALE}:
            log.warning("%s is no longer an input. Its maps go, and its labels stay.", unit.name)
            record.drop_derived_files()
            record.measurements = dict.fromkeys(record.measurements, STALE)
            with store.write(unit, record.key) as draft:
                draft.kept, draft.data = record.files, record.as_record().data
    discard_other_mosaics(store, present)


def _remove_stale_files(plan: Plan, state: str, changed: bool) -> None:
    """An earlier run's tables and exports stay only as long as they describe the same labels."""
    store, prefix = plan.store, plan.reports
    every = (m for task in all_tasks() for own in task.measurements.values() for m in own)
    tables = {table for measurement in every for table in measurement.columns}
    for unit in store.units(FILE) if not prefix else ():
        if unit.name.endswith(".zip") and store.wrote(unit.name) and not store.is_done(unit, state):
            log.warning("%s holds earlier labels; --submission renews it.", Path(unit.name).name)
    layers = [unit.name for unit in store.units(FILE) if unit.name.endswith(f".{LAYER}")]
    csv_files = [f"{table}.csv" for table in (PLOTS, TREATMENTS, *GROWTH_TABLES, *sorted(tables))]
    for name in (COCO_NAME, *csv_files, *layers):
        record = store.get(Unit(FILE, prefix + name))
        if store.wrote(prefix + name):
            stale = record.key != state if record else changed
            written = prefix + name in plan.report_files and name != COCO_NAME
            if stale and not written:
                store.remove(prefix + name)
                log.warning("This run does not renew %s, so it is removed.", prefix + name)


def _settings(plan: Plan) -> dict[str, Any]:
    """All the options, less those that the report has in other places or another form."""
    elsewhere = {"model", "task", "settings", "dpi", "device", "precision", "fail_over"}
    options = {
        name: ", ".join(map(str, files_in(value))) or value
        for name, value in plan.request
        if name not in elsewhere
    }
    return {"input_root": plan.input_root, **options, **plan.options.describe()}
