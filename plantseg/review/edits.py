"""A person's edits and verdicts. Each is on disk before its request is answered.

An edit names a tool and a place, and acts on the labels as they are then, so edits from two tabs
add up. The label files are written first: should the server die there, the next `review` or
`predict` finds an edited file, and measures it.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, cast

import cv2
import numpy as np

from plantseg.batch.measuring import forget, measure
from plantseg.errors import BadFileError, UsageError
from plantseg.imaging.gestures import EditError, Gesture
from plantseg.inference.screening import IMAGE_FLAGS
from plantseg.io.images.read import encode_png
from plantseg.review.actions import Action, Edit, SetScale, SetVerdict, Step
from plantseg.review.cache import Cache
from plantseg.review.folder import Folder
from plantseg.review.labels import Labels, size_of
from plantseg.review.pictures import Pictures
from plantseg.store.images import ImageData, identify, same_content
from plantseg.store.journal import Record
from plantseg.store.verdicts import ACCEPTED, CORRECTED
from plantseg.task.measure import FLAGS
from plantseg.task.types import Arrays

MAX_STEPS = 100  # of undo, for each image
HISTORIES = 30  # images

Box = tuple[int, int, int, int]  # left, top, width, height


@dataclass
class History:
    """The label files after each edit, by name. They are small, and restore a state exactly."""

    first: Record  # with the model's scores, which label files do not hold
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

    def apply(self, image: str, actions: Sequence[Action]) -> Outcome:
        record = self.measured(image)
        outcome = Outcome(self._labels.version(record))
        for action in actions:
            try:
                match action:
                    case Edit():
                        outcome.boxes.append(self._edit(record, action))
                    case Step():
                        outcome.boxes.append(self._step(record, action.kind == "undo"))
                    case SetVerdict():
                        self._judge(record := self.measured(image), action)
                    case SetScale():
                        self._folder.verdicts.set_scale(record, action.mm_per_pixel)
            except EditError as missed:
                outcome.notices.append(str(missed))
        self.measured(image)
        return outcome

    def steps(self, record: Record) -> tuple[int, int]:
        """How many edits can be undone, and how many redone."""
        history = self._histories.peek(record.unit, self._labels.version(record))
        return (history.position, len(history.states) - 1 - history.position) if history else (0, 0)

    def is_measured(self, record: Record) -> bool:
        """Whether the rows are those of the label files. Only `predict` measures a mosaic."""
        seen = self._seen(record)
        return bool(record.data["mosaic"]) or all(
            written.edit == record.files[name].edit for name, written in seen.items()
        )

    def measured(self, image: str) -> Record:
        """The image's record, brought up to date with its label files."""
        folder, record = self._folder, self._folder.record(image)
        path, known = folder.image_path(image), record.data["source"]
        if not same_content(known, source := identify(path, known), path):
            raise BadFileError(f"{path} has changed since it was predicted; predict it again")
        if self.is_measured(record):
            return record if source == known else self._save(record, {"source": source})

        record = replace(record, files=self._seen(record))  # which leaves out the stale cutout
        corrected = any(written.edit for written in record.files.values())
        history = self._histories.peek(record.unit, self._labels.version(record))
        if history and history.position == 0:
            data, verdict = history.first.data, history.verdict
        else:
            data, verdict = self._measure(record, corrected), CORRECTED if corrected else ""
        record = self._save(record, data | {"source": source})
        folder.verdicts.set_verdict(record, verdict)
        return record

    def _edit(self, record: Record, edit: Edit) -> Box:
        views = (
            []
            if record.data["mosaic"]
            else self._folder.task.editor.views_of(record.data["layers"])
        )
        tools = {(view.name, tool.name): tool for view in views for tool in view.tools}
        if not (tool := tools.get((edit.view, edit.tool))):
            raise UsageError(f"{record.unit.name} cannot be edited with that tool")
        before, history = self._labels.get(record), self._history(record)
        after = {layer: array.copy() for layer, array in before.items()}
        tool.apply(after, Gesture(np.array(edit.points, np.int32), edit.width))
        changes = {layer: after[layer] != before[layer] for layer in after}
        if not (changes := {layer: where for layer, where in changes.items() if where.any()}):
            raise EditError("That changed nothing.")
        contents = {record.data["layers"][layer]: encode_png(after[layer]) for layer in changes}
        if history.position == 0:
            history.verdict = self._folder.verdicts.of(record)
        self._write(record, contents, history, after)
        history.add(contents)
        changed = np.logical_or.reduce([*changes.values()])
        return cast(Box, tuple(cv2.boundingRect(changed.view(np.uint8))))

    def _step(self, record: Record, back: bool) -> Box:
        if not self.steps(record)[0 if back else 1]:
            raise EditError(f"There is nothing to {'undo' if back else 'redo'}.")
        history = self._history(record)
        position = history.position + (-1 if back else 1)
        self._write(record, history.states[position], history, None)
        history.position = position
        return 0, 0, *size_of(record)[::-1]

    def _write(
        self, record: Record, contents: dict[str, bytes], history: History, arrays: Arrays | None
    ) -> None:
        self._folder.store.edit(contents)
        self._histories.get(record.unit, self._labels.version(record), lambda: history)
        self._labels.get(record, arrays)

    def _history(self, record: Record) -> History:
        """A change from outside, as in an image editor, starts a new one."""

        def start() -> History:
            store, names = self._folder.store, record.data["layers"].values()
            state = {name: (store.folder / name).read_bytes() for name in names}
            return History(record, [state])

        return self._histories.get(record.unit, self._labels.version(record), start)

    def _judge(self, record: Record, action: SetVerdict) -> None:
        corrected = record.data["tables"]["images"][0]["corrected"]
        verdict = CORRECTED if corrected and action.verdict in (ACCEPTED, "") else action.verdict
        self._folder.verdicts.set_verdict(record, verdict)

    def _measure(self, record: Record, corrected: bool) -> dict[str, Any]:
        data = cast(ImageData, deepcopy(record.data))
        # Even one that the latest run left out, or a later run would take up its stale rows.
        measurements = self._folder.task.measurements[self._folder.job["command"]]
        row = data["tables"]["images"][0]
        edited = {layer for layer, name in data["layers"].items() if record.files[name].edit}
        again = [
            m
            for m in measurements
            if m.name in data["measurements"] and (m.layer in edited if m.layer else m.reads_labels)
        ]
        for measurement in again:
            forget(measurement, data)
        lasting = {*IMAGE_FLAGS, *(flag for m in measurements for flag in m.flags)}
        flags = [flag for flag in row.get(FLAGS, ()) if flag in lasting]
        row |= {FLAGS: flags, "corrected": corrected}
        result = self._folder.task.editor.result(self._labels.get(record))
        measure(again, self._pictures.to_measure(record), result, data)
        return dict(data)

    def _seen(self, record: Record) -> dict[str, Any]:
        """What is known of each label file, now."""
        store, seen = self._folder.store, {}
        for name in record.data["layers"].values():
            written = record.files.get(name)
            seen[name] = written and store.inspect(name, written)
            if not seen[name]:
                raise BadFileError(f"{store.folder / name} is missing or unfinished; run predict")
        return seen

    def _save(self, record: Record, changes: dict[str, Any]) -> Record:
        with self._folder.store.write(record.unit, record.key) as draft:
            draft.kept, draft.data = record.files, record.data | changes
        return replace(record, data=draft.data)
