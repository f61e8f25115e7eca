"""A spray map drawn over its mosaic, for report.html."""

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from plantseg.reports.overlays import encode_jpeg, tint
from plantseg.trials.spray_zones import SprayZones

SPRAYED, OUTSIDE = (230, 0, 40), (255, 255, 255)


def draw_zones(overview: np.ndarray, zones: SprayZones) -> bytes:
    """`overview` (h, w, 3) shows the whole mosaic. A zone of under a pixel still shows."""
    height, width = overview.shape[:2]
    index = np.full((height, width), 2, np.uint8)
    if len(zones.drawn):
        inner = shapely.buffer(zones.drawn, -1e-6)  # or a zone would touch the pixels beside it
        last_on_top = list(zip(inner, zones.sprayed.astype(int), strict=True))[::-1]
        shown = [pair for pair in last_on_top if not pair[0].is_empty]
        rasterize(shown, out=index, transform=Affine.scale(1 / width, 1 / height), all_touched=True)
    return encode_jpeg(tint(overview, index, [SPRAYED, OUTSIDE]))
