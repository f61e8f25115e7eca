"""Read the scans in a PDF, each at the resolution that it was scanned at."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from PIL import Image

from plantseg.io.images.pages import check_page_count

POINTS_PER_INCH = 72
LEAST_SHARE = 0.5  # of a page with text, that pictures must cover for it to be a scan

_lock = threading.Lock()  # PDFium serves one thread at a time, even on different files


class _Picture(NamedTuple):
    box: tuple[float, float, float, float]  # left, bottom, right and top, in points
    area: float  # in square points
    scale: float  # pixels to a point


def count_pages(stream: IO[bytes]) -> int:
    """None of them count in a document that has no scan at all."""
    with _opened(stream) as document:
        has_scan = any(_scan_on(page) for page in document)
        return len(document) if has_scan else 0


def read_page(
    stream: IO[bytes], index: int, check_size: Callable[[int, int], None]
) -> tuple[Image.Image, float]:
    """The scan as it is displayed, without the page's margins, and its dots to an inch.

    It is rendered, not extracted, as scanners may cut it into strips or layers.
    """
    with _opened(stream) as document:
        if index >= len(document):
            raise ValueError("the PDF has no such page")
        if not (pictures := _scan_on(page := document[index])):
            raise ValueError("this page of the PDF is no scan; export it as TIFF or JPEG")
        left, bottom, right, top = zip(*(picture.box for picture in pictures), strict=True)
        shown = page.get_bbox()
        low = max(min(left), shown[0]), max(min(bottom), shown[1])
        page.set_cropbox(*low, min(max(right), shown[2]), min(max(top), shown[3]))
        page = document[index]  # a page takes its size as it is loaded
        # A stamp or a logo may be finer than the scan.
        largest = max(picture.area for picture in pictures)
        scale = max(picture.scale for picture in pictures if 2 * picture.area > largest)
        width, height = (round(side * scale) for side in page.get_size())
        check_size(width, height)
        # PDFium rounds the size up.
        fitting = min(width / page.get_width(), height / page.get_height()) * (1 - 1e-9)
        bitmap = page.render(fitting, draw_annots=False)
        try:
            return bitmap.to_pil(), round(scale * POINTS_PER_INCH, 2)
        finally:
            bitmap.close()


@contextmanager
def _opened(stream: IO[bytes]) -> Iterator[Any]:
    """PDFium's errors are `RuntimeError`s."""
    import pypdfium2

    with _lock:
        document = pypdfium2.PdfDocument(stream)
        try:
            check_page_count(len(document))
            yield document
        finally:
            document.close()


def _scan_on(page: Any) -> list[_Picture]:
    """The page's pictures, unless they only illustrate its text."""
    from pypdfium2 import raw

    pictures = list(map(_placed, page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])))
    is_filled = sum(own.area for own in pictures) > LEAST_SHARE * math.prod(page.get_size())
    has_text = any(True for _ in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
    return pictures if is_filled or not has_text else []


def _placed(image: Any) -> _Picture:
    matrix, form = image.get_matrix(), image.container
    while form is not None:
        matrix, form = matrix.multiply(form.get_matrix()), form.container
    sides = math.hypot(matrix.a, matrix.b), math.hypot(matrix.c, matrix.d)
    scales = (
        pixels / side for pixels, side in zip(image.get_px_size(), sides, strict=True) if side
    )
    return _Picture(matrix.on_rect(0, 0, 1, 1), math.prod(sides), max(scales, default=0))
