"""Time and memory of `plantseg predict` on mosaics of 40 and 400 megapixels, with plots.

Usage: python benchmarks/mosaic_growth.py TILE...
The mosaics repeat the given 1024 px tiles at a millimetre a pixel. It needs the `geo` extra.
"""

import json
import sys
import tempfile
from multiprocessing import Process
from pathlib import Path

from timing import PLANTSEG, measure

TILE = 1024
SHAPES = ((6, 6.5), (19.5, 20))  # in tiles: the second is ten times the first


def write_inputs(folder: Path, height: int, width: int) -> None:
    import geopandas
    import numpy as np
    import rasterio
    import shapely

    from plantseg.io.images import read_image

    tiles = [np.moveaxis(read_image(Path(path)).pixels, -1, 0) for path in sys.argv[1:]]
    east, north, crs = 500_000, 5_600_000, "EPSG:32632"
    place = {"crs": crs, "transform": rasterio.Affine(0.001, 0, east, 0, -0.001, north)}
    layout = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "compress": "deflate"}
    shape = {"height": height, "width": width, "count": 3, "dtype": "uint8", "zlevel": 1}
    with rasterio.open(folder / "m.tif", "w", "GTiff", **place, **layout, **shape) as file:
        for (row, column), window in file.block_windows(1):
            tile = tiles[(row + column) % len(tiles)]
            file.write(tile[:, : window.height, : window.width], window=window)
    plots = [
        shapely.box(east + x, north - y - 1.8, east + x + 1.8, north - y)
        for y in range(0, height // 1000, 2)
        for x in range(0, width // 1000, 2)
    ]
    geopandas.GeoSeries(plots, crs=crs).to_file(folder / "plots.gpkg")


if __name__ == "__main__":
    for rows, columns in SHAPES:
        with tempfile.TemporaryDirectory() as temporary:
            work, height, width = Path(temporary), int(rows * TILE), int(columns * TILE)
            # A child starts with its parent's peak of memory, so this one stays small.
            writer = Process(target=write_inputs, args=(work, height, width))
            writer.start()
            writer.join()
            files = [work / "m.tif", "--plots", work / "plots.gpkg", "--out", work / "out"]
            cost = measure(*PLANTSEG, "predict", *files, "--quiet", "--json")
            assert json.loads(cost.printed)["counts"]["ok"] == 1
            leaves = len((work / "out/leaves.csv").read_text().splitlines()) - 1
            print(
                f"{height * width / 1e6:.0f} megapixels, {leaves:,} leaves: "
                f"{cost.seconds:.1f} s, {cost.megabytes:,.0f} MB",
                flush=True,
            )
