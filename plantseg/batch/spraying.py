"""Each mosaic's spray zones. They come from its saved weed map, so new ones redo nothing else."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from plantseg.batch.outputs import SPRAY_TABLE
from plantseg.batch.plan import Plan
from plantseg.io.tables.write import Row, write_table
from plantseg.runtime.files import file_digest, json_digest
from plantseg.store.folder import Draft
from plantseg.store.journal import Unit

log = logging.getLogger(__name__)

SPRAY = "spray"  # the kind of unit, which is named after its mosaic
COLUMNS = ("image", "threshold", "buffer_m", "zones", "field_m2", "sprayed_m2", "saved_fraction")


def write_spray_zones(plan: Plan, mosaics: Mapping[str, Row]) -> list[Row]:
    """`mosaics` are the finished ones' rows of images.csv. Returns the rows of spray.csv.

    Without --spray-threshold, earlier zones stay for as long as their weed map does.
    """
    store, request, rows = plan.store, plan.request, []
    for unit in store.units(SPRAY):
        if unit.name not in mosaics:
            store.discard(unit)
    for image, summary in mosaics.items():
        unit = Unit(SPRAY, image)
        if request.spray_threshold is None and not store.get(unit):
            continue
        weed_map = store.folder / plan.outputs.weed_map(image)
        source = file_digest(weed_map) if store.wrote(plan.outputs.weed_map(image)) else None
        key = json_digest([source, request.spray_threshold, request.spray_buffer])
        if source and request.spray_threshold is not None and not store.is_done(unit, key):
            with store.write(unit, key) as draft:
                row = _write(plan, image, weed_map, summary["mm_per_pixel"], draft)
                draft.data = {"source": source, "row": row}
        record = store.get(unit)
        if source and record and record.data.get("source") == source:
            rows.append(record.data["row"])
            continue
        if record and record.files:
            log.warning("The earlier spray zones of %s are out of date, and are removed.", image)
            store.discard(unit)
        if request.spray_threshold is not None:
            log.warning("%s gets no spray zones, as it has no weed map; see its flags.", image)
            rows.append({"image": image})

    for row in rows if request.spray_threshold is not None else ():
        if "zones" in row:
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


def _write(plan: Plan, image: str, weed_map: Path, mm_per_pixel: float, draft: Draft) -> Row:
    from plantseg.geo.layers import shapefile  # these need the geo extra
    from plantseg.geo.spray_zones import spray_zones

    threshold, buffer = plan.request.spray_threshold or 0, plan.request.spray_buffer
    zones = spray_zones(weed_map, plan.root / image, mm_per_pixel, threshold, buffer)
    numbers = np.arange(len(zones.areas), dtype=np.int32) + 1
    columns = {"zone": numbers, "spray": np.ones_like(numbers), "area_m2": zones.areas.round(4)}
    names = plan.outputs.spray_files(image)
    for suffix, content in shapefile(zones.outlines, columns).items():
        draft.path(names[suffix]).write_bytes(content)
    sprayed = float(zones.areas.sum())
    saved = max(round(1 - sprayed / zones.field_area, 6), 0.0)
    values = image, threshold, buffer, len(numbers), zones.field_area, sprayed, saved
    return dict(zip(COLUMNS, values, strict=True))
