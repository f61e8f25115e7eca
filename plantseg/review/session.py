"""One folder under review: what the page is told, and how its changes reach the tables."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from plantseg.batch.rows import image_rows
from plantseg.batch.update import is_measured
from plantseg.errors import BadFileError, PlantsegError, UsageError
from plantseg.imaging.tiling import Window
from plantseg.io.tables.columns import plain_rows
from plantseg.review.actions import Actions, Step
from plantseg.review.catalogue import Catalogue, Entry
from plantseg.review.edits import Edits, Outcome
from plantseg.review.folder import Folder, scale_of
from plantseg.review.history import WHOLE
from plantseg.review.labels import Labels
from plantseg.review.listing import table_folders
from plantseg.review.markers import on_their_instances
from plantseg.review.pictures import TILE, Pictures, coarsest_step
from plantseg.review.rewriting import rewrite_tables
from plantseg.runtime.files import absolute, json_digest, stamp
from plantseg.runtime.stopping import Stopped
from plantseg.store.journal import IMAGE, Unit
from plantseg.store.locks import is_running
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import NO_CORRECTION
from plantseg.task.edit import Marker, View
from plantseg.task.measure import overruled

log = logging.getLogger(__name__)

STALE = Unit("review", "stale")  # lists the images whose rows in the tables may be out of date
SMALL_TABLES = 10**5  # bytes; these are written again within each request, in some 25 ms
PAUSE, LONGEST_WAIT = 2, 30  # seconds; larger ones wait for a pause in the edits
MAX_MARKERS = 5000
UNMEASURED = "Your edits are saved, but the tables do not show them: {}"


class Session:
    def __init__(self, out: Path, images: Path | None = None) -> None:
        self.catalogue = Catalogue()
        self.folder = folder = Folder(out, images, self.catalogue.watch, self.catalogue.mosaics)
        sample = [entry.image for entry in self.catalogue.entries[:100] if entry.has_result]
        if sample and not (folder.remote or any(map(folder.has_image, sample))):
            raise UsageError(f"the images of {out} are not in {folder.root}; pass --images")
        self.labels = Labels(folder)
        self.pictures = Pictures(folder, self.labels)
        self.edits = Edits(folder, self.labels, self.pictures)
        self._running, self._problem = False, ""
        # As if after an edit, so that the page does not wait for a mosaic to be measured.
        self._last_edit, self._last_settled = time.monotonic(), -float("inf")
        self._counts: tuple[str, dict[str, Any]] = "", {}
        self._verdicts_stamp: list[int] | None = None
        self.poll()

    def poll(self, finish: bool = False) -> None:
        """Take in what `predict` has added, and bring the tables up to date if it is time to."""
        with self.folder.locked():
            self._running, now = is_running(self.folder.store.folder), time.monotonic()
            self.catalogue.read_table(self.folder)
            self._follow_verdicts()
            is_paused = finish or now - self._last_edit > PAUSE
            if not (stale := self._stale()):
                self._last_settled, self._problem = now, ""
        if is_paused and not self._running:
            self._measure_mosaics(stale)
        if stale and (is_paused or now - self._last_settled > LONGEST_WAIT):
            self._update_tables(settle=True)

    def report(self, problem: str) -> None:
        """Show it on the page until a later `poll` succeeds, and in the terminal once."""
        if problem != self._problem:
            log.warning("%s", problem)
        self._problem = problem

    def act(self, entry: Entry, request: Actions) -> dict[str, Any]:
        folder, self._last_edit = self.folder, time.monotonic()
        if entry.image in self.catalogue.mosaics:
            self.labels.mosaics.interrupt()
        with folder.locked():
            history, actions = self.edits.history(request.tab), request.actions
            if request.id and request.id == history.last_request:  # its answer was lost
                actions = []
            if actions and all(isinstance(action, Step) for action in actions):
                # The last thing done may have been done to another image.
                changes, _ = history.stacks(back := actions[0].kind == "undo")
                entry = self.catalogue.named(changes[-1].image) if changes else entry
                # A click has no labels to look at, and `predict` may be rewriting them just now.
                if len(actions) == 1 and history.replay(back):
                    history.last_request = request.id
                    described = self._describe(entry, request.tab)
                    return described | asdict(Outcome(described["version"]))
            elif actions and request.result != folder.record(entry.image).prediction_digest:
                raise BadFileError(
                    f"{entry.image} has just been predicted again; look at it once more"
                )
            self._follow_verdicts()
            self._mark_stale(entry, *self.catalogue.copies(entry))
            outcome = self.edits.apply(entry.image, actions, history)
            self._verdicts_stamp = stamp(folder.verdicts.path)
            history.last_request, self._last_edit = request.id, time.monotonic()
            described = self._describe(entry, request.tab) | asdict(outcome)
        tables = (f"{p}{t}.csv" for p in table_folders(folder.store) for t in folder.columns)
        if sum((stamp(folder.store.folder / name) or [0])[0] for name in tables) < SMALL_TABLES:
            self._update_tables(settle=False)
        return described

    def overview(self) -> dict[str, Any]:
        folder, catalogue = self.folder, self.catalogue
        revision = json_digest([catalogue.revision, stamp(folder.verdicts.path)])
        if revision != self._counts[0]:
            states, flags = catalogue.counts(folder)
            self._counts = revision, {"states": states, "flags": flags}
        return self._counts[1] | {
            "revision": revision,
            "name": absolute(folder.store.folder).name,
            "running": self._running,
            "problem": self._problem or catalogue.problem,
            "columns": catalogue.metadata_columns(folder),
        }

    def describe(self, entry: Entry, tab: str = "") -> dict[str, Any]:
        """Labels that were changed in another program are measured first."""
        if entry.has_result and not self.edits.is_up_to_date(self.folder.record(entry.image)):
            with self.folder.locked():
                # A job's own new files, seen before their record, would pass for edits.
                if not is_running(self.folder.store.folder):
                    self._mark_stale(entry)
                    self.edits.updated(entry.image)
        return self._describe(entry, tab)

    def plots(self, entry: Entry) -> dict[str, Any]:
        with self.folder.locked():
            record = self._mosaic(entry)
            return self.labels.mosaics.open(record).plots(record).describe(record)

    def markers(self, entry: Entry, window: Window) -> list[Marker]:
        """A mosaic has too many to send them all."""
        with self.folder.locked():
            record = self._mosaic(entry)
            return self.labels.mosaics.open(record).markers(record, window)[:MAX_MARKERS]

    def _mosaic(self, entry: Entry) -> ImageRecord:
        if not (record := self.folder.record(entry.image)).mosaic:
            raise UsageError(f"{entry.image} is not a mosaic")
        return record

    def _describe(self, entry: Entry, tab: str) -> dict[str, Any]:
        folder, catalogue = self.folder, self.catalogue
        listed = catalogue.table.row(entry.image)
        if not entry.has_result:
            raise BadFileError(listed.get("error") or f"{entry.image} has no result at present")
        record, editor = folder.record(entry.image), folder.task.editor
        batch, size, mosaic = folder.batch, record.size, bool(record.mosaic)
        # The parts of a mosaic's record are its long tables.
        short = replace(record, parts={}) if mosaic else record
        tables = plain_rows(image_rows(batch, short, scale_of(batch, listed)))
        markers = editor.markers(tables)
        if record.layers and not mosaic:
            markers = on_their_instances(markers, self.labels.get(record), WHOLE)
        row, history = tables["images"][0], self.edits.history(tab)
        views, copies = editor.views_of(record.layers), catalogue.copies(entry)
        notes = [NO_CORRECTION] * folder.verdicts.lacks_correction(record)
        if copies:
            names = ", ".join(copy.image for copy in copies[:3]) + ", …" * (len(copies) > 3)
            notes.append(f"This is the same picture as {names}. A verdict on one holds for all.")
        measurements = batch.asked
        figures = {name for m in measurements for name in m.columns.get("images", ())}
        figures |= {unit.column for m in measurements for unit in m.real_units.values()}
        said = folder.verdicts.remarks(record)
        flags, failure = row.get("flags", []), ""
        if is_waiting := bool(mosaic and record.layers and not is_measured(batch, record)):
            flags, figures = overruled(flags, said.flags), set()
            if failure := self.labels.mosaics.failure(record):
                notes.append(UNMEASURED.format(failure))
        return {
            "number": entry.number,
            "image": entry.image,
            "state": catalogue.state(folder, entry),
            "revision": entry.revision,
            "content": record.source.digest,
            "result": record.prediction_digest,
            "version": self.labels.version(record),
            "tiles": {
                "height": size[0],
                "width": size[1],
                "side": TILE,
                "top": coarsest_step(size),
            },
            "views": [_view(view) for view in views],
            "shades": json_digest([self.labels.shades(record, view) for view in views]),
            "markers": [*markers][:MAX_MARKERS],
            "marker_legend": editor.marker_legend,
            "notes": notes,
            "mosaic": mosaic,
            "measuring": is_waiting and not failure,
            # It changes whenever a mosaic's plots may have.
            "plots": mosaic and batch.request.plots and json_digest([entry.revision, repr(said)]),
            "areas": said.areas_checked_on(record.prediction_digest),
            "scalable": not mosaic and any(m.real_units for m in measurements),
            "undo": len(history.done),
            "redo": len(history.undone),
            "figures": [(k, row.get(k)) for k in folder.columns["images"] if k in figures],
            "flags": flags,
            "free_flags": self.edits.free_flags(record, flags),
            "scale_source": row["scale_source"],
            "mm_per_pixel": folder.verdicts.mm_per_pixel(entry.digests),
            "model": row["model"],
            "metadata": [(k, listed.get(k)) for k in catalogue.metadata_columns(folder)],
        }

    def _unmeasured(self, images: Sequence[str]) -> Iterator[str]:
        """The mosaics among them that wait to be measured."""
        for image in (image for image in images if image in self.catalogue.mosaics):
            with suppress(BadFileError):  # it has been replaced or removed since
                if not self.edits.is_up_to_date(self.folder.record(image)):
                    yield image

    def _measure_mosaics(self, images: Sequence[str]) -> None:
        with suppress(Stopped):  # the person has gone on editing, so it waits for the next pause
            for image in self._unmeasured(images):
                self.labels.mosaics.measure(image)

    def _update_tables(self, settle: bool) -> None:
        """Edits may go on meanwhile. `settle` also makes the cutouts, and clears the list."""
        folder = self.folder
        try:
            with folder.locked():
                if is_running(folder.store.folder):  # that job writes the tables as it ends
                    return
                for image in self._stale():
                    with suppress(BadFileError):  # it has been replaced or removed since
                        self.edits.updated(image, cutouts=settle)
                if any(self._unmeasured(self._stale())):  # its rows would be the old ones
                    return
                before = self._changes()
            rewrite_tables(folder)
            with folder.locked():
                self.catalogue.read_table(folder)
                if settle and self._changes() == before:
                    self._set_stale([])
                self._problem = ""
                if settle:
                    self._last_settled = time.monotonic()
        except (OSError, PlantsegError) as error:  # as when a spreadsheet has a table open
            self.report(f"Your edits are saved, but the tables do not show them yet: {error}")

    def _changes(self) -> list[object]:
        """It differs after any edit or verdict, this server's or another's."""
        records = [self.folder.store.get(Unit(IMAGE, image)) for image in self._stale()]
        return [
            stamp(self.folder.verdicts.path),
            *(record and record.version for record in records),
        ]

    def _stale(self) -> list[str]:
        record = self.folder.store.get(STALE)
        return record.data["images"] if record else []

    def _mark_stale(self, *entries: Entry) -> None:
        """Before the change, so that the next server finishes the tables if this one is killed."""
        stale = self._stale()
        if new := sorted({entry.image for entry in entries} - set(stale)):
            self._set_stale([*stale, *new])

    def _follow_verdicts(self) -> None:
        """A person may have changed review.csv in a spreadsheet."""
        verdicts = self.folder.verdicts
        if stamp(verdicts.path) != self._verdicts_stamp and not self._running:
            verdicts.save_typed_rows()
            self._verdicts_stamp = stamp(verdicts.path)
            self._mark_stale(*self.catalogue.with_new_verdicts(self.folder))

    def _set_stale(self, images: list[str]) -> None:
        with self.folder.store.write(STALE) as draft:
            draft.data = {"images": images}


def _view(view: View) -> dict[str, Any]:
    shown = ("name", "title", "key", "gesture", "hint", "colour", "clicks")
    tools = [{k: getattr(tool, k) for k in shown} for tool in view.tools]
    return {"name": view.name, "legend": view.legend, "marked": view.marked, "tools": tools}
