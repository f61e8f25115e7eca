"""Digests of what a file shows, which neither a new tag nor saving it again changes."""

import hashlib
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.errors import BadFileError
from plantseg.io.images import tags, tiff
from plantseg.io.images.formats import HEAD, sniff
from plantseg.io.images.labels import read_ids
from plantseg.io.images.pages import page_of
from plantseg.io.images.read import LoadedImage, encode_png, image_size, open_image, read_image
from plantseg.runtime.files import digest

MOST_DECODED = 100_000_000  # pixels; a larger image is a mosaic, which is never read whole
START_OF_SCAN, END_OF_IMAGE = 0xDA, b"\xff\xd9"
JPEG_METADATA = {*range(0xE0, 0xF0), 0xFE} - {0xEE}  # Adobe's segment holds the colour transform
# The tags that say how to decode a TIFF's samples, and where on Earth they lie.
TIFF_LAYOUT = (
    *("ImageWidth", "ImageLength", "BitsPerSample", "SampleFormat", "SamplesPerPixel"),
    *("PhotometricInterpretation", "ExtraSamples", "ColorMap", "JPEGTables", "GDAL_NODATA"),
    *("ModelPixelScaleTag", "ModelTiepointTag", "ModelTransformationTag"),
    *("GeoKeyDirectoryTag", "GeoDoubleParamsTag", "GeoAsciiParamsTag"),
)
CHUNK = 2**22  # bytes


def pixel_digest(path: Path, loaded: Callable[[], LoadedImage] | None = None) -> str | None:
    """None for a file that cannot be read. `loaded` reads it `digested`, and keeps the image.

    A JPEG or a TIFF is slow to decode, so its encoded pixels stand in for the decoded ones.
    """
    container, page = page_of(path)
    try:
        with container.open("rb") as file:
            kind = sniff(file.read(HEAD))
        if kind == "JPEG":
            return _jpeg_digest(path)
        if kind == "TIFF":
            return _tiff_digest(container, page)
        if kind != "PDF" and np.prod(image_size(path)) > MOST_DECODED:
            return None
        return (loaded() if loaded else read_image(path, digested=True)).digest
    except Exception:  # decoders raise anything; reading the image later says what is wrong
        return None


def label_digest(path: Path, dtype: str) -> str | None:
    """The digest that a label file would have if plantseg had written its pixels as `dtype`."""
    try:
        values = read_ids(path)
    except BadFileError:
        return None
    highest = int(values.max())
    if highest > np.iinfo(dtype).max:
        return None
    if dtype == "uint8" and highest == 1:  # a mask that was saved with one bit a pixel
        values = values * 255
    return digest(encode_png(values.astype(dtype)))


def _jpeg_digest(path: Path) -> str:
    content, start, state = path.read_bytes(), 2, hashlib.sha256()
    while True:
        mark, kind, length = struct.unpack_from(">BBH", content, start)
        if mark != 0xFF or kind in (0xFF, START_OF_SCAN):
            break
        if kind not in JPEG_METADATA:
            state.update(content[start : start + length + 2])
        start += length + 2
    # Phones append previews and depth maps, which some programs drop.
    end = content.find(END_OF_IMAGE, start) if kind == START_OF_SCAN else -1
    state.update(memoryview(content)[start:end])
    orientation = 1
    with suppress(BadFileError), open_image(path) as file:  # as the reader ignores damaged EXIF
        orientation = tags.orientation(file) or 1
    state.update(repr(orientation).encode())
    return state.hexdigest()[:32]


def _tiff_digest(path: Path, index: int) -> str:
    with path.open("rb") as file, tiff.open_tiff(file) as container:
        page = tiff.page_at(container, index)
        state = hashlib.sha256(repr(int(tiff.orientation(page))).encode())
        for name in TIFF_LAYOUT:
            state.update(repr(np.asarray(page.tags.valueof(name)).tolist()).encode())
        # A mosaic's mask says what was imaged. Its overviews only repeat the pixels.
        pages: list[Any] = list(container.pages)
        masks = [own for own in pages if own.is_mask and not own.is_reduced]
        for own in (page, *masks):
            for offset, length in zip(own.dataoffsets, own.databytecounts, strict=True):
                file.seek(offset)
                end = min(length, container.filehandle.size - offset)
                for done in range(0, end, CHUNK):
                    state.update(file.read(min(CHUNK, end - done)))
    return state.hexdigest()[:32]
