"""Find a TIFF's images among its pages, and decode the kinds that Pillow gets wrong."""

import html
import logging
import math
import re
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from plantseg.io.images.bands import find_alpha, find_colours, stated_calibration
from plantseg.io.images.bit_depth import image_white, to_8_bits, white_level
from plantseg.io.images.pages import MAX_PAGES, check_page_count

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

for _library in ("tifffile", "imagecodecs"):  # they log damage that is either harmless or raised
    logging.getLogger(_library).addHandler(logging.NullHandler())

MAX_SUB_IFDS = 32
PREVIEW_RATIO = 3.5  # a page with so many times fewer pixels than another may be its preview
THUMBNAIL = 320  # pixels on the longer side
MAX_BYTES = 8 * 10**9
MIN_IS_WHITE, MIN_IS_BLACK, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
SENSOR_DATA = (32803, 34892)  # colour filter array, and linear raw
LAB = (8, 9, 10)
ASSOCIATED_ALPHA, ALPHA = 1, 2
JPEG = (6, 7, 33007, 34892)
# None, CCITT, LZW, JPEG, Deflate and PackBits, which every build of Pillow decodes.
PILLOW_COMPRESSIONS = (1, 2, 3, 4, 5, 6, 7, 8, 32773, 32946)
GDAL_ITEM = re.compile(r"<Item([^<>]{0,200})>([^<]{0,200})</Item>")


def open_tiff(source: Any) -> "TiffFile":
    """Microscopes' dialects are turned off, as they read every page or other files on opening."""
    from tifffile import TiffFile

    return TiffFile(source, is_lsm=False, is_ndpi=False, is_scanimage=False, is_ome=False)


def page_at(file: "TiffFile", index: int) -> "TiffPage":
    """Previews and masks are not counted."""
    pages = _images(file)
    if index >= len(pages):
        cut_short = _is_cut_short(file)
        raise ValueError("the file is cut short" if cut_short else "the file has no such page")
    if pages[index].photometric in SENSOR_DATA:
        raise ValueError("camera raw is not supported; export TIFF or JPEG")
    return pages[index]


def count_pages(file: "TiffFile") -> int:
    """What is lost of a damaged file counts as one page, so that it gets a failed row."""
    return len(_images(file)) + _is_cut_short(file)


def _images(file: "TiffFile") -> list["TiffPage"]:
    """The pages and sub-IFDs that are not previews or masks."""
    pages: list[Any] = [file.pages.first]
    with suppress(Exception):  # a damaged later page does not spoil the first
        for page in islice(file.pages, 1, MAX_PAGES + 1):
            pages.append(page)
    check_page_count(len(pages))
    for page in list(pages):
        with suppress(Exception):
            pages += islice(page.pages or (), MAX_SUB_IFDS)
    whole = [page for page in pages if not (page.is_reduced or page.is_mask)]
    if not whole and (pages[0].subifds or _is_cut_short(file)):
        raise ValueError("only its preview can be read; the file is damaged or cut short")
    if not whole:
        return [max(pages, key=_pixels)]
    largest = max(whole, key=_pixels)
    return [page for page in whole if not _is_preview(page, largest)]


def _is_preview(page: "TiffPage", of: "TiffPage") -> bool:
    """Not every program tags one. A small page of another shape is a scan of its own."""
    if _pixels(page) * PREVIEW_RATIO >= _pixels(of):
        return False
    width, height = int(page.imagewidth), int(page.imagelength)
    is_alike = abs(height - width * of.imagelength / of.imagewidth) <= 2
    return is_alike or max(width, height) <= THUMBNAIL


def is_ordinary(page: "TiffPage") -> bool:
    """Whether Pillow reads it right: the first page, of 8 bits or fewer, with only colour bands."""
    if page.offset != page.parent.pages.first.offset or page.compression not in PILLOW_COMPRESSIONS:
        return False
    if page.photometric not in (MIN_IS_WHITE, MIN_IS_BLACK, RGB, PALETTE, CMYK, YCBCR):
        return True  # such as Lab, which only Pillow converts
    return (
        page.dtype in (bool, np.uint8)
        and page.samplesperpixel in (1, 4 if page.photometric == CMYK else 3)
        and not page.extrasamples
        and not any(band_descriptions(page))
        and "GDAL_NODATA" not in page.tags
        and calibration(page) is None
        and ("Orientation" in page.tags or not _has_xmp_orientation(page))
    )


def decode_page(page: "TiffPage") -> Image.Image:
    """The page as stored, before any turning, in 8 bits."""
    if page.photometric in LAB:
        raise ValueError("its Lab colours cannot be read; save it as RGB")
    values = _read_samples(page)
    if page.photometric == PALETTE:
        return _from_palette(page, values[..., 0])
    colours, alpha = _choose_bands(page, values)
    is_rgba = page.photometric == RGB and [*colours, alpha] == list(range(values.shape[2]))
    straight = ASSOCIATED_ALPHA not in page.extrasamples and "GDAL_NODATA" not in page.tags
    factors = calibration(page)
    if (
        is_rgba
        and straight
        and factors is None
        and values.dtype == np.uint8
        and page.bitspersample == 8
    ):
        return Image.fromarray(values)  # common, and spared the copies below
    pixels = values[..., colours] if colours != list(range(values.shape[2])) else values
    valid = _valid(page, pixels)
    if alpha is None and valid is None:
        opacity = None
    elif alpha is None:
        opacity = np.where(valid, np.uint8(255), np.uint8(0))  # type: ignore[arg-type]
    else:
        band = np.nan_to_num(values[..., alpha])
        opacity = to_8_bits(band, 1 if band.max() <= 1 else white_level(band))
        opacity = opacity if valid is None else opacity * valid
    if factors is not None:
        pixels = pixels * factors[0, colours] + factors[1, colours]
    if pixels.dtype != np.uint8 or page.bitspersample != 8:
        shown = pixels if opacity is None else pixels[opacity > 0]
        pixels = to_8_bits(pixels, image_white(pixels, shown, stated_bits(page)))
    if page.photometric == MIN_IS_WHITE:
        pixels = 255 - pixels
    is_ycbcr = page.photometric == YCBCR and page.compression not in JPEG  # JPEG's comes as RGB
    mode = {1: "L", 3: "YCbCr" if is_ycbcr else "RGB", 4: "CMYK"}[len(colours)]
    size = pixels.shape[1], pixels.shape[0]
    image = Image.frombytes(mode, size, np.ascontiguousarray(pixels).data)
    if opacity is None:
        return image
    mode = "RGBa" if ASSOCIATED_ALPHA in page.extrasamples and alpha is not None else "RGBA"
    bands = [*image.convert("RGB").split(), Image.fromarray(opacity)]
    return Image.merge(mode, bands).convert("RGBA")


def stated_bits(page: "TiffPage") -> int | None:
    """The depth of the data, if the file states one. A container of 16 or 32 bits states none."""
    if page.bitspersample not in (16, 32, 64):
        return int(np.max(page.bitspersample))
    for tag in ("MaxSampleValue", "SMaxSampleValue"):
        with suppress(TypeError, ValueError, OverflowError):
            if (maximum := int(np.max(page.tags.valueof(tag, 0)))) >= 255:
                return min(maximum.bit_length(), page.bitspersample)
    return None


def band_descriptions(page: "TiffPage") -> list[str]:
    """What GDAL's metadata calls each band, or an empty text."""
    return [
        description or ("" if colour in ("Gray", "Undefined") else colour)
        for description, colour in zip(
            _gdal_items(page, "description"), _gdal_items(page, "colorinterp"), strict=True
        )
    ]


def calibration(page: "TiffPage") -> np.ndarray | None:
    """(2, bands): each band's scale and offset, if GDAL's metadata states any."""
    scales = [float(text or 1) for text in _gdal_items(page, "scale")]
    offsets = [float(text or 0) for text in _gdal_items(page, "offset")]
    return stated_calibration(scales, offsets)


def _gdal_items(page: "TiffPage", role: str) -> list[str]:
    """For each band, the text of its item that has this role, or an empty one."""
    found = {}
    for attributes, text in GDAL_ITEM.findall(str(page.tags.valueof("GDAL_METADATA", ""))):
        if f'role="{role}"' in attributes and (band := re.search(r'sample="(\d+)"', attributes)):
            found[int(band[1])] = html.unescape(text)
    return [found.get(band, "") for band in range(min(page.samplesperpixel, 2**16))]


def _has_xmp_orientation(page: "TiffPage") -> bool:
    """Pillow would turn the image by it."""
    return "tiff:Orientation" in str(page.tags.valueof("XMP", ""))


def orientation(page: "TiffPage") -> int:
    value = page.tags.valueof("Orientation")
    return int(value) if isinstance(value, int) else 1


def tagged_dpi(page: "TiffPage") -> tuple[float, float] | None:
    with suppress(Exception):  # a damaged tag states nothing
        per_inch = {2: 1, 3: 2.54}[page.tags.valueof("ResolutionUnit", 2)]
        across, down = (page.tags.valueof(f"{axis}Resolution") for axis in "XY")
        return per_inch * across[0] / across[1], per_inch * down[0] / down[1]
    return None


def _pixels(page: "TiffPage") -> int:
    return int(page.imagewidth) * int(page.imagelength)


def _is_cut_short(file: "TiffFile") -> bool:
    """Whether the last page that could be read points to another."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))


def _read_samples(page: "TiffPage") -> np.ndarray:
    """(H, W, bands). tifffile would fill in the strips that a file lacks."""
    if page.dtype is None or page.dtype.kind == "c":
        raise ValueError("its kind of samples is not supported; save it as 8 or 16-bit")
    if max(page.nbytes, math.prod(page.chunks) * page.dtype.itemsize) > MAX_BYTES:
        raise ValueError(f"its bands are over the limit of {MAX_BYTES // 10**9} GB")
    places = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    sparse = "GDAL_NODATA" in page.tags  # GDAL leaves out blocks that hold nothing
    if len(places) < math.prod(page.chunked) or not all(
        (sparse or (start and length)) and start + length <= page.parent.filehandle.size
        for start, length in places
    ):
        raise ValueError("the file is cut short")
    values = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (planes, H, W, samples)
    values = values[0] if len(values) == 1 else np.moveaxis(values[..., 0], 0, -1)
    return values.view(np.uint8) if values.dtype == bool else values


def _choose_bands(page: "TiffPage", values: np.ndarray) -> tuple[list[int], int | None]:
    """One grey, three RGB or four CMYK bands, and the alpha band."""
    count, descriptions = values.shape[2], band_descriptions(page)
    extras = enumerate(page.extrasamples, count - len(page.extrasamples))
    tagged = next((band for band, kind in extras if kind in (ASSOCIATED_ALPHA, ALPHA)), None)
    if page.photometric == RGB and count == 4 and not page.extrasamples:
        tagged = 3  # as OpenCV writes alpha
    if page.photometric == CMYK and count >= 4:
        return [0, 1, 2, 3], tagged
    step = max(1, math.isqrt(_pixels(page) // 100_000))
    alpha = find_alpha(descriptions, tagged, values[::step, ::step].reshape(-1, count).T)
    if page.photometric in (RGB, YCBCR) and count == 4:  # scanners add an infrared band for dust
        return find_colours(descriptions, [0, 1, 2]), alpha
    others = [band for band in range(count) if band != alpha]
    return (others[:1] if len(others) < 3 else find_colours(descriptions, others)), alpha


def _valid(page: "TiffPage", pixels: np.ndarray) -> np.ndarray | None:
    """(H, W), false at NaN and where every colour is nodata. None if neither can occur."""
    valid = np.isfinite(pixels).all(2) if pixels.dtype.kind == "f" else None
    if "GDAL_NODATA" not in page.tags:
        return valid
    imaged = (pixels != page.nodata).any(2)
    return imaged if valid is None else valid & imaged


def _from_palette(page: "TiffPage", indices: np.ndarray) -> Image.Image:
    palette = np.asarray(page.colormap).T
    colours = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[indices]
    valid = _valid(page, indices[..., None])
    return Image.fromarray(
        colours if valid is None else np.dstack([colours, valid * np.uint8(255)])
    )
