"""Read any image as 8-bit RGB, with its EXIF orientation applied."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
from PIL import Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from plantseg.errors import BadFileError, PlantsegError
from plantseg.io.images import pdf, tags, tiff
from plantseg.io.images.bands import BandError
from plantseg.io.images.deep import decode_deep
from plantseg.io.images.drone import Shot, read_shot
from plantseg.io.images.formats import (
    HEAD,
    OTHER_FILES,
    TIFF_SUFFIXES,
    UNREAD_EXTENSIONS,
    image_extensions,
    pillow_formats,
    sniff,
)
from plantseg.io.images.label_png import encode_labels
from plantseg.io.images.metadata import png_may_have_exif, without_metadata
from plantseg.io.images.pages import page_of
from plantseg.io.images.progressive import LEAST_REDUCTION, without_fine_scans
from plantseg.io.images.tags import Dpi
from plantseg.io.images.vrt import is_vrt

MAX_PIXELS = 500_000_000
MAX_ENLARGEMENT = 3  # more would cost time and show a network nothing new
SLOW_TO_RESIZE = 250_000  # pixels; below this, Pillow's own bicubic takes under 3 ms
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit is below an A3 scan at 1,200 dpi
TiffImagePlugin.READ_LIBTIFF = True  # its own decoder garbles some files stored band by band
# Pillow warns of damaged metadata, which is ignored here, and of sizes that are refused here.
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg|Png)ImagePlugin", category=UserWarning)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

EXIF_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

SIDEWAYS = (5, 6, 7, 8)

Size = tuple[int, int]  # height, width


class Resolution(IntEnum):
    """How an image's pixels compare with those that its model was made for."""

    FINE = 0
    COARSE = 1  # the network still runs, but small parts are lost, and many pixels are mixed
    FORCED = 2  # too coarse, but --allow-coarse has the network run as for COARSE
    TOO_COARSE = 3  # the network does not run


@dataclass(frozen=True)
class LoadedImage:
    pixels: np.ndarray  # (h, w, 3) uint8 RGB, of `size` unless the reader was asked to fit it
    size: Size  # of the whole image as displayed
    opaque: np.ndarray | None = None  # bool, of `size`; None where nothing is transparent
    dpi: Dpi = None  # from the file's tags
    decoded: np.ndarray | None = None  # uint8 grey, as it was before it was fitted to a box
    jpeg: Path | None = None  # the file, if it may hold more detail than was decoded
    resolution: Resolution = Resolution.FINE
    original: np.ndarray | None = None  # the pixels of a coarse image, before they were enlarged
    read_whole: "Callable[[], LoadedImage] | None" = None  # if `pixels` may have been resized
    digest: str | None = None  # of the file's pixels, if it was asked for
    shot: Shot | None = None  # from a drone's tags
    correction: Sequence[Any] | None = None  # the fields of a `ColourCorrection`, from a chart
    lacks_chart: bool = False  # whether a colour chart was named, and is not in it

    def whole(self) -> np.ndarray:
        """The pixels (H, W, 3) at the image's own size, which may have to be read again."""
        if self.pixels.shape[:2] == self.size:
            return self.pixels
        if self.original is not None:
            return self.original
        if self.read_whole is None:
            return cv2.resize(self.pixels, self.size[::-1])
        return self.read_whole().pixels

    def grey(self, side: int) -> np.ndarray:
        """The image in grey, at least `side` pixels on its longer side if the file has as many.

        The file is read again only if too little of it was decoded.
        """
        known = self.decoded
        if known is None:
            known = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)
        if self.jpeg is None or max(known.shape) >= min(side, max(self.size)):
            return known
        with open_image(self.jpeg) as file:
            file.draft("L", [max(1, own * side // max(file.size)) for own in file.size])  # type: ignore[arg-type]
            return _upright(file.convert("L"), tags.orientation(file))


def read_image(path: Path, fit: Size | None = None, digested: bool = False) -> LoadedImage:
    """Read `path`, scaled up or down to just fit a box if one is given.

    A JPEG is then decoded at the coarsest scale that still fills the box. Transparent pixels
    become white. `digested` is for a file that is decoded whole, so neither a JPEG nor a TIFF.
    """
    read_whole = partial(read_image, path)
    with _open_file(path) as (stream, kind, page):
        if kind == "TIFF":
            return replace(_read_tiff(stream, page, fit), read_whole=read_whole)
        if kind == "PDF":
            scan, dpi = pdf.read_page(stream, page, _check_size)
            return replace(_decoded(scan, 1, (dpi, dpi), fit, digested), read_whole=read_whole)
        try:
            image = _read_with_pillow(stream, fit, digested)
        except Exception:
            if not (stripped := _stripped(stream, kind)):
                raise
            image = _read_with_pillow(stripped, fit, digested)
        return replace(image, jpeg=path if kind == "JPEG" else None, read_whole=read_whole)


def from_pillow(image: Image.Image, fit: Size | None = None) -> LoadedImage:
    """As `read_image`, for an upright image that is in memory."""
    return replace(_fitted(image, 1, None, fit), read_whole=partial(from_pillow, image))


def shrunk(image: LoadedImage, box: Size | None) -> LoadedImage | None:
    """The image fitted to another box, or None if that takes more pixels than it holds."""
    height, width = fitted_size(image.size, box) if box else image.size
    if height > len(image.pixels):
        return None
    stored = Image.fromarray(image.pixels)
    return replace(image, pixels=np.asarray(_resized(stored, (width, height), stored.size)))


def image_size(path: Path) -> Size:
    """The size that `read_image` would report, without decoding where the format allows."""
    with _open_file(path) as (stream, kind, index):
        if kind == "TIFF":
            with tiff.open_tiff(stream) as container:
                page = tiff.page_at(container, index)
                return _displayed((page.imagewidth, page.imagelength), tiff.orientation(page))
        if kind == "PDF":
            return _displayed(pdf.read_page(stream, index, _check_size)[0].size, 1)
        must_load = kind == "PNG" and png_may_have_exif(stream)  # it may follow the pixels
    with open_image(path) as file:
        if must_load:
            file.load()
        return _displayed(file.size, tags.orientation(file))


def count_pages(path: Path) -> int:
    """A JPEG or a PNG is never opened, so large batches stay quick."""
    suffix = path.suffix.lower()
    if (suffix in image_extensions() and suffix not in TIFF_SUFFIXES) or not path.is_file():
        return 1
    with _open_file(path) as (stream, kind, _):
        if kind == "TIFF":
            with tiff.open_tiff(stream) as container:
                return tiff.count_pages(container)
        return pdf.count_pages(stream) if kind == "PDF" else 1


def fitted_size(size: Size, box: Size) -> Size:
    scale = min(box[0] / size[0], box[1] / size[1], MAX_ENLARGEMENT)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@contextmanager
def open_image(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Open a file with Pillow, as labels are. Any decoding error becomes a `BadFileError`."""
    with _open_file(path) as (stream, kind, _):
        try:
            file = _open_with_pillow(stream)
        except Exception:
            if not (stripped := _stripped(stream, kind)):
                raise
            file = _open_with_pillow(stripped)
        with file:
            yield file


def is_image_file(path: Path) -> bool:
    """Whether a file is meant as an image, even one that is damaged or in an unread format.

    Only a file with an unusual extension, or none, is opened. A hidden file never is an image.
    """
    if is_image_name(path.name):
        return True
    if path.name.startswith(".") or OTHER_FILES.fullmatch(path.suffix.lower()):
        return False
    try:
        if not path.is_file():  # reading a pipe would block
            return False
        with path.open("rb") as stream:
            return is_vrt(path) or sniff(stream.read(HEAD)) is not None
    except OSError:
        return True  # it may be one, so it is to get a failed row


def is_image_name(name: str) -> bool:
    """Whether a file of this name is meant as an image, even one in a format that is not read."""
    return name.find(".") > 0 and "." + name.rpartition(".")[2].lower() in image_extensions()


def encode_png(array: np.ndarray) -> bytes:
    """(H, W) uint8 or uint16 labels, or (H, W, 3) uint8 RGB, as a PNG."""
    if array.ndim == 3:
        return cv2.imencode(".png", cv2.cvtColor(array, cv2.COLOR_RGB2BGR))[1].tobytes()
    return encode_labels(array)


@contextmanager
def _open_file(path: Path) -> Iterator[tuple[IO[bytes], str | None, int]]:
    """Yield the file, its format and the page. What a decoder raises becomes a `BadFileError`."""
    file, page = page_of(path)
    try:
        with file.open("rb") as stream:
            kind = sniff(head := stream.read(HEAD))
            name = UNREAD_EXTENSIONS.get(path.suffix.lower()) if kind in (None, "TIFF") else kind
            if name in UNREAD_EXTENSIONS.values():
                raise ValueError(f"{name} is not supported; export TIFF or JPEG")
            if not head:
                raise ValueError("the file is empty")
            if is_vrt(path):
                raise ValueError("a VRT is read only as a field's mosaic; save it as a GeoTIFF")
            if page and kind not in ("TIFF", "PDF"):
                raise ValueError(f"{file.name} has no pages")
            stream.seek(0)
            yield stream, kind, page
    except PlantsegError:
        raise
    except BandError as error:
        raise BadFileError(f"{path} {error}") from error
    except Image.DecompressionBombError as error:
        limit = f"{MAX_PIXELS // 10**6} megapixels"
        raise BadFileError(f"cannot read {path}: it is over the limit of {limit}") from error
    except UnidentifiedImageError as error:
        raise BadFileError(f"cannot read {path}: not an image, or a damaged one") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadFileError(f"cannot read {path}: {cause}") from error
    except MemoryError as error:
        raise BadFileError(f"cannot read {path}: there is not enough memory for it") from error
    except Exception as error:  # decoders trip over a damaged header in any way
        raise BadFileError(f"cannot read {path}: it is damaged ({error!r})") from error


def _open_with_pillow(stream: IO[bytes]) -> ImageFile.ImageFile:
    file = Image.open(stream, formats=pillow_formats())
    _check_size(*file.size)
    return file


def _check_size(width: int, height: int) -> None:
    if int(width) * int(height) > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not width or not height:
        raise UnidentifiedImageError


def _stripped(stream: IO[bytes], kind: str | None) -> BytesIO | None:
    """The file without its metadata, which may be all that is damaged. None if it has none."""
    if kind not in ("JPEG", "PNG"):
        return None
    stream.seek(0)
    stripped = without_metadata(content := stream.read())
    return BytesIO(stripped) if len(stripped) < len(content) else None


def _read_with_pillow(stream: IO[bytes], fit: Size | None, digested: bool = False) -> LoadedImage:
    with _open_with_pillow(stream) as file:
        deep = decode_deep(file, stream)
        # A PNG's EXIF may follow its pixels, and a TIFF turns itself as it loads.
        is_png = file.format == "PNG" and (deep is None or png_may_have_exif(stream))
        if is_png or (file.format == "TIFF" and deep is None):
            file.load()
        orientation = 1 if file.format == "TIFF" else tags.orientation(file)
        dpi, shot = tags.tagged_dpi(file), read_shot(file)
        stored = file if deep is None else deep
        if fit and file.format == "JPEG" and file.info.get("progressive"):
            stored = _progressive(file, stream, orientation, fit)
        return replace(_decoded(stored, orientation, dpi, fit, digested), shot=shot)


def _decoded(
    stored: Image.Image, orientation: int, dpi: Dpi, fit: Size | None, digested: bool
) -> LoadedImage:
    fitted = partial(_fitted, stored, orientation, dpi)
    image = fitted(fit)
    return replace(image, digest=_digest(fitted(None) if fit else image)) if digested else image


def _digest(image: LoadedImage) -> str:
    state = hashlib.sha256(repr(image.size).encode())
    state.update(np.ascontiguousarray(image.pixels).data)
    if image.opaque is not None:
        state.update(np.packbits(image.opaque).data)
    return state.hexdigest()[:32]


def _progressive(file: Any, stream: IO[bytes], orientation: int, fit: Size) -> Image.Image:
    """A progressive JPEG, with only the scans that it needs to fill the box."""
    size = _displayed(file.size, orientation)
    if max(size) < LEAST_REDUCTION * max(fitted_size(size, fit)):
        return file
    tables = {component: file.quantization.get(n) for component, _, _, n in file.layer}
    stream.seek(0)
    content = without_fine_scans(stream.read(), {k: table for k, table in tables.items() if table})
    return _open_with_pillow(BytesIO(content))


def _read_tiff(stream: IO[bytes], index: int, fit: Size | None) -> LoadedImage:
    with tiff.open_tiff(stream) as container:
        page = tiff.page_at(container, index)
        _check_size(page.imagewidth, page.imagelength)
        if tiff.is_ordinary(page):
            with suppress(Exception):  # tifffile skips damaged tags, and says more of the rest
                return _read_with_pillow(stream, fit)
        return _fitted(tiff.decode_page(page), tiff.orientation(page), tiff.tagged_dpi(page), fit)


def _fitted(stored: Image.Image, orientation: int, dpi: Dpi, fit: Size | None) -> LoadedImage:
    size = _displayed(stored.size, orientation)
    height, width = fitted_size(size, fit) if fit else size
    target = (height, width) if orientation in SIDEWAYS else (width, height)

    # A reduced JPEG ends in part of a pixel; `box` keeps the mask in register with the scan.
    _, box = stored.draft(None, target) or (None, None)
    image, alpha = _to_rgb(stored)
    decoded = _upright(image.convert("L"), orientation) if fit else None
    pixels = _upright(_resized(image, target, box[2:] if box else image.size), orientation)
    opaque = None if alpha is None else _upright(alpha, orientation) > 127
    dpi = dpi if dpi and all(1 < value < np.inf for value in dpi) else None
    return LoadedImage(pixels, size, opaque, dpi, decoded)


def _resized(
    image: Image.Image, target: tuple[int, int], extent: tuple[float, float]
) -> Image.Image | np.ndarray:
    """Scale the first `extent` of an image to `target`. Each is a width and a height."""
    ratios = np.divide(extent, target)
    if ratios.min() <= 1 or image.width * image.height < SLOW_TO_RESIZE:
        return image.resize(target, Image.Resampling.BICUBIC, (0, 0, *extent), reducing_gap=2.0)
    factors = np.ceil(ratios / 2).astype(int)
    ratios /= factors
    pixels = np.asarray(image.reduce(tuple(factors.tolist())) if factors.max() > 1 else image)
    # This blur makes OpenCV's bicubic agree with Pillow's, in a fifth of the time.
    across, down = (np.array([side, 1 - 2 * side, side]) for side in (ratios - 1) / 4)
    smooth = cv2.sepFilter2D(pixels, -1, across, down, borderType=cv2.BORDER_REPLICATE)
    small = cv2.resize(
        smooth, None, fx=1 / ratios[0], fy=1 / ratios[1], interpolation=cv2.INTER_CUBIC
    )
    return np.ascontiguousarray(small[: target[1], : target[0]])


def _to_rgb(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The image composited on white, and the alpha channel if any pixel is transparent."""
    if not image.has_transparency_data:
        return (image if image.mode == "RGB" else image.convert("RGB")), None
    rgba = image.convert("RGBA")
    alpha = rgba.getchannel("A")
    on_white = Image.new("RGB", image.size, "white")
    on_white.paste(rgba, mask=alpha)
    return on_white, (None if alpha.getextrema() == (255, 255) else alpha)


def upright(image: Image.Image) -> Image.Image:
    """The image as its EXIF has it displayed. A TIFF turns itself as it loads."""
    image.load()
    turn = EXIF_TURNS.get(tags.orientation(image))
    return image if turn is None else image.transpose(turn)


def _displayed(stored: tuple[int, int], orientation: int) -> Size:
    """`stored` is a width and a height."""
    return stored if orientation in SIDEWAYS else (stored[1], stored[0])


def _upright(image: Image.Image | np.ndarray, orientation: int) -> np.ndarray:
    if orientation not in EXIF_TURNS:
        return np.asarray(image)
    stored = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    return np.asarray(stored.transpose(EXIF_TURNS[orientation]))
