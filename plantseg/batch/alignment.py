"""Where a batch's plots lie on each of its mosaics. The folder remembers what that took to find."""

import json
from contextlib import suppress
from functools import cached_property

from plantseg.batch.batch import Batch
from plantseg.io.images.geotiff import sidecars
from plantseg.io.tables.metadata import Metadata
from plantseg.runtime.files import BOOKKEEPING, stamp, write_atomically
from plantseg.store.identity import source_stamp
from plantseg.trials.alignment.motion import Placement
from plantseg.trials.flights import in_order_flown

FINDINGS = f"{BOOKKEEPING}/alignment.json"


class Alignment:
    def __init__(self, batch: Batch, metadata: Metadata) -> None:
        self._batch, self._metadata = batch, metadata
        self._file = batch.store.folder / FINDINGS
        self._new: dict[str, list[float]] = {}

    def of(self, image: str) -> Placement:
        return self._placements.get(image, Placement())

    def save(self) -> None:
        if self._new:
            write_atomically(self._file, json.dumps(self._new).encode())

    @cached_property
    def _placements(self) -> dict[str, Placement]:
        batch = self._batch
        if not (batch.plot_table and batch.request.align):
            return {}
        from plantseg.trials.alignment.season import Season  # these need the geo extra
        from plantseg.trials.alignment.site import Site

        if not (site := Site.of(batch.plot_table.plots)):
            return {}
        known = {}
        with suppress(OSError, ValueError):
            known = json.loads(self._file.read_bytes())
        names = in_order_flown(batch.outputs.mosaics, self._metadata, batch.root)
        paths = {name: batch.root / name for name in names}
        season = Season(site, paths, batch.request.band_list, self._stamp, known)
        placements = season.placements()
        self._new = season.findings if season.findings != known else {}
        return placements

    def _stamp(self, image: str) -> object:
        path = self._batch.root / image
        return [image, source_stamp(path), *map(stamp, sidecars(path))]
