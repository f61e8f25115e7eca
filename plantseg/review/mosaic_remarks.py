"""What a person says of a mosaic's plots and areas, which is kept in review.csv."""

from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from plantseg.imaging.gestures import EditError
from plantseg.imaging.tiling import box_window, grown, overlaps, window_size
from plantseg.review.actions import CheckArea, JudgePlot, MovePlot, OnPlot
from plantseg.store.records import ImageRecord
from plantseg.store.remarks import HASH_DIGITS, Remarks

if TYPE_CHECKING:
    from plantseg.review.mosaic.plots import MosaicPlots

CLICK, SMALLEST_AREA = 16, 128  # pixels on a side


def with_plot(plots: "MosaicPlots", record: ImageRecord, action: OnPlot) -> Remarks:
    reviewed = plots.reviewed(record)
    if not (reviewed and reviewed.has(action.plot)):
        raise EditError("The mosaic has no such plot.")
    if isinstance(action, MovePlot):
        return reviewed.after_move(action.plot, action.by)
    if isinstance(action, JudgePlot):
        return reviewed.after_verdict(action.plot, action.rejected)
    if action.flag not in plots.free_flags(record):
        raise EditError("That flag cannot be changed here.")
    return reviewed.after_flag(action.plot, action.flag, action.is_set)


def with_area(said: Remarks, record: ImageRecord, action: CheckArea) -> Remarks:
    """Two corners add an area, and a click within one takes it away."""
    drawn = cv2.boundingRect(np.array(action.corners, np.int32))
    window, checked = grown(box_window(drawn), 0, record.size), dict(said.checked_areas)
    height, width = window_size(window)
    met = [
        x
        for x in said.areas_checked_on(record.prediction_digest)
        if overlaps(box_window(x), window)
    ]
    if met and max(height, width) < CLICK:
        del checked[met[0]]
    elif met:
        raise EditError("That overlaps a checked area. Click that one to take it away.")
    elif min(height, width) < SMALLEST_AREA:
        raise EditError(f"Drag over an area of at least {SMALLEST_AREA} pixels each way.")
    else:
        box = window[1].start, window[0].start, width, height
        checked[box] = record.prediction_digest[:HASH_DIGITS]
    return replace(said, checked_areas=checked)
