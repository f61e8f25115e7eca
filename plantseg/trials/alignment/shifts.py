"""The columns and the flag by which plots.csv reports the alignment."""

import logging
import math
from collections.abc import Sequence

from plantseg.io.tables.write import Row

log = logging.getLogger(__name__)

EAST, NORTH, TURN = SHIFT_COLUMNS = ("shift_east_m", "shift_north_m", "shift_degrees")
UNCLEAR_SHIFT = "unclear_shift"
REASONS = {
    UNCLEAR_SHIFT: "The plots may be out of place on this mosaic, but it does not show by how "
    "much. Check them on its map, and move them in review if need be."
}


def announce_shift(image: str, rows: Sequence[Row]) -> None:
    """`rows` are the mosaic's in plots.csv."""
    if furthest := max((math.hypot(x[EAST] or 0, x[NORTH] or 0) for x in rows), default=0):
        log.info("On %s the plots are moved by up to %.2f m; see plots.csv.", image, furthest)
