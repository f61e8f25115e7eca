"""A file may hold several images, as pages, and a mosaic may be made of several files."""

import logging
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from PIL import Image

from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.band_files import band_files
from plantseg.io.images.pages import file_of, page_name
from plantseg.io.images.read import count_pages, read_image
from plantseg.io.images.vrt import files_in, is_vrt, read_vrt

log = logging.getLogger(__name__)


def files_of(image: Path) -> list[Path]:
    """The files that hold an image's pixels, its own first."""
    with suppress(OSError, ValueError):  # reading the image says what is wrong
        if is_vrt(image):
            return [image, *filter(Path.is_file, files_in(read_vrt(image)))]
        if bands := band_files(image):
            return [path for _, path in bands]
    return [file_of(image)]


def images_in(root: Path, files: Collection[str]) -> list[str]:
    """The names of the images that these files hold, sorted.

    Among other files, a PDF with no scan is passed over, and so is a VRT that joins nothing.
    """
    parts = {name: files_of(root / name)[1:] for name in files}
    ignored = {name for name in files if is_vrt(root / name) and len(parts[name]) < 2}
    joined = {os.path.realpath(part) for name in parts.keys() - ignored for part in parts[name]}
    images = []
    for name in sorted(files):
        if joined and os.path.realpath(root / name) in joined:
            continue
        pages = 0 if name in ignored else _pages(root / name)
        if not pages and len(files) > 1:
            log.warning("%s is passed over, as it holds no scan and joins no files.", name)
            continue
        later = [page_name(name, index) for index in range(1, pages)]
        if taken := [page for page in later if os.path.lexists(root / page)]:
            raise UsageError(f"{root / taken[0]} has the name of a page of {name}; rename it")
        images += [name, *later]
    return sorted(images)


def copy_name(image: str) -> str:
    """The name for `copy_image` to write."""
    return image + ".tif" if image.lower().endswith(".pdf") else image


def copy_image(image: Path, to: Path) -> None:
    """A page becomes a TIFF of its own, and any other file is copied as it is."""
    if file_of(image) == image and image.suffix.lower() != ".pdf" and count_pages(image) == 1:
        shutil.copyfile(image, to)
        return
    page = read_image(image)
    copy = Image.fromarray(page.pixels)
    if page.opaque is not None:
        copy.putalpha(Image.fromarray(page.opaque))
    copy.save(to, "TIFF", compression="tiff_adobe_deflate", dpi=page.dpi)


def _pages(path: Path) -> int:
    try:
        return count_pages(path)
    except BadFileError:
        return 1  # for its failed row
