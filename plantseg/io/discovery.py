"""Which files are inputs, and what each is called in tables and outputs."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.io.images import is_image_name
from plantseg.io.names import without_extension
from plantseg.runtime.files import JOB_RECORD, absolute

log = logging.getLogger(__name__)

# What archivers and network drives leave among users' files.
LITTER_FOLDERS = {"__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}
MAPS_FOLDER = "maps"  # inside an output folder, for a GIS


def find_inputs(inputs: Sequence[Path], out: Path) -> tuple[Path, list[str]]:
    """The folder that holds all of `inputs`, and each image's path from there, sorted."""
    paths = [absolute(path) for path in inputs]
    for given, path in zip(inputs, paths, strict=True):
        if not path.exists():
            raise UsageError(f"{given} does not exist")
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    names: set[str] = set()
    for path in paths:
        if path.is_dir():
            prefix = _prefix(path, root)
            names.update(prefix + name for name in walk_images(path, skip=out))
        elif is_image_name(path.name) or len(paths) == 1:  # `sheets/*` brings notes.txt too
            names.add(path.relative_to(root).as_posix())
    if not names:
        raise UsageError(f"no images found in {', '.join(str(path) for path in inputs[:3])}")
    return root, sorted(names)


def walk_images(root: Path, skip: Path | None = None, enter: Collection[str] = ()) -> Iterator[str]:
    return walk_files(root, is_image_name, skip, enter)


def walk_files(
    root: Path, wanted: Callable[[str], bool], skip: Path | None, enter: Collection[str] = ()
) -> Iterator[str]:
    """Relative paths of the wanted files, outside `skip`.

    Folders that plantseg has written images into are left out too, unless named in `enter`.
    """
    visited = {root.resolve(), *([skip.resolve()] if skip else [])}

    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot list {error.filename}: {error.strerror}")

    for folder, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        # A folder goes by its own name rather than a link's, and is entered once.
        candidates = sorted(subfolders, key=lambda name: ((here / name).is_symlink(), name))
        subfolders.clear()
        for name in candidates:
            place = (here / name).resolve()
            if name.startswith(".") or name in LITTER_FOLDERS or place in visited:
                continue
            if name.casefold() not in enter and _holds_output_images(place):
                log.info("Passing over %s, which plantseg wrote.", here / name)
                continue
            visited.add(place)
            subfolders.append(name)
        prefix = _prefix(here, root)
        yield from (prefix + name for name in sorted(files) if wanted(name))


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


def _holds_output_images(folder: Path) -> bool:
    if folder.name == MAPS_FOLDER and (folder.parent / JOB_RECORD).exists():
        return True
    try:
        command = json.loads((folder / JOB_RECORD).read_bytes())["job"]["command"]
    except (OSError, ValueError, KeyError):
        return False
    return command not in ("eval", "count-leaves")


def _prefix(folder: Path, root: Path) -> str:
    return "" if folder == root else folder.relative_to(root).as_posix() + "/"
