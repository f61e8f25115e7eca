"""A task's labels: their layers, their files, and a dataset's samples."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic

import numpy as np

from plantseg.errors import UsageError
from plantseg.imaging.warp import Warp
from plantseg.instances.regions import UNKNOWN_CLASS, Mark, Region
from plantseg.io.images.read import Size, encode_png
from plantseg.task.types import R, Tables

SPLITS = ("train", "val", "test")
IMAGES = "images"
GROUP_COLUMN = "group"  # of a dataset's images.csv


@dataclass(frozen=True)
class Layer:
    """One kind of label, kept as a folder of files beside `images/`."""

    name: str
    aliases: tuple[str, ...] = ()  # what people call the folder, or add to a file's name
    predicted_in: str | None = None  # its folder under `predict --out`; None if never predicted
    column: str | None = None  # the column of images.csv that names the predicted file
    suffix: str = ".png"
    to_bytes: Callable[[np.ndarray], bytes] = encode_png
    partial: bool = False  # training needs it completed first
    optional: bool = False  # predicted only for a measurement that names it
    drawn_as: Sequence[str] = ()  # the entries of the legend that only this layer needs


@dataclass(frozen=True)
class Sample:
    """One image of a dataset, with its label files."""

    name: str  # the image's path, less the folders that name its split and kind
    image: Path
    labels: Mapping[str, Path]  # by layer; a missing layer is unknown, not empty
    split: str | None = None
    problem: str = ""  # why the image could not be paired with labels
    checked: bool = False  # `prep` wrote its labels, and they have not changed since
    as_predicted: bool = False  # its labels are a model's own, so they cannot judge that model
    usual_levels: Sequence[int] = ()  # the grey levels that most masks of its dataset have
    source: str = ""  # its dataset, among the several of a run
    facts: Mapping[str, str] = field(default_factory=dict)  # its row of the dataset's images.csv
    mm_per_pixel: float | None = None

    @property
    def group(self) -> str:
        """What it shares with its near copies, such as a video's name. It may be empty."""
        return self.facts.get(GROUP_COLUMN, "")


@dataclass(frozen=True)
class LabelOptions:
    """How to understand the user's label files."""

    invert_masks: bool | None = None  # None refuses masks that look inverted
    one_plant: bool = False  # the labelled leaves of each image are those of a single crop
    crops_only: bool = False  # weeds were not labelled, so what is not crop may be either
    no_weeds: bool = False  # none was labelled because there are none
    labels_hold: str | None = None  # what a folder that is only called `labels/` holds
    class_map: Mapping[str, str] = field(default_factory=dict)  # by the user's name or value


# For files that plantseg wrote: they were checked once, and mean what they say.
AS_WRITTEN = LabelOptions(invert_masks=False)


@dataclass(frozen=True)
class LabelCodec(Generic[R]):
    """Converts a result to and from label files, labelling tools' objects, and pictures."""

    layers: Sequence[Layer]
    classes: Sequence[str]  # of the objects in labelling tools' files
    legend: Mapping[str, Sequence[int]]  # the RGB colours of `draw`, by meaning
    options: Collection[str]  # the fields of LabelOptions that apply
    read: Callable[[Sample, Size, LabelOptions], R]
    encode: Callable[[R], dict[str, np.ndarray]]  # an array for each layer that is known
    # The collection holds the classes that are used anywhere in the source.
    from_regions: Callable[[Sequence[Region | Mark], Size, Collection[str], LabelOptions], R]
    to_regions: Callable[[R], Iterable[Region | Mark]]
    with_scores: Callable[[R, Tables], R]  # label files hold none, but the image's tables do
    draw: Callable[[R, np.ndarray], np.ndarray]  # over a small copy (h, w, 3) of the image
    foreground: Callable[[R], np.ndarray]  # (H, W), nonzero on any plant
    remark: Callable[[R], str]  # anything odd about usable labels, for `prep` to list
    # Settles, from some of a dataset's label images, what no one of them can show.
    survey: Callable[[Sequence[Sample], LabelOptions], list[Sample]]
    warp: Callable[[R, Warp], R]  # for training; boxes and scores are dropped
    paste: Callable[[R, R, np.ndarray], R]  # the first, under the second where a mask is true
    crowds: Mapping[str, str] = field(default_factory=dict)  # the class of many of a class at once
    partial_classes: Sequence[str] = (UNKNOWN_CLASS,)  # labels may have these; predictions never
    # For training: an image's pixels, its partial labels and any prediction -> fuller labels.
    complete: Callable[[np.ndarray, R, R | None], R] | None = None
    # Given a source's labels one by one, raises UsageError if together they have two readings.
    refuse_ambiguous: Callable[[Iterable[R], LabelOptions], None] | None = None

    @property
    def predicted(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.predicted_in is not None]

    def legend_with(self, optional_layers: Collection[str]) -> Mapping[str, Sequence[int]]:
        """The legend of predictions that have those optional layers, and no other."""
        unused = {name for x in self.layers if x.name not in optional_layers for name in x.drawn_as}
        return {name: colour for name, colour in self.legend.items() if name not in unused}

    def checked(self, options: LabelOptions) -> LabelOptions:
        """Refuse an option that these labels would ignore."""
        for name, default in vars(LabelOptions()).items():
            if getattr(options, name) != default and name not in self.options:
                raise UsageError(f"--{name.replace('_', '-')} has no effect on this task's labels")
        return options
