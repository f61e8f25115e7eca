"""Labels as labelling tools save them. A new format is one module here, and one line in FORMATS."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from plantseg.datasets.annotations import Annotated
from plantseg.datasets.formats import coco, cvat, label_studio, labelme, points, voc, yolo


class AnnotationFormat(Protocol):
    NAME: str

    def detect(self, path: Path) -> bool:
        """Whether this file holds labels in the format. It is asked of every file in a source."""

    def read(self, path: Path) -> Iterator[Annotated]:
        """One record for each image that the file labels."""


FORMATS: list[AnnotationFormat] = [
    coco,
    labelme,
    cvat,
    label_studio,
    voc,
    yolo,
    points,
]
# These are often made from another format and left beside it, so they yield to any earlier one.
CONVERTED: list[AnnotationFormat] = [voc, yolo, points]
