"""The stages by which `review` measures a mosaic's label files, without a model or its tiles."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath

from plantseg.batch.batch import Batch
from plantseg.batch.mosaic.context import given_scale, refuse_other_plots
from plantseg.batch.mosaic.stages import MosaicStages
from plantseg.geo.mosaic import Mosaic, open_mosaic
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.io.images.read import Resolution
from plantseg.runtime.stopping import StopRequest
from plantseg.store.folder import Draft
from plantseg.store.identity import FileIdentity, identify
from plantseg.store.records import ImageRecord


class SavedMosaic(MosaicStages):
    def __init__(
        self,
        batch: Batch,
        record: ImageRecord,
        stop: StopRequest,
        before_saving: Callable[[], None],
    ) -> None:
        """It is measured as its `record` was, at the same scale and with the same plots."""
        _, *parts = PurePosixPath(next(iter(record.layers.values()))).with_suffix("").parts
        outputs = replace(batch.outputs, stems={record.image: "/".join(parts)})
        super().__init__(replace(batch, outputs=outputs), record.image, stop)
        self._record, self._before_saving = record, before_saving

    @cached_property
    def mosaic(self) -> Mosaic:
        refuse_other_plots(self.batch, self._record)
        bands = (self.batch.store.job or {}).get("bands")
        resampling = Resampling(None, Scale.of(given_scale(self._record)))
        return self.enter_context(open_mosaic(self.path, bands, resampling))

    def identify(self, known: FileIdentity | None) -> FileIdentity:
        return identify(self.path, known or self._record.source)

    def finish(self, record: ImageRecord, draft: Draft) -> None:
        self._before_saving()

    def _measured_at(self) -> Resolution:
        return self._record.resolution
