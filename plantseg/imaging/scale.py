"""The size of a pixel in the world, where someone has vouched for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from plantseg.errors import UsageError

MM_PER_INCH = 25.4


@dataclass(frozen=True)
class Scale:
    """Cameras tag their files with 72, 240 or 300 dpi, so tags count only if the user says so."""

    source: str | None = None  # `dpi`, `mm-per-pixel` or `file`
    mm_per_pixel: float | None = None

    @classmethod
    def from_options(cls, dpi: float | str | None, mm_per_pixel: float | None) -> "Scale":
        if dpi is not None and mm_per_pixel is not None:
            raise UsageError("--dpi and --mm-per-pixel say the same thing; pass only one")
        if dpi == "file":
            return cls("file")
        if dpi is not None:
            return cls("dpi", MM_PER_INCH / _positive(dpi, "--dpi takes `file` or"))
        if mm_per_pixel is not None:
            return cls("mm-per-pixel", _positive(mm_per_pixel, "--mm-per-pixel takes"))
        return cls()

    def pixel(self, tagged_dpi: Sequence[float] | None) -> tuple[float, float] | None:
        """Millimetres across and down, where known."""
        if self.source == "file" and tagged_dpi:
            return MM_PER_INCH / tagged_dpi[0], MM_PER_INCH / tagged_dpi[1]
        return (self.mm_per_pixel, self.mm_per_pixel) if self.mm_per_pixel else None

    def factors(self, tagged_dpi: Sequence[float] | None) -> dict[int, float]:
        """Centimetres to a pixel under 1, and square ones to a pixel under 2, where known."""
        if not (pixel := self.pixel(tagged_dpi)):
            return {}
        across, down = pixel[0] / 10, pixel[1] / 10
        # Where pixels are not square, a length depends on its direction.
        return {2: across * down} | (
            {1: across} if math.isclose(across, down, rel_tol=1e-3) else {}
        )


def _positive(value: float | str, option: str) -> float:
    try:
        if 0 < float(value) < math.inf:
            return float(value)
    except ValueError:
        pass
    raise UsageError(f"{option} a number above 0, not {value}")
