"""Whether an image is a herbarium sheet, and sharp enough to segment."""

from plantseg.imaging.appearance import Appearance
from plantseg.task import Likeness, Screening


def _likeness(image: Appearance) -> Likeness:
    """A sheet shows a good deal of paper, with writing on it."""
    if image.plain_ground < 0.22 or not image.has_writing:
        return Likeness.NONE
    return Likeness.SURE if image.plain_ground > 0.3 else Likeness.LIKELY


SCREENING = Screening(_likeness, blurred=2.8, out_of_focus=5.5)
