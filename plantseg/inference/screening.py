"""Judge images before their model runs: which task they are for, and whether they are usable."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from plantseg.errors import BadFileError
from plantseg.imaging.appearance import SIDE, Appearance
from plantseg.imaging.false_colour import is_false_colour
from plantseg.inference.models import FoundModel
from plantseg.inference.task_classifier import guess_task
from plantseg.io.images.read import LoadedImage, Resolution, read_image
from plantseg.runtime.pipeline import prefetch_map

log = logging.getLogger(__name__)

SAMPLE = 9  # images
BLACK, DARK = 32, 80  # levels of Appearance.brightness
IS_DARK, BLURRED, WRONG_KIND = "dark", "blurred", "wrong_kind"
FALSE_COLOUR = "false_colour"
REASONS = {
    IS_DARK: "The image is dark, so plants may have been missed.",
    BLURRED: "The image is out of focus, so outlines and small parts may be wrong.",
    WRONG_KIND: "The image does not look like those that this model was made for.",
    FALSE_COLOUR: "The plants are not green, as in an infrared image or under a red lamp.",
}


def task_sample(images: Sequence[str]) -> Sequence[str]:
    return images[:: -(-len(images) // SAMPLE)]


def choose_task(root: Path, images: Sequence[str]) -> str | None:
    """The task that most of an even sample of the images look like, if there is one."""

    def vote(image: str) -> str | None:
        try:
            appearance = Appearance.of(read_image(root / image, fit=(SIDE, SIDE)))
        except (BadFileError, MemoryError):
            return None
        guess = guess_task(appearance) if appearance.brightness >= BLACK else None
        return guess.task if guess else None

    votes = Counter(filter(None, prefetch_map(vote, task_sample(images))))
    for task, count in votes.items():
        if 2 * count > votes.total():
            log.info("The images look like the %s task's; --task would choose another.", task)
            return task
    return None


def screen(
    model: FoundModel, image: LoadedImage, path: Path | str, force: bool, has_pots: bool = False
) -> list[str]:
    """Return an image's flags. One that cannot be judged is a `BadFileError`, unless forced.

    One that the user says `has_pots` is of the right kind, though a white tray looks like a sheet.
    """
    appearance, task = Appearance.of(image), model.task
    flags, reasons = [], []
    if appearance.brightness < DARK:
        flags.append(IS_DARK)
        if appearance.brightness < BLACK:
            reasons.append("is almost black")
    # Blur moves colour about without changing how much there is, so cover alone can bear it.
    if image.resolution is not Resolution.TOO_COARSE and appearance.blur > task.screening.blurred:
        flags.append(BLURRED)
        if appearance.blur > task.screening.out_of_focus:
            reasons.append("is far out of focus")
    # A user's own model may have been trained on any kind of picture.
    is_bundled = model.identity.name in task.bundled_names
    if is_bundled and task.screening.green and is_false_colour(appearance.thumbnail.reshape(-1, 3)):
        flags.append(FALSE_COLOUR)  # it is not refused, as a red grow lamp looks much the same
    elif is_bundled and not (reasons or has_pots):
        guess = guess_task(appearance)
        if guess and guess.task != task.name:
            flags.append(WRONG_KIND)
            if guess.is_sure:
                reasons.append(
                    f"does not look like {task.bundled.purpose}; try --task {guess.task}"
                )
    if reasons and not force:
        raise BadFileError(f"{path} {reasons[0]} (--force takes it as it is)")
    return flags
