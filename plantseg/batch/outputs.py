"""What a batch writes for each image, and where."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from plantseg.store.discovery import MAPS_FOLDER
from plantseg.store.records import ImageRecord
from plantseg.task.labels import Layer
from plantseg.task.measure import MOMENT, TRACK_ID, Measurement, MosaicOutputs, RealUnit
from plantseg.trials.plot_table import LAYER
from plantseg.trials.spray import SHAPEFILE

CUTOUT = "cutout"  # stands beside the task's layers among the kinds of file


def cutout_name(stem: str) -> str:
    return f"cutouts/{stem}.png"


@dataclass(frozen=True)
class Outputs:
    layers: Sequence[Layer]
    unasked_layers: Sequence[Layer]  # the optional ones that an earlier run may have added
    measurements: Sequence[Measurement[Any]]
    stems: Mapping[str, str]  # by image
    cutouts: bool
    mosaics: Collection[str]  # the images that are read and written in windows
    for_mosaics: MosaicOutputs
    series: bool = False  # whether plants and leaves are tracked over time

    def layers_of(self, image: str, also: Collection[str] = ()) -> dict[str, str]:
        """The names of an image's label files, by layer. `also` may be optional ones."""
        name = self.stems[image] + (".tif" if image in self.mosaics else ".png")
        layers = [*self.layers, *(x for x in self.unasked_layers if x.name in also)]
        return {x.name: f"{x.predicted_in}/{name}" if x.predicted_in else name for x in layers}

    def cutout_of(self, record: ImageRecord) -> str | None:
        """The name of its cutout, if it is to have one."""
        layer = next((x for x in self.layers if x.name in record.layers), None)
        if not (self.cutouts and layer) or record.mosaic:
            return None
        name = PurePosixPath(record.layers[layer.name]).relative_to(layer.predicted_in or "")
        return cutout_name(str(name).removesuffix(".png"))

    def of(self, image: str) -> dict[str, str]:
        """The names of all its files, by kind. A mosaic may lack some of its maps."""
        stem, names = self.stems[image], self.layers_of(image)
        if image in self.mosaics:
            return names | {kind: self.map_name(image, kind) for kind in self.for_mosaics.maps}
        return names | ({CUTOUT: cutout_name(stem)} if self.cutouts else {})

    def map_name(self, image: str, ending: str) -> str:
        return f"{MAPS_FOLDER}/{self.stems[image]}.{ending}"

    def plot_layers(self) -> dict[str, str]:
        """The GIS file of each mosaic's plots."""
        return {image: self.map_name(image, LAYER) for image in sorted(self.mosaics)}

    def spray_files(self, image: str) -> dict[str, str]:
        """The files of a mosaic's Shapefile, by suffix."""
        return {suffix: self.map_name(image, f"spray{suffix}") for suffix in SHAPEFILE}

    def asks(self, measurement: Measurement[Any]) -> bool:
        return any(own is measurement for own in self.measurements)

    def match(self, record: ImageRecord) -> bool:
        """Whether a record, which may be another job's, is of the same task and command."""
        return self.measurements[0].name in record.measurements

    @cached_property
    def tables(self) -> dict[str, list[str]]:
        """The measurements' columns, by table name."""
        tables: dict[str, list[str]] = {"images": []}
        for measurement in self.measurements:
            for table, columns in measurement.columns.items():
                tables[table] = list(dict.fromkeys([*tables.get(table, ()), *columns]))
        return tables

    @cached_property
    def real_units(self) -> dict[str, RealUnit]:
        return {name: unit for m in self.measurements for name, unit in m.real_units.items()}

    def columns_of(self, table: str) -> list[str]:
        """Its measurements' columns, with their real units and what mosaics add."""
        names, units = self.tables[table], self.real_units
        real = (units[name].column for name in names if name in units)
        added = [*self.for_mosaics.columns.get(table, ()), *(MOMENT if self.series else ())]
        added += [TRACK_ID] if self.series and table in ("plants", "leaves") else []
        return ["image", *names, *real, *added]

    @property
    def file_columns(self) -> list[str]:
        """The columns of images.csv that name an image's files."""
        return [x.column for x in self.layers if x.column] + ([CUTOUT] if self.cutouts else [])

    def file_cells(self, record: ImageRecord) -> dict[str, str | None]:
        cells = {x.column: record.layers.get(x.name) for x in self.layers if x.column}
        return cells | ({CUTOUT: self.cutout_of(record)} if self.cutouts else {})
