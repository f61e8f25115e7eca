"""Decode a text file as editors and spreadsheets save it."""

from pathlib import Path

from plantseg.errors import UsageError

# Given every code page to choose from, the detector takes short French for Polish or Chinese.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MAX_CHAOS = 0.2  # charset-normalizer's measure of how garbled a decoding looks
SIGNATURE = 12  # characters; binary formats have a NUL among them


def decode(content: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes  # slow to import, and most runs read no text file

    matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=float("inf"))
    # Valid UTF-8 is no accident, so it outranks a Windows-1252 reading that scores better.
    best = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    garbled = best is None or (best.encoding == "cp1252" and best.chaos > MAX_CHAOS)
    if garbled or "\0" in str(best)[:SIGNATURE]:
        raise UsageError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    # Databases pad fields with NUL, and text pasted from the web brings no-break spaces.
    return str(best).replace("\0", "").replace("\xa0", " ")


def read_bytes(path: Path, limit: int = -1) -> bytes:
    """Up to `limit` bytes, or a `UsageError` that names the file."""
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
