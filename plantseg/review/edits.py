"""A person's edits and verdicts. Each is on disk before its request is answered.

An edit names a tool and a place, and acts on the labels as they are then, so edits from two tabs
add up. The label files are written first: should the server die there, the next `review` or
`predict` finds an edited file, and measures it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

import cv2
import numpy as np

from plantseg.batch.batch import Batch
from plantseg.batch.photograph import Photograph
from plantseg.batch.update import is_up_to_date, update
from plantseg.errors import BadFileError, UsageError
from plantseg.imaging.gestures import EditError, Gesture
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.io.images.read import LoadedImage, Resolution, encode_png
from plantseg.review.actions import Action, Edit, SetScale, SetVerdict, Step
from plantseg.review.cache import Cache
from plantseg.review.folder import Folder
from plantseg.review.labels import Labels
from plantseg.review.pictures import Pictures
from plantseg.scale.marker.reading import hiding
from plantseg.scale.measurements import OUTLINES
from plantseg.store.identity import holds
from plantseg.store.records import STALE, ImageRecord
from plantseg.store.verdicts import ACCEPTED, CORRECTED
from plantseg.task.types import Arrays

MAX_STEPS = 100  # of undo, for each image
HISTORIES = 30  # images

Box = tuple[int, int, int, int]  # left, top, width, height


@dataclass
class History:
    """The label files after each edit, by name. They are small, and restore a state exactly."""

    states: list[dict[str, bytes]]
    verdict: str = ""  # on the first state
    position: int = 0

    def add(self, changed: dict[str, bytes]) -> None:
        self.states[self.position + 1 :] = [self.states[self.position] | changed]
        del self.states[1:-MAX_STEPS]
        self.position = len(self.states) - 1


@dataclass
class Outcome:
    before: str  # the labels' version, by which a tab knows whether it has missed another's edit
    boxes: list[Box] = field(default_factory=list)  # round all that changed
    notices: list[str] = field(default_factory=list)


class Edits:
    """The caller holds the folder's lock."""

    def __init__(self, folder: Folder, labels: Labels, pictures: Pictures) -> None:
        self._folder, self._labels, self._pictures = folder, labels, pictures
        self._histories = Cache[History](HISTORIES)
        self._changed: History | None = None  # of an image whose verdict has yet to follow

    def apply(self, image: str, actions: Sequence[Action]) -> Outcome:
        record = self.updated(image)
        outcome = Outcome(self._labels.version(record))
        try:
            for action in actions:
                try:
                    self._act(record, action, outcome)
                except EditError as error:
                    outcome.notices.append(str(error))
        finally:
            self._record_correction(record)
        self.updated(image)
        return outcome

    def steps(self, record: ImageRecord) -> tuple[int, int]:
        """How many edits can be undone, and how many redone."""
        history = self._histories.peek(record.unit, self._labels.version(record))
        return (history.position, len(history.states) - 1 - history.position) if history else (0, 0)

    def is_up_to_date(self, record: ImageRecord, cutouts: bool = False) -> bool:
        """Only `predict` measures a mosaic."""
        return bool(record.mosaic) or is_up_to_date(self._batch(cutouts), record)

    def updated(self, image: str, cutouts: bool = False) -> ImageRecord:
        """The image's record, brought up to date with its label files.

        An edit removes the cutout, as a new one takes too long to make after every stroke.
        """
        record, path = self._folder.record(image), self._folder.image_path(image)
        if self.is_up_to_date(record, cutouts):
            if record.mosaic and not holds(path, record.source):
                raise BadFileError(f"{path} has changed since it was predicted; predict it again")
            return record

        def read() -> LoadedImage:
            return hiding(self._pictures.to_measure(record), record.row.get(OUTLINES, ()))

        labels = partial(self._labels.get, record)
        is_shown = self._histories.peek(record.unit, self._labels.version(record)) is not None
        update(Photograph(self._batch(cutouts), image, read, labels, is_shown=is_shown))
        return self._folder.record(image)

    def _batch(self, cutouts: bool) -> Batch:
        batch = self._folder.batch
        return batch if cutouts else replace(batch, outputs=replace(batch.outputs, cutouts=False))

    def _act(self, record: ImageRecord, action: Action, outcome: Outcome) -> None:
        match action:
            case Edit():
                outcome.boxes.append(self._edit(record, action))
            case Step():
                outcome.boxes.append(self._step(record, action.kind == "undo"))
            case SetVerdict():
                self._record_correction(record)
                is_edited = record.inspected(self._folder.store).edited
                cleared = CORRECTED if is_edited else ""
                self._folder.verdicts.set_verdict(record, action.verdict or cleared)
            case SetScale():
                self._folder.verdicts.set_scale(record, action.mm_per_pixel)
                self._follow_scale(self._folder.record(record.image), action.mm_per_pixel)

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

    def _record_correction(self, record: ImageRecord) -> None:
        """Edits make the verdict `corrected`, and undoing them all brings back the earlier one."""
        if history := self._changed:
            verdict = CORRECTED if history.position else history.verdict
            self._folder.verdicts.set_verdict(record, verdict)
            self._changed = None

    def _edit(self, record: ImageRecord, edit: Edit) -> Box:
        views = [] if record.mosaic else self._folder.task.editor.views_of(record.layers)
        tools = {(view.name, tool.name): tool for view in views for tool in view.tools}
        if not (tool := tools.get((edit.view, edit.tool))):
            raise UsageError(f"{record.image} cannot be edited with that tool")
        before, history = self._labels.get(record), self._history(record)
        after = {layer: array.copy() for layer, array in before.items()}
        tool.apply(after, Gesture(np.array(edit.points, np.int32), edit.width))
        changes = {layer: after[layer] != before[layer] for layer in after}
        if not (changes := {layer: where for layer, where in changes.items() if where.any()}):
            raise EditError("That changed nothing.")
        contents = {record.layers[layer]: encode_png(after[layer]) for layer in changes}
        if history.position == 0 and not self._changed:
            verdicts, now = self._folder.verdicts, record.inspected(self._folder.store)
            history.verdict = ACCEPTED if verdicts.is_accepted(now) else verdicts.of(record)
        self._write(record, contents, history, after)
        history.add(contents)
        changed = np.logical_or.reduce([*changes.values()])
        return cast(Box, tuple(cv2.boundingRect(changed.view(np.uint8))))

    def _step(self, record: ImageRecord, back: bool) -> Box:
        if not self.steps(record)[0 if back else 1]:
            raise EditError(f"There is nothing to {'undo' if back else 'redo'}.")
        history = self._history(record)
        position = history.position + (-1 if back else 1)
        self._write(record, history.states[position], history, None)
        history.position = position
        return 0, 0, *record.size[::-1]

    def _write(
        self,
        record: ImageRecord,
        contents: dict[str, bytes],
        history: History,
        arrays: Arrays | None,
    ) -> None:
        self._folder.store.edit(contents, encoded=contents if arrays else ())
        self._changed = history
        self._histories.get(record.unit, self._labels.version(record), lambda: history)
        self._labels.get(record, arrays)

    def _history(self, record: ImageRecord) -> History:
        """A change from outside, as in an image editor, starts a new one."""

        def start() -> History:
            store, names = self._folder.store, record.layers.values()
            state = {name: (store.folder / name).read_bytes() for name in names}
            return History([state])

        return self._histories.get(record.unit, self._labels.version(record), start)
