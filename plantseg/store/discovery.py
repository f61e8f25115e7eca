"""Which files are inputs, and what each is called in tables and outputs."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from plantseg.errors import UsageError
from plantseg.io.images.files import images_in
from plantseg.io.images.read import is_image_file, is_image_name
from plantseg.io.names import without_extension
from plantseg.io.tables.darwin_core import DESCRIPTOR
from plantseg.remote.listing import LIST_SUFFIXES, Source
from plantseg.runtime.files import BOOKKEEPING, JOB_RECORD, absolute, relative, stamp
from plantseg.store.folder import Store

log = logging.getLogger(__name__)

# What archivers and network drives leave among users' files.
LITTER_FOLDERS = {"__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}
MAPS_FOLDER = "maps"  # inside an output folder, for a GIS


class Inputs(NamedTuple):
    root: Path  # the folder that holds them all; relative, unless the user gave an absolute path
    images: list[str]  # paths from there, sorted
    unreadable: dict[str, str]  # folders and links that cannot be followed, each with its error


def are_remote(inputs: Sequence[Source]) -> bool:
    """Whether they are addresses, or lists of them. Among images, a table is only passed over."""
    files = [x for x in inputs if isinstance(x, Path)]
    local = next((path for path in files if not _is_list(path)), None)
    if local and len(files) < len(inputs):
        problem = "is on this machine" if local.exists() else "does not exist"
        raise UsageError(f"{local} {problem}; give addresses a run of their own")
    return local is None


def _is_list(path: Path) -> bool:
    """An unpacked archive counts, unless it has come with its images."""
    if not path.is_dir():
        return path.is_file() and (path.suffix.lower() in LIST_SUFFIXES or path.name == DESCRIPTOR)
    images = walk_files(path, is_image_name, None, on_error=lambda *_: None, by_content=True)
    return os.path.isfile(path / DESCRIPTOR) and not any(images)  # noqa: PTH113 - it may be locked


def find_inputs(inputs: Sequence[Path], out: Path) -> Inputs:
    paths = [absolute(path) for path in inputs]
    for given, path in zip(inputs, paths, strict=True):
        if not path.exists():
            raise UsageError(f"{given} does not exist")
        if path.drive != paths[0].drive:
            raise UsageError(f"{inputs[0]} and {given} are on different drives; run each alone")
    top = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    root = top if any(path.is_absolute() for path in inputs) else Path(relative(top, Path()))
    names: set[str] = set()
    unreadable: dict[str, str] = {}

    def note(path: Path, error: str) -> None:
        unreadable[relative(path, root)] = error

    for path in paths:
        if path.is_dir():
            prefix = _prefix(path, top)
            found = walk_files(root / prefix, is_image_name, out, on_error=note, by_content=True)
            if len(paths) > 1 and (path / JOB_RECORD).exists():  # as `sheets/*` may bring
                found = filterfalse(Store(path).wrote, found)
            names.update(prefix + name for name in found)
        elif len(paths) == 1 or is_image_file(path):  # `sheets/*` brings notes.txt too
            names.add(path.relative_to(top).as_posix())
    inside = any(absolute(out).is_relative_to(path) for path in paths)
    if inside and out.is_dir() and not (out / JOB_RECORD).exists() and any(walk_images(out)):
        log.warning("The images in %s are not taken as inputs, since it is --out.", out)
    if not (images := images_in(root, names)):
        problem = next(iter(unreadable.values()), None)
        raise UsageError(problem or f"no images found in {', '.join(map(str, inputs[:3]))}")
    return Inputs(root, images, unreadable)


def walk_images(root: Path, skip: Path | None = None, enter: Collection[str] = ()) -> Iterator[str]:
    return walk_files(root, is_image_name, skip, enter)


def _refuse(_: Path, error: str) -> None:
    raise UsageError(error)


def walk_files(
    root: Path,
    wanted: Callable[[str], bool],
    skip: Path | None,
    enter: Collection[str] = (),
    on_error: Callable[[Path, str], None] = _refuse,
    by_content: bool = False,
) -> Iterator[str]:
    """Yield the relative paths of the wanted files, outside `skip`.

    In an output folder below `root`, the files that plantseg wrote are left out, unless the
    folder's name is in `enter`. Anything else in it is the user's. With `by_content`, an image
    is wanted whatever its name.
    """
    visited = {os.path.realpath(path) for path in (root, skip) if path}
    stores: dict[Path, Store | None] = {}

    def cannot_list(error: OSError) -> None:
        on_error(Path(error.filename), f"cannot list {error.filename}: {error.strerror}")

    for folder, subfolders, files in os.walk(root, onerror=cannot_list, followlinks=True):
        here = Path(folder)
        is_output = here != root and BOOKKEEPING in subfolders and here.name.casefold() not in enter
        try:
            store = stores[here] = Store(here) if is_output else stores.get(here.parent)
        except UsageError as error:
            on_error(here, str(error))
            subfolders.clear()
            continue
        if not is_output and BOOKKEEPING in subfolders and MAPS_FOLDER in subfolders:
            subfolders.remove(MAPS_FOLDER)
        # A folder goes by its own name rather than a link's, and is entered once.
        candidates = sorted(subfolders, key=lambda name: (os.path.islink(here / name), name))  # noqa: PTH114
        subfolders.clear()
        for name in candidates:
            place = os.path.realpath(here / name)
            if not (name.startswith(".") or name in LITTER_FOLDERS or place in visited):
                visited.add(place)
                subfolders.append(name)
        prefix = _prefix(here, root)
        for name in sorted(files):
            if wanted(name) or (by_content and is_image_file(here / name)):
                if not (store and store.wrote(relative(here / name, store.folder))):
                    yield prefix + name
            elif on_error is not _refuse and not name.startswith(".") and not stamp(here / name):
                on_error(here / name, f"cannot follow {here / name}; is its disk plugged in?")


def output_stems(names: Sequence[str]) -> dict[str, str]:
    """Each name less its extension, except where two would then collide: `1.jpg` and `1.tif`."""
    stems = {name: without_extension(name) for name in names}
    while True:
        # Some file systems ignore case.
        uses = Counter(stem.casefold() for stem in stems.values())
        clashes = [
            name for name, stem in stems.items() if uses[stem.casefold()] > 1 and stem != name
        ]
        if not clashes:
            return stems
        stems.update({name: name for name in clashes})


def _prefix(folder: Path, root: Path) -> str:
    return "" if folder == root else folder.relative_to(root).as_posix() + "/"
