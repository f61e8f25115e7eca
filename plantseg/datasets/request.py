"""What `prep` is asked to do, checked before anything is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from plantseg.datasets.map_points import MapOptions, is_gis_file
from plantseg.errors import UsageError
from plantseg.imaging.scale import Scale
from plantseg.io.text import UTF8
from plantseg.task.labels import LabelOptions

DEFAULT_HEIGHT, HEIGHTS = 1024, range(128, 4097)  # of generated images
IMPORT_OPTIONS = ("images", "bare", *vars(LabelOptions()), *vars(MapOptions()))


@dataclass(frozen=True)
class Request:
    source: Path | None
    images: Path | None
    label_options: LabelOptions
    bare: Sequence[str]  # patterns of the names of images that show no plant
    on_map: MapOptions
    synthetic: int | None
    height: int
    split: str | None
    seed: int
    group_by: str | None
    split_from: str | Path | None
    mm_per_pixel: float | None
    encoding: str  # of that table
    coco: bool
    polygons: bool
    overwrite: bool

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From the arguments of `prep`."""
        _check(arguments)
        source, images = (Path(x) if x else None for x in map(arguments.get, ("source", "images")))
        if source and not source.exists():
            raise UsageError(f"{source} does not exist")
        if images and not images.is_dir() and not (source and is_gis_file(source)):
            raise UsageError(f"--images {images} is not a folder")
        options = {name: arguments[name] for name in vars(LabelOptions())}
        options["class_map"] = _pairs(arguments["class_map"])
        same = ("synthetic", "split", "seed", "group_by", "split_from", "coco", "overwrite")
        return cls(
            source,
            images,
            LabelOptions(**options),
            _listed(arguments["bare"]),
            MapOptions(**{name: arguments[name] for name in vars(MapOptions())}),
            mm_per_pixel=Scale.from_options(None, arguments["mm_per_pixel"]).mm_per_pixel,
            height=arguments["size"] or DEFAULT_HEIGHT,
            encoding=arguments["encoding"],
            polygons=arguments["polygons"],
            **{name: arguments[name] for name in same},
        )


def _check(arguments: Mapping[str, Any]) -> None:
    synthetic, size = arguments["synthetic"], arguments["size"]
    if (not arguments["source"]) == (synthetic is None):
        raise UsageError("give either a SOURCE folder or --synthetic N")
    if synthetic is None and size is not None:
        raise UsageError("--size has no effect without --synthetic; images are copied as they are")
    if synthetic is not None:
        given = [name for name in IMPORT_OPTIONS if arguments[name]]
        if given := given or ["no_invert_masks"] * (arguments["invert_masks"] is False):
            raise UsageError(f"--{given[0].replace('_', '-')} has no effect with --synthetic")
        if synthetic < 1:
            raise UsageError("--synthetic must be at least 1")
    if size is not None and size not in HEIGHTS:
        raise UsageError(f"--size must be from {HEIGHTS[0]} to {HEIGHTS[-1]}")
    if arguments["encoding"] != UTF8 and not arguments["split_from"]:
        raise UsageError("--encoding needs --split-from; label files must be UTF-8")
    if arguments["polygons"] and not arguments["coco"]:
        raise UsageError("--polygons has no effect without --coco")
    if arguments["seed"] < 0:
        raise UsageError("--seed must be 0 or more")


def _listed(texts: str | Sequence[str] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def _pairs(class_map: Mapping[Any, str] | Sequence[str] | None) -> dict[str, str]:
    if isinstance(class_map, Mapping):
        return {str(name): target for name, target in class_map.items()}
    pairs: dict[str, str] = {}
    for text in _listed(class_map):
        name, equals, target = (part.strip() for part in text.rpartition("="))
        if not equals:
            raise UsageError(f"--class-map takes NAME=CLASS, not {text!r}")
        if pairs.setdefault(name, target) != target:
            raise UsageError(f"--class-map gives {name!r} two classes")
    return pairs
