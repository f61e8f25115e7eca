"""From a drone mosaic and plot outlines to plots.csv, on a generated field. Needs the `geo` extra.

Usage: python examples/mosaic_to_plots.py FOLDER
With files of your own, only the call to `predict` is left.
"""

import argparse
import sys
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely

import plantseg
from plantseg.field.labels.synthetic import generate_field

SIDE, METRES_PER_PIXEL = 1600, 0.001
EAST, NORTH, UTM = 357_000, 5_610_000, "EPSG:32632"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder
folder.mkdir(parents=True, exist_ok=True)
mosaic, plots = folder / "generated-mosaic.tif", folder / "generated-plots.geojson"

image, _ = generate_field(np.random.default_rng(1), SIDE)
corner = rasterio.Affine(METRES_PER_PIXEL, 0, EAST, 0, -METRES_PER_PIXEL, NORTH)
with rasterio.open(mosaic, "w", "GTiff", SIDE, SIDE, 3, UTM, corner, "uint8", tiled=True) as file:
    file.write(np.moveaxis(image, -1, 0))

# Four strips: the third hangs over the mosaic's edge, and the fourth misses it.
strips = [
    shapely.box(EAST + x, NORTH - 1.5, EAST + x + 0.55, NORTH - 0.1) for x in (0.1, 0.7, 1.3, 1.9)
]
trial = {"plot": ["101", "102", "103", "104"], "variety": ["Alba", "Bruna", "Alba", "Bruna"]}
geopandas.GeoDataFrame(trial, geometry=strips, crs=UTM).to_crs("EPSG:4326").to_file(plots)

report = plantseg.predict(mosaic, folder / "out", plots=plots, weed_cell=0.2)
print((folder / "out/plots.csv").read_text(encoding="utf-8"))
sys.exit(report.exit_code)
