"""Labels as grey PNG. zlib-ng packs their long runs four times as fast as libpng's zlib does."""

import struct
import zlib

import numpy as np
from PIL import ImageFile

from plantseg.io.images.metadata import png_may_have_exif, without_metadata

SIGNATURE = b"\x89PNG\r\n\x1a\n"
UP = 2  # the filter that subtracts the row above, which leaves zeros except along outlines
LEVEL = 2  # the lowest makes files three times as large, and is hardly faster


def encode_labels(labels: np.ndarray) -> bytes:
    """(H, W) uint8 or uint16. One bit a pixel would be smaller, but Pillow reads that as bool."""
    import imagecodecs

    stored = labels.astype(labels.dtype.newbyteorder(">"), "C", copy=False)
    rows = stored.view(np.uint8)
    filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIB4x", labels.shape[1], labels.shape[0], 8 * labels.itemsize)
    packed = bytes(imagecodecs.zlibng_encode(filtered, LEVEL))  # type: ignore[arg-type]
    return SIGNATURE + _chunk(b"IHDR", header) + _chunk(b"IDAT", packed) + _chunk(b"IEND", b"")


def decode_labels(file: ImageFile.ImageFile) -> np.ndarray | None:
    """A plain grey PNG (H, W), which libpng reads twice as fast as Pillow. None for other files."""
    is_grey = file.format == "PNG" and file.tile[0].args in ("L", "I;16B")
    if not (is_grey and file.fp) or file.info.keys() - {"dpi"} or png_may_have_exif(file.fp):
        return None
    import imagecodecs

    file.fp.seek(0)
    return imagecodecs.png_decode(without_metadata(file.fp.read()))


def _chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)
