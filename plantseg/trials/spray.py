"""Each mosaic's spray zones. They come from its saved weed map, so new ones redo nothing else."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plantseg.io.tables.write import Row, write_table
from plantseg.runtime.files import file_digest, json_digest
from plantseg.store.folder import Draft, Store
from plantseg.store.journal import Unit

log = logging.getLogger(__name__)

SPRAY = "spray"  # the kind of unit, which is named after its mosaic
SPRAY_TABLE, SHAPEFILE = "spray.csv", (".shp", ".shx", ".dbf", ".prj", ".cpg")
COLUMNS = ("image", "threshold", "buffer_m", "zones", "field_m2", "sprayed_m2", "saved_fraction")


class WeedMap(NamedTuple):
    mosaic: Path
    mm_per_pixel: float  # of the mosaic
    name: str  # in the output folder, where it may be absent
    spray_files: Mapping[str, str]  # the names for its Shapefile, by suffix
    plots_left_out: int  # as their crops and weeds cannot be told apart


def write_spray_zones(
    store: Store, mosaics: Mapping[str, WeedMap], threshold: float | None, buffer: float
) -> list[Row]:
    """`mosaics` are the finished ones, by name. Returns the rows of spray.csv.

    Without --spray-threshold, earlier zones stay for as long as their weed map does.
    """
    rows = []
    for unit in store.units(SPRAY):
        if unit.name not in mosaics:
            store.discard(unit)
    for image, weed_map in mosaics.items():
        unit = Unit(SPRAY, image)
        if threshold is None and not store.get(unit):
            continue
        source = file_digest(store.folder / weed_map.name) if store.wrote(weed_map.name) else None
        key = json_digest([source, threshold, buffer])
        if source and threshold is not None and not store.is_done(unit, key):
            with store.write(unit, key) as draft:
                row = _write(store.folder, image, weed_map, threshold, buffer, draft)
                draft.data = {"source": source, "row": row}
        record = store.get(unit)
        if source and record and record.data.get("source") == source:
            rows.append(record.data["row"])
            if weed_map.plots_left_out:
                log.warning(
                    "The spray zones of %s leave out %d plots, however weedy; see their flags.",
                    image,
                    weed_map.plots_left_out,
                )
            continue
        if record and record.files:
            log.warning("The earlier spray zones of %s are out of date, and are removed.", image)
            store.discard(unit)
        if threshold is not None:
            log.warning("%s gets no spray zones, as it has no weed map; see its flags.", image)
            rows.append({"image": image})

    for row in rows:
        if threshold is not None and "zones" in row:
            log.info(
                "Spraying only the zones of {image} saves {saved_fraction:.1%} of it.".format(**row)
            )
    rows = [{name: row.get(name) for name in COLUMNS} for row in rows]
    if rows:
        with store.replacing(SPRAY_TABLE) as path:
            write_table(path, COLUMNS, rows)
    elif store.wrote(SPRAY_TABLE):
        store.remove(SPRAY_TABLE)
    return rows


def _write(
    folder: Path, image: str, weed_map: WeedMap, threshold: float, buffer: float, draft: Draft
) -> Row:
    from plantseg.geo.layers import shapefile  # these need the geo extra
    from plantseg.trials.spray_zones import spray_zones

    path = folder / weed_map.name
    zones = spray_zones(path, weed_map.mosaic, weed_map.mm_per_pixel, threshold, buffer)
    numbers = np.arange(len(zones.areas), dtype=np.int32) + 1
    columns = {"zone": numbers, "spray": np.ones_like(numbers), "area_m2": zones.areas.round(4)}
    for suffix, content in shapefile(zones.outlines, columns).items():
        draft.path(weed_map.spray_files[suffix]).write_bytes(content)
    sprayed = float(zones.areas.sum())
    saved = max(round(1 - sprayed / zones.field_area, 6), 0.0)
    values = image, threshold, buffer, len(numbers), zones.field_area, sprayed, saved
    return dict(zip(COLUMNS, values, strict=True))
