"""A mutation fuzzer for the readers: any file must be read, or refused with a `PlantsegError`.

    python tests/fuzz.py tables --seconds 600 --seed 1

An input that raises anything else, or that takes over two seconds, is kept and named. If the
process dies, or is stopped as hung, the input is the one file left in the folder that it prints.
"""

import argparse
import faulthandler
import itertools
import json
import logging
import random
import re
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
import user_files as files
from PIL import Image

from plantseg.errors import PlantsegError
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.io.documents import read_yaml
from plantseg.io.images.files import files_of, images_in
from plantseg.io.images.geotiff import read_headers
from plantseg.io.images.read import image_size, read_image
from plantseg.io.tables.metadata import Metadata
from plantseg.io.tables.write import write_table
from plantseg.settings import merge

SLOW, HUNG = 2, 120  # seconds
TOKENS = [
    *(bytes([byte]) for byte in b"\0\r\n\t\"',;|:[]{}<>&*!#=\\/. -\xff\xe9"),
    *b'null true NaN 1e999 -1 0 4294967296 1048576 XFD9 [] {} "" \\ud800'.split(),
    *b"&a *a <<: ? --- sep=;".split(),
    *b"!!int !!bool !!float !!set !!timestamp !!binary 2024-13-45 0x 1:1 ../ &amp; </row>".split(),
]
NUMBERS = [0, 1, 2, 3, 4, 5, 8, 12, 16, 32, 255, 256, 2**15, 2**16 - 1, 2**31 - 1, 2**32 - 1]
WORD = re.compile(rb'"[^"<>]{0,40}"|[\w.-]+|\[[^][]*\]')


def mutate(content, rng):
    if isinstance(content, dict):  # an archive's members; changing its bytes only spoils checksums
        name = rng.choice(list(content))
        changed = content | {name: mutate(_bytes(content[name]), rng)}
        if rng.random() < 0.05:
            del changed[name]
        packed = files.zipped(changed)
        return mutate(packed, rng) if rng.random() < 0.1 else packed
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        at = rng.randrange(min(len(data), rng.choice([64, 400, len(data)])) + 1)
        length = rng.choice([1, 2, 4, 16, 200])
        match rng.randrange(8):
            case 0:
                data[at : at + 1] = rng.randbytes(1)
            case 1:
                data[at:at] = rng.choice(TOKENS) * rng.choice([1, 1, 1, 3, 3000])
            case 2:
                del data[at : at + (length if rng.random() < 0.8 else len(data))]
            case 3:
                data[at:at] = data[at : at + length] * rng.choice([1, 2, 100])
            case 4 | 5:
                size = rng.choice([1, 2, 4])
                number = rng.choice(NUMBERS) % 256**size
                data[at : at + size] = number.to_bytes(size, rng.choice(["big", "little"]))
            case _ if words := list(WORD.finditer(bytes(data[:20_000]))):
                other = rng.choice([rng.choice(TOKENS), rng.choice(words)[0]])
                data[slice(*rng.choice(words).span())] = other
    return bytes(data)


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


def table_seeds(_):
    text = 'Our sheets\n\nbarcode;image;locality\n0012345;a/1.jpg;"Forêt; ""Étang"""\nNY0077;;1,5\n'
    rows = [["Title"], ["barcode", "date"], [(12345, files.SEVEN_DIGITS), (45000, files.DATE)]]
    merged = '<mergeCells><mergeCell ref="B3:B4"/></mergeCells>'
    return [
        *(("t.csv", text.encode(encoding)) for encoding in ("utf-8", "cp1252", "utf-16")),
        ("t.txt", b'gbifID\tfile\tlocality\n1\tD:\\a\\1.tif\t"Long Acre\n2\tb/1.jpg\t12"\n'),
        ("t.xlsx", files.workbook_members({"A": [*rows, ["NY0077"]], "B": rows}, after=merged)),
        ("t.zip", files.darwin_core_members([("1", "0012345", '"x'), ("2", "NY0077", "y")])),
    ]


def read_table(path):
    images = ["0012345.jpg", "a/1.jpg", "b/1.jpg", "NY0077_2.tif"]
    metadata = Metadata(path, None, images, path.parent)
    write_table(path, metadata.columns, map(metadata.of, images))


def yaml_seeds(_):
    anchors = (
        b"a: &a {b: [1, 2.5, x], c.d: 2024-01-01}\ne:\n  <<: *a\n  f: [*a, *a]\ng: |\n  text\n"
    )
    recipe = b"# r\ntask: herbarium\nvariants:\n  one: {epochs: 010}\n  'two':\n    - !!str 1\n"
    return [("c.yaml", anchors), ("c.yaml", recipe)]


def read_config(path):
    repr(merge(read_yaml(path)))


def plot_seeds(folder):
    import geopandas

    ring = [[9.0, 50.0], [9.1, 50.0], [9.1, 50.1], [9.0, 50.0]]
    shapes = [("Polygon", [ring]), ("MultiPolygon", [[ring]])]
    features = [
        {"type": "Feature", "id": 1, "properties": {"name": "10:01", "rep": rep}}
        | {"geometry": {"type": kind, "coordinates": points}}
        for rep, (kind, points) in zip([1, None], shapes, strict=True)
    ]
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::4326"}}
    collection = {"type": "FeatureCollection", "crs": crs, "features": features}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        table = geopandas.GeoDataFrame.from_features(features, crs=4326)
        for name in ("p.shp", "p.gpkg"):
            table.to_file(Path(scratch, name))
        members = {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
    return [
        *[("p.geojson", json.dumps(collection).encode())] * 4,
        ("p.json", json.dumps(features[0]).encode()),
        ("p.gpkg", members.pop("p.gpkg")),
        ("p.zip", members),
    ]


def read_plot_file(path):
    from plantseg.trials.plot_file import read_plots

    plots = read_plots(path, None)
    assert plots.digest and len(plots.columns) == len(plots.outlines)
    write_table(path, list(plots.columns[0]), plots.columns)


def image_seeds(_):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    deep, four = pixels.astype(np.uint16) * 16, np.dstack([pixels, pixels[..., 0]])
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x011A: 300, 0x0128: 2})
    seeds = [
        files.encoded(pixels, "JPEG", exif=exif, icc_profile=b"profile"),
        files.encoded(four, "PNG", exif=exif, dpi=(300, 300), icc_profile=b"profile"),
        files.encoded(pixels, "TIFF", compression="tiff_lzw", dpi=(300, 300)),
        files.encoded(pixels, "WEBP", exif=exif),
        files.encoded(pixels, "PDF", creationDate=None, modDate=None),
        files.encoded(pixels, "TIFF", save_all=True, append_images=[Image.fromarray(pixels)]),
        files.with_chunk(imagecodecs.png_encode(deep), b"sBIT", b"\x0c" * 3),
        imagecodecs.jpeg2k_encode(deep, bitspersample=12),
        b"P6 16 12 4095\n" + deep.astype(">u2").tobytes(),
        files.tiff(deep, tags=[(281, "H", 1, 4095), (274, "H", 1, 6)], compression="zstd"),
        files.tiff(deep[..., 0], photometric="miniswhite", tile=(16, 16), bigtiff=True),
        files.tiff(four, ["Red", "Green", "Blue", "NIR"], [(33922, "d", 6, [0] * 6)]),
        files.tiff(four / np.float32(255), tags=[(42113, "s", 0, "0")], byteorder=">"),
        *(files.tiff_with_preview(pixels, layout) for layout in ("tagged", "sub-IFD")),
    ]
    return [("image.tif", seed) for seed in seeds]


def read_picture(path):
    read_headers(path.parent, images_in(path.parent, [path.name]))
    height, width = image_size(path)
    if height * width < 4_000_000:  # a header may well claim a large image, which takes its time
        pixels = read_image(path, fit=(8, 8)).pixels
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def vrt_seeds(folder):
    import rasterio.shutil
    from mosaic_files import write_mosaic

    pixels = np.random.default_rng(0).integers(0, 4096, (12, 16, 3), np.uint16)
    seeds = []
    for name, options in (("plain", {}), ("masked", {"nodata": 0})):
        source = write_mosaic(pixels, folder / f"{name}.tif", **options)
        rasterio.shutil.copy(source, path := folder / "m.vrt", driver="VRT")
        seeds.append((path.name, path.read_bytes()))
    return seeds


def read_virtual_raster(path):
    from plantseg.geo.mosaic import open_mosaic

    assert files_of(path)[0] == path
    read_headers(path.parent, [path.name])
    with open_mosaic(path, None, Resampling(None, Scale())) as mosaic:
        assert mosaic.read(np.s_[0:1, 0:1])[0].dtype == np.uint8


TARGETS = {
    "tables": (table_seeds, read_table),
    "yaml": (yaml_seeds, read_config),
    "plots": (plot_seeds, read_plot_file),
    "images": (image_seeds, read_picture),
    "vrt": (vrt_seeds, read_virtual_raster),
}


def inputs(target, seed, folder):
    """Yield the path and bytes of each mutated file, without end."""
    rng, seeds = random.Random(seed), TARGETS[target][0](folder)
    while True:
        name, content = rng.choice(seeds)
        (path := folder / name).write_bytes(content := mutate(content, rng))
        yield path, content
        path.unlink()


def is_read(target, path):
    with suppress(PlantsegError):
        TARGETS[target][1](path)
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600, help="of the processor's time")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.disable()
    folder, kept = Path(tempfile.mkdtemp(prefix="fuzz-")), Path(tempfile.mkdtemp(prefix="found-"))
    print(f"Working in {folder}", flush=True)
    end, read, found = time.process_time() + options.seconds, 0, set()
    cases = inputs(options.target, options.seed, folder)
    for count in itertools.count(1):
        (path, content), start, problem = next(cases), time.process_time(), None
        faulthandler.dump_traceback_later(HUNG, exit=True)
        try:
            read += is_read(options.target, path)
        except BaseException as error:  # a panic in a Rust library is no `Exception`
            if isinstance(error, KeyboardInterrupt):
                raise
            problem = f"{type(error).__name__} at {traceback.extract_tb(error.__traceback__)[-1]}"
        if time.process_time() - start > SLOW:
            problem = f"input {count} is slow"
        if problem and problem not in found:
            found.add(problem)
            (copy := kept / f"{count}-{path.name}").write_bytes(content)
            print(copy, problem, flush=True)
        if time.process_time() > end:
            break
    print(f"{count:,} inputs, {read:,} read, {len(found)} problems")
    raise SystemExit(bool(found))


if __name__ == "__main__":
    main()
