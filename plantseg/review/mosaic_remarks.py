"""What a person says of a mosaic's plots and areas, which is kept in review.csv."""

from dataclasses import replace

import cv2
import numpy as np

from plantseg.imaging.gestures import EditError
from plantseg.imaging.tiling import box_window, grown, overlaps, window_size
from plantseg.review.actions import CheckArea, JudgePlot, MovePlot
from plantseg.review.mosaics import Mosaics
from plantseg.store.records import ImageRecord
from plantseg.store.remarks import HASH_DIGITS, Remarks

CLICK, SMALLEST_AREA = 16, 128  # pixels on a side


def with_plot(mosaics: Mosaics, record: ImageRecord, action: MovePlot | JudgePlot) -> Remarks:
    plots = mosaics.open(record).plots(record).reviewed(record)
    if not (plots and plots.has(action.plot)):
        raise EditError("The mosaic has no such plot.")
    if isinstance(action, MovePlot):
        return plots.after_move(action.plot, action.by)
    return plots.after_verdict(action.plot, action.rejected)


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
