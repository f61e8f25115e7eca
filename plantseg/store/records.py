"""What the journal holds about each predicted image."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from plantseg.errors import UsageError
from plantseg.io.images.read import Resolution, Size
from plantseg.io.tables.write import Row
from plantseg.runtime.files import BOOKKEEPING, absolute, digest, json_digest, relative
from plantseg.store.folder import Store
from plantseg.store.identity import FileIdentity
from plantseg.store.job import job_key
from plantseg.store.journal import IMAGE, Record, Unit, Written

STALE = ""  # in place of a stage's key, once what it was made from has changed


@dataclass
class MadeBy:
    """The model that made an image's labels, and where it ran."""

    name: str = ""
    hash: str = ""
    backend: str | None = None
    device: str | None = None
    precision: str | None = None
    instead: dict[str, str] | None = None  # the `name` and `hash` of a model that ran in its place
    resolution: int = Resolution.FINE  # the image's then; its labels have no finer detail
    scales: dict[str, Any] | None = None  # the model's fields of `Resampling`, for `review`


@dataclass
class Reading:
    """How an image reached the network. With the job's key, it is the key of the prediction."""

    version: int = 0  # the reader's
    own_scale: float | None = None  # mm to a pixel from the metadata or a review, if resampled
    allow_coarse: bool = False  # only if the image is coarse
    beside: list[str] = field(default_factory=list)  # digests of a mosaic's world file and mask
    marker: str | None = None  # the kind and size of the one that was looked for


@dataclass
class ImageRecord:
    """An image's result is its label files and its rows, which are also its table of instances."""

    image: str
    source: FileIdentity
    key: str = ""  # of the job that its labels belong to
    files: dict[str, Written] = field(default_factory=dict)  # all of them, by name
    layers: dict[str, str] = field(default_factory=dict)  # the name of each layer's file
    parts: dict[str, str] = field(default_factory=dict)  # the names of its hidden files, by kind
    model: MadeBy = field(default_factory=MadeBy)
    reading: Reading = field(default_factory=Reading)
    resolution: Resolution = Resolution.FINE  # at which its labels were last measured
    dpi: list[float] | None = None
    classes: str | None = None  # a digest of what the user said of the classes, if anything
    optional: list[str] = field(default_factory=list)  # the layers that options added
    stale_layers: list[str] = field(default_factory=list)  # those of them that the others outdate
    measurements: dict[str, str] = field(default_factory=dict)  # the key of each, by name
    tables: dict[str, list[Row]] = field(default_factory=lambda: {"images": [{}]})
    # While a person has the last word on the labels: the tables of the model's own.
    predicted: dict[str, list[Row]] | None = None
    accepted: bool = False  # whether a person had accepted the labels that were measured
    mosaic: str | None = None  # for a mosaic, a digest of the options that its rows depend on
    plots_on_map: list[list[float]] = field(default_factory=list)  # from `Overview.outline`
    plots: str | None = None  # a digest of the outlines that a mosaic's rows of plots are for
    placement: list[float] | None = None  # how those outlines were aligned to it, as a `Placement`
    grid: list[Any] | None = None  # the cuts and the margin of a mosaic's tiles

    @classmethod
    def of(cls, record: Record | None) -> Self | None:
        """None for a unit that has been discarded."""
        if record is None or not record.data:
            return None
        typed: dict[str, Any] = {
            "source": FileIdentity(**record.data["source"]),
            "model": MadeBy(**record.data["model"]),
            "reading": Reading(**record.data["reading"]),
            "resolution": Resolution(record.data["resolution"]),
        }
        return cls(record.unit.name, key=record.key, files=record.files, **record.data | typed)

    @classmethod
    def load(cls, store: Store, image: str) -> Self | None:
        return cls.of(store.get(Unit(IMAGE, image)))

    @classmethod
    def load_all(cls, store: Store) -> Iterator[Self]:
        return filter(None, (cls.load(store, unit.name) for unit in sorted(store.units(IMAGE))))

    def as_record(self) -> Record:
        data = {k: v for k, v in vars(self).items() if k not in ("image", "key", "files")}
        data |= {name: asdict(data[name]) for name in ("source", "model", "reading")}
        return Record(self.unit, self.key, self.files, data)

    @property
    def unit(self) -> Unit:
        return Unit(IMAGE, self.image)

    @property
    def row(self) -> Row:
        """Its row of images.csv, in pixels."""
        return self.tables["images"][0]

    @property
    def size(self) -> Size:
        return self.row["height"], self.row["width"]

    @property
    def label_files(self) -> dict[str, Written]:
        return {k: self.files[name] for k, name in self.layers.items() if name in self.files}

    @property
    def edited(self) -> list[str]:
        """The layers that a person had corrected when their files were last seen."""
        return [layer for layer, written in self.label_files.items() if written.edit]

    @property
    def is_reviewed(self) -> bool:
        """Whether a person has the last word on its labels."""
        return self.accepted or bool(self.edited)

    @property
    def lifts_doubts(self) -> bool:
        """One verdict cannot vouch for a whole mosaic, nor for labels that were never shown."""
        return self.accepted and bool(self.layers) and not self.mosaic

    @property
    def prediction_digest(self) -> str:
        """It changes when the image is predicted again, but not when it is edited."""
        usual = [w.digest for layer, w in self.label_files.items() if layer not in self.optional]
        return json_digest([self.model.hash, usual])

    def part_name(self, kind: str) -> str:
        """A name for a new hidden file. It stays when the image is renamed."""
        own = digest(os.fsencode(f"{self.image}/{self.source.digest}/{kind}"))
        return f"{BOOKKEEPING}/results/{own}.npz"

    def drop_derived_files(self) -> None:
        """Those that follow from the labels, such as a cutout or a map."""
        own = {*self.layers.values(), *self.parts.values()}
        self.files = {name: written for name, written in self.files.items() if name in own}

    def drop_parts(self, prefix: str) -> None:
        dropped = {self.parts.pop(kind) for kind in list(self.parts) if kind.startswith(prefix)}
        for name in dropped - set(self.parts.values()):
            self.files.pop(name, None)

    def inspected(self, store: Store) -> Self:
        """A shallow copy that has its files as they are now, less those that are gone."""
        seen = {name: store.inspect(name, written) for name, written in self.files.items()}
        return replace(self, files={name: written for name, written in seen.items() if written})


def is_current(store: Store, record: ImageRecord) -> bool:
    """Whether its labels are the present job's or a person's, and not an earlier job's."""
    return record.key == job_key(store.job or {}) or bool(record.inspected(store).edited)


def image_root(store: Store) -> Path:
    """The folder that the records name their images from."""
    inputs = (store.job or {})["inputs"]["relative"]
    if not inputs:
        raise UsageError(f"{store.folder} does not say where its images are; pass --images")
    places = [absolute(store.folder / place) for place in inputs]
    root = os.path.commonpath([place if place.is_dir() else place.parent for place in places])
    return Path(relative(Path(root), Path()))
