"""The day on which each mosaic was flown, from the metadata or from the mosaic's path.

A GeoTIFF's own date is not used: it is the day on which the mosaic was stitched.
"""

import logging
from collections.abc import Collection, Mapping
from datetime import date
from pathlib import Path

from plantseg.io.names import natural_key
from plantseg.io.tables.metadata import Metadata
from plantseg.trials.times import Dates, date_cells, path_dates, read_dates

log = logging.getLogger(__name__)

FLIGHT_DATE = "flight_date"


def flight_dates(mosaics: Collection[str], metadata: Metadata, root: Path) -> dict[str, str | None]:
    """Each mosaic's date as `2026-05-15`, the earliest first. Those with none follow, by name."""
    cells = date_cells(mosaics, metadata)
    times = _times(mosaics, cells, root)
    dates = {image: own.date() if (own := times.get(image)) else None for image in mosaics}
    unclear = [cells.get(image, image) for image in dates if image in times and not times[image]]
    undated = [image for image, day in dates.items() if not day]
    advice = "in a column of --metadata named flight_date, write dates as 2026-05-15"
    if unclear:
        log.warning("Cannot tell which day %r is; %s.", unclear[0], advice)
    elif 0 < len(undated) < len(dates):
        log.warning("%s has no date, and so comes last; %s.", undated[0], advice)
    order = in_order_flown(mosaics, metadata, root)
    return {image: day.isoformat() if (day := dates[image]) else None for image in order}


def in_order_flown(mosaics: Collection[str], metadata: Metadata, root: Path) -> list[str]:
    times = _times(mosaics, date_cells(mosaics, metadata), root)
    days = {image: time.date() for image, time in times.items() if time}
    return sorted(mosaics, key=lambda image: (days.get(image, date.max), natural_key(image), image))


def _times(mosaics: Collection[str], cells: Mapping[str, str], root: Path) -> Dates:
    """A cell that cannot be read does not give way to the path."""
    return path_dates(list(mosaics), root) | read_dates(cells)
