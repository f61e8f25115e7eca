"""Walk the segments of a JPEG or the chunks of a PNG, to get past metadata that Pillow refuses."""

import struct
import zlib
from collections.abc import Iterator
from typing import IO

PNG_START = 8
PNG_TEXT = (b"tEXt", b"zTXt", b"iTXt")
EXIF_KEYWORDS = (b"exif", b"Raw profile type")
# Ancillary chunks that change the pixels or their size, and the lengths that they may have.
PNG_KEPT = {b"tRNS": range(257), b"pHYs": [9], b"sBIT": range(1, 5), b"eXIf": range(2**31)}
# JPEG's application segments that do the same: resolution, orientation and colour transform.
JPEG_KEPT = (b"JFIF\0", b"Exif\0\0", b"Adobe")
START_OF_SCAN, COMMENT = 0xDA, 0xFE


def without_metadata(content: bytes) -> bytes:
    """The file with only the metadata that bears on its pixels. Other formats are unchanged."""
    if content.startswith(b"\x89PNG"):
        return content[:PNG_START] + b"".join(chunk for _, chunk in _png_chunks(content))
    return b"".join(_jpeg_parts(content)) if content.startswith(b"\xff\xd8") else content


def png_may_have_exif(stream: IO[bytes]) -> bool:
    """Whether any chunk could hold an orientation. No pixels are read."""
    stream.seek(PNG_START)
    while len(head := stream.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        end = stream.tell() + length + 4
        if kind == b"eXIf" or (kind in PNG_TEXT and stream.read(20).startswith(EXIF_KEYWORDS)):
            return True
        stream.seek(end)
    return False


def png_significant_bits(content: bytes) -> int | None:
    return next((chunk[8] for kind, chunk in _png_chunks(content) if kind == b"sBIT"), None)


def _png_chunks(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The critical chunks, and those of `PNG_KEPT` that are whole."""
    start = PNG_START
    while start + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        chunk = memoryview(content)[start : start + length + 12]
        start += length + 12
        if kind[:1].isupper() or (
            length in PNG_KEPT.get(kind, ()) and zlib.crc32(chunk[4:-4]).to_bytes(4) == chunk[-4:]
        ):
            yield kind, chunk


def _jpeg_parts(content: bytes) -> Iterator[bytes]:
    yield content[:2]
    start = 2
    while start + 4 <= len(content):
        mark, kind, length = struct.unpack_from(">BBH", content, start)
        if mark != 0xFF or kind in (0xFF, START_OF_SCAN):
            break
        segment = content[start : start + length + 2]
        start += length + 2
        is_metadata = 0xE0 <= kind <= 0xEF or kind == COMMENT
        if not is_metadata or (length >= 14 and segment.startswith(JPEG_KEPT, 4)):
            yield segment
    yield content[start:]
