"""Find the image file that a record means. Tools record paths as they were on another machine."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

from plantseg.datasets.annotations import Annotated
from plantseg.io.images.read import is_image_name
from plantseg.io.names import NameIndex, in_common, plain, without_extension
from plantseg.task.labels import IMAGES

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts one before each name


class Locator:
    def __init__(self, images: Collection[Path]) -> None:
        self._folders = {path.parent for path in images}
        self._index = NameIndex((key, path) for path in images for key in _own_keys(path.name))

    def candidates(self, record: Annotated) -> list[Path]:
        """The images that fit best: none, one, or several that nothing tells apart."""
        parts, home = _parts(record), record.file.parent
        # A file that is named after an image beside it was renamed with it, whatever it says.
        if record.is_sidecar and _stem(parts[-1]) != plain(record.file.stem):
            namesakes = self._index.find([f"stem/{plain(record.file.stem)}"])
            if beside := [path for path in namesakes if path.parent == home]:
                return beside
        found = self._index.find(_keys(parts[-1]))
        if not found and record.is_sidecar:
            found = self._index.find(_keys(record.file.stem))
        if record.folder and record.folder in self._folders:
            found = [path for path in found if path.parent == record.folder]
        elif home in self._folders and ".." not in parts:
            # It lies among its images, so a namesake elsewhere is not the one.
            found = [path for path in found if path.is_relative_to(home)]
        if len(found) < 2:
            return found
        by_likeness = defaultdict(list)
        for path in found:
            by_likeness[likeness(record, path)].append(path)
        return by_likeness[max(by_likeness)]


def likeness(record: Annotated, path: Path) -> tuple[bool, bool, int, int, bool, bool, int]:
    """First how alike the paths end, then how near the image lies to the label file.

    CVAT keeps the images of `instances_train.json` in `images/train/`, which settles the rest.
    """
    *folders, name = _parts(record)
    return (
        record.is_sidecar and record.file.with_suffix("") == path.with_suffix(""),
        plain(name) == plain(path.name),
        in_common(folders[::-1], path.parent.parts[::-1]),
        in_common(record.file.parent.parts, path.parent.parts),
        record.file.stem.partition("_")[2] in path.parts,
        IMAGES in path.parts,
        -len(path.parts),
    )


def _own_keys(name: str) -> list[str]:
    return [f"name/{plain(name)}", f"stem/{_stem(name)}", f"loose/{_loose(name)}"]


def _keys(name: str) -> list[str]:
    """From the name as it is, to what an upload or a change of format may have made of it."""
    uploaded = UPLOAD_PREFIX.sub("", unquote(name))
    exact = [f"name/{plain(name)}", f"stem/{_stem(name)}", f"name/{plain(uploaded)}"]
    return [*exact, f"stem/{_stem(uploaded)}", f"loose/{_loose(name)}", f"loose/{_loose(uploaded)}"]


def _stem(name: str) -> str:
    return plain(without_extension(name) if is_image_name(name) else name)


def _loose(name: str) -> str:
    """As a web server stores it: with underscores for spaces, and no other marks."""
    return re.sub(r"[^-\w.]", "", _stem(name).replace(" ", "_"))


def _parts(record: Annotated) -> list[str]:
    return re.split(r"[\\/]", record.image)
