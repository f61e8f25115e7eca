"""Which of a batch's inputs are mosaics, and whether it can take them."""

import logging
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from plantseg.batch.options import Request
from plantseg.errors import UsageError
from plantseg.imaging.resampling import COARSE_MM
from plantseg.imaging.scale import Scale
from plantseg.io.images.geotiff import MAX_MOSAIC_PIXELS, RasterHeader, read_headers, sidecars
from plantseg.io.images.read import MAX_PIXELS
from plantseg.runtime.files import file_digest, json_digest
from plantseg.task.base import Task
from plantseg.task.measure import Measurement
from plantseg.tasks import all_tasks, mosaic_analysis
from plantseg.trials.pixel_outlines import SUFFIXES as IN_PIXELS

log = logging.getLogger(__name__)

LARGE = 150_000_000  # pixels, from which torch's bf16 repays the seconds that importing torch takes


class MosaicInputs:
    def __init__(self, request: Request, root: Path, images: Sequence[str]) -> None:
        self._request, self._root, self._images = request, root, images

    def implied_task(self, scales: Iterable[Scale]) -> str | None:
        """Images that are all coarse were taken from the air. They may be too small to judge."""
        aerial = all((scale.mm_per_pixel or 0) > COARSE_MM for scale in scales)
        request = self._request
        if aerial or request.has_regions or request.series or request.bands or self._georeferenced:
            return next(task.name for task in all_tasks() if task.mosaics)
        return None

    def for_task(self, task: Task[Any], asked: Iterable[Measurement[Any]]) -> set[str]:
        """The georeferenced images, and the TIFFs that the plain reader would not do for."""
        request = self._request
        if request.spray_threshold is not None and not (task.mosaics and self._georeferenced):
            raise UsageError("--spray-threshold needs a field's mosaic, with a georeference")
        if task.mosaics is None:
            if request.has_regions or request.bands:
                raise UsageError(
                    f"--plots, --grid and --bands are for field images, not {task.name}"
                )
            return set()
        mosaics = self._georeferenced | {
            image
            for image, header in self._headers.items()
            if request.bands or header.pixels > MAX_PIXELS
        }
        if request.grid and mosaics:
            raise UsageError(
                f"--grid is for photographs, and {min(mosaics)} is read as a mosaic; lay out its "
                "plots with `plantseg plots`, or pass --ignore-georeference"
            )
        if request.plots and not self._georeferenced:
            if mosaics or request.plots.suffix.lower() not in IN_PIXELS:
                raise UsageError(
                    f"--plots {request.plots} needs a mosaic, and no input has a georeference. For "
                    "plain photographs, give outlines in pixels as GeoJSON or CSV, or pass --grid."
                )
            return set()
        if request.bands and not mosaics:
            raise UsageError("--bands is for TIFF files and mosaics, and no input is one")
        if request.plots and (others := len(self._images) - len(self._georeferenced)):
            log.warning("%d images have no georeference, and so count towards no plot.", others)
        if mosaics:
            self._check(task, min(mosaics))
            self._refuse_pieces()
            if names := ", ".join(m.name for m in asked if not (m.takes_mosaics or m.of_pots)):
                log.warning("These cannot be measured in a mosaic, and stay empty: %s.", names)
        return mosaics

    def is_large(self, image: str) -> bool:
        return image in self._headers and self._headers[image].pixels >= LARGE

    def is_over_the_limit(self, image: str) -> bool:
        return image in self._headers and self._headers[image].pixels > MAX_MOSAIC_PIXELS

    def beside(self, image: str) -> list[str]:
        """Digests of what a mosaic's reading depends on besides its pixels."""
        digests = list(map(file_digest, sidecars(self._root / image)))
        return digests + self.calibration(image)

    def calibration(self, image: str) -> list[str]:
        """A digest of the scales and offsets of its bands, if it states any."""
        stated = self._headers[image].calibration
        return [json_digest(stated)] if stated else []

    def _refuse_pieces(self) -> None:
        from plantseg.geo.pieces import find_pieces  # needs the geo extra

        placed = {image: self._root / image for image in sorted(self._georeferenced)}
        if len(placed) > 1 and (pieces := find_pieces(placed)):
            raise UsageError(
                f"{pieces[0]} and {pieces[1]} are pieces of one mosaic, and a plant on their edge "
                "would count twice.\nJoin them in a VRT, as with `gdalbuildvrt field.vrt *.tif`, "
                "or give each a run of its own."
            )

    def _check(self, task: Task[Any], example: str) -> None:
        exports = self._request.exports
        plainly = "pass --ignore-georeference to read it as a plain image"
        if exports.cutouts or exports.coco or exports.submission:
            raise UsageError(
                f"{example} is a mosaic, which gets no --cutouts, --coco or --submission; {plainly}"
            )
        if dict(self._request)["marker"]:
            raise UsageError(f"{example} is a mosaic, in which no --marker is sought; {plainly}")
        try:
            mosaic_analysis(task)
        except ImportError as error:
            raise UsageError(
                f"{example} is a mosaic, which needs the geo extra ({error}).\n"
                f"Run `pip install 'plantseg[geo]'` (in a clone, `'.[geo]'`), or {plainly}."
            ) from error

    @cached_property
    def _georeferenced(self) -> set[str]:
        if self._request.ignore_georeference:
            return set()
        return {image for image, header in self._headers.items() if header.georeferenced}

    @cached_property
    def _headers(self) -> dict[str, RasterHeader]:
        return read_headers(self._root, self._images)
