"""An image is known by its pixels, whatever its file is called and however it is tagged."""

import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from plantseg.errors import BadFileError
from plantseg.io.images.content import pixel_digest
from plantseg.io.images.files import files_of
from plantseg.io.images.pages import file_of, page_of
from plantseg.io.images.read import LoadedImage
from plantseg.runtime.files import file_digest, json_digest, stamp

Load = Callable[[], LoadedImage] | None


@dataclass(frozen=True)
class FileIdentity:
    stamp: list[int]  # while it holds, nothing is hashed
    file: str  # the digest of its bytes, which spares a mere copy from being decoded
    pixels: str | None = None  # None until they are looked at, and "" if they cannot be read
    alias: str | None = None  # another digest, under which review.csv may list the image
    version: str | None = None  # of its address, if it was fetched

    @property
    def digests(self) -> list[str]:
        return list(filter(None, [self.pixels, self.alias, self.file]))

    @property
    def digest(self) -> str:
        return self.pixels or self.file

    def same_image(self, other: "FileIdentity") -> bool:
        return not set(self.digests).isdisjoint(other.digests)

    def continuing(self, known: "FileIdentity | None") -> "FileIdentity":
        """With the alias that the same image was known by."""
        if known and known.alias and known.same_image(self):
            return replace(self, alias=known.alias)
        return self


def source_stamp(path: Path) -> list[int]:
    """Files from one archive may share a size and a time, so it takes the inode to see a swap."""
    stamps = []
    for status in map(Path.stat, files_of(path)):
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is not a regular file")
        stamps += [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    return stamps


def is_untouched(path: Path, known: FileIdentity) -> bool:
    try:
        return known.stamp == source_stamp(path)
    except OSError:
        return False


def identify(path: Path, known: FileIdentity | None = None, loaded: Load = None) -> FileIdentity:
    """What the file holds now. `loaded` reads it `digested`, if it is to be read anyway."""
    try:
        status = source_stamp(path)
        if known and known.stamp == status and known.pixels is not None:
            return known
        (own, page), others = page_of(path), files_of(path)[1:]
        file = file_digest(own)
        if page or others:
            file = json_digest([file, page, *map(file_digest, others)])
    except OSError as error:
        raise BadFileError(f"cannot read {path}: {error.strerror}") from error
    if known and known.file == file and known.pixels:
        return replace(known, stamp=status)
    pixels = pixel_digest(path, loaded) or ""
    if others:  # a VRT has no pixels of its own
        pixels = json_digest([pixels or file_digest(own), *map(pixel_digest, others)])
    return FileIdentity(status, file, pixels).continuing(known)


def holds(path: Path, known: FileIdentity) -> bool:
    """Whether the file still shows the image that is known."""
    try:
        return is_untouched(path, known) or known.same_image(identify(path, known))
    except BadFileError:
        return False


class Identities:
    """Those of a batch's images. One that is asked for before its turn is hashed only once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._seen: dict[str, FileIdentity] = {}

    def of(self, image: str, known: FileIdentity | None = None, load: Load = None) -> FileIdentity:
        """With `load`, the image is being worked on, and will not be asked for again."""
        now = identify(self._root / image, self._seen.pop(image, known), load).continuing(known)
        if not load:
            self._seen[image] = now
        return now

    def is_untouched(self, image: str, known: FileIdentity) -> bool:
        return is_untouched(self._root / image, known)

    def is_probably(self, image: str, known: FileIdentity) -> bool:
        """A guess that reads nothing: a file of another size is new, or has other tags."""
        return (stamp(file_of(self._root / image)) or [])[:1] == known.stamp[:1]

    def holds(self, image: str, known: FileIdentity) -> bool:
        try:
            return self.is_untouched(image, known) or known.same_image(self.of(image, known))
        except BadFileError:
            return False

    def has_any(self, images: Iterable[str], known: FileIdentity) -> bool:
        """Whether one of them is the known image. Only files of its size are read."""
        return any(self.is_probably(x, known) and self.holds(x, known) for x in images)

    def remember(self, image: str, known: FileIdentity) -> None:
        """Its record is about to be discarded, and review.csv may know it by its alias."""
        if known.alias:
            self._seen.setdefault(image, known)
