"""One plane in metres for the mosaics of a site, whatever their reference systems."""

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from plantseg.geo.ground import WGS84


class LocalPlane:
    """It touches the ground at the first place that it is given."""

    def __init__(self) -> None:
        self._plane: CRS | None = None

    def places(self, crs: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Map coordinates (N,) -> complex places. `crs` is the cell of images.csv.

        One with no code, as photogrammetry gives without control points, is taken to be in metres.
        """
        try:
            if ":" in crs and len(x):
                if self._plane is None:
                    lon, lat = Transformer.from_crs(crs, WGS84, always_xy=True).transform(
                        x[0], y[0]
                    )
                    self._plane = CRS(proj="aeqd", lon_0=lon, lat_0=lat, datum="WGS84")
                x, y = Transformer.from_crs(crs, self._plane, always_xy=True).transform(x, y)
        except ProjError:
            pass
        return np.asarray(x + 1j * y)
