"""Keep each marker off its neighbours, on which the centre of a curved plant or leaf may lie."""

from collections.abc import Iterable

import cv2
import numpy as np

from plantseg.imaging.tiling import Window
from plantseg.task.edit import Marker
from plantseg.task.types import Arrays


def on_their_instances(markers: Iterable[Marker], layers: Arrays, window: Window) -> list[Marker]:
    """One that lies on another instance goes to the thickest part of its own.

    The `layers` are those of a window of the image, which holds all the markers.
    """
    return [_placed(marker, layers, window[1].start, window[0].start) for marker in markers]


def _placed(marker: Marker, layers: Arrays, left: int, top: int) -> Marker:
    if not marker.of or (ids := layers.get(marker.of[0])) is None:
        return marker
    under = ids[int(marker.y) - top, int(marker.x) - left]
    if under in (0, marker.of[1]):
        return marker
    own = (ids == marker.of[1]).view(np.uint8)
    x, y, width, height = cv2.boundingRect(own)
    if not width:
        return marker
    depth = cv2.distanceTransform(np.pad(own[y : y + height, x : x + width], 1), cv2.DIST_L2, 3)
    across, down = cv2.minMaxLoc(depth)[3]
    return marker._replace(x=left + x + across - 1, y=top + y + down - 1)
