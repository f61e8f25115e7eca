"""Whether an image is a herbarium sheet, and sharp enough to segment."""

from plantseg.imaging.appearance import Appearance
from plantseg.task.predict import DomainScore, Screening


def _likeness(image: Appearance) -> DomainScore:
    """A sheet shows much paper. In too small a copy to show writing, its shape still tells."""
    if image.plain_ground < 0.22 or image.is_cut_out:
        return DomainScore.NONE
    if not image.has_writing:
        return DomainScore.LIKELY if image.is_portrait else DomainScore.NONE
    return DomainScore.SURE if image.plain_ground > 0.3 else DomainScore.LIKELY


SCREENING = Screening(_likeness, blurred=2.8, out_of_focus=5.5)
