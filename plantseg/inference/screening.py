"""Judge images before any network runs: which task they are for, and whether they are usable."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plantseg.errors import BadFileError
from plantseg.imaging.appearance import SIDE, Appearance
from plantseg.inference.models import FoundModel
from plantseg.io.images.read import LoadedImage, Resolution, read_image
from plantseg.runtime.pipeline import prefetch_map
from plantseg.task.base import Task
from plantseg.task.predict import DomainScore
from plantseg.tasks import all_tasks

log = logging.getLogger(__name__)

SAMPLE = 9  # images
BLACK, DARK = 32, 80  # levels of Appearance.brightness
IS_DARK, BLURRED, WRONG_KIND = IMAGE_FLAGS = ("dark", "blurred", "wrong_kind")


def choose_task(root: Path, images: Sequence[str]) -> str | None:
    """The task that most of an even sample of the images look like, if there is one."""

    def vote(image: str) -> str | None:
        try:
            appearance = Appearance.of(read_image(root / image, fit=(SIDE, SIDE)))
        except (BadFileError, MemoryError):
            return None
        task, likeness = _likeliest(appearance)
        return task.name if likeness and appearance.brightness >= BLACK else None

    sample = images[:: -(-len(images) // SAMPLE)]
    votes = Counter(filter(None, prefetch_map(vote, sample)))
    for task, count in votes.items():
        if 2 * count > votes.total():
            log.info("The images look like the %s task's; --task would choose another.", task)
            return task
    return None


def screen(model: FoundModel, image: LoadedImage, path: Path, force: bool) -> list[str]:
    """Return an image's flags. One that cannot be judged is a `BadFileError`, unless forced."""
    appearance, limits = Appearance.of(image), model.task.screening
    flags, reasons = [], []
    if appearance.brightness < DARK:
        flags.append(IS_DARK)
        reasons += ["is almost black"] * (appearance.brightness < BLACK)
    # Blur moves colour about without changing how much there is, so cover alone can bear it.
    if image.resolution is not Resolution.TOO_COARSE and appearance.blur > limits.blurred:
        flags.append(BLURRED)
        reasons += ["is far out of focus"] * (appearance.blur > limits.out_of_focus)
    # A user's own model may have been trained on any kind of picture. From high up, soil is
    # as smooth as paper.
    if model.identity.name in model.task.bundled_names and not reasons and not image.resolution:
        other, likeness = _likeliest(appearance)
        if likeness and other is not model.task:
            flags.append(WRONG_KIND)
            kind = f"does not look like {model.task.bundled.purpose}; try --task {other.name}"
            reasons += [kind] * (likeness is DomainScore.SURE)
    if reasons and not force:
        raise BadFileError(f"{path} {reasons[0]} (--force takes it as it is)")
    return flags


def _likeliest(appearance: Appearance) -> tuple[Task[Any], DomainScore]:
    judged = [(task, task.screening.likeness(appearance)) for task in all_tasks()]
    return max(judged, key=lambda pair: pair[1])
