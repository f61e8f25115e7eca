"""Name the pages of a TIFF or a PDF. The first has the file's name, and the next `a@page2.tif`."""

import os
import posixpath
import re
from pathlib import Path

PAGE = re.compile(r"(.+)@page([2-9]|[1-9][0-9]{1,5})(\.[^.]*)?", re.S)
MAX_PAGES = 1000


def check_page_count(count: int) -> None:
    if count > MAX_PAGES:
        raise ValueError(f"it has over {MAX_PAGES:,} pages; split it")


def page_name(name: str, index: int) -> str:
    """`index` counts from 0."""
    stem, extension = posixpath.splitext(name)
    return f"{stem}@page{index + 1}{extension}" if index else name


def page_of(path: Path) -> tuple[Path, int]:
    """The file that holds an image, and the page's index in it. A real file is its own."""
    match = PAGE.fullmatch(path.name)
    if match is None or os.path.lexists(path):
        return path, 0
    return path.with_name(match[1] + (match[3] or "")), int(match[2]) - 1


def file_of(path: Path) -> Path:
    return page_of(path)[0]
