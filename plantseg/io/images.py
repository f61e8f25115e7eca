"""Read any image as 8-bit RGB, with its EXIF orientation applied."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from plantseg.errors import BadFileError

MAX_PIXELS = 500_000_000
MAX_ENLARGEMENT = 3  # more would cost time and show a network nothing new
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit is below an A3 scan at 1,200 dpi
TiffImagePlugin.READ_LIBTIFF = True  # its own decoder garbles 16 bits stored band by band

# Pillow lists these, but they are data files, video, or programs that it would hand to Ghostscript.
NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
# Refused by name: most raw files are TIFFs inside, whose thumbnail would be read as the picture.
RAW = ".3fr .arw .cr2 .cr3 .crw .dng .eip .iiq .nef .nrw .orf .pef .raf .raw .rw2 .sr2 .srw .x3f"
UNREAD_FORMATS = dict.fromkeys(RAW.split(), "camera raw") | {".jxl": "JPEG XL", ".sid": "MrSID"}
UNREAD_FORMATS |= dict.fromkeys([".heic", ".heif", ".hif"], "HEIC")

EXIF_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Size = tuple[int, int]  # height, width


@dataclass(frozen=True)
class LoadedImage:
    pixels: np.ndarray  # (h, w, 3) uint8 RGB, of `size` unless the reader was asked to fit it
    size: Size  # of the whole image as displayed
    opaque: np.ndarray | None = None  # bool, of `size`; None where nothing is transparent
    dpi: tuple[float, float] | None = None  # from the file's tags


def read_image(path: Path, fit: Size | None = None) -> LoadedImage:
    """Read `path`, scaled up or down to just fit a box if one is given.

    A JPEG is then decoded at the coarsest scale that still fills the box. Transparent pixels
    become white.
    """
    with open_image(path) as file:
        dpi = _tagged_dpi(file)
        if file.format == "TIFF":
            file.load()  # it turns itself as it loads, and then drops its orientation tag
        size = _displayed_size(file)
        height, width = fitted_size(size, fit) if fit else size
        target = (height, width) if _is_sideways(file) else (width, height)

        # A reduced JPEG ends in part of a pixel; `box` keeps the mask in register with the scan.
        _, box = file.draft(None, target) or (None, None)
        image, alpha = _to_rgb(file, path)
        image = image.resize(target, Image.Resampling.BICUBIC, box, reducing_gap=2.0)
        opaque = None if alpha is None else np.asarray(_upright(alpha, file)) > 127
        return LoadedImage(np.asarray(_upright(image, file)), size, opaque, dpi)


def image_size(path: Path) -> Size:
    """The size that `read_image` would report, without decoding where the format allows."""
    with open_image(path) as file:
        return _displayed_size(file)


def fitted_size(size: Size, box: Size) -> Size:
    scale = min(box[0] / size[0], box[1] / size[1], MAX_ENLARGEMENT)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@contextmanager
def open_image(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Open an image or a label file. Any decoding error becomes a `BadFileError`."""
    if name := UNREAD_FORMATS.get(path.suffix.lower()):
        raise BadFileError(f"cannot read {path}: {name} is not supported; export TIFF or JPEG")
    too_large = f"cannot read {path}: it is over the limit of {MAX_PIXELS // 10**6} megapixels"
    try:
        with path.open("rb") as stream, Image.open(stream, formats=_formats()) as file:
            if file.width * file.height > MAX_PIXELS:
                raise BadFileError(too_large)
            yield file
    except Image.DecompressionBombError as error:
        raise BadFileError(too_large) from error
    except UnidentifiedImageError as error:
        cause = "not an image, or a damaged one" if path.stat().st_size else "the file is empty"
        raise BadFileError(f"cannot read {path}: {cause}") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise BadFileError(f"cannot read {path}: {cause}") from error


def is_image_name(name: str) -> bool:
    """Whether a file of this name is meant as a picture, even one in a format that is not read."""
    suffix = "." + name.rpartition(".")[2].lower()
    known = suffix in UNREAD_FORMATS or Image.registered_extensions().get(suffix) in _formats()
    return known and name.find(".") > 0


def encode_png(array: np.ndarray) -> bytes:
    """(H, W) uint8 or uint16 labels, or (H, W, 3) uint8 RGB, as a PNG."""
    if array.ndim == 3:
        return cv2.imencode(".png", cv2.cvtColor(array, cv2.COLOR_RGB2BGR))[1].tobytes()
    # Labels are long runs of one value: searching for a row filter would only cost time.
    # Those of 16 bits become runs of one byte only once the row above is taken away.
    kind = cv2.IMWRITE_PNG_FILTER_NONE if array.itemsize == 1 else cv2.IMWRITE_PNG_FILTER_UP
    options = [cv2.IMWRITE_PNG_FILTER, kind]
    return cv2.imencode(".png", array, options)[1].tobytes()


@cache
def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in NOT_PICTURES]


def _to_rgb(file: Image.Image, path: Path) -> tuple[Image.Image, Image.Image | None]:
    """The image composited on white, and the alpha channel if any pixel is transparent."""
    if file.mode.startswith("I;16") or (file.mode == "I" and file.format == "PPM"):
        return Image.fromarray((np.asarray(file) >> 8).astype(np.uint8)).convert("RGB"), None
    if file.mode in ("I", "F"):
        raise BadFileError(f"cannot read {path}: signed or 32-bit pixels; save it as 8 or 16-bit")
    if not file.has_transparency_data:
        return (file if file.mode == "RGB" else file.convert("RGB")), None
    rgba = file.convert("RGBA")
    alpha = rgba.getchannel("A")
    on_white = Image.new("RGB", file.size, "white")
    on_white.paste(rgba, mask=alpha)
    return on_white, (None if alpha.getextrema() == (255, 255) else alpha)


def _is_sideways(file: Image.Image) -> bool:
    return file.format != "TIFF" and _orientation(file) in (5, 6, 7, 8)


def _displayed_size(file: Image.Image) -> Size:
    return (file.width, file.height) if _is_sideways(file) else (file.height, file.width)


def _orientation(file: Image.Image) -> int:
    return int(file.getexif().get(ExifTags.Base.Orientation, 1))


def _upright(image: Image.Image, file: Image.Image) -> Image.Image:
    """Apply the EXIF orientation of `file` to `image`."""
    turn = EXIF_TURNS.get(_orientation(file))
    return image if turn is None else image.transpose(turn)


def _tagged_dpi(file: Image.Image) -> tuple[float, float] | None:
    """None without a resolution tag, where Pillow reports 72 dpi for a JPEG and 1 for a TIFF."""
    in_header = file.format not in ("JPEG", "MPO") or file.info.get("jfif_unit") in (1, 2)
    if not in_header and ExifTags.Base.XResolution not in file.getexif():
        return None
    across, down = (float(value) for value in file.info.get("dpi", (0, 0)))
    return (across, down) if across > 1 and down > 1 else None
