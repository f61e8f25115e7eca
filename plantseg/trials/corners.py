"""The four corners of a trial: read as people give them, checked, and put in order."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import geopandas
import numpy as np
import shapely
from pyproj import Transformer

from plantseg.errors import UsageError
from plantseg.geo.ground import WGS84, to_map
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.reprojection import onto_mosaic, reproject
from plantseg.io.documents import read_xml
from plantseg.io.tables.user_table import read_user_table
from plantseg.trials.field_book import named_like
from plantseg.trials.geojson import GEOJSON
from plantseg.trials.plot_file import MAX_COORDINATE, SIGNATURES, read_features

NUMBER = r"\d+(?:\.\d*(?:E[-+]\d+)?)?"
# Such as -96.25, 96.25°W or 96°15'00"W.
COORDINATE = re.compile(
    rf"([-+−]?)({NUMBER})(?:\s*[°º](?:\s*({NUMBER})\s*['′’](?:\s*({NUMBER})\s*(?:''|[\"″”]))?)?)?"  # noqa: RUF001
    r"(?:\s*([NSEW]))?",
    re.IGNORECASE,
)
SIDE_FIRST = re.compile(r"(?<![a-z])([NSEW])\s*(\d[\d\s.°º'′’\"″”]*)", re.IGNORECASE)  # noqa: RUF001
PUNCTUATION = re.compile(r"[\s,;|()\[\]]*")
COMPASS = (
    *("north", "north-east", "east", "south-east"),
    *("south", "south-west", "west", "north-west"),
)
TABLES, KML = (".csv", ".tsv", ".txt", ".xlsx"), ".kml"
AXES = (("lon.*|lng", "east.*", "[xe]m?"), ("lat.*", "north.*", "[yn]m?"))  # a table's headings
MOST_UNEQUAL = 1.25  # the ratio of opposite sides; beyond it a corner is mistyped
STRAIGHT = 0.02  # of the shortest side; a vertex this near to a side is no corner
CLEAR_SIDE = np.cos(np.radians(35))  # a side is not called north if it faces further from it

Corners = str | Path | Sequence[Sequence[float]]


class Reading(NamedTuple):
    points: np.ndarray  # (4, 2), in the order given
    is_polygon: bool = False
    doubt: str | None = None  # about the conversion of their coordinates


def corners_file(corners: Corners) -> Path | None:
    if isinstance(corners, str) and corners.lower().endswith((*GEOJSON, *SIGNATURES, *TABLES, KML)):
        return Path(corners)
    return corners if isinstance(corners, Path) else None


def read_corners(corners: Corners, layer: str | None, mosaic: Mosaic, encoding: str) -> Reading:
    """In the mosaic's pixels."""
    assert mosaic.crs
    path = corners_file(corners)
    if path and path.suffix.lower() not in TABLES:
        readings = [_from_layer(path, layer, mosaic)]
    else:
        if path:
            pairs = _from_table(path, encoding)
        elif isinstance(corners, str | Path):
            pairs = _typed(str(corners))
        else:
            pairs = _typed(" ".join(f"{x:.10f},{y:.10f}" for x, y in corners))
        # Maps and receivers put latitude or northing first as often as not.
        orders = pairs, pairs[:, ::-1]
        readings = [Reading(points) for points in orders]
        for points in () if mosaic.crs.is_engineering else orders:
            degrees = geopandas.GeoSeries(shapely.points(points), crs=WGS84)
            moved, doubt = reproject(degrees, mosaic.crs)
            readings.append(Reading(moved.get_coordinates().to_numpy(), doubt=doubt))
    readings = [
        reading._replace(points=to_map(~mosaic.transform, reading.points))
        for reading in readings
        if (abs(reading.points) < MAX_COORDINATE).all()
    ]
    best = max(readings, key=lambda reading: _share_on(reading.points, mosaic), default=None)
    if best is None or not _share_on(best.points, mosaic):
        raise UsageError(f"the corners enclose no part of {mosaic.path}, {_whereabouts(mosaic)}")
    return best


def in_order(
    corners: np.ndarray, pixel: np.ndarray, first_range: str | None, first_column: str | None
) -> np.ndarray:
    """The corners (4, 2) round the trial: first at plot 1, second at the far end of range 1.

    `pixel` (2, 2) turns steps in x and y into metres east and north. The sides that are named
    outrank the order in which the corners came.
    """
    ground = (corners - corners.mean(0)) @ pixel.T
    ring = np.argsort(np.arctan2(*ground.T))
    _check_shape(ground[ring])
    rounds = [np.roll(way, -step) for way in (ring, ring[::-1]) for step in range(4)]
    if not first_range and not first_column and not any(tuple(r[:2]) == (0, 1) for r in rounds):
        raise UsageError(
            "the first two corners lie diagonally opposite; start with the corner at plot 1 and "
            "the one at the other end of range 1, or give --first-range and --first-column"
        )
    sides = (("--first-range", first_range, 1), ("--first-column", first_column, 3))
    for option, side, end in sides:
        if side:
            faced = _side(ground, ring, side, option)
            rounds = [r for r in rounds if {r[0], r[end]} == faced]
    if not rounds:
        raise UsageError("--first-range and --first-column must name sides that meet at a corner")
    return corners[min(rounds, key=tuple)]


def side_lengths(ground: np.ndarray) -> np.ndarray:
    """(4, 2) -> (4,): from each corner to the next."""
    return np.linalg.norm(np.roll(ground, -1, 0) - ground, axis=1)


def compass_point(direction: np.ndarray) -> str:
    """The nearest to a direction (2,), east and north."""
    return COMPASS[round(np.arctan2(*direction) / (np.pi / 4)) % 8]


def _typed(text: str) -> np.ndarray:
    if len(values := _coordinates(text)) != 8:
        raise UsageError(
            '--corners takes four pairs of numbers with decimal points, as "X,Y X,Y X,Y X,Y", '
            f"or a GeoPackage, GeoJSON, Shapefile, KML or CSV file; not {text!r:.100}"
        )
    return np.reshape(values, (4, 2))


def _coordinates(text: str) -> list[float]:
    """None, if the text holds anything else."""
    plain = SIDE_FIRST.sub(r"\2\1 ", text) if SIDE_FIRST.match(text.lstrip(" ([")) else text
    if not PUNCTUATION.fullmatch(COORDINATE.sub("", plain)):
        return []
    return [
        (float(degrees) + float(minutes or 0) / 60 + float(seconds or 0) / 3600)
        * (-1 if sign in ("-", "−") or side.upper() in ("S", "W") else 1)
        for sign, degrees, minutes, seconds, side in COORDINATE.findall(plain)
    ]


def _from_table(path: Path, encoding: str) -> np.ndarray:
    """As a receiver exports its points."""
    rows = read_user_table(path, re.compile("^(lat|north)", re.IGNORECASE), encoding)
    named = [[named_like(rows[0], x)[:1] for x in pair] for pair in zip(*AXES, strict=True)]
    if not (columns := next((x + y for x, y in named if x and y), None)):
        raise UsageError(
            f"{path} needs columns named like longitude and latitude, easting and northing, or "
            f"x and y; its columns are {', '.join(rows[0])}"
        )
    if len(rows) != 4:
        raise UsageError(f"{path} must have four rows, one for each corner; it has {len(rows)}")
    return np.array(
        [
            [_cell(row[name], f"{name} in data row {number} of {path}") for name in columns]
            for number, row in enumerate(rows, 1)
        ]
    )


def _cell(cell: str, where: str) -> float:
    text = cell.replace(",", ".")
    values = _coordinates(text)
    with suppress(ValueError):
        values = [float(text)]
    if len(values) != 1 or not math.isfinite(values[0]):
        raise UsageError(f"{where} is {cell!r:.60}; write a number, such as 357000.25")
    return values[0]


def _kml(path: Path) -> geopandas.GeoSeries:
    """Not by GDAL, which would follow the file's links."""
    found = read_xml(path).iterfind(".//{*}coordinates")
    try:
        points = ([x.split(",")[:2] for x in (own.text or "").split()] for own in found)
        return geopandas.GeoSeries(
            [shapely.MultiPoint(np.array(x, float)) for x in points], crs=WGS84
        )
    except (ValueError, TypeError) as error:
        raise UsageError(f"cannot read {path} as KML: {error}") from error


def _from_layer(path: Path, layer: str | None, mosaic: Mosaic) -> Reading:
    if path.suffix.lower() == KML:
        shapes = _kml(path)
    else:
        shapes, _ = read_features(path, layer, "--corners", needs_columns=False)
    shapes, doubt = onto_mosaic(shapes, path, mosaic.crs, mosaic.path)
    points = shapes.get_coordinates().drop_duplicates().to_numpy()
    if len(shapes) == 1 and len(points) > 4 and np.isfinite(points).all():
        outline = shapely.Polygon(points)  # a double click leaves a vertex too many
        outline = outline.simplify(STRAIGHT * outline.area / outline.length * 2)
        points = shapely.get_coordinates(outline)[:-1]
    if len(points) != 4:
        raise UsageError(f"{path} must hold one polygon with four corners, or four points")
    return Reading(points, len(shapes) == 1, doubt)


def _share_on(corners: np.ndarray, mosaic: Mosaic) -> float:
    hull = shapely.MultiPoint(corners).convex_hull
    return float(hull.area and hull.intersection(_bounds(mosaic)).area / hull.area)


def _bounds(mosaic: Mosaic) -> shapely.Polygon:
    return shapely.box(0, 0, *mosaic.size[::-1])


def _whereabouts(mosaic: Mosaic) -> str:
    assert mosaic.crs
    x, y = to_map(mosaic.transform, shapely.get_coordinates(_bounds(mosaic).centroid))[0]
    text = f"whose centre is at {x:.9g},{y:.9g} in {mosaic.crs.name}"
    if mosaic.crs.is_projected:
        lon, lat = Transformer.from_crs(mosaic.crs, WGS84, always_xy=True).transform(x, y)
        text += f", or {lon:.7f},{lat:.7f} as longitude and latitude"
    return text


def _check_shape(ring: np.ndarray) -> None:
    sides = side_lengths(ring)
    convex = len(shapely.get_coordinates(shapely.MultiPoint(ring).convex_hull)) == 5
    if not convex or (sides > MOST_UNEQUAL * np.roll(sides, 2)).any():
        lengths = ", ".join(f"{side:,.1f}" for side in sides)
        raise UsageError(
            f"the corners are far from a rectangle, with sides of {lengths} m; is one mistyped?"
        )


def _side(ground: np.ndarray, ring: np.ndarray, name: str, option: str) -> set[int]:
    """The two corners of the side that faces a point of the compass."""
    names = [point.replace("-", "") for point in COMPASS]
    if (plain := re.sub(r"[\s_-]", "", name.lower())) not in names:
        raise UsageError(f"{option} takes one of {', '.join(COMPASS)}; not {name!r}")
    bearing, ends = names.index(plain) * np.pi / 4, np.column_stack([ring, np.roll(ring, -1)])
    outward = ground[ends].mean(1)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    facing = outward @ (np.sin(bearing), np.cos(bearing))
    if facing.max() < CLEAR_SIDE:
        sides = ", ".join(map(compass_point, outward))
        raise UsageError(f"{option} {name} is not a side of this trial; its sides face {sides}")
    return set(ends[facing.argmax()])
