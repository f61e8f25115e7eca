"""What a click does while teaching: it adds or removes an example, a window, or a counted crop."""

import math
from collections.abc import Sequence
from functools import partial
from io import BytesIO
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from plantseg.batch.clicks import Click, ClickTable
from plantseg.errors import UsageError
from plantseg.imaging.gestures import EditError
from plantseg.imaging.tiling import window_size
from plantseg.review.actions import MAX_ACTIONS, Coordinate
from plantseg.review.catalogue import Entry
from plantseg.review.history import Replay
from plantseg.review.pictures import Tile
from plantseg.review.session import Session
from plantseg.review.teaching import Teaching
from plantseg.review.windows import Windows
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import ACCEPTED, CORRECTED

SMALLEST_WINDOW, LARGEST_WINDOW = 64, 2048  # pixels along a side
FARTHEST_PLANT = 64  # pixels from a click
IS_REVIEWED = "This teaches the other images. This one stays as you accepted or corrected it."
HAS_NO_WEEDS = "With --no-weeds, every plant is a crop. Run predict with --weeds to mark weeds."
Change = tuple[ClickTable, list[Click], list[Click]]  # what is removed from a table, and added


class Marking(BaseModel):
    kind: Literal["example", "window", "count", "remove"]
    name: str = Field(default="", max_length=64)  # an example's class
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=1, max_length=2)
    width: int = Field(default=1, ge=1, le=2**14)  # of the circle within which a click counts
    offered: bool = False  # whether the example answers for the plant that was least sure


class Markings(BaseModel):
    actions: list[Marking] = Field(max_length=MAX_ACTIONS)
    tab: str = Field(default="", max_length=64)
    id: str = Field(default="", max_length=64)  # a request that is sent again is not applied again


class Marks:
    """No label file changes here, so clicks can go on while the batch is being decided again."""

    def __init__(self, session: Session, teaching: Teaching, windows: Windows) -> None:
        self._session, self._folder = session, session.folder
        self._teaching, self._windows = teaching, windows

    def describe(self, entry: Entry) -> dict[str, Any]:
        record = self._folder.record(entry.image)
        clicks = self._on(self._windows.table, record)
        return {
            "number": entry.number,
            "examples": self._on(self._teaching.examples, record),
            "windows": [click for click in clicks if click.width],
            "counted": [click for click in clicks if not click.width],
            "changes": self._teaching.changes_in(entry.image),
        }

    def apply(self, entry: Entry, request: Markings) -> dict[str, Any]:
        if not self._teaching.classes:
            raise UsageError("only the field results of predict can be taught")
        notices = []
        with self._folder.locked():
            record = self._folder.record(entry.image)
            history = self._session.edits.history(request.tab)
            is_repeat = request.id and request.id == history.last_request
            for action in () if is_repeat else request.actions:
                try:
                    replay = partial(self._change, record, self._meant(record, action))
                except EditError as error:
                    notices.append(str(error))
                    continue
                replay(False)
                history.add(Replay(entry.image, replay))
                state = self._session.catalogue.state(self._folder, entry)
                if action.kind == "example" and state in (ACCEPTED, CORRECTED):
                    notices.append(IS_REVIEWED)
            history.last_request = request.id
        return self.describe(entry) | {"notices": notices}

    def _change(self, record: ImageRecord, change: Change, back: bool) -> None:
        table, removed, added = change
        path = self._folder.image_path(record.image)
        table.change(record, path, *((added, removed) if back else (removed, added)))
        if table is self._teaching.examples:
            self._teaching.follow()
        else:
            self._windows.dataset()

    def _meant(self, record: ImageRecord, action: Marking) -> Change:
        examples, windows = self._teaching.examples, self._windows.table
        if action.kind == "window":
            return windows, [], [self._window(record, action.points)]
        (x, y), reach, (height, width) = action.points[0], action.width / 2, record.size
        if not (0 <= x < width and 0 <= y < height):
            raise EditError("That is outside the image.")
        marked, clicks = self._on(examples, record), self._on(windows, record)
        counted = [click for click in clicks if not click.width]
        box = next((click for click in clicks if click.holds(x, y)), None)
        if action.kind == "example":
            if action.name not in self._teaching.classes:
                raise UsageError(f"there is no class {action.name!r}")
            if action.name == "weed" and dict(self._folder.batch.request).get("weeds") is False:
                raise EditError(HAS_NO_WEEDS)
            x, y = self._on_plant(record, x, y, min(int(reach), FARTHEST_PLANT))
            click = Click(action.name, x, y, offered=action.offered)
            return examples, _nearest(marked, x, y, reach), [click]
        if action.kind == "count":
            if not box:
                raise EditError("Make a window first, and then click every crop in it.")
            if twin := _nearest(counted, x, y, reach / 2):
                return windows, twin, []
            return windows, [], [Click(self._teaching.classes[1], x, y)]
        if near := _nearest([*counted, *marked], x, y, reach):
            return windows if near[0] in counted else examples, near, []
        if not box:
            raise EditError("There is no mark or window there.")
        return windows, [box, *(click for click in counted if box.holds(click.x, click.y))], []

    def _window(self, record: ImageRecord, corners: Sequence[tuple[int, int]]) -> Click:
        places = np.clip(corners, 0, record.size[::-1])
        (x, y), (width, height) = places.min(0).tolist(), np.ptp(places, axis=0).tolist()
        if min(width, height) < SMALLEST_WINDOW or max(width, height) > LARGEST_WINDOW:
            raise EditError(f"A window's sides are {SMALLEST_WINDOW} to {LARGEST_WINDOW:,} pixels.")
        for other in self._on(self._windows.table, record):
            across, down = x - other.x, y - other.y
            if other.width and -width < across < other.width and -height < down < other.height:
                raise EditError("That overlaps another window.")
        return Click(self._windows.next_class(), x, y, width, height)

    def _on_plant(self, record: ImageRecord, x: int, y: int, reach: int) -> tuple[int, int]:
        """The nearest labelled pixel. A plant that was taught as soil has none, and stays put."""
        rows, columns = (
            slice(max(middle - reach, 0), min(middle + reach + 1, side))
            for middle, side in zip((y, x), record.size, strict=True)
        )
        view = self._folder.task.editor.views_of(record.layers)[0]
        tile = Tile((rows, columns), window_size((rows, columns)), whole=False)
        overlay = Image.open(BytesIO(self._session.pictures.overlay(record, view, tile)))
        labelled = np.argwhere(np.asarray(overlay))[:, ::-1] + (columns.start, rows.start)
        nearest = min(labelled.tolist(), key=lambda at: math.dist(at, (x, y)), default=(x, y))
        return nearest[0], nearest[1]

    def _on(self, table: ClickTable, record: ImageRecord) -> list[Click]:
        return table.of(record, self._folder.image_path(record.image))


def _nearest(clicks: Sequence[Click], x: int, y: int, reach: float) -> list[Click]:
    """One, or none."""
    near = (click for click in clicks if math.dist(click[1:3], (x, y)) <= reach)
    return sorted(near, key=lambda click: math.dist(click[1:3], (x, y)))[:1]
