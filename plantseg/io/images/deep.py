"""Decode PNG, PPM and JPEG 2000 of over 8 bits, whose colour Pillow would cut to the high byte."""

import struct
from typing import IO

import numpy as np
from PIL import Image, ImageFile

from plantseg.io.images.bit_depth import image_white, to_8_bits, white_level
from plantseg.io.images.metadata import png_significant_bits, without_metadata

CODESTREAM = b"\xff\x4f\xff\x51"  # JPEG 2000's first two markers
SIZ = struct.Struct(">8x4I18xB")  # from there: the far and near corners, and a component's bits


def decode_deep(file: ImageFile.ImageFile, stream: IO[bytes]) -> Image.Image | None:
    """The image in 8 bits, or None if that is what Pillow will decode. `file` is not loaded yet."""
    arguments = file.tile[0].args if file.tile else None
    if file.format == "PNG" and ";16" in str(arguments):
        return _png(_whole(stream))
    if file.format == "JPEG2000" and (bits := _precision(content := _whole(stream), file)) > 8:
        from imagecodecs import jpeg2k_decode

        return _scaled(jpeg2k_decode(content), bits if bits != 16 else None)
    if file.format == "PPM" and file.tile[0].codec_name == "ppm":
        assert isinstance(arguments, tuple)
        if file.mode in ("I", "RGB") and (maximum := arguments[-1]) > 255:
            shape = file.height, file.width, len(file.getbands())
            values = np.frombuffer(_whole(stream), ">u2", np.prod(shape), file.tile[0].offset)
            values = values.reshape(shape).astype(np.uint16)
            return _scaled(values, white=maximum if maximum < 65535 else None)
    if file.mode.startswith(("I", "F")):
        return _scaled(np.nan_to_num(np.asarray(file), posinf=0, neginf=0))
    return None


def _png(content: bytes) -> Image.Image:
    from imagecodecs import png_decode

    values = png_decode(without_metadata(content))
    if bits := png_significant_bits(content):
        # PNG keeps its significant bits at the top, but some cameras leave them at the bottom.
        colours = np.atleast_3d(values)[..., :3]
        at_top = bits >= 16 or colours.max() >= 2**bits or (colours % 2 ** (16 - bits)).max() <= 1
        return _scaled(values, 16 if at_top else bits)
    return _scaled(values)


def _scaled(values: np.ndarray, bits: int | None = None, white: float | None = None) -> Image.Image:
    """(H, W) or (H, W, C). With two or four channels, the last is alpha."""
    values = np.atleast_3d(values)
    colours, alpha = np.split(values, [3 if values.shape[2] > 2 else 1], axis=2)
    scaled = to_8_bits(colours, white or image_white(colours, colours, bits))
    if alpha.size:
        scaled = np.dstack([scaled, to_8_bits(alpha[..., 0], white_level(alpha))])
    return Image.fromarray(scaled[..., 0] if scaled.shape[2] == 1 else scaled)


def _precision(content: bytes, file: Image.Image) -> int:
    right, bottom, left, top, bits = SIZ.unpack_from(content, max(content.find(CODESTREAM), 0))
    if (right - left, bottom - top) != file.size:  # or the limit on pixels would not hold
        raise ValueError("its header and its pixels disagree in size")
    return int(bits & 0x7F) + 1


def _whole(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    return stream.read()
