"""The elevation models of a batch, and which of its mosaics each belongs to."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from plantseg.batch.options import Request
from plantseg.errors import BadFileError, UsageError
from plantseg.io.names import dates_in, in_common, plain
from plantseg.runtime.files import absolute, listed, relative
from plantseg.store.identity import source_stamp

log = logging.getLogger(__name__)


def without_elevations(request: Request, root: Path, images: Sequence[str]) -> list[str]:
    """A stitching program leaves them beside the mosaic, where they would be taken for another."""
    files = *listed(request.dsm), *listed(request.dtm)
    names = {relative(absolute(path), absolute(root)) for path in files}
    if not (others := [image for image in images if image not in names]):
        raise UsageError("--dsm and --dtm go with a mosaic; give that as the input")
    return others


def surfaces_of(request: Request, mosaics: Sequence[Path]) -> dict[Path, Path]:
    """By mosaic, for those that have one. A surface shows the crop on the day of one flight."""
    found: dict[Path, Path] = {}
    for surface in dict.fromkeys(listed(request.dsm)) if mosaics else ():
        scores = {mosaic: _likeness(absolute(surface), absolute(mosaic)) for mosaic in mosaics}
        best = max(scores.values())
        mosaic, *others = (mosaic for mosaic in mosaics if scores[mosaic] == best)
        if others:
            raise UsageError(
                f"--dsm {surface} may belong to {mosaic} or to {others[0]}; put its mosaic's "
                "name or date in its name, or give each flight a folder"
            )
        if (other := found.setdefault(mosaic, surface)) != surface:
            raise UsageError(f"--dsm {other} and {surface} both seem to belong to {mosaic}")
    return found


def check_elevations(request: Request, surfaces: Mapping[Path, Path], mosaics: int) -> None:
    """Before any of so many `mosaics` is predicted."""
    if not request.dsm:
        return
    if not mosaics:
        raise UsageError("--dsm needs a mosaic, and no input is one")
    from plantseg.geo.elevations import Elevations  # needs the geo extra

    for mosaic, surface in surfaces.items():
        for path in filter(None, [surface, request.dtm]):
            try:
                with Elevations(path) as elevations:
                    if elevations.misses(mosaic):
                        raise UsageError(f"{path} shows no part of {mosaic}; is its CRS right?")
            except BadFileError as error:
                raise UsageError(str(error)) from error
        if mosaics > 1:
            log.info("The heights of %s are from %s.", mosaic, surface)
    if lacking := mosaics - len(surfaces):
        log.warning("Mosaics that have no --dsm, and so no heights: %d.", lacking)


def elevation_stamps(request: Request, surface: Path | None) -> list[list[int]]:
    """They change with the files that a mosaic's heights come from."""
    return list(map(source_stamp, filter(None, [surface, request.dtm]))) if surface else []


def _likeness(surface: Path, mosaic: Path) -> tuple[int, int, int]:
    """How many dates, folders and words of their names they share."""
    dates = [{day for day, _ in dates_in(path.as_posix())} for path in (surface, mosaic)]
    words = [set(re.findall(r"\d+|[^\W\d_]+", plain(path.stem))) for path in (surface, mosaic)]
    folders = in_common(surface.parts, mosaic.parts)
    return len(dates[0] & dates[1]), folders, len(words[0] & words[1])
