"""The size of a pixel in the world, from the user, a file's tag, a ruler or a marker."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from plantseg.errors import UsageError
from plantseg.io.text import EITHER_COMMA

MM_PER_INCH = 25.4
COLUMN = "column:"
MISSING = ("", "na", "n/a", "nan", "null")  # as spreadsheets and R write an empty cell
DISAGREEMENT = 0.03  # between the user's scale and the image's own, beyond which it is flagged
CONTRADICTION = 0.25  # between a tag and a ruler, beyond which the tag is not used
CLOSE_UP = 1  # centimetres; no picture of a specimen shows less
NO_SCALE, SCALE_MISMATCH = "no_scale", "scale_mismatch"
WRONG_TAG, DOUBTFUL_TAG = "wrong_dpi_tag", "doubtful_dpi_tag"
REASONS = {
    NO_SCALE: "No scale was found, so sizes are in pixels only.",
    SCALE_MISMATCH: f"The scale that was used differs by over {DISAGREEMENT:.0%} from that of "
    "the ruler or the georeference, or was set by hand and gives a sheet an impossible size.",
    WRONG_TAG: "The file's resolution tag is not used, as it contradicts the ruler or makes the "
    "image too large.",
    DOUBTFUL_TAG: "The file's resolution tag is used, but makes the image smaller than a sheet.",
}
MARKER_KINDS = ("aruco", "dots", "square", "disc", "card")


class MarkerSize(NamedTuple):
    kind: str
    mm: float

    @classmethod
    def parse(cls, text: str) -> "MarkerSize":
        kind, _, size = text.casefold().partition(":")
        if kind not in MARKER_KINDS or not (mm := _millimetres("marker", size)):
            raise UsageError(
                f"--marker takes a kind ({', '.join(MARKER_KINDS)}) and its size in millimetres, "
                f"as in dots:170; not {text!r}"
            )
        return cls(kind, mm)

    def __str__(self) -> str:
        return f"{self.kind}:{self.mm:g}"


class Units(NamedTuple):
    """What turns one image's pixels into centimetres."""

    source: str  # empty where the scale is unknown
    factors: dict[int, float]  # centimetres to a pixel under 1, and square ones under 2
    flags: list[str]


@dataclass(frozen=True)
class Scale:
    """Cameras tag their files with 72, 240 or 300 dpi, so tags count only if the user says so."""

    source: str | None = None  # the word for `scale_source`, such as `dpi`, `file` or `review`
    mm_per_pixel: float | None = None
    column: str | None = None  # of the metadata, which gives each image's value of `source`
    marker: MarkerSize | None = None  # which gives each image's scale, once it is found

    @classmethod
    def of(cls, mm_per_pixel: float | None) -> "Scale":
        return cls("mm-per-pixel", mm_per_pixel) if mm_per_pixel else cls()

    @classmethod
    def from_options(
        cls, dpi: float | str | None, mm_per_pixel: float | str | None, marker: str | None = None
    ) -> "Scale":
        options = {"--dpi": dpi, "--mm-per-pixel": mm_per_pixel, "--marker": marker}
        if len(given := [name for name, value in options.items() if value is not None]) > 1:
            raise UsageError(f"{given[0]} and {given[1]} say the same thing; pass only one")
        if marker is not None:
            return cls("marker", marker=MarkerSize.parse(marker))
        if dpi == "file":
            return cls("file")
        source, value = ("mm-per-pixel", mm_per_pixel) if dpi is None else ("dpi", dpi)
        if value is None:
            return cls()
        if str(value).startswith(COLUMN):
            return cls(source, column=str(value).removeprefix(COLUMN))
        if not (millimetres := _millimetres(source, value)):
            words = "`file`, `column:NAME`" if source == "dpi" else "`column:NAME`"
            raise UsageError(f"--{source} takes {words} or a plain number above 0, not {value}")
        return cls(source, millimetres)

    def from_cell(self, cell: str) -> "Scale | None":
        """The scale in one cell of `column`, or None if that is neither a scale nor empty."""
        if (cell := cell.strip()).casefold() in MISSING:
            return Scale()
        if EITHER_COMMA.fullmatch(cell):
            return None
        millimetres = _millimetres(str(self.source), cell.replace(",", "."))
        return Scale("metadata", millimetres) if millimetres else None

    def pixel(self, tagged_dpi: Sequence[float] | None) -> tuple[float, float] | None:
        """Millimetres across and down, where known."""
        if self.source == "file" and tagged_dpi:
            return MM_PER_INCH / tagged_dpi[0], MM_PER_INCH / tagged_dpi[1]
        return (self.mm_per_pixel, self.mm_per_pixel) if self.mm_per_pixel else None

    def units(
        self,
        size: Sequence[int],
        tagged_dpi: Sequence[float] | None,
        px_per_cm: float | None,
        usual_cm: tuple[float, float] | None,
    ) -> Units:
        """Weigh this scale against a ruler's `px_per_cm`, for an image of this height and width.

        `usual_cm` bounds the longer side of what a task's images show. A tag that makes it longer
        is wrong. One that makes it shorter may be right for a close-up, so it is only flagged.
        """
        ruler = Units("ruler", {1: 1 / px_per_cm, 2: px_per_cm**-2}, []) if px_per_cm else None
        fallback = ruler or Units("", {}, [])
        if not (pixel := self.pixel(tagged_dpi)):
            return fallback
        across, down = pixel[0] / 10, pixel[1] / 10
        difference = abs(math.sqrt(across * down) * px_per_cm - 1) if px_per_cm else 0
        flags = [SCALE_MISMATCH] * (difference > DISAGREEMENT)
        length = max(size[0] * down, size[1] * across)
        if self.source == "review" and usual_cm and not (ruler or CLOSE_UP < length < usual_cm[1]):
            flags = [SCALE_MISMATCH]
        if self.source == "file" and usual_cm:
            if difference > CONTRADICTION or (length > usual_cm[1] and not ruler):
                return fallback._replace(flags=[WRONG_TAG])
            flags += [DOUBTFUL_TAG] * (length < usual_cm[0] and not ruler)
        # Where pixels are not square, a length depends on its direction.
        lengths = {1: across} if is_square(pixel) else {}
        return Units(str(self.source), {2: across * down} | lengths, flags)


def is_square(pixel: Sequence[float]) -> bool:
    return math.isclose(pixel[0], pixel[1], rel_tol=1e-3)


def _millimetres(source: str, value: float | str) -> float | None:
    # In much of Europe, 1.200 is a thousand times more. Unlike 72.009, it is no likely dpi.
    if source == "dpi" and re.fullmatch(r"[1-9]\.\d{3}|[1-9]\d\.\d00", str(value)):
        return None
    try:
        number = float(value)
    except ValueError:
        return None
    if not 0 < number < math.inf:
        return None
    return MM_PER_INCH / number if source == "dpi" else number
