"""`Task`, which holds one task's parts."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from plantseg.io.tables.write import Row
from plantseg.settings import Settings
from plantseg.task.classify import Classifier
from plantseg.task.edit import Editor
from plantseg.task.evaluate import Evaluator
from plantseg.task.export import TileLabels
from plantseg.task.labels import LabelCodec
from plantseg.task.measure import Fact, Measurement, MosaicOutputs, Predicted
from plantseg.task.options import Options
from plantseg.task.predict import (
    ModelSpec,
    PredictOptions,
    Processor,
    Screening,
)
from plantseg.task.types import R


@dataclass(frozen=True)
class Bundled:
    name: str
    purpose: str
    column: str | None = None  # the column of images.csv that names it, if it is a second model


@dataclass(frozen=True)
class Task(Generic[R]):
    """Each caller takes only the part that it needs."""

    name: str
    settings: type[Settings]
    bundled: Bundled
    screening: Screening
    labels: LabelCodec[R]
    evaluator: Evaluator[R]
    editor: Editor[R]
    measurements: Mapping[str, Sequence[Measurement[R]]]  # by command
    restore: Callable[[R, Predicted], R]  # labels from files, with what the model said of them
    # Reviewed labels, their flags and the layers that were edited -> what of them can be taught.
    without_unmeasured: Callable[[R, Collection[str], Collection[str]], R]
    processor: Callable[[ModelSpec, PredictOptions], Processor[R]]
    synthesize: Callable[[np.random.Generator, int], tuple[np.ndarray, R]]  # given a height
    data_advice: str  # how to come by a dataset, for the error that there is none
    classifier: Classifier[R] | None = None
    mosaics: MosaicOutputs | None = None
    usual_cm: tuple[float, float] | None = None  # bounds on the longer side of what an image shows
    second_model: Bundled | None = None  # predicts the optional layers for models that do not
    coarse_model: Bundled | None = None  # measures imagery too coarse for any model
    facts: Callable[[Row], Iterable[Fact]] | None = None  # of a row of images.csv, for a catalogue
    tile_labels: TileLabels | None = None

    @property
    def bundled_names(self) -> list[str]:
        return [model.name for model in (self.bundled, self.second_model) if model]

    def options(self, command: str) -> list[type[Options]]:
        """The options that its parts declare."""
        declared = [measurement.options for measurement in self.measurements[command]]
        declared += [self.mosaics.options] if self.mosaics else []
        declared += [self.classifier.options] if self.classifier else []
        return [own for own in declared if own.model_fields]

    def mosaic_outputs(self, measurements: Iterable[Measurement[R]]) -> MosaicOutputs:
        added = (measurement.mosaics for measurement in measurements if measurement.mosaics)
        return sum(added, self.mosaics or MosaicOutputs())
