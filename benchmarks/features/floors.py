"""The least that libraries need to start, to read a job's inputs and to write its outputs."""

import csv
import hashlib
import io
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch
from xml.etree import ElementTree

import cv2
import geopandas
import numpy as np
import rasterio
import zxingcpp
from PIL import Image

from plantseg.io.images.read import encode_png

ALWAYS_IMPORTED = ("numpy", "cv2", "PIL.Image", "typer", "pydantic.main", "jinja2")
PARSERS: dict[str, Callable[[bytes], object]] = {
    ".json": json.loads,
    ".jsonl": lambda content: list(map(json.loads, content.splitlines())),
    ".xml": ElementTree.fromstring,
    ".csv": lambda content: list(csv.reader(content.decode().splitlines())),
    ".txt": lambda content: list(map(_number, content.split())),
}


def seconds_of(work: Callable[[], object]) -> float:
    """Processor time, with that of any process that it starts and waits for."""

    def now() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started = now()
    work()
    return now() - started


@contextmanager
def timing_calls(names: Iterable[str]) -> Iterator[list[float]]:
    """Collect the seconds of each call of these functions, such as the network's."""
    seconds: list[float] = []

    def timed(function: Callable) -> Callable:
        def call(*arguments: object, **keywords: object) -> object:
            started = time.thread_time()
            try:
                return function(*arguments, **keywords)
            finally:
                seconds.append(time.thread_time() - started)

        return call

    with ExitStack() as patches:
        for name in names:
            patches.enter_context(patch(name, timed(resolve_name(name))))
        yield seconds


@cache
def starting(libraries: Sequence[str]) -> float:
    command = [sys.executable, "-c", f"import {', '.join([*ALWAYS_IMPORTED, *libraries])}"]
    return seconds_of(partial(subprocess.run, command, check=True))


def files(*patterns: str) -> list[Path]:
    found = [path for pattern in patterns for path in Path().glob(pattern) if path.is_file()]
    assert found, f"no file matches {patterns}"
    return found


def modified(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def read(*patterns: str, side: int | None = None) -> None:
    """Digest and decode files. A JPEG is decoded no finer than is needed for that longer `side`."""
    for path in files(*patterns):
        hashlib.sha256(content := path.read_bytes())
        if content.startswith((b"\x89PNG", b"\xff\xd8")):
            with Image.open(io.BytesIO(content)) as image:
                if side:
                    image.draft(None, [max(1, own * side // max(image.size)) for own in image.size])
                image.load()
        elif path.suffix == ".tif":
            with rasterio.open(path) as raster:
                raster.read()
        elif path.suffix == ".gpkg":
            geopandas.read_file(path)
        elif path.suffix in PARSERS:
            PARSERS[path.suffix](content)


def check(*patterns: str) -> None:
    """What any run on a finished folder must do: look at every file, and read the journal."""
    for path in files(*patterns, "out/**/*"):
        path.stat()
    read("out/.plantseg/*.jsonl")


def find_barcodes(pattern: str) -> None:
    for path in files(pattern):
        zxingcpp.read_barcodes(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))


def writing(paths: Iterable[Path]) -> float:
    """The seconds to encode these files again, from their decoded content, and to save them."""
    with tempfile.TemporaryDirectory() as folder:
        return sum(seconds_of(_writer(path, Path(folder, path.name))) for path in paths)


def _writer(path: Path, copy: Path) -> Callable[[], object]:
    is_copied = "images" in path.parts  # a dataset's images stay as they are
    if path.suffix in (".png", ".jpg") and not is_copied:
        pixels = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        if path.suffix == ".jpg" or pixels.ndim == 3:
            return lambda: cv2.imwrite(str(copy), pixels)
        return lambda: copy.write_bytes(encode_png(pixels))
    if path.suffix == ".tif":
        with rasterio.open(path) as raster:
            return partial(_write_raster, copy, raster.read(), raster.profile)
    if path.suffix == ".gpkg":
        return partial(geopandas.read_file(path).to_file, copy)
    if path.suffix == ".csv":
        rows = [list(map(_number, row)) for row in PARSERS[".csv"](path.read_bytes())]
        return lambda: (csv.writer(text := io.StringIO()).writerows(rows), _save(copy, text))
    if path.suffix in (".json", ".jsonl"):
        content = PARSERS[path.suffix](path.read_bytes())
        return lambda: copy.write_text(json.dumps(content))
    return partial(shutil.copyfile, path, copy)


def _save(path: Path, text: io.StringIO) -> None:
    path.write_text(text.getvalue())


def _write_raster(path: Path, pixels: np.ndarray, profile: dict) -> None:
    with rasterio.open(path, "w", **profile, zlevel=1) as raster:
        raster.write(pixels)


def _number(text: str | bytes) -> object:
    with suppress(ValueError):
        return float(text)
    return text
