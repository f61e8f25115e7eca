"""A labelled dataset: its images, each with one file for each layer of labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

SPLITS = ("train", "val", "test")
IMAGES = "images"
SHEET_NAME = "contact_sheet.jpg"  # beside the splits, and no sample


@dataclass(frozen=True)
class Layer:
    """One kind of label, kept as a folder of PNG files beside `images/`."""

    name: str
    aliases: tuple[str, ...] = ()  # what people call the folder, or add to a file's name
    predicted_in: str | None = None  # its folder under `predict --out`; None if never predicted
    column: str | None = None  # the column of images.csv that names the predicted file


@dataclass(frozen=True)
class Sample:
    name: str  # the image's path, less the folders that name its split and kind
    image: Path
    labels: Mapping[str, Path]  # by layer; a missing layer is unknown, not empty
    split: str | None = None
    problem: str = ""  # why the image could not be paired with labels


@dataclass(frozen=True)
class LabelOptions:
    """How the user's label files are to be understood. An engine heeds those that apply to it."""

    invert_masks: bool | None = None  # None refuses masks that look inverted
    one_plant: bool = False  # the labelled leaves of each image are those of a single crop


# For files that plantseg wrote: they were checked once, and mean what they say.
AS_WRITTEN = LabelOptions(invert_masks=False)
