"""Read `--examples`: a table of marked pixels, or for mosaics a GIS layer of points."""

import logging
import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from plantseg.batch.clicks import COLUMNS, was_offered
from plantseg.errors import BadFileError, UsageError
from plantseg.io.images.geotiff import read_headers
from plantseg.io.images.read import MAX_PIXELS, Size, image_size
from plantseg.io.tables.user_table import Table, find_column, read_user_table
from plantseg.io.text import parse_number
from plantseg.runtime.files import absolute, relative
from plantseg.task.classify import Example

log = logging.getLogger(__name__)

GIS_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".zip")

Examples = dict[str, list[Example]]  # by the image's path from the inputs' root


def read_examples(
    path: Path, layer: str | None, root: Path, images: Collection[str], mosaics: Collection[str]
) -> Examples:
    """`mosaics` are among the `images`. An image that is no input must lie beside the table."""
    if not path.is_file():
        raise UsageError(f"--examples {path} is neither a file nor a folder")
    if path.suffix.lower() in GIS_SUFFIXES:
        return _read_points(path, layer, {image: root / image for image in sorted(mosaics)})
    return examples_in_table(read_user_table(path), path, root, images, mosaics)


def examples_in_table(
    table: Table, path: Path, root: Path, images: Collection[str], mosaics: Collection[str]
) -> Examples:
    """`table` has the rows of the file at `path`."""
    columns, found = [find_column(table, name, path) for name in COLUMNS], defaultdict(list)
    names = _find_images({row[columns[0]] for row in table}, path, root, images)
    sizes = {
        image: _size(root / image, image in mosaics if image in images else is_mosaic(root / image))
        for image in names.values()
    }
    for number, row in enumerate(table, 1):
        name, kind, *place = (row[column] for column in columns)
        where, (height, width) = f"data row {number} of {path}", sizes[names[name]]
        x, y = (_coordinate(cell, where) for cell in place)
        if not (0 <= x < width and 0 <= y < height):
            raise UsageError(f"{where} lies outside {name}, which is {width}×{height} pixels")
        found[names[name]].append(Example(y, x, _class(kind, where), was_offered(row)))
    return dict(found)


def is_mosaic(path: Path) -> bool:
    """For a marked image that is no input, such as an earlier flight."""
    headers = read_headers(path.parent, [path.name]).values()
    return any(header.georeferenced or header.pixels > MAX_PIXELS for header in headers)


def spelt_as(classes: Sequence[str], examples: Examples) -> Examples:
    """Give each class one spelling: the task's own, or else the first that the file has."""
    spellings = {_word(form): name for name in classes for form in (name, f"{name}s")}

    def spelt(example: Example) -> Example:
        name = unicodedata.normalize("NFC", example.name)
        return example._replace(name=spellings.setdefault(_word(name), name))

    found = {image: list(map(spelt, own)) for image, own in examples.items()}
    if others := sorted(set(spellings.values()) - set(classes)):
        # It may be a slip, or the name of the crop.
        log.info("--examples: each of these is a kind of %s: %s.", classes[-1], ", ".join(others))
    return found


def _word(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _find_images(
    names: Iterable[str], table: Path, root: Path, images: Collection[str]
) -> dict[str, str]:
    """Each name is an input's path, a path from the table's folder, or an input's last part."""
    found = {}
    for name in sorted(names):
        own = PurePosixPath(name.replace("\\", "/")).as_posix()
        beside = relative(absolute(table.parent / own), absolute(root))
        alike = [image for image in images if image.endswith(f"/{own}")]
        if own in images or beside in images:
            found[name] = own if own in images else beside
        elif len(alike) == 1:
            found[name] = alike[0]
        elif alike:
            raise UsageError(f"{name} in {table} may be {alike[0]} or {alike[1]}; give its folder")
        elif not os.path.isfile(table.parent / own):  # noqa: PTH113 - it may be too long a name
            raise UsageError(f"{name!r} in {table} is neither among the inputs nor beside it")
        else:  # `root` may be a link, whose `..` leads elsewhere
            found[name] = absolute(table.parent / own).as_posix()
    return found


def _read_points(path: Path, layer: str | None, mosaics: Mapping[str, Path]) -> Examples:
    """A point marks each mosaic that it lies in."""
    if not mosaics:
        raise UsageError(f"--examples {path} is a GIS layer, and no input is a mosaic")
    from plantseg.geo.ground import to_map  # these need the geo extra
    from plantseg.geo.reprojection import onto_mosaic
    from plantseg.geo.sources import crs_of, open_raster
    from plantseg.trials.plot_file import read_features

    points, attributes = read_features(path, layer, "--examples")
    if not len(points) or (points.geom_type != "Point").any() or points.is_empty.any():
        raise UsageError(f"--examples {path} must hold points, and nothing else")
    column = find_column([dict.fromkeys(attributes[0], "")], "class", path)
    kinds = [_class(own.get(column), f"point {n} of {path}") for n, own in enumerate(attributes, 1)]
    found, placed = defaultdict(list), set()
    for image, mosaic in mosaics.items():
        try:
            with open_raster(mosaic) as file:
                crs, transform, (height, width) = crs_of(mosaic, file), file.transform, file.shape
        except BadFileError:  # it gets a failed row
            continue
        own, doubt = onto_mosaic(points, path, crs, mosaic)
        if doubt:
            log.warning("%s Save %s in the CRS of %s.", doubt, path, image)
        for index, (x, y) in enumerate(to_map(~transform, own.get_coordinates().to_numpy())):
            if 0 <= x < width and 0 <= y < height:
                found[image].append(Example(int(y), int(x), kinds[index]))
                placed.add(index)
    if not placed:
        raise UsageError(f"no point of {path} lies on a mosaic; is its CRS right?")
    if outside := len(points) - len(placed):
        log.warning("%d points of %s lie on no mosaic, and are left out.", outside, path)
    return dict(found)


def _size(path: Path, as_mosaic: bool) -> Size:
    try:
        if not as_mosaic:
            return image_size(path)
        from plantseg.geo.sources import open_raster  # needs the geo extra

        with open_raster(path) as file:
            return file.height, file.width
    except BadFileError as error:
        raise UsageError(f"{error}; --examples marks it") from error


def _coordinate(cell: str, where: str) -> int:
    """As in plants.csv, a whole number is the centre of a pixel."""
    try:
        return math.floor(parse_number(cell) + 0.5)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{where} has a bad x or y: {error}") from None


def _class(cell: object, where: str) -> str:
    name = "" if cell is None else str(cell).strip()
    if not name:
        raise UsageError(f"{where} has no class; give it one, or delete it")
    return name
