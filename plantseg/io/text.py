"""Read a user's file, and decode its text. No encoding is ever guessed."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO

from plantseg.errors import UsageError

UTF8 = "utf-8"
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
SIGNATURE = 12  # characters; binary formats have a NUL among them
# How R, pandas, databases and spreadsheets write that there is no value. `Na` is sodium.
MISSING = re.compile(r"|NA|N/A|n/a|NaN|nan|NULL|null|#N/A|#[A-Z/0]+[!?]")
EITHER_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}")  # a thousand times more in some countries
MAX_BYTES = 2 * 10**9  # for a file that is read into memory
LONGEST_LINE = 50 * 10**6  # characters, in one that is not


def decode(content: bytes, path: Path, encoding: str | None = None) -> str:
    """By the byte order mark, or else by `encoding`, which is the value of `--encoding`.

    A file to which that option does not apply has None, and must be UTF-8.
    """
    with _codec(content, path, encoding) as codec:
        return _cleaned(_if_text(content.decode(codec)))


def decode_lines(
    stream: IO[bytes], path: Path, encoding: str | None, newline: str | None
) -> Iterator[str]:
    """As `decode`, for a file of any size. `newline` is that of `open`."""
    with _codec(stream.read(len(codecs.BOM_UTF8)), path, encoding) as codec:
        stream.seek(0)
        with TextIOWrapper(stream, codec, newline=newline) as text:
            line = _if_text(text.readline(LONGEST_LINE))
            while line:
                if len(line) == LONGEST_LINE:
                    raise UsageError(f"{path} has a line of over {LONGEST_LINE:,} characters")
                yield _cleaned(line)
                line = text.readline(LONGEST_LINE)


@contextmanager
def _codec(start: bytes, path: Path, encoding: str | None) -> Iterator[str]:
    marked = (name for mark, name in BYTE_ORDER_MARKS.items() if start.startswith(mark))
    codec = next(marked, encoding or UTF8)
    advice = "save it as UTF-8"
    if encoding:
        advice += ", or give its --encoding, such as cp1252 for Excel's CSV in Western Europe"
    try:
        yield codec
    except LookupError:
        raise UsageError(f"{codec!r} is not an encoding; {path} cannot be read with it") from None
    except UnicodeError as error:
        raise UsageError(f"{path} is not text in {codec.upper()}; {advice}") from error


def _if_text(start: str) -> str:
    if "\0" in start[:SIGNATURE]:
        raise UnicodeError
    return start


def _cleaned(text: str) -> str:
    """Databases pad fields with NUL, and text pasted from the web brings no-break spaces."""
    return text.replace("\0", "").replace("\xa0", " ")


def parse_number(cell: str) -> float:
    """With a decimal point or comma. Raises `ValueError`, as for `1,200`."""
    if EITHER_COMMA.fullmatch(cell):
        raise ValueError(f"the comma in {cell!r} may mark thousands or decimals; use a point")
    try:
        return float(cell.removeprefix("'").replace(",", "."))
    except ValueError:
        raise ValueError(f"{cell[:40]!r} is not a number") from None


def read_whole(path: Path, limit: int = MAX_BYTES) -> bytes:
    """The file's bytes. One of over `limit` bytes is refused unread."""
    if path.is_file() and path.stat().st_size > limit:
        raise UsageError(f"{path} is over the limit of {limit // 10**6:,} MB")
    return read_bytes(path)


def read_bytes(path: Path, limit: int = -1) -> bytes:
    """Up to `limit` bytes, or a `UsageError` that names the file."""
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
