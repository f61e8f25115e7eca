"""All of a batch's series. It takes each image's tables in the order of time, and adds the tracks.

It reads nothing but those tables, so neither a new image nor a correction redoes any other.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row
from plantseg.series.observations import CUT, UNALIGNED, Observations, doubts_in
from plantseg.series.scene import Followed, Scene
from plantseg.series.timeline import Timeline
from plantseg.series.tracks import SIGHTING
from plantseg.task.measure import FLAGS, PLOT_INDEX, PLOTS, TRACK_ID
from plantseg.trials.plot_attributes import PlotAttributes
from plantseg.trials.pot_table import for_means
from plantseg.trials.treatments import WHOLE

REASONS = {
    UNALIGNED: "The plants' places or sizes do not fit the series' last image. It may show another "
    "tray, or one that was turned round, so tracks and rates may be wrong."
}
STRIP_LENGTH, STRIP_SERIES = 8, 12  # of the images that the report may show
CM2_PER_M2 = 10_000
Rows = Sequence[Row] | Columns


class Shot(NamedTuple):
    """One of the few images of a series that the report shows."""

    image: str
    plants: np.ndarray  # sightings, whose group is their unit
    centres: Mapping[int, complex]  # of its pots, or else of its plants, by unit
    leaf_tracks: Mapping[int, int]  # by the leaf's id


class Experiment:
    def __init__(self, timeline: Timeline, regions: PlotAttributes | None, tracks: bool) -> None:
        """Without `tracks`, only the plots are followed."""
        self.timeline, self.regions, self.has_tracks = timeline, regions, tracks
        self.moments = list(timeline.values())
        self.days = np.array([own.day for own in self.moments], float)
        self.whole, self.plots, self.plants, self.leaves = (Observations() for _ in range(4))
        self.covers = Observations()  # of plots, crop and weed together
        self.plot_units: dict[tuple[str, int], int] = {}  # by series and the plot's number
        self.metadata: dict[str, dict[str, str]] = {}  # by series: each column's first filled cell
        self.varying: set[str] = set()  # the columns that change within any series
        self.shots: dict[str, list[Shot]] = defaultdict(list)

        self._frames = {image: frame for frame, image in enumerate(timeline)}
        images = defaultdict(list)
        for image, moment in timeline.items():
            images[moment.series].append(image)
        self._numbers = {name: number for number, name in enumerate(images, 1)}
        plant_ids, leaf_ids = count(1), count(1)
        self._scenes = {name: Scene(plant_ids, leaf_ids) for name in images}
        self._shown = {
            own[round(step)]
            for own in list(images.values())[:STRIP_SERIES]
            for step in np.linspace(0, len(own) - 1, STRIP_LENGTH)
        }
        self._plane: Any = None  # on which mosaics' plants are placed

    def add(self, tables: dict[str, Any], metadata: Mapping[str, str], first_plot: int) -> None:
        """An image that is measured and not rejected. `first_plot` plots precede its own."""
        summary = tables["images"][0]
        if (frame := self._frames.get(summary["image"])) is None:
            return
        series = self.moments[frame].series
        known = self.metadata.setdefault(series, {})
        for name, cell in metadata.items():
            if cell and known.setdefault(name, cell) != cell:
                self.varying.add(name)
        units = {
            row[PLOT_INDEX]: self.plot_units.setdefault(
                (series, first_plot + row[PLOT_INDEX]), len(self.plot_units) + 1
            )
            for row in tables.get(PLOTS, ())
        }
        if self.has_tracks:
            self._track(tables, frame, units)
            self._add_whole(summary, tables["plants"], frame)
        self._add_plots(tables.get(PLOTS, ()), frame, units, summary[FLAGS])

    def _track(self, tables: dict[str, Any], frame: int, units: Mapping[int, int]) -> None:
        summary, rows, series = tables["images"][0], tables["plants"], self.moments[frame].series
        scene, is_mosaic = self._scenes[series], isinstance(rows, Columns)
        leaf_rows = () if is_mosaic else tables.get("leaves", ())
        plants, leaves = _sightings(rows, "diameter_px"), _sightings(leaf_rows, "length_px")
        plot_units = np.zeros(max(units, default=0) + 1, int)
        plot_units[list(units)] = list(units.values())
        plants["group"] = plot_units[np.nan_to_num(numbers(rows, PLOT_INDEX)).astype(int)]
        if leaf_rows:
            indices = {row["plant_id"]: index for index, row in enumerate(rows)}
            leaves["group"] = [indices.get(row["plant_id"], -1) for row in leaf_rows]
        if is_mosaic and summary.get("crs"):
            self._place_on_ground(plants, rows, summary["crs"])
        followed = scene.follow(plants, leaves, None if is_mosaic else summary["width"])
        if not followed.is_aligned:
            summary[FLAGS] = [*summary[FLAGS], UNALIGNED]
        _set_tracks(rows, followed.plants)
        doubts = doubts_in(summary[FLAGS])
        self.plants.add(
            followed.plants,
            frame,
            size=np.exp(plants["area"]) / scene.zoom**2,
            area_cm2=numbers(rows, "area_cm2"),
            leaves=numbers(rows, "leaf_count"),
            parent=plants["group"],
            doubts=doubts | (numbers(rows, "touches_edge") > 0) * doubts_in([CUT]),
            is_weed=_are_weeds(rows),
        )
        if len(followed.leaves):
            _set_tracks(leaf_rows, followed.leaves)
            sizes, areas = np.exp(leaves["area"]) / scene.zoom**2, numbers(leaf_rows, "area_cm2")
            self.leaves.add(
                followed.leaves,
                frame,
                size=sizes,
                area_cm2=areas,
                parent=followed.owners,
                doubts=doubts,
            )
        if summary["image"] in self._shown and not is_mosaic:
            self.shots[series].append(self._shot(tables, plants, followed, units))

    def _shot(
        self, tables: dict[str, Any], plants: np.ndarray, ids: Followed, units: Mapping[int, int]
    ) -> Shot:
        if self.regions:
            pots = tables.get(PLOTS, ())
            centres = {units[row[PLOT_INDEX]]: complex(row["x"], row["y"]) for row in pots}
        else:
            plants["group"] = ids.plants
            centres = dict(zip(ids.plants.tolist(), plants["place"].tolist(), strict=True))
        leaves = {row["leaf_id"]: row.get(TRACK_ID, 0) for row in tables.get("leaves", ())}
        return Shot(tables["images"][0]["image"], plants, centres, leaves)

    def _place_on_ground(self, plants: np.ndarray, rows: Columns, crs: str) -> None:
        """In centimetres, since each flight has pixels of its own."""
        from plantseg.geo.local_plane import LocalPlane  # needs the geo extra

        self._plane = self._plane or LocalPlane()
        metres = self._plane.places(crs, numbers(rows, "map_x"), numbers(rows, "map_y"))
        sizes = numbers(rows, "diameter_cm")
        if np.isfinite(metres).all() and np.isfinite(sizes).all():
            plants["place"], plants["size"] = 100 * metres, sizes
            plants["area"] = np.log(numbers(rows, "area_cm2"))

    def _add_whole(self, summary: Row, plants: Rows, frame: int) -> None:
        """With pots, only what stands in them."""
        series = self.moments[frame].series
        counted = numbers(plants, PLOT_INDEX) > 0 if self.regions else np.full(len(plants), True)
        crops, is_counted = counted & ~_are_weeds(plants), summary.get("crops") is not None
        if self.regions or is_counted:
            size = numbers(plants, "area_px")[counted].sum() / self._scenes[series].zoom ** 2
            area = numbers(plants, "area_cm2")[counted].sum() if counted.any() else np.nan
        else:  # foliage that is not parted into plants has no rows
            pixels = summary["width"] * summary["height"] / self._scenes[series].zoom ** 2
            cover = summary.get("plant_cover", np.nan)
            # Each flight has pixels of its own, so only real areas can be compared.
            size, area = cover * pixels, cover * (summary.get("imaged_m2") or np.nan) * CM2_PER_M2
        stand = crops.sum() if is_counted else np.nan
        leaves = numbers(plants, "leaf_count")[crops].mean() if stand > 0 else np.nan
        unit, doubts = [self._numbers[series]], doubts_in(summary[FLAGS])
        self.whole.add(
            unit, frame, size=size, area_cm2=area, leaves=leaves, stand=stand, doubts=doubts
        )

    def _add_plots(
        self, rows: Sequence[Row], frame: int, units: Mapping[int, int], flags: Sequence[str]
    ) -> None:
        """`flags` are the image's."""
        rows = [x for x in rows if x.get("status", "ok") == "ok" and x["imaged_fraction"] >= WHOLE]
        if not rows:
            return
        own = [units[row[PLOT_INDEX]] for row in rows]
        doubts = [doubts_in([*flags, *row.get(FLAGS, ())]) for row in rows]
        if "plant_area_px" not in rows[0]:  # a mosaic's
            stands, leaves = numbers(rows, "stand_count"), numbers(rows, "mean_leaves_per_plant")
            for seen, cover in ((self.plots, "crop_cover"), (self.covers, "plant_cover")):
                sizes = numbers(rows, cover)
                seen.add(own, frame, size=sizes, leaves=leaves, stand=stands, doubts=doubts)
            return
        stands, leaves = for_means(rows, ("stand_count", "leaves")).T
        self.plots.add(
            own,
            frame,
            size=numbers(rows, "plant_area_px")
            / self._scenes[self.moments[frame].series].zoom ** 2,
            area_cm2=numbers(rows, "plant_area_cm2"),
            leaves=leaves,
            stand=stands,
            doubts=doubts,
        )

    @property
    def plots_seen(self) -> Observations:
        """By the crop's cover, unless most flights cannot tell crop from weed."""
        known = (np.isfinite(own.rows["size"]).sum() for own in (self.plots, self.covers))
        return self.plots if 2 * next(known) > next(known) - 1 else self.covers


def numbers(rows: Rows, name: str) -> np.ndarray:
    """A column (N,), with NaN for an empty cell."""
    if isinstance(rows, Columns):
        return np.ma.filled(rows.column(name).astype(float), np.nan)
    return np.array([row.get(name) for row in rows], float)


def _are_weeds(rows: Rows) -> np.ndarray:
    if isinstance(rows, Columns):
        return np.asarray(rows.column("class").data == "weed")
    return np.array([row["class"] == "weed" for row in rows], bool)


def _sightings(rows: Rows, size: str) -> np.ndarray:
    found = np.zeros(len(rows), SIGHTING)
    found["place"] = numbers(rows, "x") + 1j * numbers(rows, "y")
    found["size"], found["area"] = numbers(rows, size), np.log(numbers(rows, "area_px"))
    return found


def _set_tracks(rows: Rows, ids: np.ndarray) -> None:
    if isinstance(rows, Columns):
        rows.set(TRACK_ID, ids)
        return
    for row, track in zip(rows, ids.tolist(), strict=True):
        row[TRACK_ID] = track
