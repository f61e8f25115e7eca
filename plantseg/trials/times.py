"""When images were taken, as their metadata or their paths state it.

A reader returns only the images of which its source says something, with None where that is not
one clear time.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from pathlib import Path

from plantseg.io.names import dates_in
from plantseg.io.tables.metadata import Metadata
from plantseg.io.text import MISSING, parse_number
from plantseg.trials.field_book import named_like

DATE_HEADINGS = ("(flight|acquisition|capture|image)date", "(date)?flown", "dateofflight", "date")
# These may hold something else, such as `morning`, so they count only if they can be read.
TIME_HEADINGS = ("timestamp|datetime(original)?|(date|time)?taken|(capture|image)?time", "day")
DAY_HEADINGS = ("days?(after.*|since.*)?|da[sgpt]|agedays",)
CERTAIN = ("%d.%m.%Y", "%Y:%m:%d", "%d %B %Y", "%d %b %Y", "%d/%b/%Y", "%B %d, %Y", "%b %d, %Y")
EITHER = ("%d/%m/%Y", "%m/%d/%Y")
CLOCK = re.compile(r"(?:^|,? |T)(\d\d?):(\d\d)(?::(\d\d))?(?: ?([ap])\.?m\b)?.*", re.I)
# After a date in a name: _1030, T103059, _10-30-59 or " at 10.30". Two digits may be anything.
CLOCK_IN_NAME = re.compile(
    r"(?:[-_ T]{1,3}| at )([01]\d|2[0-3])[-_.:h]?([0-5]\d)"
    r"(?:[-_.:m]?([0-5]\d)(?:\d{3})?)?(?!\d)"
)
WITH_HOUR = re.compile(r"(?<!\d)(?:19|20)\d{8}(?!\d)")  # 2026051510
DAY = r"(?<![a-z])(?:d|days?|da[sgpt])[-_ ]?(\d{1,3}(?:\.\d+)?)(?![\da-z])"
DAY_NUMBER = re.compile(rf"{DAY}|(?<![\d.a-z])(\d{{1,3}}) ?(?:d|days?|da[sgpt])(?![a-z\d])", re.I)
FOLDERS_ABOVE = 2  # a stitching program puts its mosaic in a subfolder of the flight's

Dates = dict[str, datetime | None]


def cells_under(images: Iterable[str], metadata: Metadata, *headings: str) -> dict[str, str]:
    """The images' cells in the first column that is named so. Empty ones are left out."""
    column = next(iter(named_like(metadata.columns, *headings)), None)
    cells = {image: metadata.of(image).get(column, "") for image in images} if column else {}
    return {image: cell for image, cell in cells.items() if not MISSING.fullmatch(cell)}


def date_cells(images: Collection[str], metadata: Metadata) -> dict[str, str]:
    """With the time of day, where that has a column of its own."""
    dates, times = (cells_under(images, metadata, *x) for x in (DATE_HEADINGS, TIME_HEADINGS))
    if not dates:
        return times if any(_read(cell, CERTAIN + EITHER) for cell in times.values()) else {}
    for image, cell in dates.items():
        if not CLOCK.search(cell) and (clock := CLOCK.search(times.get(image, ""))):
            dates[image] = f"{cell} {clock[0].lstrip(', T')}"
    return dates


def read_dates(cells: Mapping[str, str]) -> Dates:
    """A column's dates, since one of them may show whether the day or the month comes first."""
    distinct = set(cells.values())
    dated = [cell for cell in distinct if _read(cell, EITHER)]
    orders = [form for form in EITHER if all(_read(cell, [form]) for cell in dated)]
    read = {cell: _read(cell, [*CERTAIN, *(orders or EITHER)]) for cell in distinct}
    return {image: _only(read[cell]) for image, cell in cells.items()}


def path_dates(images: Sequence[str], root: Path) -> Dates:
    """For the images of one scene. Beside another date, one that they all have is the trial's."""
    found = {image: _dates_in_name(image) for image in images}
    if len(found) == 1 and not found[images[0]]:
        found[images[0]] = _dates_in_name("/".join(root.resolve().parts[-FOLDERS_ABOVE:]))
    shared = set.intersection(*found.values()) if len(found) > 1 else set()
    return {image: _only(own - shared or own) for image, own in found.items() if own}


def stated_days(images: Collection[str], metadata: Metadata) -> dict[str, float | None]:
    """Numbers of days: `day 11` under any heading for a time, or `11` under one such as `day`."""
    for headings in (DAY_HEADINGS, DATE_HEADINGS, TIME_HEADINGS):
        cells = cells_under(images, metadata, *headings)
        days = {image: _day(cell, headings is DAY_HEADINGS) for image, cell in cells.items()}
        if any(day is not None for day in days.values()):
            return days
    return {}


def path_days(images: Collection[str]) -> dict[str, float]:
    """From `day11`, `D11` or `11das`. `D11` may be a pot, so all need one, and they must differ."""
    found = {x: {float(a or b) for a, b in DAY_NUMBER.findall(x)} for x in images}
    shared = set.intersection(*found.values())
    found = {image: own - shared or own for image, own in found.items()}
    if any(len(own) != 1 for own in found.values()):
        return {}
    days = {image: min(own) for image, own in found.items()}
    return days if len(set(days.values())) > 1 else {}


def _day(cell: str, may_be_bare: bool) -> float | None:
    if match := DAY_NUMBER.fullmatch(cell):
        return float(match[1] or match[2])
    with suppress(ValueError):
        if may_be_bare and abs(day := parse_number(cell)) < 10_000:  # not a date, nor infinite
            return day
    return None


def _only(times: Collection[datetime]) -> datetime | None:
    """A folder may repeat the date of its file, without the time of day."""
    return max(times) if len({own.date() for own in times}) == 1 else None


def _dates_in_name(name: str) -> set[datetime]:
    name, found = WITH_HOUR.sub(r"\g<0>00", name), set()
    for day, place in dates_in(name):
        written = name[place.start : place.stop]
        if written.isdigit() and len(written) > 8:
            parts = re.findall("..", written[8:])
        else:
            clock = CLOCK_IN_NAME.match(name, place.stop)
            parts = list(clock.groups("0")) if clock else []
        found.add(_at(day, *map(int, parts)))
    return found


def _read(cell: str, forms: Iterable[str]) -> set[datetime]:
    with suppress(ValueError):
        if cell[4:5] == "-":
            return {datetime.fromisoformat(cell)}
    clock = CLOCK.search(cell)
    text = cell[: clock.start()] if clock else cell
    if not (found := _dates_in_name(text)):
        for form in forms:
            with suppress(ValueError):
                found.add(datetime.strptime(text.replace("-", "/"), form))
    if not clock:
        return found
    hour, minute, second = map(int, clock.groups("0")[:3])
    if clock[4]:
        hour = hour % 12 + 12 * (clock[4].lower() == "p")
    with suppress(ValueError):
        return {_at(own.date(), hour, minute, second) for own in found}
    return set()


def _at(day: date, hour: int = 0, minute: int = 0, second: int = 0) -> datetime:
    return datetime.combine(day, time(hour, minute, second))
