"""The day on which each mosaic was flown, from the metadata or from the mosaic's name.

A GeoTIFF's own date is not used: it is the day on which the mosaic was stitched.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime

from plantseg.io.names import natural_key
from plantseg.io.tables.metadata import Metadata
from plantseg.trials.field_book import named_like

log = logging.getLogger(__name__)

FLIGHT_DATE = "flight_date"
HEADINGS = ("(flight|acquisition|capture|image)date", "(date)?flown", "dateofflight", "date")
YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:[-_./](\d\d?)[-_./](\d\d?)|(\d\d)(\d\d))(?!\d)")
DAY_FIRST, MONTH_FIRST, WITH_DOTS = "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"


def flight_dates(mosaics: Iterable[str], metadata: Metadata) -> dict[str, str | None]:
    """Each mosaic's date as `2026-05-15`, the earliest first. Those with none follow, by name."""
    column = next(iter(named_like(metadata.columns, *HEADINGS)), "")
    cells = {image: metadata.of(image).get(column, "") for image in mosaics}
    others = _year_last([cell for cell in cells.values() if cell and not _year_first(cell)])
    dates = {
        image: others.get(cell) or _year_first(cell) or _year_first(image)
        for image, cell in cells.items()
    }
    if unread := [cells[image] for image, day in dates.items() if cells[image] and not day]:
        log.warning("Cannot tell which day %r is; write dates as 2026-05-15.", unread[0])
    order = sorted(dates, key=lambda image: (dates[image] or date.max, natural_key(image)))
    return {image: day.isoformat() if (day := dates[image]) else None for image in order}


def _year_first(text: str) -> date | None:
    """The last date in it, as a file's own name outranks its folder's."""
    for parts in reversed(YEAR_FIRST.findall(text)):
        with suppress(ValueError):
            return date(*map(int, filter(None, parts)))
    return None


def _year_last(cells: Sequence[str]) -> dict[str, date]:
    """Nothing, unless they can be read in only one way."""
    readings = set()
    for form in (DAY_FIRST, MONTH_FIRST, WITH_DOTS):
        with suppress(ValueError):
            readings.add(tuple(datetime.strptime(cell, form).date() for cell in cells))
    return dict(zip(cells, readings.pop(), strict=True)) if len(readings) == 1 else {}
