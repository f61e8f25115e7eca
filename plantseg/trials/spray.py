"""Each mosaic's spray map. It comes from the saved weed map, so a new one redoes nothing else."""

import logging
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plantseg.io.images.read import read_image
from plantseg.io.tables.write import Row, write_table
from plantseg.reports.gallery import Card
from plantseg.runtime.files import file_digest, json_digest
from plantseg.store.folder import Draft, Store
from plantseg.store.journal import Unit
from plantseg.trials.options import TrialOptions

if TYPE_CHECKING:
    from plantseg.geo.plots import Plots

log = logging.getLogger(__name__)

SPRAY = "spray"  # the kind of unit, which is named after its mosaic
SPRAY_TABLE, SHAPEFILE = "spray.csv", (".shp", ".shx", ".dbf", ".prj", ".cpg")
COLUMNS = (
    *("image", "threshold", "buffer_m", "zones", "field_m2", "sprayed_m2", "saved_fraction"),
    *("rate", "unmapped_m2"),
)
CAPTION = "Red is sprayed. Pale ground is not in the spray map, and the rest has a rate of 0."


class WeedMap(NamedTuple):
    mosaic: Path
    mm_per_pixel: float  # of the mosaic; without one, it has no weed map
    flags: Sequence[str]  # of the mosaic
    name: str  # in the output folder, where it may be absent
    overview: str  # the name of the mosaic's picture there
    spray_files: Mapping[str, str]  # the names for its Shapefile, by suffix
    plots_left_out: int  # as their crops and weeds cannot be told apart

    @property
    def picture(self) -> str:
        return f"{posixpath.dirname(self.overview)}/spray.jpg"


def read_boundary(
    options: TrialOptions, plots: "Plots | None", mosaics: Iterable[Path]
) -> "Plots | None":
    """The field's outline, if it is known. Whatever cannot be sprayed is refused here."""
    if options.spray_threshold is None:
        return None
    from plantseg.trials.plot_file import read_plots  # these need the geo extra
    from plantseg.trials.spray_zones import check_placed

    boundary = plots
    if options.spray_boundary:
        boundary = read_plots(
            options.spray_boundary, options.spray_boundary_layer, "--spray-boundary"
        )
    for mosaic in mosaics:
        check_placed(mosaic, boundary)
    return boundary


def write_spray_zones(
    store: Store, mosaics: Mapping[str, WeedMap], options: TrialOptions, boundary: "Plots | None"
) -> tuple[list[Row], list[Card]]:
    """`mosaics` are the finished ones, by name. Returns the rows of spray.csv, and the pictures.

    Without --spray-threshold, earlier zones stay for as long as their weed map does.
    """
    rows, cards, is_asked = [], [], options.spray_threshold is not None
    settings = options.spray_threshold, options.spray_buffer, options.spray_rate
    for unit in store.units(SPRAY):
        if unit.name not in mosaics:
            store.discard(unit)
    for image, weed_map in mosaics.items():
        unit = Unit(SPRAY, image)
        if not is_asked and not store.get(unit):
            continue
        source = file_digest(store.folder / weed_map.name) if store.wrote(weed_map.name) else None
        key = json_digest([source, *settings, boundary and boundary.digest])
        if source and is_asked and not store.is_done(unit, key):
            with store.write(unit, key) as draft:
                _write(draft, image, weed_map, options, boundary)
                draft.data["source"] = source
        record = store.get(unit)
        if source and record and record.data.get("source") == source:
            rows.append(record.data["row"])
            if is_asked:
                _explain(record.data["row"], record.data["doubts"], weed_map.plots_left_out)
            if weed_map.picture in record.files:
                picture = (store.folder / weed_map.picture).read_bytes()
                cards.append(Card(f"Spray map of {image}", CAPTION, picture))
            continue
        if record and record.files:
            log.warning("The earlier spray zones of %s are out of date, and are removed.", image)
            store.discard(unit)
        if is_asked:
            cause = f"it is flagged {', '.join(weed_map.flags)}" if weed_map.flags else None
            cause = cause or f"{weed_map.name} is missing or was edited"
            log.warning("%s gets no spray zones, as it has no weed map: %s.", image, cause)
            rows.append({"image": image})

    rows = [{name: row.get(name) for name in COLUMNS} for row in rows]
    if rows:
        with store.replacing(SPRAY_TABLE) as path:
            write_table(path, COLUMNS, rows)
    elif store.wrote(SPRAY_TABLE):
        store.remove(SPRAY_TABLE)
    return rows, cards


def _explain(row: Row, doubts: Sequence[str], plots_left_out: int) -> None:
    image = row["image"]
    if not row["field_m2"]:
        log.warning("The spray map of %s is empty, as no weed cell is within the boundary.", image)
        return
    log.info(
        "Spraying only the zones of %s saves %.1f%% of it.", image, 100 * row["saved_fraction"]
    )
    if row["rate"] is None:
        log.info("The map has no `rate` column; --spray-rate adds one.")
    if plots_left_out:
        log.warning(
            "The spray zones of %s leave out %d plots, however weedy; see their flags.",
            image,
            plots_left_out,
        )
    if row["unmapped_m2"]:
        log.warning(
            "%g m² of the field have no weed cover in %s, and so are not in its spray map.",
            row["unmapped_m2"],
            image,
        )
    for doubt in doubts:
        log.warning(
            "%s So may the spray zones of %s; allow for it in --spray-buffer.", doubt, image
        )


def _write(
    draft: Draft, image: str, weed_map: WeedMap, options: TrialOptions, boundary: "Plots | None"
) -> None:
    from plantseg.geo.layers import shapefile  # these need the geo extra
    from plantseg.trials.spray_picture import draw_zones
    from plantseg.trials.spray_zones import spray_zones

    threshold, buffer, rate = options.spray_threshold, options.spray_buffer, options.spray_rate
    assert threshold is not None
    path = draft.folder / weed_map.name
    zones = spray_zones(path, weed_map.mosaic, weed_map.mm_per_pixel, threshold, buffer, boundary)
    columns = {
        "zone": np.arange(len(zones.areas), dtype=np.int32) + 1,
        "spray": zones.sprayed.astype(np.int32),
        "area_m2": zones.areas.round(4),
    }
    if rate is not None:
        columns["rate"] = zones.sprayed * float(rate)
    for suffix, content in shapefile(zones.outlines, columns).items():
        draft.path(weed_map.spray_files[suffix]).write_bytes(content)
    if (overview := draft.folder / weed_map.overview).exists():
        draft.path(weed_map.picture).write_bytes(draw_zones(read_image(overview).pixels, zones))

    field, sprayed = float(zones.areas.sum()), float(zones.areas[zones.sprayed].sum())
    saved = max(round(1 - sprayed / field, 6), 0.0) if field else None
    values = image, threshold, buffer, int(zones.sprayed.sum()), field, sprayed, saved
    row = dict(zip(COLUMNS, (*values, rate, round(zones.unmapped, 2)), strict=True))
    draft.data = {"row": row, "doubts": zones.doubts}
