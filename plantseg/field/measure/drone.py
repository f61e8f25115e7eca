"""A raw drone photograph's place, time and scale, and its plants to a hectare."""

from plantseg.field.result import PanopticResult
from plantseg.imaging.scale import Units
from plantseg.io.images.read import LoadedImage
from plantseg.io.tables.write import Row
from plantseg.task.measure import CAMERA_MM, Measurement, MosaicOutputs
from plantseg.task.types import Tables

# A user's metadata may well have a `latitude` or a `time` of its own.
COLUMNS = ("camera_time", "camera_latitude", "camera_longitude", "camera_height_m", CAMERA_MM)
DENSITY, PIXELS = "plants_per_ha", "camera_pixels"
CM2_PER_HA = 1e8


def _measure(image: LoadedImage, result: object) -> Tables:
    if not (shot := image.shot):
        return {"images": [{}]}
    # As text, since the tables' usual eight digits would round a longitude to a metre.
    place = (x if x is None else f"{x:.7f}" for x in (shot.latitude, shot.longitude))
    scale = shot.mm_per_pixel if shot.is_to_scale else None
    cells = shot.time and shot.time.isoformat(), *place, shot.height_m, scale
    pixels = image.size[0] * image.size[1]
    return {"images": [dict(zip(COLUMNS, cells, strict=True)) | {PIXELS: pixels}]}


def _density(tables: Tables, units: Units) -> Row:
    """A crop on the edge counts as half, as it would also be in the next photograph."""
    row = tables["images"][0]
    if not (row.get(PIXELS) and units.source) or row.get("crops") is None:
        return {}
    cut = sum(plant["class"] == "crop" and plant["touches_edge"] for plant in tables["plants"])
    hectares = row[PIXELS] * units.factors[2] / CM2_PER_HA
    return {DENSITY: round((row["crops"] - cut / 2) / hectares)}


DRONE = Measurement[PanopticResult](
    "drone",
    {"images": (*COLUMNS, DENSITY)},
    _measure,
    reads_labels=False,
    reads_tags=True,
    hidden=(PIXELS,),
    from_scale=_density,
    mosaics=MosaicOutputs(),  # which have a scale and a place of their own
)
