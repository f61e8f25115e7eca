"""An output folder with its task and options: all that measuring and writing tables need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from plantseg.batch.options import Request
from plantseg.batch.outputs import Outputs
from plantseg.batch.surfaces import surfaces_of
from plantseg.runtime.files import json_digest
from plantseg.series.timeline import Timeline, load_timeline
from plantseg.store.folder import Store
from plantseg.store.identity import is_untouched
from plantseg.store.records import ImageRecord
from plantseg.store.remarks import Remarks
from plantseg.store.remote import RemoteImages
from plantseg.store.verdicts import Verdicts
from plantseg.task.base import Task
from plantseg.task.measure import PLOTS, Measurement
from plantseg.task.predict import PredictOptions
from plantseg.trials.alignment.motion import Placement
from plantseg.trials.plot_table import PlotTable
from plantseg.trials.pot_table import PotTable


@dataclass
class Batch:
    """`review` has only this. A `Plan` adds the inputs and the model."""

    store: Store
    verdicts: Verdicts
    root: Path  # the folder that images are named from
    task: Task[Any]
    request: Request
    outputs: Outputs
    remote: RemoteImages | None = None  # if so, an image is under `root` only while it is held

    @property
    def offered(self) -> Sequence[Measurement[Any]]:
        """All that the command can measure, asked for or not."""
        return self.task.measurements[self.request.command]

    @property
    def asked(self) -> Sequence[Measurement[Any]]:
        return self.outputs.measurements

    @cached_property
    def measured_flags(self) -> set[str]:
        return {flag for measurement in self.offered for flag in measurement.flags}

    @cached_property
    def options(self) -> PredictOptions:
        return PredictOptions.of(dict(self.request), batch=True)

    def is_untouched(self, record: ImageRecord) -> bool:
        """Whether its image is known to be the same without being read."""
        if self.remote:
            return self.remote.is_untouched(record.image, record.source)
        return is_untouched(self.root / record.image, record.source)

    def remarks(self, record: ImageRecord) -> Remarks:
        """Those that change an image's figures, other than by moving its plots."""
        if not record.layers or not (said := self.verdicts.remarks(record)):
            return Remarks()
        flags = {k: is_set for k, is_set in said.flags.items() if k in self.task.editor.flags}
        return Remarks(flags, said.whole, plot_flags=said.plot_flags)

    def measurement_key(self, measurement: Measurement[Any], record: ImageRecord) -> str:
        """What an image's rows depend on, beside the image and its labels."""
        key, said = measurement.key(self.request), self.remarks(record)
        if record.mosaic and measurement.needs_result:
            own = self.verdicts.remarks(record)
            parts = own.moved_plots, own.rejected_plots, said.flags, said.plot_flags
            return key + json_digest([sorted(x.items()) for x in parts]) if any(parts) else key
        if not (said and measurement.needs_result):
            return key
        return key + json_digest([sorted(said.flags.items()), sorted(said.whole.items())])

    @cached_property
    def surfaces(self) -> dict[Path, Path]:
        """The surface model of each mosaic that has one, by the mosaic's path."""
        return surfaces_of(self.request, [self.root / x for x in sorted(self.outputs.mosaics)])

    def placement(self, image: str) -> Placement:
        """Where the plots lie on a mosaic: where they were last measured."""
        record = ImageRecord.load(self.store, image)
        return Placement.from_json(record.placement) if record and record.placement else Placement()

    @cached_property
    def plot_table(self) -> PlotTable | None:
        request, outputs = self.request, self.outputs
        if not (request.plots and outputs.mosaics):
            return None
        mosaics = {image: self.root / image for image in outputs.mosaics}
        measured = outputs.for_mosaics.columns[PLOTS]
        return PlotTable(request, mosaics, measured)

    @cached_property
    def timeline(self) -> Timeline:
        """As the last run left it. A `Plan` has its own."""
        return load_timeline(self.store.folder)

    @cached_property
    def pots(self) -> PotTable | None:
        """The regions of plain photographs."""
        if PLOTS not in self.outputs.tables:
            return None
        return PotTable(self.request, self.outputs.columns_of(PLOTS))
