"""The records of predicted images, each of which knows its image by content."""

import stat
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from plantseg.errors import BadFileError
from plantseg.runtime.files import file_digest, stamp
from plantseg.store.folder import Store
from plantseg.store.job import job_key
from plantseg.store.journal import Record

IMAGE = "image"  # the kind of unit
# The size of such a file says next to nothing about its content.
UNCOMPRESSED = (".tif", ".tiff", ".bmp", ".ppm", ".pgm")


class FileIdentity(TypedDict):
    digest: str | None  # None in a folder of format 1
    stamp: list[int]  # size and modification time first; while it holds, nothing is hashed


class ImageData(TypedDict):
    """The `data` of an image's record."""

    source: FileIdentity
    layers: dict[str, str]  # the name of each layer's file
    # Its `name`, `hash`, `backend`, `device` and `precision`, and any model that ran `instead`.
    model: dict[str, Any]
    measurements: list[str]
    mosaic: str | None  # for a mosaic, a digest of the options that its rows depend on
    tables: dict[str, list[dict[str, Any]]]
    long_tables: NotRequired[list[str]]  # those of a mosaic that are in files of their own
    dpi: list[float] | None
    own_scale: NotRequired[float | None]  # the metadata's mm to a pixel, if it was resampled by it
    resolution: NotRequired[int]  # a `Resolution`
    plots_on_map: NotRequired[list[list[float]]]  # as `Overview.outline` gives them
    allow_coarse: NotRequired[bool]
    optional: NotRequired[str | None]  # the layer that an option added


def source_stamp(path: Path) -> list[int]:
    """Files from one archive may share a size and a time, so it takes the inode to see a swap."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "it is not a regular file")
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def identify(path: Path, known: FileIdentity | None = None) -> FileIdentity:
    try:
        now = source_stamp(path)
        return (
            known
            if known and known["stamp"] == now
            else FileIdentity(digest=file_digest(path), stamp=now)
        )
    except OSError as error:
        raise BadFileError(f"cannot read {path}: {error.strerror}") from error


def same_content(known: FileIdentity, now: FileIdentity, path: Path) -> bool:
    if known["digest"]:
        return known["digest"] == now["digest"]
    # Format 1 kept only the size and the time, and a plain copy changes the time.
    compared = 2 if path.suffix.lower() in UNCOMPRESSED else 1
    return known["stamp"][:compared] == now["stamp"][:compared]


def content_keys(source: FileIdentity) -> list[str]:
    """What to look an image up by under another name: its digest, or format 1's size and time."""
    return [*filter(None, [source["digest"]]), str(source["stamp"][:2])]


def changed_alone(record: Record, now: FileIdentity, folder: Path) -> bool:
    """Whether an image of format 1 has a new time that no copy of the whole project explains."""
    known = record.data["source"]
    if known["digest"] or known["stamp"][:2] == now["stamp"][:2]:
        return False
    times = [
        ((stamp(folder / name) or [])[:2], written.stamp) for name, written in record.files.items()
    ]
    return not times or any(time == recorded for time, recorded in times)


def describes(record: Record, path: Path) -> bool:
    """Whether the record was made from the content that `path` has now."""
    known = record.data.get("source")
    try:
        return known is not None and same_content(known, identify(path, known), path)
    except BadFileError:
        return False


def corrected_layers(store: Store, record: Record) -> list[str]:
    names = {k: name for k, name in record.data.get("layers", {}).items() if name in record.files}
    seen = {layer: store.inspect(name, record.files[name]) for layer, name in names.items()}
    return [layer for layer, written in seen.items() if written and written.edit]


def is_current(store: Store, record: Record) -> bool:
    """Whether its labels are the present job's or a person's, and not an earlier job's."""
    return record.key == job_key(store.job or {}) or bool(corrected_layers(store, record))
