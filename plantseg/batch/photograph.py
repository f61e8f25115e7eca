"""The stages for an image that fits in memory, which is read only if one of them needs it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from plantseg.batch.batch import Batch
from plantseg.batch.stages import Stages
from plantseg.batch.stored_prediction import classified, has_prediction, save_prediction
from plantseg.batch.stored_tables import keep_predicted, predicted_of
from plantseg.inference.screening import screen
from plantseg.io.images.read import LoadedImage, Resolution, encode_png, read_image
from plantseg.io.tables.write import ok_row
from plantseg.runtime.caching import cached_property
from plantseg.scale.slant import add_rectified_sizes
from plantseg.store.folder import Draft
from plantseg.store.identity import FileIdentity, identify
from plantseg.store.records import STALE, ImageRecord
from plantseg.task.labels import AS_WRITTEN, LabelOptions, Sample
from plantseg.task.measure import FLAGS, Measurement, Predicted, TableMeasurement
from plantseg.task.types import Arrays, Tables

# Is given an image that has just been measured, and its result if that was needed.
Watcher = Callable[[ImageRecord, LoadedImage, Any], None]


class Photograph(Stages):
    def __init__(
        self,
        batch: Batch,
        image: str,
        read: Callable[[], LoadedImage],
        labels: Callable[[], Arrays] | None = None,
        watcher: Watcher | None = None,
        is_shown: bool = False,
    ) -> None:
        """`labels` gives what the label files hold, if the caller has that in memory.

        `is_shown` says that a person drew those over the image, and so saw what they mean.
        """
        super().__init__(batch, image)
        self._read, self._labels, self._watcher = read, labels, watcher
        self._is_shown = is_shown
        self._result: Any = None
        self._added_by: dict[str, str] = {}  # the model of each layer that was just added

    @cached_property
    def loaded(self) -> LoadedImage:
        return self._read()

    @property
    def resolution(self) -> Resolution:
        """A marker or a tag may decide it."""
        return self.loaded.resolution

    def identify(self, known: FileIdentity | None) -> FileIdentity:
        if not (plan := self.plan):
            is_unfetched = self.batch.remote and not self.path.exists()
            return known if known and is_unfetched else identify(self.path, known)

        def load() -> LoadedImage:
            self.loaded = plan.read(self.image, digested=True)
            return self.loaded

        return plan.identities.of(self.image, known, load)

    def read_tags(self, record: ImageRecord) -> None:
        dpi = list(self.loaded.dpi) if self.loaded.dpi else None
        if dpi != record.dpi and (self.batch.store.job or {}).get("scale") == "file":
            record.key = STALE  # the network was given the image at the old tag's scale
        record.dpi = dpi
        for measurement in self.batch.offered:
            if measurement.reads_tags and measurement.name in record.measurements:
                record.measurements[measurement.name] = STALE

    def check_edits(self, record: ImageRecord) -> None:
        """An image editor may have inverted a mask."""
        codec, folder = self.batch.task.labels, self.batch.store.folder
        if "invert_masks" in codec.options and not (self._is_shown or self.batch.request.force):
            files = {layer: folder / name for layer, name in record.layers.items()}
            codec.read(Sample(self.image, self.path, files), record.size, LabelOptions())

    def predict(self, record: ImageRecord, draft: Draft) -> None:
        plan, image = self.plan, self.loaded
        assert plan
        if not record.measurements:  # or else a person has already worked on it
            force, has_pots = plan.request.force, plan.request.has_regions
            record.row[FLAGS] = screen(plan.model, image, self.path, force, has_pots)
        self._result = plan.predictor.predict(image)
        record.row.update(ok_row(self.image, image.size))
        record.resolution, record.dpi = image.resolution, list(image.dpi) if image.dpi else None
        classifier = plan.task.classifier
        if classifier and (prediction := classifier.prediction(self._result)):
            save_prediction(record, draft, prediction)

    def has_prediction(self, record: ImageRecord) -> bool:
        return self.plan is not None and has_prediction(self.plan, record)

    def classify(self, record: ImageRecord, draft: Draft, layers: Mapping[str, str]) -> None:
        assert self.plan
        result = classified(self.plan, record, self._result)
        self._write(draft, result, layers)
        self._result = result if layers.keys() == record.layers.keys() else None

    def add_layers(self, record: ImageRecord, draft: Draft, layers: Sequence[str]) -> bool:
        plan, result = self.plan, self._result_of(record, draft)
        assert plan
        read = partial(read_image, self.path)
        self._result = plan.predictor.extend(result, self.loaded, read, layers)
        self._added_by = {layer: plan.predictor.extenders[layer].name for layer in layers}
        names = {k: name for k, name in plan.outputs.layers_of(self.image).items() if k in layers}
        before, after = (plan.task.labels.encode(own) for own in (result, self._result))
        redrawn = {
            k: name for k, name in record.layers.items() if before.get(k) is not after.get(k)
        }
        names |= redrawn
        record.files = {name: x for name, x in record.files.items() if name not in names.values()}
        record.layers |= names
        self._write(draft, self._result, names)
        return bool(redrawn)

    def measure(
        self, record: ImageRecord, draft: Draft, measurements: Sequence[Measurement[Any]]
    ) -> None:
        if self._result is not None and self.batch.remarks(record):
            # The model's own rows come first, as the table of instances that the remarks overrule.
            self._measure_all(record, draft, measurements)
            if record.predicted is None:
                keep_predicted(record)
            self._result = None
            self._measure_all(record, draft, measurements, are_the_models=False)
        else:
            self._measure_all(record, draft, measurements)

    def _measure_all(
        self,
        record: ImageRecord,
        draft: Draft,
        measurements: Sequence[Measurement[Any]],
        are_the_models: bool = True,
    ) -> None:
        predicted, result = predicted_of(record, draft.folder), None
        if any(measurement.needs_result for measurement in measurements):
            if self.labelled_at > self.resolution:
                self.loaded = replace(self.loaded, resolution=self.labelled_at)
            result, record.resolution = self._result_of(record, draft), self.resolution
        for measurement in measurements:
            self._measure(measurement, record.tables, result, predicted)
            record.measurements[measurement.name] = self.batch.measurement_key(measurement, record)
            if are_the_models and measurement.layer in self._added_by and record.predicted:
                self._measure(measurement, record.predicted, result, predicted)
        image = None if result is None else self.loaded
        add_rectified_sizes(record.tables, measurements, image, result, self.batch.request)
        if self._watcher and "loaded" in vars(self):
            self._watcher(record, self.loaded, result)

    def finish(self, record: ImageRecord, draft: Draft) -> None:
        name = self.batch.outputs.cutout_of(record)
        if name and name not in record.files:
            plant = self.batch.task.labels.foreground(self._result_of(record, draft))
            draft.path(name).write_bytes(cutout(read_image(self.path).pixels, plant))

    def _result_of(self, record: ImageRecord, draft: Draft) -> Any:
        """The model's result, or else the label files with what the model said of them."""
        task = self.batch.task
        if self._result is None:
            if self._labels:
                result = task.editor.result(self._labels())
            else:
                files = {k: draft.place(name) for k, name in record.layers.items()}
                sample = Sample(self.image, self.path, files)
                result = task.labels.read(sample, record.size, AS_WRITTEN)
            predicted, said = predicted_of(record, draft.folder), self.batch.remarks(record)
            predicted = replace(predicted, flags=said.flags, whole=said.whole)
            self._result = task.restore(result, predicted)
        return self._result

    def _write(self, draft: Draft, result: Any, layers: Mapping[str, str]) -> None:
        arrays = self.batch.task.labels.encode(result) if layers else {}
        for layer, name in layers.items():
            draft.write_labels(name, arrays[layer])

    def _measure(
        self, measurement: Measurement[Any], tables: Tables, result: Any, predicted: Predicted
    ) -> None:
        measurement.remove_from(row := tables["images"][0])
        if isinstance(measurement.measure, TableMeasurement):  # it needs no pixels
            measurement.measure.add_to(tables, (row["height"], row["width"]))
        else:
            measurement.add_to(tables, self.loaded, result, self.batch.request)
        second, layer = self.batch.task.second_model, measurement.layer
        column = second.column if second and layer not in predicted.edited else None
        if layer and column and column in measurement.columns["images"]:
            tables["images"][0][column] = self._added_by.get(layer) or predicted.row.get(column)


def cutout(pixels: np.ndarray, plant: np.ndarray) -> bytes:
    """(H, W, 3) and (H, W) -> a PNG that is white wherever `plant` is zero."""
    return encode_png(cv2.copyTo(pixels, (plant != 0).view(np.uint8), np.full_like(pixels, 255)))
