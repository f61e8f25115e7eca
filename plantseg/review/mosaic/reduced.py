"""A small copy of a large raster, so that a view from afar need not read all of it again."""

import numpy as np

from plantseg.imaging.tiling import Window, window_size
from plantseg.io.images.read import Size

MOST_PIXELS = 2**23


class Reduced:
    """Each of its pixels stands for a square of `step` pixels, which is a power of two."""

    def __init__(self, size: Size, dtype: str, channels: tuple[int, ...] = ()) -> None:
        self.step = 1
        while size[0] * size[1] > MOST_PIXELS * self.step**2:
            self.step *= 2
        self._values = np.zeros((*(-(-side // self.step) for side in size), *channels), dtype)

    def __getitem__(self, window: Window) -> np.ndarray:
        """The part that stands for a window of the raster. It may be written to."""
        rows, columns = (slice(x.start // self.step, -(-x.stop // self.step)) for x in window)
        return self._values[rows, columns]

    def serves(self, window: Window, size: Size) -> bool:
        """Whether it is fine enough to show a window at that size."""
        return max(window_size(window)) >= max(size) * self.step
