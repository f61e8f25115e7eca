"""Time and memory of `plantseg predict` on a mosaic with plots, as it grows and as it is shared.

The mosaic repeats the given 1024 px tiles at a millimetre a pixel. It needs Linux, two cores and
the `geo` extra.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Process
from pathlib import Path

from timing import PLANTSEG, Cost, measure

TILE = 1024
SHAPE = (19.5 * TILE, 20 * TILE)  # 409 megapixels
EAST, NORTH, CRS = 500_000, 5_600_000, "EPSG:32632"
JOBS = ("whole", "tenth", "workers")


def write_mosaic(path: Path, images: Sequence[Path], height: int, width: int) -> None:
    import numpy as np
    import rasterio

    from plantseg.io.images.read import read_image

    tiles = [np.moveaxis(read_image(image).pixels, -1, 0) for image in images]
    place = {"crs": CRS, "transform": rasterio.Affine(0.001, 0, EAST, 0, -0.001, NORTH)}
    layout = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "num_threads": "all_cpus"}
    layout |= {"compress": "deflate", "zlevel": 1}
    shape = {"height": height, "width": width, "count": 3, "dtype": "uint8"}
    with rasterio.open(path, "w", "GTiff", **place, **layout, **shape) as file:
        for (row, column), window in file.block_windows(1):
            tile = tiles[(row + column) % len(tiles)]
            file.write(tile[:, : window.height, : window.width], window=window)


def write_inputs(folder: Path, images: Sequence[Path], height: int, width: int) -> None:
    import geopandas
    import shapely

    write_mosaic(folder / "m.tif", images, height, width)
    plots = [
        shapely.box(EAST + x, NORTH - y - 1.8, EAST + x + 1.8, NORTH - y)
        for y in range(0, height // 1000, 2)
        for x in range(0, width // 1000, 2)
    ]
    geopandas.GeoSeries(plots, crs=CRS).to_file(folder / "plots.gpkg")


class Field:
    def __init__(self, folder: Path, images: Sequence[Path], megapixels: float) -> None:
        scale = (megapixels * 1e6 / (SHAPE[0] * SHAPE[1])) ** 0.5
        height, width = (round(2 * side * scale / TILE) * TILE // 2 for side in SHAPE)
        self.folder, self.name = Path(tempfile.mkdtemp(dir=folder)), f"{height * width / 1e6:.0f}"
        # A child starts with its parent's peak of memory, so this one stays small.
        writer = Process(target=write_inputs, args=(self.folder, images, height, width))
        writer.start()
        writer.join()

    def predict(self, out: str, *flags: object, program: Sequence[object] = PLANTSEG) -> Cost:
        files = [self.folder / "m.tif", "--plots", self.folder / "plots.gpkg"]
        flags = ("--out", self.folder / out, *flags, "--quiet", "--json")
        return measure(*program, "predict", *files, *flags)

    def show(self, name: str, out: str, cost: Cost) -> None:
        assert json.loads(cost.printed)["counts"]["ok"] == 1
        leaves = len((self.folder / out / "leaves.csv").read_text().splitlines()) - 1
        figures = f"{leaves:,} leaves, {cost.seconds:.1f} s, {cost.megabytes:,.0f} MB"
        print(f"{self.name} megapixels, {name}: {figures}", flush=True)

    def alone(self, earlier: Path | None = None) -> None:
        self.show("one process", "alone", ours := self.predict("alone"))
        if earlier:
            # -P, or a checkout in the working folder would be found first.
            program = ["env", f"PYTHONPATH={earlier.resolve()}", sys.executable, "-P", "-m"]
            theirs = self.predict("earlier", program=[*program, "plantseg"])
            self.show(earlier.name, "earlier", theirs)
            print(f"  {ours.seconds / theirs.seconds:.2f} of its time", flush=True)

    def workers(self) -> None:
        """The time for two includes the last run, which writes one set of reports."""
        cores = sorted(os.sched_getaffinity(0))[:2]
        pinned = [["env", "OMP_NUM_THREADS=1", "taskset", "-c", n, *PLANTSEG] for n in cores]

        def shard(index: int) -> Cost:
            return self.predict("two", "--shard", f"{index}/2", program=pinned[index])

        self.show("one worker on one core", "one", one := self.predict("one", program=pinned[0]))
        started = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            costs = [*pool.map(shard, range(2)), self.predict("two", program=pinned[0])]
        seconds, most = time.perf_counter() - started, max(cost.megabytes for cost in costs)
        self.show("two such workers", "two", Cost(seconds, most, costs[-1].printed))
        same = self.results("one") == self.results("two")
        print(f"  {seconds / one.seconds:.2f} of the time; the same tables and rasters: {same}")

    def results(self, out: str) -> dict[Path, bytes]:
        folder = self.folder / out
        files = (*folder.glob("*.csv"), *folder.glob("*/*.tif"))
        return {file.relative_to(folder): file.read_bytes() for file in files}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiles", type=Path, nargs="+", metavar="TILE")
    parser.add_argument("--megapixels", type=float, default=409)
    parser.add_argument("--earlier", type=Path, help="a checkout of a version to compare with")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if "tenth" in chosen.only:
            Field(Path(temporary), chosen.tiles, chosen.megapixels / 10).alone()
        if {"whole", "workers"} & set(chosen.only):
            field = Field(Path(temporary), chosen.tiles, chosen.megapixels)
            if "whole" in chosen.only:
                field.alone(chosen.earlier)
            if "workers" in chosen.only:
                field.workers()
