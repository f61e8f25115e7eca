"""TensorBoard and the other experiment trackers that accelerate knows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers

from plantseg.errors import UsageError
from plantseg.io.tables.write import Row
from plantseg.runtime.files import absolute
from plantseg.settings import flatten
from plantseg.training.hooks import Callback

TRACKERS_NAME = "trackers"  # the folder of those that keep their logs on disk


def check_trackers(names: Sequence[str]) -> None:
    """accelerate would skip one that is not installed, and say nothing."""
    for name in names:
        if name not in LOGGER_TYPE_TO_CLASS:
            raise UsageError(f"unknown --track {name!r}; choose {', '.join(LOGGER_TYPE_TO_CLASS)}")
        if name not in map(str, get_available_trackers()):
            raise UsageError(f"--track {name} needs its package; run `pip install {name}`")


@contextmanager
def tracking(names: Sequence[str], folder: Path, settings: Mapping[str, Any]) -> Iterator[Callback]:
    """Start the trackers, and give the callback that sends them each row of the history."""
    plain = {k: v if isinstance(v, int | float) else str(v) for k, v in flatten(settings).items()}
    trackers: list[Any] = []

    def send(row: Row, _: object) -> None:
        figures = {key: value for key, value in row.items() if value is not None}
        for tracker in trackers:
            tracker.log(figures, step=row["epoch"])

    with ExitStack() as started:
        for name in dict.fromkeys(names):
            kind = LOGGER_TYPE_TO_CLASS[name]
            place = [str(folder / TRACKERS_NAME)] if kind.requires_logging_directory else []
            trackers.append(tracker := kind(absolute(folder).name, *place))
            tracker.start()
            started.callback(tracker.finish)
            tracker.store_init_configuration(plain)
        yield send
