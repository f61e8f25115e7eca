"""Tell the pieces of one mosaic from other flights over the same ground, and from other fields."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from plantseg.errors import BadFileError
from plantseg.geo.ground import to_map
from plantseg.geo.sources import crs_of, open_raster

MOST_SHIFT = 0.01  # pixels, between two files on one grid
MOST_SHARED = 0.5  # of the smaller piece; another flight shares more


def find_pieces(mosaics: Mapping[str, Path]) -> tuple[str, str] | None:
    """Two that lie side by side on one grid of pixels, and touch or overlap a little."""
    alike: dict[object, list[tuple[str, Affine, tuple[int, int]]]] = defaultdict(list)
    for name, path in mosaics.items():
        with (
            warnings.catch_warnings(action="ignore"),
            suppress(BadFileError),
            open_raster(path) as file,
        ):
            if not file.transform.is_degenerate:
                steps = tuple(f"{file.transform[index]:.6g}" for index in (0, 1, 3, 4))
                alike[crs_of(path, file), steps].append((name, file.transform, file.shape))
    for files in alike.values():
        to_pixels = ~files[0][1]
        corners = to_map(to_pixels, np.array([(own.c, own.f) for _, own, _ in files]))
        sizes = np.array([shape[::-1] for _, _, shape in files])
        boxes = shapely.box(*(corners - MOST_SHIFT).T, *(corners + sizes + MOST_SHIFT).T)
        for first, second in shapely.STRtree(boxes).query(boxes).T.tolist():
            if first < second and _are_pieces(corners[[first, second]], sizes[[first, second]]):
                return files[first][0], files[second][0]
    return None


def _are_pieces(corners: np.ndarray, sizes: np.ndarray) -> bool:
    """Each is (2, 2): the x and y of two rectangles that meet."""
    shift = corners[1] - corners[0]
    shared = ((corners + sizes).min(0) - corners.max(0)).round()
    is_on_one_grid = abs(shift - shift.round()).max() < MOST_SHIFT
    return bool(
        is_on_one_grid and shared.any() and shared.prod() < MOST_SHARED * sizes.prod(1).min()
    )
