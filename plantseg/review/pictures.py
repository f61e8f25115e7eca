"""An image and its overlay in tiles, so that the browser never holds more than it shows.

A tile takes every `step`-th pixel, where `step` is a power of two. At the coarsest step, one tile
is the whole image. A JPEG decodes to that size several times faster than to its own.
"""

from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from plantseg.batch.mosaic.tiles import overview_name
from plantseg.errors import BadFileError, UsageError
from plantseg.imaging.resampling import resized_labels
from plantseg.imaging.tiling import Window, window_size
from plantseg.instances.shades import with_shades
from plantseg.io.images.pages import file_of
from plantseg.io.images.read import LoadedImage, Size, read_image
from plantseg.reports.overlays import THUMBNAIL_SIDE, encode_jpeg
from plantseg.review.cache import Cache
from plantseg.review.folder import Folder
from plantseg.review.labels import IN_MEMORY, Labels
from plantseg.runtime.files import stamp
from plantseg.store.records import ImageRecord
from plantseg.task.edit import View
from plantseg.task.types import Arrays

TILE = 512
LARGEST_PREVIEW = 2048
THUMBNAILS_IN_MEMORY = 1000


@dataclass(frozen=True)
class Tile:
    window: Window  # of the image
    size: Size  # as it is sent
    whole: bool

    @classmethod
    def of(cls, size: Size, step: int, row: int, column: int) -> "Tile":
        whole = step == coarsest_step(size)
        span = max(size) if whole else TILE * step
        top, left = row * span, column * span
        if not 0 < step <= coarsest_step(size) or top >= size[0] or left >= size[1]:
            raise UsageError("the image has no such tile")
        window = np.s_[top : min(top + span, size[0]), left : min(left + span, size[1])]
        height, width = window_size(window)
        return cls(window, (max(height // step, 1), max(width // step, 1)), whole)


def coarsest_step(size: Size) -> int:
    return 1 << ((max(size) - 1) // LARGEST_PREVIEW).bit_length()


class Pictures:
    def __init__(self, folder: Folder, labels: Labels) -> None:
        self._folder, self._labels = folder, labels
        self._previews, self._full_size = Cache[LoadedImage](IN_MEMORY), Cache[LoadedImage](2)
        self._thumbnails = Cache[bytes](THUMBNAILS_IN_MEMORY)

    def preview(self, record: ImageRecord) -> LoadedImage:
        tile = Tile.of(size := record.size, coarsest_step(size), 0, 0)
        return self._read(self._previews, record, tile.size)

    def to_measure(self, record: ImageRecord) -> LoadedImage:
        """All its pixels are read only if a measurement uses them."""
        read_whole = partial(self._read, self._full_size, record, None)
        return replace(self.preview(record), resolution=record.resolution, read_whole=read_whole)

    def picture(self, record: ImageRecord, tile: Tile) -> bytes:
        """A JPEG."""
        if record.mosaic:
            pixels = self._labels.mosaics.open(record).picture(tile.window, tile.size)
        elif tile.whole:
            pixels = self.preview(record).pixels
        else:
            pixels = self._read(self._full_size, record, None).pixels[tile.window]
            pixels = cv2.resize(pixels, tile.size[::-1], interpolation=cv2.INTER_AREA)
        return encode_jpeg(pixels, quality=90)

    def overlay(self, record: ImageRecord, view: View, tile: Tile) -> bytes:
        """A PNG, which is transparent where there is no label."""
        if record.mosaic:
            labels = self._labels.mosaics.open(record).labels
            overlay = _paint(view, *labels.view(record, view, tile.window, tile.size))
        else:
            shown = _picked(self._labels.get(record), tile)
            overlay = _paint(view, shown, self._labels.shades(record, view))
        overlay.save(file := BytesIO(), "PNG", compress_level=1)
        return file.getvalue()

    def thumbnail(self, image: str, record: ImageRecord | None) -> bytes:
        """A JPEG with the overlay drawn in. An image that failed has no record."""
        path = self._folder.image_path(image)
        own = None if self._folder.remote else stamp(path)  # a fetched file comes and goes
        overview = self._folder.store.folder / overview_name(image)
        version = own, stamp(overview), record and self._labels.version(record)
        return self._thumbnails.get(image, version, lambda: self._draw_thumbnail(image, record))

    def _draw_thumbnail(self, image: str, record: ImageRecord | None) -> bytes:
        folder, box = self._folder, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
        if record and record.mosaic:  # `predict` drew one, as it read the whole mosaic
            return encode_jpeg(read_image(folder.store.folder / overview_name(image), box).pixels)
        picture = Image.fromarray(read_image(folder.image_file(image), box).pixels)
        if record and (views := folder.task.editor.views_of(record.layers)):
            # Read past the cache, or a page of thumbnails would push out the image being edited.
            tile = Tile(np.s_[:, :], (picture.height, picture.width), whole=True)
            overlay = _paint(views[0], _picked(self._labels.read(record), tile), {}).convert("RGBA")
            picture.paste(overlay, mask=overlay)
        return encode_jpeg(np.asarray(picture))

    def _read(
        self, cache: Cache[LoadedImage], record: ImageRecord, fit: Size | None
    ) -> LoadedImage:
        path = self._folder.image_file(record.image)
        image = cache.get(path, stamp(file_of(path)), lambda: read_image(path, fit))
        if image.size != record.size:
            raise BadFileError(f"{path} has changed since it was predicted; predict it again")
        return image


def _picked(layers: Arrays, tile: Tile) -> Arrays:
    return {k: resized_labels(values[tile.window], tile.size) for k, values in layers.items()}


def _paint(view: View, shown: Arrays, shades: dict[int, int]) -> Image.Image:
    if shades and view.shaded:
        layer, count = view.shaded
        shown = {**shown, layer: with_shades(shown[layer], count, shades)}
    overlay = Image.fromarray(view.paint(shown).astype(np.uint8))
    overlay.putpalette(np.array([(0, 0, 0, 0), *view.palette], np.uint8).tobytes(), "RGBA")
    return overlay
