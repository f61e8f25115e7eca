"""What a batch writes for each image, and where."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from plantseg.store.discovery import MAPS_FOLDER
from plantseg.store.journal import Record
from plantseg.task.labels import Layer
from plantseg.task.measure import Measurement, MosaicOutputs
from plantseg.trials.plot_table import LAYER
from plantseg.trials.spray import SHAPEFILE

CUTOUT = "cutout"  # stands beside the task's layers among the kinds of file


def cutout_name(stem: str) -> str:
    return f"cutouts/{stem}.png"


@dataclass(frozen=True)
class Outputs:
    layers: Sequence[Layer]
    measurements: Sequence[Measurement[Any]]
    stems: Mapping[str, str]  # by image
    cutouts: bool
    mosaics: Collection[str]  # the images that are read and written in windows
    for_mosaics: MosaicOutputs

    def layers_of(self, image: str) -> dict[str, str]:
        """The names of an image's label files, by layer."""
        name = self.stems[image] + (".tif" if image in self.mosaics else ".png")
        return {x.name: f"{x.predicted_in}/{name}" if x.predicted_in else name for x in self.layers}

    def of(self, image: str) -> dict[str, str]:
        """The names of all its files, by kind. A mosaic may lack some of its maps."""
        stem, names = self.stems[image], self.layers_of(image)
        if image in self.mosaics:
            return names | {kind: self.map_name(image, kind) for kind in self.for_mosaics.maps}
        return names | ({CUTOUT: cutout_name(stem)} if self.cutouts else {})

    def map_name(self, image: str, ending: str) -> str:
        return f"{MAPS_FOLDER}/{self.stems[image]}.{ending}"

    def weed_map(self, image: str) -> str:
        return self.map_name(image, self.for_mosaics.weed_map)

    def plot_layers(self) -> dict[str, str]:
        """The GIS file of each mosaic's plots."""
        return {image: self.map_name(image, LAYER) for image in sorted(self.mosaics)}

    def spray_files(self, image: str) -> dict[str, str]:
        """The files of a mosaic's Shapefile, by suffix."""
        return {suffix: self.map_name(image, f"spray{suffix}") for suffix in SHAPEFILE}

    def match(self, record: Record) -> bool:
        """Whether a record, which may be another job's, is of the same task and command."""
        return self.measurements[0].name in record.data["measurements"]

    @cached_property
    def tables(self) -> dict[str, list[str]]:
        """The measurements' columns, by table name."""
        tables: dict[str, list[str]] = {"images": []}
        for measurement in self.measurements:
            for table, columns in measurement.columns.items():
                tables[table] = list(dict.fromkeys([*tables.get(table, ()), *columns]))
        return tables

    @cached_property
    def file_columns(self) -> dict[str, str]:
        """The column of images.csv that names a file, for the kinds that have one."""
        columns = {layer.name: layer.column for layer in self.layers if layer.column}
        return columns | ({CUTOUT: CUTOUT} if self.cutouts else {})
