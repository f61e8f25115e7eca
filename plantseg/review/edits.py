"""A person's edits and verdicts. Each is on disk before its request is answered.

An edit names a tool and a place, and acts on the labels as they are then, so edits from two tabs
add up. The label files are written first: should the server die there, the next `review` or
`predict` finds an edited file, and measures it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from plantseg.batch.batch import Batch
from plantseg.batch.photograph import Photograph
from plantseg.batch.stored_prediction import PREDICTION, load_prediction
from plantseg.batch.update import is_up_to_date, update
from plantseg.errors import UsageError
from plantseg.imaging.gestures import EditError, Gesture
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.inference.screening import BLURRED, IS_DARK, WRONG_KIND
from plantseg.io.images.read import LoadedImage, Resolution, encode_png
from plantseg.review.actions import (
    Action,
    CheckArea,
    Edit,
    MovePlot,
    OnPlot,
    SetFlag,
    SetScale,
    SetVerdict,
    Step,
    Undoable,
)
from plantseg.review.cache import Cache
from plantseg.review.folder import Folder
from plantseg.review.history import Change, History, Patch, Said
from plantseg.review.labels import Labels
from plantseg.review.mosaic_remarks import with_area, with_plot
from plantseg.review.pictures import Pictures
from plantseg.scale.measurements import as_marked
from plantseg.store.records import STALE, ImageRecord
from plantseg.store.remarks import Box
from plantseg.store.verdicts import ACCEPTED, COARSEST, CORRECTED, FINEST, result_digest
from plantseg.task.edit import Scene, Tool
from plantseg.task.measure import FLAGS
from plantseg.task.types import Arrays

TABS = 30  # whose histories are kept


@dataclass
class Outcome:
    before: str  # the labels' version, by which a tab knows whether it has missed another's edit
    boxes: list[Box] = field(default_factory=list)  # round all that changed
    notices: list[str] = field(default_factory=list)


class Edits:
    """The caller holds the folder's lock."""

    def __init__(self, folder: Folder, labels: Labels, pictures: Pictures) -> None:
        self._folder, self._labels, self._pictures = folder, labels, pictures
        self._histories = Cache[History](TABS)
        self._drawn: dict[str, str] = {}  # by image: the labels' version after an edit on the page

    def history(self, tab: str) -> History:
        return self._histories.get(tab, None, History)

    def apply(self, image: str, actions: Sequence[Action], history: History) -> Outcome:
        record = self.updated(image)
        outcome = Outcome(self._labels.version(record))
        for action in actions:
            try:
                if isinstance(action, Step):
                    self._step(record, history, action.kind == "undo", outcome)
                else:
                    self._act(record, action, history, outcome)
            except EditError as error:
                outcome.notices.append(str(error))
        self.updated(image)
        return outcome

    def free_flags(self, record: ImageRecord, present: Sequence[str] = ()) -> list[str]:
        """Those that a person may set or clear. The others follow from the scale or the labels."""
        batch, layers = self._folder.batch, record.layers
        measured = [m for m in batch.asked if layers and m.layer in (None, *layers)]
        own = [flag for m in measured for flag in m.flags if flag in batch.task.editor.flags]
        others = BLURRED, IS_DARK, WRONG_KIND, *present, *batch.verdicts.remarks(record).flags
        return sorted({*own, *set(others) - batch.measured_flags})

    def is_up_to_date(self, record: ImageRecord, cutouts: bool = False) -> bool:
        """A mosaic with no labels, or with some that cannot be measured, waits for `predict`."""
        if record.mosaic and (not record.layers or self._labels.mosaics.failure(record)):
            return True
        return is_up_to_date(self._batch(cutouts), record)

    def updated(self, image: str, cutouts: bool = False) -> ImageRecord:
        """The image's record, brought up to date with its label files.

        An edit removes the cutout, as a new one takes too long to make after every stroke. For the
        same reason, a mosaic is only marked as yet to be measured.
        """
        record = self._folder.record(image)
        if record.mosaic:
            return self._labels.mosaics.inspected(record)
        if self.is_up_to_date(record, cutouts):
            return record

        def read() -> LoadedImage:
            return as_marked(self._pictures.to_measure(record), record.row)

        labels = partial(self._labels.get, record)
        is_shown = self._drawn.get(image) == self._labels.version(record)
        update(Photograph(self._batch(cutouts), image, read, labels, is_shown=is_shown))
        return self._folder.record(image)

    def _batch(self, cutouts: bool) -> Batch:
        batch = self._folder.batch
        return batch if cutouts else replace(batch, outputs=replace(batch.outputs, cutouts=False))

    def _act(
        self, record: ImageRecord, action: Undoable, history: History, outcome: Outcome
    ) -> None:
        before, patch = self._said(record), None
        match action:
            case Edit():
                patch = self._edit(record, action, outcome)
            case SetVerdict():
                self._set_verdict(record, action.verdict)
            case SetScale():
                self._set_scale(record, action.mm_per_pixel)
            case SetFlag():
                self._set_flag(record, action)
            case _:
                self._remark_on_mosaic(record, action, outcome)
        if (after := self._said(record)) != before:
            history.add(Change(record.image, record.prediction_digest, before, after, patch))

    def _said(self, record: ImageRecord) -> Said:
        verdicts, now = self._folder.verdicts, record.inspected(self._folder.store)
        verdict = ACCEPTED if verdicts.is_accepted(now) else verdicts.of(now)
        scale = verdicts.mm_per_pixel(record.source.digests)
        return Said(result_digest(now), verdict, scale, verdicts.remarks(record))

    def _set_verdict(self, record: ImageRecord, verdict: str) -> None:
        cleared = CORRECTED if record.inspected(self._folder.store).edited else ""
        self._folder.verdicts.set_verdict(record, verdict or cleared)

    def _set_scale(self, record: ImageRecord, mm_per_pixel: float | None) -> None:
        if mm_per_pixel and not FINEST <= mm_per_pixel <= COARSEST:
            raise EditError(f"A pixel cannot be {mm_per_pixel:.3g} mm wide, so no scale was set.")
        self._folder.verdicts.set_scale(record, mm_per_pixel)
        self._follow_scale(self._folder.record(record.image), mm_per_pixel)

    def _set_flag(self, record: ImageRecord, action: SetFlag) -> None:
        verdicts, flag = self._folder.verdicts, action.flag
        if flag not in self.free_flags(record, [] if action.is_set else [flag]):
            raise EditError("That flag cannot be changed here.")
        said = verdicts.remarks(record)
        verdicts.set_remarks(record, replace(said, flags={**said.flags, flag: action.is_set}))
        if flag in self._folder.batch.measured_flags and not record.mosaic:  # that one has to wait
            is_set = flag in self.updated(record.image).row[FLAGS]
            if is_set != action.is_set:
                verdicts.set_remarks(record, said)
                raise EditError("On this image, that flag follows from the scale or the labels.")

    def _remark_on_mosaic(
        self, record: ImageRecord, action: OnPlot | CheckArea, outcome: Outcome
    ) -> None:
        if not (record.mosaic and record.layers):
            raise UsageError(f"{record.image} is not a mosaic with labels")
        verdicts = self._folder.verdicts
        if isinstance(action, CheckArea):
            verdicts.set_remarks(record, with_area(verdicts.remarks(record), record, action))
            return
        plots = self._labels.mosaics.open(record).plots(record)
        verdicts.set_remarks(record, with_plot(plots, record, action))
        if isinstance(action, MovePlot) and (names := plots.overlapped_by(record, action.plot)):
            outcome.notices.append(f"It overlaps {names[0]}, so plants there count in both plots.")

    def _follow_scale(self, record: ImageRecord, mm_per_pixel: float | None) -> None:
        """Withhold at once what is too small to see at this scale. Only `predict` can find more."""
        if record.mosaic or not (record.model.scales and record.layers):
            return
        batch = self._folder.batch
        scale = Scale.of(mm_per_pixel) if mm_per_pixel else batch.options.scale
        limits = Resampling(
            scale=scale, allow_coarse=batch.request.allow_coarse, **record.model.scales
        )
        made_at = Resolution(record.model.resolution)
        resolution = max(made_at, limits.resolution(scale.pixel(record.dpi)))
        if resolution != record.resolution:
            record.resolution, record.key = resolution, STALE
            record.measurements = dict.fromkeys(record.measurements, STALE)
            batch.store.adopt([record.as_record()])

    def _edit(self, record: ImageRecord, edit: Edit, outcome: Outcome) -> Patch | None:
        folder = self._folder
        views = folder.task.editor.views_of(record.layers)
        tools = {(view.name, tool.name): tool for view in views for tool in view.tools}
        if not (tool := tools.get((edit.view, edit.tool))):
            raise UsageError(f"{record.image} cannot be edited with that tool")
        gesture = Gesture(np.array(edit.points, np.int32), edit.width)
        said = folder.verdicts.remarks(record)
        if record.mosaic:
            patch, notice = self._labels.mosaics.open(record).edit(record, tool, gesture)
        else:
            patch, notice = self._edit_photograph(record, tool, gesture)
        if patch:
            outcome.boxes.append(patch.box)
            self._set_verdict(record, "")
        elif folder.verdicts.remarks(record) == said:
            raise EditError("That changed nothing.")
        outcome.notices += [notice] if notice else []
        return patch

    def _edit_photograph(
        self, record: ImageRecord, tool: Tool, gesture: Gesture
    ) -> tuple[Patch | None, str | None]:
        folder = self._folder
        before, said = self._labels.get(record), folder.verdicts.remarks(record)
        after = {layer: array.copy() for layer, array in before.items()}
        is_stored = PREDICTION in record.parts
        scene = Scene(
            lambda: self._pictures.to_measure(record).whole(),
            lambda: load_prediction(record, folder.store.folder) if is_stored else None,
            lambda: self.updated(record.image).tables,
            dict(said.whole),
        )
        notice = tool.apply(after, gesture, scene) if tool.looks else tool.apply(after, gesture)
        if patch := Patch.between(before, after):
            self._write(record, patch, after)
        elif scene.whole != said.whole:
            folder.verdicts.set_remarks(record, replace(said, whole=scene.whole))
        return patch, notice

    def _step(self, record: ImageRecord, history: History, back: bool, outcome: Outcome) -> None:
        """A change that can no longer be made is dropped, so that it blocks no earlier one."""
        source, target = history.stacks(back)
        if not source or source[-1].image != record.image:
            raise EditError(f"There is nothing to {'undo' if back else 'redo'}.")
        if history.replay(back):
            return
        change = source.pop()
        assert isinstance(change, Change)
        if change.prediction != record.prediction_digest:
            raise EditError(f"{record.image} has been predicted again since.")
        old, new = (change.after, change.before) if back else (change.before, change.after)
        if change.patch and record.mosaic:
            self._labels.mosaics.open(record).step(record, change.patch, back)
        elif change.patch:
            layers = {layer: array.copy() for layer, array in self._labels.get(record).items()}
            change.patch.apply(layers, back)
            self._write(record, change.patch, layers)
        outcome.boxes += [change.patch.box] if change.patch else []
        # A verdict comes back only with the very labels that it was given on.
        is_same = self._said(record).result == new.result
        if change.patch or (is_same and new.verdict != old.verdict):
            self._set_verdict(record, new.verdict if is_same else "")
        if new.mm_per_pixel != old.mm_per_pixel:
            self._set_scale(record, new.mm_per_pixel)
        if new.remarks != old.remarks:
            remarks = self._folder.verdicts.remarks(record).moved(old.remarks, new.remarks)
            self._folder.verdicts.set_remarks(record, remarks)
        target.append(change)

    def _write(self, record: ImageRecord, patch: Patch, layers: Arrays) -> None:
        contents = {record.layers[layer]: encode_png(layers[layer]) for layer in patch.packed}
        self._folder.store.edit(contents, encoded=contents)
        self._drawn[record.image] = self._labels.version(record)
        self._labels.get(record, layers)
