"""The day on which each mosaic was flown, from the metadata or from the mosaic's path.

A GeoTIFF's own date is not used: it is the day on which the mosaic was stitched.
"""

import logging
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from plantseg.io.names import dates_in, natural_key
from plantseg.io.tables.metadata import Metadata
from plantseg.io.text import MISSING
from plantseg.trials.field_book import named_like

log = logging.getLogger(__name__)

FLIGHT_DATE = "flight_date"
HEADINGS = ("(flight|acquisition|capture|image)date", "(date)?flown", "dateofflight", "date")
CERTAIN = ("%d.%m.%Y", "%d %B %Y", "%d %b %Y", "%d/%b/%Y", "%B %d, %Y", "%b %d, %Y")
EITHER = ("%d/%m/%Y", "%m/%d/%Y")
TIME = re.compile(r",? \d\d?:\d\d.*")
FOLDERS_ABOVE = 2  # a stitching program puts its mosaic in a subfolder of the flight's


def flight_dates(mosaics: Iterable[str], metadata: Metadata, root: Path) -> dict[str, str | None]:
    """Each mosaic's date as `2026-05-15`, the earliest first. Those with none follow, by name."""
    column = next(iter(named_like(metadata.columns, *HEADINGS)), "")
    cells = {image: metadata.of(image).get(column, "") for image in mosaics}
    forms = [*CERTAIN, *_possible_orders(cells.values())]
    # A date on a folder that holds several mosaics is as likely the trial's as a flight's.
    above = "/".join(root.resolve().parts[-FOLDERS_ABOVE:]) + "/" if len(cells) == 1 else ""
    dates: dict[str, date | None] = {}
    unclear = []
    for image, cell in cells.items():
        if MISSING.fullmatch(cell):
            text = image if any(dates_in(image)) else above + image
            days = {day for day, _ in dates_in(text)}
            is_unclear = len(days) > 1
        else:  # a cell that cannot be read does not give way to the path
            text, days = cell, {day for day, _ in dates_in(cell)} or _read(cell, forms)
            is_unclear = len(days) != 1
        if is_unclear:
            unclear.append(text)
        dates[image] = days.pop() if len(days) == 1 else None
    undated = [image for image, day in dates.items() if not day]
    advice = "in a column of --metadata named flight_date, write dates as 2026-05-15"
    if unclear:
        log.warning("Cannot tell which day %r is; %s.", unclear[0], advice)
    elif 0 < len(undated) < len(dates):
        log.warning("%s has no date, and so comes last; %s.", undated[0], advice)
    order = sorted(dates, key=lambda image: (dates[image] or date.max, natural_key(image)))
    return {image: day.isoformat() if (day := dates[image]) else None for image in order}


def _possible_orders(cells: Collection[str]) -> list[str]:
    """Those of day and month that fit every such date in the column, or both if neither does."""
    dated = [cell for cell in cells if _read(cell, EITHER)]
    return [form for form in EITHER if all(_read(cell, [form]) for cell in dated)] or list(EITHER)


def _read(cell: str, forms: Iterable[str]) -> set[date]:
    text, days = TIME.sub("", cell).replace("-", "/"), set()
    for form in forms:
        with suppress(ValueError):
            days.add(datetime.strptime(text, form).date())
    return days
