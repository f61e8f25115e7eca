"""Which scene each image shows, and when."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from plantseg.errors import BadFileError, UsageError
from plantseg.imaging.scale import COLUMN
from plantseg.io.images.read import open_image
from plantseg.io.images.tags import time_taken
from plantseg.io.names import matched_text, natural_key
from plantseg.io.tables.metadata import Metadata
from plantseg.runtime.files import BOOKKEEPING, write_atomically
from plantseg.trials import times
from plantseg.trials.levels import levels_of

log = logging.getLogger(__name__)

ALL = "all"  # as --series, and the name of its one scene
SAVED = f"{BOOKKEEPING}/timeline.json"
SOWING_HEADINGS = ("(date(of)?)?(sown|sowing|planted|planting|seeded|seeding)(date|on)?",)
ADVICE = "in a column of --metadata, write a time as 2026-05-15 14:30, or a day as 12"
DAY_SECONDS = 86_400


class Moment(NamedTuple):
    """An image's cells in the tables."""

    series: str
    time: str | None = None
    day: float | None = None  # from sowing if that is known, or else from the series' first image


Timeline = dict[str, Moment]  # by image, in the order of time; an image that has no place is absent


def read_timeline(option: str, images: Sequence[str], metadata: Metadata, root: Path) -> Timeline:
    """`option` is the value of --series. A time that cannot be read is refused."""
    scenes = _scenes(option, images, metadata)
    clock = _Clock([image for own in scenes.values() for image in own], metadata, root)
    if clock.unclear:
        raise UsageError(f"cannot tell which time {clock.unclear!r} is; {ADVICE}")
    timeline = clock.timeline(scenes)
    if lost := [image for image in images if image not in timeline]:
        message = "Images that lack a series or a time are not tracked: %d, such as %s."
        log.warning(message, len(lost), lost[0])
    if untimed := next((own.series for own in timeline.values() if own.day is None), None):
        message = "The series %s has no times, so it goes by its names and gets no rates; %s."
        log.warning(message, untimed, ADVICE)
    if len(scenes) == len(timeline) > 1:
        log.warning("--series %s puts each image in a series of its own.", option)
    alike = defaultdict(list)
    for image, moment in timeline.items():
        alike[moment].append(image)
    if twins := next((own for moment, own in alike.items() if moment.time and own[1:]), None):
        message = "%s and %s have the same time and series. Does --series tell the scenes apart?"
        log.warning(message, *twins[:2])
    return timeline


def flights_timeline(mosaics: Sequence[str], metadata: Metadata, root: Path) -> Timeline:
    """A trial's plots are one scene without being asked for, if its flights have dates."""
    timeline = _Clock(mosaics, metadata, root, reads_exif=False).timeline({ALL: sorted(mosaics)})
    return timeline if len({own.day for own in timeline.values()} - {None}) > 1 else {}


def save_timeline(folder: Path, timeline: Timeline) -> None:
    """For `review`, which writes the tables again without the metadata's file."""
    if timeline:
        write_atomically(folder / SAVED, json.dumps(timeline).encode())
    else:
        (folder / SAVED).unlink(missing_ok=True)


def load_timeline(folder: Path) -> Timeline:
    with suppress(FileNotFoundError, ValueError):
        return {image: Moment(*x) for image, x in json.loads((folder / SAVED).read_bytes()).items()}
    return {}


def _scenes(option: str, images: Sequence[str], metadata: Metadata) -> dict[str, list[str]]:
    """Each one's images, in the order of their names."""
    if option.startswith(COLUMN):
        column = metadata.column(option.removeprefix(COLUMN))
        names = levels_of(column, [metadata.of(image).get(column, "") for image in images])
    else:
        try:
            regex = re.compile("" if option == ALL else option)
        except re.error as error:
            raise UsageError(f"--series {option!r} is not a regular expression: {error}") from error
        found = (matched_text(regex, image) for image in images)
        names = ["" if text is None else text or ALL for text in found]
    scenes = defaultdict(list)
    for name, image in sorted(zip(names, images, strict=True), key=lambda x: natural_key(x[1])):
        if name:
            scenes[name].append(image)
    if not scenes:
        raise UsageError(
            f"--series {option!r} fits no image, such as {images[0]}; "
            f"if they all show one scene, pass --series {ALL}"
        )
    return scenes


class _Clock:
    """Times come from the metadata, the path or EXIF, in that order."""

    def __init__(
        self, images: Sequence[str], metadata: Metadata, root: Path, reads_exif: bool = True
    ) -> None:
        self._root, self._reads_exif = root, reads_exif
        dates = times.date_cells(images, metadata)
        sowings = times.cells_under(images, metadata, *SOWING_HEADINGS)
        self._dates, self._sown = times.read_dates(dates), times.read_dates(sowings)
        self._days = times.stated_days(images, metadata)
        unread = [x for x in {**dates, **self._days} if not self._dates.get(x)]
        unclear = [dates.get(x, f"the day of {x}") for x in unread if self._days.get(x) is None]
        unclear += [cell for image, cell in sowings.items() if not self._sown[image]]
        self.unclear = next(iter(unclear), None)

    def timeline(self, scenes: Mapping[str, Sequence[str]]) -> Timeline:
        """Scenes are interleaved, so that a later image of any of them comes last."""
        keyed: list[tuple[float, str, Moment]] = []
        for name, images in scenes.items():
            days = {image: day for image in images if (day := self._days.get(image)) is not None}
            if dates := self._dates_of(images, bool(days)):
                seconds = {image: _seconds(own) for image, own in dates.items()}
                start = self._start(seconds, days)
                for image, own in seconds.items():
                    day = round((own - start) / DAY_SECONDS, 5)
                    keyed.append((own, image, Moment(name, dates[image].isoformat(), day)))
            elif days := days or times.path_days(images):
                keyed += [
                    (day, image, Moment(name, f"{day:g}", day)) for image, day in days.items()
                ]
            else:
                keyed += [(rank, image, Moment(name)) for rank, image in enumerate(images)]
        return {image: moment for _, image, moment in sorted(keyed, key=lambda own: own[0])}

    def _dates_of(self, images: Sequence[str], has_days: bool) -> dict[str, datetime]:
        """Nothing, if numbers of days or the names' order are the better guide."""
        stated = {image: self._dates[image] for image in images if image in self._dates}
        if has_days and not any(stated.values()):
            return {}
        known = times.path_dates(images, self._root) | stated
        dates = {image: own for image, own in known.items() if own}
        # One date for all is the experiment's, unless they were all taken on that day.
        is_one_date = len(set(dates.values())) == 1 < len(images)
        if not stated and (is_one_date or not dates) and times.path_days(images):
            return {}
        counts = Counter(dates.values())
        for image in images if self._reads_exif else ():
            own = dates.get(image)
            if (not own or counts[own] > 1) and (taken := self._taken(image)):
                is_finer = not own or own.date() == taken.date() or (is_one_date and not stated)
                dates |= {image: taken} if is_finer else {}
        dates = {image: dates[image] for image in images if image in dates}
        is_guide = len(set(dates.values())) > 1 or len(images) == 1 or any(stated.values())
        return dates if is_guide else {}

    def _start(self, seconds: Mapping[str, float], days: Mapping[str, float]) -> float:
        """The time of day 0."""
        images = sorted(seconds, key=seconds.__getitem__)
        if sown := next(filter(None, map(self._sown.get, images)), None):
            return _seconds(sown)
        first = next((image for image in images if image in days), images[0])
        return seconds[first] - days.get(first, 0) * DAY_SECONDS

    def _taken(self, image: str) -> datetime | None:
        with suppress(BadFileError), open_image(self._root / image) as file:
            return time_taken(file)
        return None


def _seconds(time: datetime) -> float:
    """A time with no zone must not depend on this machine's."""
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
