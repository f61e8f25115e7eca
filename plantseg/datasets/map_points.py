"""Plants that were marked on a mosaic in a GIS, as pieces of that mosaic with their points."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plantseg.datasets.annotations import Annotated, Kind, Part, Shape
from plantseg.datasets.formats.points import NO_CLASS, class_column
from plantseg.datasets.importer import Imported
from plantseg.errors import UsageError
from plantseg.imaging.tiling import grown, window_size
from plantseg.task.labels import Sample

if TYPE_CHECKING:
    from plantseg.datasets.mosaic_pieces import Piece
    from plantseg.geo.mosaic import Mosaic
    from plantseg.geo.plots import PlacedPlots

log = logging.getLogger(__name__)

GIS_SUFFIXES = (".gpkg", ".geojson", ".shp")
EVERYWHERE = "all"


@dataclass(frozen=True)
class MapOptions:
    areas: str | Path | None = None  # a file of polygons in which every crop is marked
    areas_layer: str | None = None
    points_layer: str | None = None
    bands: str | None = None


def is_gis_file(source: Path) -> bool:
    return source.suffix.lower() in GIS_SUFFIXES and not source.is_dir()


def import_points(source: Path, image: Path | None, options: MapOptions) -> Imported:
    """An area with no point has not been marked, and is left out, as is a piece with none."""
    if not (image and image.is_file()):
        raise UsageError(f"pass the mosaic on which {source} was marked as --images FILE")
    if not options.areas:  # a crop without a point would be taught as no crop
        raise UsageError(
            f"say where every crop is marked in {source}: pass --areas with a file of polygons, "
            f"such as your plots, or --areas {EVERYWHERE} for the whole mosaic"
        )
    try:
        from plantseg.geo.mosaic import load_mosaic
    except ImportError as error:
        raise UsageError(f"{source} is a GIS file; run `pip install 'plantseg[geo]'`") from error
    mosaic = load_mosaic(image, options.bands)
    if not mosaic.georeferenced:
        raise UsageError(f"{image} has no map grid to lay the points of {source} on")
    points, classes = _read_points(source, options.points_layer, mosaic)
    samples, records, taken = [], {}, 0
    for piece, inside in _pieces(mosaic, _marked_areas(mosaic, points, options)):
        own = points - [side.start for side in piece.window[::-1]]
        within = np.flatnonzero(((own >= 0) & (own < inside.shape[::-1])).all(1))
        within = within[inside[tuple(own[within].astype(int).T[::-1])]]
        if not len(within):
            continue
        shapes = [Shape(f"point {i + 1}", classes[i], partial(_part, own[i])) for i in within]
        name, taken = piece.name(image.name), taken + len(within)
        png = partial(piece.png, None if inside.all() else inside)
        records[piece.path] = Annotated(piece.path, name, shapes=shapes, embedded=png)
        labels = {"annotations": source}
        samples.append(Sample(name, piece.path, labels, mm_per_pixel=piece.mm_per_pixel))
    if not taken:
        raise UsageError(f"no point of {source} lies on {image} and in an area; is its CRS right?")
    if left := len(points) - taken:
        log.warning("Points that lie outside the mosaic or the areas are left out: %d.", left)
    return Imported(sorted(samples, key=lambda sample: sample.name), records, [])


def _read_points(path: Path, layer: str | None, mosaic: "Mosaic") -> tuple[np.ndarray, list[str]]:
    """(N, 2) in the mosaic's pixels, and the class of each."""
    from plantseg.geo.ground import to_map
    from plantseg.geo.reprojection import onto_mosaic
    from plantseg.trials.plot_file import read_features

    shapes, attributes = read_features(path, layer, "--points", kind="Point")
    if not len(shapes) or not shapes.geom_type.isin(["Point", "MultiPoint"]).all():
        raise UsageError(f"{path} must hold points, and nothing else")
    placed, doubt = onto_mosaic(shapes.reset_index(drop=True), path, mosaic.crs, mosaic.path)
    if doubt:  # a point would then be on another plant
        raise UsageError(f"{doubt} Save {path} in the CRS of {mosaic.path}.")
    places, column = placed.get_coordinates(), class_column(attributes[0])
    classes = [str(attributes[index].get(column or "") or NO_CLASS) for index in places.index]
    return to_map(~mosaic.transform, places.to_numpy()), classes


def _marked_areas(mosaic: "Mosaic", points: np.ndarray, options: MapOptions) -> "PlacedPlots":
    """Those that overlap are joined, so that no plant is in two images."""
    import shapely

    from plantseg.geo.plots import PlacedPlots
    from plantseg.trials.plot_file import read_plots

    if str(options.areas) == EVERYWHERE:
        return PlacedPlots(np.array([shapely.box(0, 0, *mosaic.size[::-1])]))
    areas = read_plots(Path(str(options.areas)), options.areas_layer, "--areas")
    placed = areas.in_pixels_of(mosaic)
    marked = placed.shapes[np.unique(placed.holding(points)[:, 1]) - 1]
    return PlacedPlots(shapely.get_parts(shapely.union_all(marked)))


def _pieces(mosaic: "Mosaic", areas: "PlacedPlots") -> Iterator[tuple["Piece", np.ndarray]]:
    """Each with a mask (h, w) of its area."""
    from plantseg.datasets.mosaic_pieces import Piece
    from plantseg.imaging.polygons import centres_inside

    for edges in areas.edges if len(areas.shapes) else ():
        corners = np.array([edges.min((0, 1)), edges.max((0, 1))]).round().astype(int)
        (left, top), (right, bottom) = corners.tolist()
        window = grown((slice(top, bottom), slice(left, right)), 0, mosaic.size)
        for piece in Piece.covering(mosaic, window) if min(window_size(window)) > 0 else ():
            corner = piece.window[1].start, piece.window[0].start
            yield piece, centres_inside(edges - corner, window_size(piece.window))


def _part(point: np.ndarray, _: Any) -> Sequence[Part]:
    return [Part(Kind.POINT, point[None])]
