"""Give each shape of an image one of the task's classes, and draw it."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plantseg.datasets.annotations import Annotated, Misfit, NoArea, Shape
from plantseg.datasets.importer import MALFORMED
from plantseg.datasets.rasterising import cropped, rasterise
from plantseg.errors import BadFileError, UsageError
from plantseg.instances.regions import BACKGROUND, UNKNOWN_CLASS, Mark, Region
from plantseg.io.images.read import Size
from plantseg.io.names import plain
from plantseg.task.labels import LabelCodec

log = logging.getLogger(__name__)

IGNORE = "ignore"
USUAL_NAMES = {
    **dict.fromkeys(["_background_", "__background__", "hole", "soil"], BACKGROUND),
    **dict.fromkeys(["__ignore__", "_ignore_", "void", "unsure"], UNKNOWN_CLASS),
}


class MisfitError(BadFileError):
    """An image's labels were drawn on an image of another size."""


class ClassMap:
    """The task's class for each of the user's."""

    def __init__(
        self, labels: LabelCodec[Any], records: Collection[Annotated], renames: Mapping[str, str]
    ) -> None:
        choices = [*labels.classes, *labels.partial_classes, BACKGROUND, IGNORE]
        for name, target in renames.items():
            if target not in choices:
                listed = ", ".join(choices)
                raise UsageError(f"--class-map {name}={target}: the classes are {listed}")
        shapes = [shape for record in records for shape in record.shapes]
        self._crowds = labels.crowds
        self._classes = {name: _class_of(name, renames) for name in {s.category for s in shapes}}
        if unmapped := sorted(n for n, target in self._classes.items() if target not in choices):
            raise UsageError(
                f"the labels have classes of their own: {', '.join(map(repr, unmapped[:50]))}.\n"
                f"For each, pass --class-map NAME=CLASS, where CLASS is {', '.join(choices)}."
            )
        known = set(map(plain, self._classes))
        if idle := [name for name in renames if plain(name) not in known]:
            log.warning("--class-map names %s, which no label has.", ", ".join(map(repr, idle)))
        self.used = set(map(self.of, shapes)) & set(labels.classes)

    def of(self, shape: Shape) -> str:
        name = self._classes[shape.category]
        return self._crowds.get(name, name) if shape.is_crowd else name


def _class_of(name: str, renames: Mapping[str, str]) -> str:
    usual = USUAL_NAMES.get(plain(name), plain(name))
    alike = (target for other, target in renames.items() if plain(other) == plain(name))
    given = renames.get(name) or next(alike, usual)
    # `ignore` leaves a shape as background, and a hole can only stay so by being cut.
    return BACKGROUND if given == IGNORE and usual == BACKGROUND else given


def draw_shapes(
    record: Annotated, classes: ClassMap, size: Size
) -> tuple[list[Region | Mark] | None, list[str]]:
    """An image's objects, or None if nothing says what is on it; and remarks on its shapes."""
    if record.size and record.size != size:
        raise BadFileError(
            f"{record.file} was drawn on {record.size[1]}×{record.size[0]} pixels, "
            f"but {record.image} is {size[1]}×{size[0]}"
        )
    objects: list[Region | Mark] = []
    remarks, boxed, is_labelled = [], [], record.is_bare
    for shape in record.shapes:
        if (category := classes.of(shape)) == IGNORE:
            is_labelled = True
            continue
        try:
            drawn = rasterise(category, shape.parts(size), size)
        except NoArea as reason:
            remarks.append(f"{shape.name} is left out: {reason}")
            continue
        except (*MALFORMED, OSError, SyntaxError) as error:
            # Dropping it would teach a model that the plant there is background.
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            kind = MisfitError if isinstance(error, Misfit) else BadFileError
            raise kind(f"{shape.name} in {record.file} is unusable: {cause}") from error
        is_labelled = is_labelled or bool(drawn.objects)
        own = drawn.objects
        if category in (BACKGROUND, UNKNOWN_CLASS):
            own = [o.filled() if isinstance(o, Mark) else o for o in own]
        objects += [o if isinstance(o, Mark) else replace(o, z_order=shape.z_order) for o in own]
        if any(isinstance(item, Mark) for item in own):
            boxed.append(shape.name)
        if drawn.band and category != BACKGROUND:
            objects.append(replace(drawn.band, z_order=shape.z_order))
            remarks.append(f"{shape.name} has a line, so the pixels along it are unknown")
    if boxed and any(isinstance(item, Region) for item in objects):
        remarks.append(f"only a box or a point marks {', '.join(boxed[:20])}")
    return _without_holes(objects) if is_labelled else None, remarks


def _without_holes(objects: list[Region | Mark]) -> list[Region | Mark]:
    """Cut each background shape out of the regions under it: by `z_order`, or else the larger."""
    holes = [item for item in objects if isinstance(item, Region) and item.category == BACKGROUND]
    kept = []
    for item in (item for item in objects if item.category != BACKGROUND):
        if isinstance(item, Mark) or not holes:
            kept.append(item)
            continue
        mask, area = item.mask.copy(), np.count_nonzero(item.mask)
        for hole in holes:
            shared = [
                (max(a.start, b.start), min(a.stop, b.stop))
                for a, b in zip(item.box, hole.box, strict=True)
            ]
            overlaps = all(start < stop for start, stop in shared)
            if overlaps and (hole.z_order, area) > (item.z_order, np.count_nonzero(hole.mask)):
                mask[_within(shared, item)] &= ~hole.mask[_within(shared, hole)]
        if mask.any():
            rest = cropped(item.category, item.box[0].start, item.box[1].start, mask)
            kept.append(replace(rest, z_order=item.z_order))
    return kept


def _within(spans: list[tuple[int, int]], region: Region) -> tuple[slice, ...]:
    pairs = zip(spans, region.box, strict=True)
    return tuple(slice(start - side.start, stop - side.start) for (start, stop), side in pairs)
