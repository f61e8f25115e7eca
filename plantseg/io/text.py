"""Read a user's file, and decode its text. No encoding is ever guessed."""

import codecs
import re
from pathlib import Path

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


def decode(content: bytes, path: Path, encoding: str | None = None) -> str:
    """By the byte order mark, or else by `encoding`, which is the value of `--encoding`.

    A file to which that option does not apply has None, and must be UTF-8.
    """
    marked = (name for mark, name in BYTE_ORDER_MARKS.items() if content.startswith(mark))
    codec = next(marked, encoding or UTF8)
    advice = "save it as UTF-8"
    if encoding:
        advice += ", or give its --encoding, such as cp1252 for Excel's CSV in Western Europe"
    try:
        text = content.decode(codec)
    except LookupError:
        raise UsageError(f"{codec!r} is not an encoding; {path} cannot be read with it") from None
    except UnicodeError as error:
        raise UsageError(f"{path} is not text in {codec.upper()}; {advice}") from error
    if "\0" in text[:SIGNATURE]:
        raise UsageError(f"{path} is not text in {codec.upper()}; {advice}")
    # Databases pad fields with NUL, and text pasted from the web brings no-break spaces.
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
