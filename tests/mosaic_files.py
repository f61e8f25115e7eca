"""Write mosaics and plots, and read label rasters."""

from functools import cache
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine

from plantseg.field.labels.synthetic import generate_field

UTM, EAST, NORTH = "EPSG:32632", 500_000, 5_600_000
MILLIMETRE = 0.001 * 0.9996  # on the ground, at a UTM zone's middle
AT_1_MM = Affine(MILLIMETRE, 0, EAST, 0, -MILLIMETRE, NORTH)


def write_mosaic(pixels, path="m.tif", crs=UTM, transform=AT_1_MM, **options):
    height, width, count = pixels.shape
    shape = {"height": height, "width": width, "count": count, "dtype": pixels.dtype}
    with rasterio.open(
        path, "w", "GTiff", crs=crs, transform=transform, **shape, **options
    ) as file:
        file.write(np.moveaxis(pixels, -1, 0))
    return Path(path)


def write_plots(boxes, path="plots.gpkg", crs=UTM, **columns):
    """Boxes are left, top, right, bottom, in the mosaic's pixels."""
    outlines = geopandas.GeoSeries([shapely.box(*box) for box in boxes], crs=UTM)
    outlines = outlines.affine_transform(AT_1_MM.to_shapely())
    geopandas.GeoDataFrame(columns, geometry=outlines).to_crs(crs).to_file(path)


def band(path, **options):
    with rasterio.open(path) as file:
        return file.read(1, **options)


@cache
def coarse_field(times, seed=0):
    """A generated field of 960 mm at `times` mm to a pixel, and each pixel's share of plant."""
    pixels, labels = generate_field(np.random.default_rng(seed), 960)
    return tuple(
        cv2.resize(array, (960 // times,) * 2, interpolation=cv2.INTER_AREA)
        for array in (pixels, labels.plant_pixels.astype(np.float32))
    )


def at_mm(mm):
    return Affine(mm * MILLIMETRE, 0, EAST, 0, -mm * MILLIMETRE, NORTH)
