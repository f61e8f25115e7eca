"""Whether an image is a herbarium sheet, and sharp enough to segment."""

from plantseg.imaging.appearance import Appearance
from plantseg.task import Likeness, Screening


def _likeness(image: Appearance) -> Likeness:
    """A sheet shows much paper. In too small a copy to show writing, its shape still tells."""
    if image.plain_ground < 0.22 or image.is_cut_out:
        return Likeness.NONE
    if not image.has_writing:
        return Likeness.LIKELY if image.is_portrait else Likeness.NONE
    return Likeness.SURE if image.plain_ground > 0.3 else Likeness.LIKELY


SCREENING = Screening(_likeness, blurred=2.8, out_of_focus=5.5)
